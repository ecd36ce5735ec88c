"""Connect, gRPC and gRPC-Web around the same handlers."""

import gzip
import json
import struct
import urllib.parse

import pytest

from support import protobuf
from support.client import CPU, PUSH, QUERIER, T0
from support.http2 import Http2, frame, frames
from support.pprof import Profile
from support.raw import Raw, head

VALUES = QUERIER + "LabelValues"
MERGE = QUERIER + "SelectMergeStacktraces"
HEALTH = "/grpc.health.v1.Health/Check"
JSON = {"Content-Type": "application/json"}
PROTO = {"Content-Type": "application/proto"}
ASK_COLOURS = protobuf.encode({1: "colour"})
COLOURS = protobuf.encode({1: ["blue", "red"]})
ASK_WIDE = protobuf.encode({1: CPU, 2: '{service_name="wide"}', 3: T0 - 1, 4: T0 + 1})


@pytest.fixture(scope="module")
def server(start_module_server):
    server = start_module_server("--max-decompressed-size", "1MiB")
    for colour in "red", "blue":
        server.client.ingest(f"shop{{colour={colour}}}", Profile(time_ms=T0).add("main;work", 5)).ok()
    wide = Profile(time_ms=T0)
    for i in range(500):
        wide.add(f"main;function_{i}", 1)
    server.client.ingest("wide", wide).ok()
    return server


def push_request(service) -> bytes:
    labels = [{1: "__name__", 2: "process_cpu"}, {1: "service_name", 2: service}]
    return protobuf.encode({1: {1: labels, 2: {1: bytes(Profile(time_ms=T0).add("main", 3))}}})


def zstd_frame(data: bytes) -> bytes:
    """One uncompressed block."""
    return b"\x28\xb5\x2f\xfd\xa0" + struct.pack("<I", len(data)) + struct.pack("<I", len(data) << 3 | 1)[:3] + data


def test_connect_answers_in_the_codec_of_the_request(client):
    reply = client.post(VALUES, ASK_COLOURS, PROTO).ok()
    assert (reply.headers["Content-Type"], reply.body) == ("application/proto", COLOURS)
    reply = client.post(VALUES, '{"name":"colour"}', {"Content-Type": "application/json; charset=utf-8"}).ok()
    assert (reply.headers["Content-Type"], reply.json()) == ("application/json", {"names": ["blue", "red"]})


def test_grpc_over_http2_ends_with_a_trailer(server):
    with Http2(server) as h2:
        reply = h2.grpc(VALUES, ASK_COLOURS)
        assert (reply.headers["content-type"], reply.headers["grpc-status"]) == ("application/grpc", "0")
        assert frames(reply.body) == [(0, COLOURS)]
        reply = h2.grpc(VALUES, b'{"name":"colour"}', {"content-type": "application/grpc+json"})
        assert json.loads(frames(reply.body)[0][1]) == {"names": ["blue", "red"]}


def test_grpc_over_http1_has_chunked_trailers(server):
    body = frame(ASK_COLOURS)
    with Raw(server) as raw:
        raw.send(head("POST", VALUES, Content_Type="application/grpc", Content_Length=len(body), Connection="close"))
        assert raw.send(body).reply().headers["Transfer-Encoding"] == "chunked"
        assert raw.input.read() == b"%x\r\n%s\r\n0\r\nGrpc-Status: 0\r\n\r\n" % (len(frame(COLOURS)), frame(COLOURS))


def test_grpc_web_ends_with_a_frame_of_trailers(client):
    reply = client.post(VALUES, frame(ASK_COLOURS), {"Content-Type": "application/grpc-web+proto"}).ok()
    assert frames(reply.body) == [(0, COLOURS), (0x80, b"grpc-status: 0\r\n")]


def test_a_grpc_failure_is_status_200_with_an_escaped_message(server):
    with Http2(server) as h2:
        reply = h2.grpc(VALUES, protobuf.encode({1: "é\r\n100%".encode() + b"\xff"}))
    assert (reply.status, reply.headers["grpc-status"], reply.body) == (200, "3", b"")
    assert reply.headers["grpc-message"].isascii()
    assert "é\r\n100%\ufffd" in urllib.parse.unquote(reply.headers["grpc-message"])


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b"", "missing or cut short"),
        (b"\0\xff\xff\xff\xff", "missing or cut short"),
        (frame(b"") * 2, "one message"),
        (frame(b"x", flags=1), "grpc-encoding"),
        (frame(b"\x0a\x7f"), "damaged"),
        (frame(protobuf.encode({1: "a\0b"})), "NUL"),
    ],
)
def test_a_bad_frame_or_message_names_its_fault(client, body, cause):
    reply = client.post(VALUES, body, {"Content-Type": "application/grpc"}).ok()
    assert reply.headers["grpc-status"] == "3"
    assert cause in reply.headers["grpc-message"]


@pytest.mark.parametrize(
    ("body", "headers", "status", "code"),
    [
        ("{}", {"Content-Type": "text/plain"}, 415, "invalid_argument"),
        ("{}", {"Content-Type": "application/grpc-web-text"}, 415, "invalid_argument"),
        ("", JSON, 400, "invalid_argument"),
        ("[" * 100_000, JSON, 400, "invalid_argument"),
        ("{}", {**JSON, "Connect-Protocol-Version": "2"}, 400, "invalid_argument"),
        ("{}", {**JSON, "Connect-Timeout-Ms": "soon"}, 400, "invalid_argument"),
        ("{}", {**JSON, "Connect-Timeout-Ms": "0"}, 504, "deadline_exceeded"),
        ("{}", {**JSON, "Content-Encoding": "br"}, 501, "unimplemented"),
        ("{}", {**PROTO, "Content-Encoding": "gzip"}, 400, "invalid_argument"),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_connect_failure_is_json_with_a_code(client, body, headers, status, code):
    reply = client.post(QUERIER + "LabelNames", body, headers)
    assert (reply.status, reply.headers["Content-Type"], reply.json()["code"]) == (status, "application/json", code)


def test_a_grpc_deadline_is_kept(server):
    with Http2(server) as h2:
        statuses = [h2.grpc(VALUES, ASK_COLOURS, {"grpc-timeout": text}) for text in ("1n", "99999999H", "1x")]
    assert [reply.headers["grpc-status"] for reply in statuses] == ["4", "0", "3"]


def test_an_unknown_method_is_a_plain_404(client):
    assert client.rpc("/vcs.v1.VCSService/GithubApp").status == 404


@pytest.mark.parametrize(("name", "pack"), [("gzip", gzip.compress), ("zstd", zstd_frame), ("identity", gzip.compress)])
def test_a_compressed_push_is_stored(client, name, pack):
    client.post(PUSH, pack(push_request(name)), {**PROTO, "Content-Encoding": name}).ok()
    assert client.total(CPU, f'{{service_name="{name}"}}') == 3


def test_a_compressed_grpc_message_is_read(server):
    with Http2(server) as h2:
        reply = h2.grpc(PUSH, gzip.compress(push_request("framed")), {"grpc-encoding": "gzip"}, flags=1)
    assert (reply.headers["grpc-status"], frames(reply.body)) == ("0", [(0, b"")])
    assert server.client.total(CPU, '{service_name="framed"}') == 3


def test_a_compression_bomb_is_refused_for_good(client):
    reply = client.post(PUSH, gzip.compress(bytes(20 << 20)), {**PROTO, "Content-Encoding": "gzip"})
    assert (reply.status, reply.json()["code"]) == (413, "invalid_argument")
    assert "--max-decompressed-size" in reply.text


def test_a_large_reply_is_compressed_only_if_the_client_accepts_it(server, client):
    plain = client.post(MERGE, ASK_WIDE, {**PROTO, "Accept-Encoding": "br, gzip;q=0"}).ok()
    packed = client.post(MERGE, ASK_WIDE, {**PROTO, "Accept-Encoding": "br, gzip"}).ok()
    assert (plain.headers["Content-Encoding"], packed.headers["Content-Encoding"]) == (None, "gzip")
    assert gzip.decompress(packed.body) == plain.body
    with Http2(server) as h2:
        reply = h2.grpc(MERGE, ASK_WIDE, {"grpc-accept-encoding": "gzip"})
    [(flags, message)] = frames(reply.body)
    assert (reply.headers["grpc-encoding"], flags, gzip.decompress(message)) == ("gzip", 1, plain.body)


def test_health_and_build_information(server, client, basalt):
    with Http2(server) as h2:
        assert frames(h2.grpc(HEALTH).body) == [(0, b"\x08\x01")]
    assert client.rpc(HEALTH, service="any").json() == {"status": "SERVING"}
    version = client.get("/api/v1/status/buildinfo").json()["data"]["version"]
    assert basalt("--version").stdout == f"basalt {version}\n"


def test_metrics_count_requests_by_route_and_code(client):
    route = QUERIER + "ProfileTypes"
    client.rpc(route).ok()
    client.post(route, "{", JSON)
    assert client.metric("basalt_requests_total", route=route, code="ok") == 1
    assert client.metric("basalt_requests_total", route=route, code="invalid_argument") == 1
    assert client.metric("basalt_request_duration_seconds_bucket", route=route, le="+Inf") == 2
