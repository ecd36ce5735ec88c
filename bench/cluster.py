#!/usr/bin/env python3
"""Measures three nodes on SeaweedFS, all on loopback, with the default cluster flags.

  writes   acknowledgement times, bucket requests and CPU, while each node takes --rate uploads a second
  queries  the same blocks on a local disk, on a node that has just started, and on one that has read them before

Prints tables and writes cluster.json. Fails on a wrong answer, a p99 of 500 ms, or warm queries 1.5 times local.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import harness
from harness import figure, fleet, progress
from support.seaweed import KEYS, Seaweed
from support.server import Server

Figures = dict[str, float]

NODES = 3
COLD_STARTS = 3
FLEET_UPLOADS_PER_SECOND = 100 / 15  # of the `hour` preset
QUERIES = ["service_1h", "pod_1h", "all_services_whole", "series_by_pod_whole"]
MOST_P99_MS = 500
MOST_WARM_RATIO = 1.5
P99 = "Acknowledgement p99, ms"
RATIO = "Warm / local"


@contextmanager
def node(args: argparse.Namespace, bucket: list[str]) -> Iterator[Server]:
    with tempfile.TemporaryDirectory(dir=harness.CACHE) as folder:
        server = Server(args.bin.resolve(), Path(folder), "--memory-limit", args.memory_limit, *bucket, env=KEYS)
        try:
            yield server.start()
        finally:
            server.close()


def spent(*nodes: Server) -> Counter[str]:
    """What the nodes have used so far."""
    total = Counter()
    for server in nodes:
        for operation in ("put", "list", "get"):
            total[operation] += server.client.metric("basalt_bucket_requests_total", operation=operation)
        total["read"] += server.client.metric("basalt_bucket_read_bytes_total")
        total["written"] += server.client.metric("basalt_bucket_written_bytes_total")
        total["cpu"] += harness.usage(server.process.pid).cpu_seconds
    return total


def measure_writes(args: argparse.Namespace, nodes: list[Server]) -> Figures:
    """Each node gets a fleet of its own, on days that the queries do not cover."""
    history = f"--duration={args.rate * args.seconds / FLEET_UPLOADS_PER_SECOND:.0f}s"
    loads = [
        harness.workload(args.populations, "--preset=hour", history, f"--seed={2 + n}", "--end=2026-03-01T12:00:00Z")
        for n in range(NODES)
    ]

    def send(server: Server, load: Path) -> dict:
        return fleet("send", "--url", server.url, "--file", load, "--rate", args.rate, "--connections", 2 * args.rate)

    progress("writes")
    before = spent(*nodes)
    with ThreadPoolExecutor(NODES) as pool:
        reports = list(pool.map(send, nodes, loads))
    used = spent(*nodes) - before
    uploads = sum(report["uploads"] for report in reports)
    node_hours = sum(report["seconds"] for report in reports) / 3600
    return {
        "Uploads a second, each node": uploads / node_hours / 3600,
        "Acknowledgement p50, ms": max(report["latency_ms"]["p50"] for report in reports),
        P99: max(report["latency_ms"]["p99"] for report in reports),
        **{f"{name.upper()} requests a node-hour": used[name] / node_hours for name in ("put", "list", "get")},
        "CPU, ms an upload": used["cpu"] / uploads * 1000,
        "Sent to the bucket, KiB an upload": used["written"] / uploads / 1024,
    }


def query_ms(server: Server, load: Path, name: str, repetitions: int) -> float:
    options = ["--only", name, "--audit=false", "--repetitions", repetitions]
    return fleet("query", "--url", server.url, "--file", load, *options)["queries"][name]["median_ms"]


def measure_warm(args: argparse.Namespace, local: Server, warm: Server, load: Path, name: str) -> Figures:
    query_ms(local, load, name, 2), query_ms(warm, load, name, 2)
    local_ms, warm_ms = (query_ms(server, load, name, args.repetitions) for server in (local, warm))
    return {"Local, ms": local_ms, "Warm, ms": warm_ms, RATIO: warm_ms / local_ms}


def measure_cold(args: argparse.Namespace, bucket: list[str], load: Path, name: str) -> Figures:
    times = []
    for _ in range(COLD_STARTS):
        with node(args, bucket) as cold:
            before = spent(cold)
            times.append(query_ms(cold, load, name, 1))
            used = spent(cold) - before
    return {"Cold, ms": statistics.median(times), "Cold GETs": used["get"], "Cold MiB": used["read"] / (1 << 20)}


def measure(args: argparse.Namespace, seaweed: Seaweed) -> tuple[Figures, dict[str, Figures]]:
    load = harness.workload(args.populations, "--preset", args.preset)
    bucket = seaweed.flags()
    with ExitStack() as running:
        local = running.enter_context(harness.basalt(args))
        fleet("send", "--url", local.url, "--file", load)
        local.compact()
        local.stop()
        snapshot = [args.bin, "admin", "snapshot", "--data-dir", local.data_dir, bucket[1]]
        subprocess.run([*snapshot, bucket[0].removeprefix("--bucket=")], env=os.environ | KEYS, check=True)
        stored = harness.size_of(harness.files_under(local.data_dir)) / harness.manifest(load)["counts"]["uploads"]
        local.start()

        nodes = [running.enter_context(node(args, bucket)) for _ in range(NODES)]
        writes = measure_writes(args, nodes) | {"Stored once merged, KiB an upload": stored / 1024}
        # The writers are still in the manifest, so each query lists their segments as it would under load.
        progress("queries")
        nodes[0].compact()
        queries = {name: measure_warm(args, local, nodes[0], load, name) for name in QUERIES}
        return writes, {name: figures | measure_cold(args, bucket, load, name) for name, figures in queries.items()}


def main() -> int:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("preset", choices=["tiny", "hour"], help="the data that is queried")
    parser.add_argument("--rate", type=int, default=40, help="uploads a second, each node (default: %(default)s)")
    parser.add_argument("--seconds", type=int, default=60, help="of writes (default: %(default)s)")
    args = parser.parse_args()
    harness.prepare(args)
    os.environ["PATH"] += f":{harness.ROOT}/build/tools/bin"
    if not shutil.which("weed"):
        subprocess.run([harness.ROOT / "scripts/install", "clients"], check=True)

    with tempfile.TemporaryDirectory(dir=harness.CACHE) as folder, Seaweed(Path(folder)) as seaweed:
        writes, queries = measure(args, seaweed)
    print(harness.markdown_table(["Writes", "Value"], [[name, figure(value)] for name, value in writes.items()]), "\n")
    rows = [[name, *map(figure, figures.values())] for name, figures in queries.items()]
    print(harness.markdown_table(["Query", *queries[QUERIES[0]]], rows))
    (args.out / "cluster.json").write_text(json.dumps({"writes": writes, "queries": queries}, indent=2) + "\n")
    return 0 if writes[P99] < MOST_P99_MS and all(q[RATIO] <= MOST_WARM_RATIO for q in queries.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
