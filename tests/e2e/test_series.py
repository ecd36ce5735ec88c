"""Series, heatmaps, aggregates and metadata: the edges and refusals. test_model.py covers the general case."""

import time

import pytest

from support.client import CPU, T0
from support.pprof import Profile

HEAP = "jvm_gc:heap_after:decbytes::"
GIB = 1 << 30


@pytest.fixture
def client(module_server):
    return module_server.client


def push(client, service, offset_ms, value, **labels):
    client.push(({"service_name": service, **labels}, Profile(time_ms=T0 + offset_ms).add("f", value))).ok()


def push_heap(client, service, offset_ms, value, stack="GC", **labels):
    profile = Profile("heap_after:decbytes", period_type="", time_ms=T0 + offset_ms).add(stack, value)
    client.push(({"__name__": "jvm_gc", "service_name": service, **labels}, profile)).ok()


def of(service):
    return f'{{service_name="{service}"}}'


def aggregate(client, query, **more):
    return client.get("/basalt/v1/aggregate", query=query, from_=T0, until=T0 + 10**6, **more).ok().json()["groups"]


def test_a_bucket_ends_at_its_stamp_and_the_tail_is_dropped(client):
    for offset, value in {-10_001: 1, -10_000: 2, 0: 4, 1: 8, 10_000: 16, 33_000: 32}.items():
        push(client, "grid", offset, value)
    assert client.series(CPU, of("grid"), T0, T0 + 35_000, 10) == {(): {T0: 6, T0 + 10_000: 24}}


def test_a_step_of_the_whole_range_gives_a_point_at_the_end(client):
    push(client, "whole", 500, 7)
    assert client.series(CPU, of("whole"), T0, T0 + 1001, 1.001) == {(): {T0 + 1001: 7}}


@pytest.mark.parametrize(("step", "expected"), [(0.001, {(): {T0: 5}}), (1e300, {}), ("Infinity", {})])
def test_any_step_over_all_of_time_costs_only_the_points_that_exist(client, step, expected):
    push(client, "sparse", 0, 5)
    assert client.series(CPU, of("sparse"), 1, 2**63 - 1, step) == expected


def test_sums_past_64_bits_do_not_wrap(client):
    for offset in range(1, 6):
        push(client, "huge", offset, 2**62 + 1)
    assert client.series(CPU, of("huge"), T0, T0 + 1000, 1) == {(): {T0 + 1000: float(5 * 2**62)}}
    (figures,) = aggregate(client, CPU + of("huge"))
    assert (figures["sum"], figures["max"], figures["stddev"]) == (5 * (2**62 + 1), 2**62 + 1, 0)


def test_a_constant_heap_reads_the_same_at_every_step(client):
    for second in range(1, 13):
        push_heap(client, "heap", second * 1000, GIB, pod="a")
        if second % 3 == 0:
            push_heap(client, "heap", second * 1000, 2 * GIB, pod="b")
    for step in (3, 4, 6, 12):
        points = client.series(HEAP, of("heap"), T0, T0 + 12_000, step)[()]
        assert list(points.values()) == [3 * GIB] * (12 // step)
    assert client.series(HEAP, of("heap"), T0, T0 + 12_000, 12, aggregation=0)[()] == {T0 + 12_000: 20 * GIB}
    assert client.series(HEAP, of("heap"), T0, T0 + 12_000, 12, aggregation=1)[()] == {T0 + 12_000: 1.25 * GIB}


def test_uploads_of_one_instant_are_one_point_in_the_head_and_across_blocks(module_server, client):
    push_heap(client, "points", 1000, 10, stack="young")
    push_heap(client, "points", 2000, 2)
    module_server.compact()
    push_heap(client, "points", 1000, 20, stack="old")
    expected = {"count": 2, "sum": 32, "min": 2, "max": 30, "mean": 16, "stddev": 14, "first": 30, "last": 2}
    assert aggregate(client, HEAP + of("points")) == [{"labels": {}, **expected}]
    assert client.series(HEAP, of("points"), T0, T0 + 5000, 5) == {(): {T0 + 5000: 16}}


def test_an_exemplar_joins_the_parts_of_a_profile_and_keeps_their_shared_labels(client):
    split = Profile(time_ms=T0 + 1).add("a", 4, route="/a").add("b", 4, route="/b")
    client.push(({"service_name": "parts", "pod": "p"}, split, Profile(time_ms=T0 + 2).add("c", 5))).ok()
    request = {"profileTypeID": CPU, "labelSelector": of("parts"), "step": 1, "groupBy": ["pod"], "exemplarType": 2}
    (line,) = client.query("SelectSeries", T0, T0 + 1000, **request)["series"]
    (exemplar,) = line["points"][0]["exemplars"]
    assert (exemplar["timestamp"], exemplar["value"]) == (str(T0 + 1), "8")
    assert [label["name"] for label in exemplar["labels"] if not label["name"].startswith("__")] == ["service_name"]
    assert client.stacks(profileIdSelector=[exemplar["profileId"]]) == {"a": 4, "b": 4}


def test_a_heatmap_keeps_its_last_partial_slot_and_the_series_with_most_items(client):
    for offset, pod in ((1, "rare"), (12_000, "busy"), (13_000, "busy")):
        push(client, "heat", offset, 50, pod=pod)
    request = {"profileTypeID": CPU, "labelSelector": of("heat"), "step": 10, "groupBy": ["pod"], "queryType": 1}
    slot = {"timestamp": str(T0 + 20_000), "yMin": [50] * 20, "counts": [0] * 19 + [2]}
    assert client.query("SelectHeatmap", T0, T0 + 15_000, limit=1, **request) == {
        "series": [{"labels": [{"name": "pod", "value": "busy"}], "slots": [slot]}]
    }


@pytest.mark.parametrize(
    ("method", "change", "status", "words"),
    [
        ("SelectSeries", {"step": 0.0009}, 400, "step"),
        ("SelectSeries", {"step": "NaN"}, 400, "step"),
        ("SelectSeries", {"start": -(2**63)}, 400, "start"),
        ("SelectSeries", {"end": 0}, 400, "time range"),
        ("SelectSeries", {"profileTypeID": "cpu"}, 400, "profile type"),
        ("SelectSeries", {"labelSelector": '{a=~"(?=b)"}'}, 400, "lookaround"),
        ("SelectSeries", {"groupBy": [f"n{i}" for i in range(257)]}, 400, "256"),
        ("SelectSeries", {"exemplarType": 3}, 501, "span exemplars"),
        ("SelectHeatmap", {"queryType": 0}, 400, "query_type"),
        ("SelectHeatmap", {"exemplarType": 3}, 400, "exemplar_type"),
        ("SelectHeatmap", {"limit": -1}, 400, "limit"),
        ("SelectHeatmap", {"end": T0}, 400, "before its end"),
        ("LabelValues", {}, 400, "name is required"),
        ("LabelNames", {"matchers": ["{}", "{a}"]}, 400, "position 3"),
        ("Series", {"end": 5}, 400, "after end"),
    ],
)
def test_a_bad_request_is_refused_with_its_cause(client, method, change, status, words):
    request = {"profileTypeID": CPU, "start": T0, "end": T0 + 1000, "step": 1, "queryType": 1}
    reply = client.rpc(method, **request | change)
    assert (reply.status, words in reply.json()["message"]) == (status, True), reply.text


@pytest.mark.parametrize(
    ("accept", "shown"),
    [
        ("*/*", False),
        ("*/*; allow-utf8-labelnames=false", False),
        ("*/*;allow-utf8-labelnames=true", True),
        ("text/html, application/json; q=1; allow-utf8-labelnames=true", True),
    ],
)
def test_names_that_need_quotes_are_shown_only_to_clients_that_ask(client, accept, shown):
    for zone in "ab":
        push(client, "names", 0, 1, **{"k8s.zone": zone})
    client = client.with_headers({"Accept": accept})
    assert ("k8s.zone" in client.rpc("LabelNames", matchers=[of("names")]).json()["names"]) == shown
    assert len(client.rpc("Series", matchers=[of("names")]).json()["labelsSet"]) == 1 + shown
    assert client.label_values("k8s.zone") == ["a", "b"]


def test_every_selector_in_a_list_must_hold(client):
    push(client, "lists", 0, 1, pod="a", env="x")
    push(client, "lists", 0, 1, pod="b", env="y")
    assert client.label_values("pod", of("lists"), '{env="y"}') == ["b"]


def test_an_empty_server_and_then_its_first_profiles(server):
    client, now = server.client, int(time.time() * 1000)
    for method in ("GetProfileStats", "ProfileTypes", "LabelNames", "Series", "AnalyzeQuery"):
        assert client.rpc(method).ok().json() == {}
    assert client.get("/pyroscope/label-values", label="pod").ok().json() is None
    assert client.get("/pyroscope/label-values").status == 400

    push(client, "s", 0, 1, pod="old")
    push(client, "s", now - T0 - 1000, 1, pod='"new"')
    stats = {"dataIngested": True, "oldestProfileTime": str(T0), "newestProfileTime": str(now - 1000)}
    assert client.rpc("GetProfileStats").json() == stats
    assert client.get("/pyroscope/label-values", label="pod").json() == ['"new"']
    assert client.get("/pyroscope/label-values", label="__name__").json() == [CPU]
    parts = dict(zip(("name", "sampleType", "sampleUnit", "periodType", "periodUnit"), CPU.split(":")))
    assert client.rpc("ProfileTypes").json() == {"profileTypes": [{"ID": CPU, **parts}]}
    assert client.rpc("ProfileTypes", start=1000, end=4000).json() == {}
