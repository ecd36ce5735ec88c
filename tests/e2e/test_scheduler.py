"""ebpf_exporter's scheduler spans, from OTLP to queries."""

import json
import random

import pytest

from support.client import CPU, T0
from support.otlp import PROTOBUF, SPAN, TRACE, event, partial_success, switch, traces
from support.pprof import Profile

SLEEP = "scheduler:sleep:nanoseconds:event:count"
AWAKE = "scheduler:awake:nanoseconds:event:count"
SWITCHES = "scheduler:switches:count:event:count"
WAKEUPS = "scheduler:wakeups:count:event:count"
MIGRATIONS = "scheduler:migrations:count:event:count"
MS = 1_000_000
THREAD = "process 7;thread 8"
STORY = [
    switch(0),
    event("migrate", 122, **{"cpu.orig": "3"}),
    event("wakeup", 123),
    switch(130, "uninterruptible_sleep"),
    event("wakeup", 134),
    switch(140, preempt=True),
    switch(149),
    event("wakeup", 200, span="b2" * 8),
]


@pytest.fixture
def client(module_server):
    return module_server.client


def send(client, service, *spans, **resource):
    return partial_success(client.post("/v1/traces", traces(list(spans), service=service, **resource), PROTOBUF))


def of(service):
    return f'{{service_name="{service}"}}'


@pytest.mark.parametrize("seed", range(6))
def test_any_order_batching_and_repeats_give_the_same_stacks(client, seed):
    chance, service = random.Random(seed), f"story{seed}"
    spans = STORY + chance.choices(STORY, k=4)
    chance.shuffle(spans)
    while spans:
        size = chance.randint(1, 3)
        assert send(client, service, *spans[:size]) == (0, "")
        spans = spans[size:]

    def stacks(metric):
        return {stack.replace(f";{THREAD}", ""): value for stack, value in client.stacks(metric, of(service)).items()}

    assert stacks(SLEEP) == {"interruptible_sleep": 123 * MS, "uninterruptible_sleep": 4 * MS}
    assert stacks(AWAKE) == {"after_wakeup": 13 * MS, "after_preemption": 9 * MS}
    assert stacks(SWITCHES) == {"interruptible_sleep": 2, "uninterruptible_sleep": 1, "preempted": 1}
    assert stacks(WAKEUPS) == {"woken": 3}
    assert stacks(MIGRATIONS) == {"migrated;cpu 3 to ?": 1}


def test_one_trace_id_finds_a_requests_cpu_and_its_waits(client):
    client.ingest("both", Profile(time_ms=T0).add("work", 5, trace_id=TRACE).add("other", 9)).ok()
    send(client, "both", switch(0), event("wakeup", 2), switch(3, trace="f" * 32), event("wakeup", 9, trace="f" * 32))
    assert client.stacks(CPU, of("both"), traceIdSelector=[TRACE]) == {"work": 5}
    assert client.stacks(SLEEP, of("both"), traceIdSelector=[TRACE]) == {f"interruptible_sleep;{THREAD}": 2 * MS}


def test_equal_thread_ids_on_two_hosts_do_not_pair(client):
    send(client, "hosts", switch(0), host="a")
    send(client, "hosts", event("wakeup", 1), host="b")
    send(client, "hosts", event("wakeup", 5), host="a")
    assert client.total(SLEEP, of("hosts")) == 5 * MS


def test_malformed_events_are_reported_and_other_spans_are_dropped_without_a_word(client):
    bad = [switch(1, pid="x"), switch(2, tgid=1 << 32), switch(3, trace="0" * 32), switch(4, span="01"), switch(3e12)]
    rejected, cause = send(client, "mixed", *bad, event("other", 0), switch(5, "unknown:64", span=""))
    assert (rejected, "pid" in cause) == (5, True)
    assert client.stacks(SWITCHES, of("mixed")) == {f"unknown;{THREAD}": 1}
    assert client.metric("basalt_scheduler_spans_total", outcome="discarded") == 1


def test_a_damaged_request_stores_nothing(client):
    for body in (traces([switch(0), switch(1)[:-1]], service="damaged"), traces([switch(0)], service="damaged")[:-1]):
        assert client.post("/v1/traces", body, PROTOBUF).status == 400
    assert client.total(SWITCHES, of("damaged")) == 0


def test_a_resource_whose_labels_are_refused_is_refused_each_time(client):
    for _ in range(2):
        rejected, cause = send(client, "long", switch(0), host="x" * 3000)
        assert (rejected, "--max-label-value-length" in cause) == (1, True)


def test_json_takes_hex_ids_and_numbers_in_either_form(client):
    def span(name, time, pid):
        pairs = {"tgid": {"stringValue": "7"}, "pid": pid, "state": {"stringValue": "interruptible_sleep"}}
        attributes = [{"key": key, "value": value} for key, value in pairs.items()]
        ids = {"traceId": TRACE, "spanId": "11" * 8, "parentSpanId": SPAN}
        return ids | {"name": name, "kind": 1, "startTimeUnixNano": time, "attributes": attributes}

    spans = [span("sched_switch", str(T0 * MS), {"intValue": "8"}), span("sched_wakeup", T0 * MS + 7, {"intValue": 8})]
    request = {"resourceSpans": [{"scopeSpans": [{"spans": [*spans, span("sched_wakeup", 1, {})]}]}]}
    reply = client.post("/v1/traces", json.dumps(request), {"Content-Type": "application/json"}).ok().json()
    assert reply["partialSuccess"]["rejectedSpans"] == "1"
    assert client.total(SLEEP, of("unknown_service"), spanSelector=[SPAN]) == 7


def test_a_write_that_fails_gets_503_and_its_retry_is_no_duplicate(start_server):
    client = start_server("--min-free-disk", "1000000TiB").client
    for _ in range(2):
        assert client.post("/v1/traces", traces([switch(0)]), PROTOBUF).status == 503
    assert client.metric("basalt_scheduler_spans_total", outcome="duplicate") == 0
    assert client.metric("basalt_scheduler_held_events") == 0
