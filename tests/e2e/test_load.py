"""Many things at once, and more than the memory limit can hold."""

import gzip
import json
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from support import protobuf
from support.client import CPU, PUSH, QUERIER, T0
from support.http2 import Http2, frame
from support.pprof import Profile
from support.raw import Raw, head
from support.server import wait_until

SMALL_LIMIT = ("--memory-limit", "64MiB")


@pytest.mark.threads
def test_mixed_load_over_every_protocol_loses_and_repeats_nothing(start_server, tmp_path):
    config = tmp_path / "basalt.yml"
    config.write_text("rules: [{service: s0, drop-labels: noise}]")
    server = start_server("--config", config, "--flush-size", "64KiB")
    client, uploads, writing = server.client, 40, threading.Event()
    merge = protobuf.encode({1: CPU, 2: "{}", 3: 1, 4: 2 * T0})

    def profile(i):
        return Profile(time_ms=T0 + i).add(f"main;step_{i % 7};leaf_{i}", 1)

    def upload_over_http1(service):
        for i in range(uploads):
            client.ingest(f"s{service}{{noise={i % 3}}}", profile(i)).ok()

    def push_over_grpc():
        labels = [{1: "__name__", 2: "process_cpu"}, {1: "service_name", 2: "pushed"}]
        with Http2(server) as h2:
            messages = [frame(protobuf.encode({1: {1: labels, 2: {1: bytes(profile(i))}}})) for i in range(uploads)]
            streams = [h2.send(h2.begin("POST", PUSH, {"content-type": "application/grpc"}), m) for m in messages]
            assert {h2.wait(stream).headers["grpc-status"] for stream in streams} == {"0"}

    def query():
        seen = 0
        while writing.is_set():
            before, seen = seen, client.total()
            assert seen >= before
            client.label_values("service_name")

    def walk_away():
        while writing.is_set():
            with Http2(server) as h2, Raw(server) as raw:
                path = QUERIER + "SelectMergeStacktraces"
                h2.session.reset_stream(h2.send(h2.begin("POST", path, {"content-type": "application/proto"}), merge))
                raw.send(head("POST", path, Content_Type="application/proto", Content_Length=len(merge))).send(merge)
                h2.request("GET", "/metrics")

    def maintain():
        while writing.is_set():
            server.process.send_signal(signal.SIGHUP)
            client.post("/basalt/v1/admin/compact").ok()
            client.get("/basalt/v1/admin/usage").ok()

    writing.set()
    with ThreadPoolExecutor(8) as pool:
        others = [pool.submit(job) for job in (query, query, walk_away, maintain)]
        writers = [pool.submit(push_over_grpc), *(pool.submit(upload_over_http1, service) for service in range(3))]
        try:
            for writer in writers:
                writer.result()
        finally:
            writing.clear()
        for other in others:
            other.result()
    assert client.total() == 4 * uploads
    wait_until(lambda: client.metric("basalt_query_memory_bytes") == 0, "abandoned queries to end")


def test_uploads_that_together_pass_the_limit_wait_and_are_all_stored(start_server):
    client = start_server(*SMALL_LIMIT).client
    body, count = bytes(Profile().add("main;work", 1)) + protobuf.field(99, bytes(4 << 20)), 24
    with ThreadPoolExecutor(count) as pool:
        statuses = pool.map(lambda i: client.ingest(f"shop{{pod={i}}}", body, format="pprof").status, range(count))
    assert list(statuses) == [200] * count
    assert client.total() == count


def test_thousands_of_simultaneous_uploads_wait_their_turn(start_server):
    server = start_server("--memory-limit", "48MiB")
    body, count = bytes(Profile().add("main;work", 1)) + protobuf.field(99, bytes(12_000)), 2000
    with ExitStack() as stack:
        connections = [stack.enter_context(Raw(server)) for _ in range(count)]
        wait_until(lambda: server.client.metric("basalt_connections") > count)
        server.process.send_signal(signal.SIGSTOP)  # so that all are there at once
        try:
            for raw in connections:
                raw.send(head("POST", "/ingest?name=shop&format=pprof", Content_Length=len(body)).encode() + body)
        finally:
            server.process.send_signal(signal.SIGCONT)
        server.client.ingest("other", Profile().add("main;work", 1)).ok()
        assert {raw.reply().status for raw in connections} == {200}
    assert server.client.total() == count + 1


def test_declared_lengths_take_no_memory_from_other_clients(start_server):
    server = start_server(*SMALL_LIMIT)
    stalled = [Raw(server).send(head("POST", "/ingest?name=x", Content_Length=20 << 20) + "a") for _ in range(20)]
    server.client.ingest("shop", b"main 1\n" + b" " * (4 << 20)).ok()
    assert server.client.metric("basalt_memory_used_bytes") < 16 << 20
    for raw in stalled:
        raw.close()


def test_a_request_that_can_never_fit_names_the_memory_limit_and_invites_no_retry(start_server):
    client = start_server(*SMALL_LIMIT).client
    bomb = gzip.compress(b"\n" * (100 << 20), compresslevel=1)
    objects = json.dumps({"unknown": [{}] * 200_000})
    replies = [
        client.ingest("shop", bomb, {"Content-Encoding": "gzip"}),
        client.ingest("shop", bytes(40 << 20)),
        client.post(PUSH, b"\x0a\x00" * (1 << 19), {"Content-Type": "application/proto"}),
        client.post(QUERIER + "LabelNames", objects, {"Content-Type": "application/json"}),
    ]
    assert [reply.status for reply in replies] == [413, 413, 413, 429]
    assert all("--memory-limit" in reply.text and "Retry-After" not in reply.headers for reply in replies)
    client.ingest("shop", "main 1").ok()
    assert client.metric("basalt_query_memory_bytes") == 0
