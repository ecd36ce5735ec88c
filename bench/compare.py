#!/usr/bin/env python3
"""Sends one workload to Basalt and to a running, empty Pyroscope, and compares what it cost them.

Prints a table, and writes it as compare-PRESET.json with a chart, compare-PRESET.svg. Every answer is checked,
and a query with a wrong answer gets no time. Options not listed here go to `fleet generate`.
"""

import argparse
import json
import re
import sys
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path

import chart
import harness
from harness import figure, fleet, progress

Figures = dict[str, float]

QUERIES = {
    "service_1h": "Flame graph, one service, an hour",
    "service_whole": "Flame graph, one service, all time",
    "heap_service_whole": "Heap flame graph, one service",
    "pod_1h": "Flame graph, one pod, an hour",
    "regex_whole": "Flame graph, two regex matchers",
    "all_services_whole": "Flame graph, all services",
    "series_by_pod_whole": "Series by pod",
    "label_values_whole": "Label values",
}
INGEST_CPU = "Ingest CPU, ms an upload"
ALL_CPU = "With compaction, ms an upload"
MEMORY = "Peak resident memory, MiB"
DISK = "Disk, bytes a sample"
MEASURES = [INGEST_CPU, ALL_CPU, MEMORY, DISK, *(f"{name}, ms" for name in QUERIES.values())]


def measure(
    args: argparse.Namespace, url: str, pid: int | None, connections: int, compact: Callable[[], None]
) -> Figures:
    target = ("--url", url, "--file", args.file, *["--remote"] * args.remote)
    uploads = harness.manifest(args.file)["counts"]["uploads"]
    figures: Figures = {}
    idle = harness.usage(pid).cpu_seconds if pid else 0

    def note_cpu(name: str) -> None:
        if pid:
            figures[name] = (harness.usage(pid).cpu_seconds - idle) / uploads * 1000

    progress(f"sending {uploads} uploads to {url}")
    fleet("send", *target, "--connections", connections)
    note_cpu(INGEST_CPU)
    progress("compacting")
    compact()
    note_cpu(ALL_CPU)
    progress("querying")
    report = fleet("query", *target, "--repetitions", args.repetitions, check=False)
    figures |= {
        f"{QUERIES[name]}, ms": result["median_ms"] for name, result in report["queries"].items() if result["exact"]
    }
    if pid:
        figures[MEMORY] = harness.usage(pid).peak_rss_bytes / (1 << 20)
    return figures | {"exact": report["exact"]}


def bytes_per_sample(args: argparse.Namespace, files: list[Path]) -> float:
    return harness.size_of(files) / harness.manifest(args.file)["counts"]["samples"]


def measure_basalt(args: argparse.Namespace) -> Figures:
    with harness.basalt(args) as server:
        figures = measure(args, server.url, server.process.pid, 8, server.compact)
        server.stop()
        return figures | {DISK: bytes_per_sample(args, harness.files_under(server.data_dir))}


def let_pyroscope_compact(url: str, seconds: float) -> None:
    """Pyroscope starts a compaction only when a write arrives, so this keeps one-sample uploads coming."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        urllib.request.urlopen(f"{url}/ingest?name=idle.exceptions", b"idle 1", timeout=60).close()
        time.sleep(1)


def live_pyroscope_blocks(url: str, folder: Path) -> list[Path]:
    """Leaves out the metastore, and the replaced blocks that Pyroscope keeps for 15 minutes."""
    with urllib.request.urlopen(f"{url}/ops/object-store/tenants/anonymous/blocks?queryFrom=now-9000d") as page:
        live = set(re.findall(r"\b[0-9A-Z]{26}\b", page.read().decode()))
    files = [path for path in harness.files_under(folder) if path.parent.name in live]
    if not files:
        sys.exit(f"{folder} holds none of the {len(live)} blocks that {url} lists")
    return files


def measure_pyroscope(args: argparse.Namespace) -> Figures:
    url = args.pyroscope.rstrip("/")
    figures = measure(args, url, args.pyroscope_pid, args.connections, lambda: let_pyroscope_compact(url, args.settle))
    if args.pyroscope_data:
        figures[DISK] = bytes_per_sample(args, live_pyroscope_blocks(url, args.pyroscope_data))
    return figures


def table(servers: dict[str, Figures]) -> str:
    rows = []
    for name in MEASURES:
        values = [figures.get(name) for figures in servers.values()]
        row = [name, *("-" if value is None else figure(value) for value in values)]
        if len(values) == 2:
            row.append(f"{figure(values[1] / values[0])}x" if all(values) else "-")
        rows.append(row)
    return harness.markdown_table(["Measure", *servers, *["Ratio"] * (len(servers) - 1)], rows)


def main() -> int:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("preset", choices=["tiny", "hour", "week"])
    parser.add_argument("--file", type=Path, help="a workload made earlier by `fleet generate`")
    parser.add_argument("--pyroscope", metavar="URL", help="without it, only Basalt is measured")
    parser.add_argument("--pyroscope-pid", type=int, metavar="PID", help="to measure its CPU and memory")
    parser.add_argument("--pyroscope-data", type=Path, metavar="DIR", help="to measure its disk")
    parser.add_argument("--remote", action="store_true", help="allow a Pyroscope on another machine")
    parser.add_argument("--connections", type=int, default=64, help="to Pyroscope (default: %(default)s)")
    parser.add_argument("--settle", type=float, default=180, metavar="SECONDS", help="for Pyroscope to compact (180)")
    args, options = parser.parse_known_args()
    harness.prepare(args)
    args.file = args.file or harness.workload(args.populations, "--preset", args.preset, *options)

    servers = {"Basalt": measure_basalt(args)}
    if args.pyroscope:
        servers["Pyroscope"] = measure_pyroscope(args)

    counts = harness.manifest(args.file)["counts"]
    title = f"{args.preset}: {counts['uploads']:,} uploads, {counts['samples']:,} samples. Shorter is better."
    stem = args.out / f"compare-{args.preset}"
    stem.with_suffix(".json").write_text(json.dumps({"workload": counts, **servers}, indent=2) + "\n")
    stem.with_suffix(".svg").write_text(chart.draw(title, servers, MEASURES))
    print(table(servers))
    progress(f"wrote {stem}.json and .svg")
    return 0 if servers["Basalt"]["exact"] else 1


if __name__ == "__main__":
    sys.exit(main())
