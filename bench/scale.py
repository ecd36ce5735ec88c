#!/usr/bin/env python3
"""Checks that Basalt's cost stays flat as the fleet, the history and the connections grow.

  services     10 times the services and pods
  blocks       20 times the days, which makes about 10 times the blocks once they are merged
  connections  5,000 open connections
  latency      acknowledgements at 200 uploads a second while the heaviest query loops
  functions    `top` within twice a flame graph's time, and a function's history within four times
  spans        a span ID on every sample (measured, not judged)
  jfr          one JFR recording from many pods (measured, not judged)

Prints tables and writes scale.json. Fails on a wrong answer, on growth by more than half, on a p99 of 50 ms, or on
slower function queries.
"""

import argparse
import functools
import json
import statistics
import subprocess
import sys
import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import harness
from harness import figure, fleet, progress
from support.client import CPU as CPU_METRIC

Figures = dict[str, float]

MOST_GROWTH = 1.5
CPU = "CPU with compaction, ms an upload"
QUERY = "One service-hour, ms"
P99 = "Acknowledgement p99, ms"
TOP = "Top functions / flame graph"
HISTORY = "One function's history / flame graph"
BOUNDS = {P99: 50, TOP: 2, HISTORY: 4}

# Options for `fleet generate`. "fleet" is the base that services, connections and spans vary.
SIZES = {
    "tiny": {"fleet": "--preset tiny --scale 0.1", "services": 5, "days": 2, "seconds": 5, "pods": 10},
    "small": {
        "fleet": "--preset hour --scale 0.1 --interval 1m",
        "services": 20,
        "days": 14,
        "seconds": 30,
        "pods": 200,
    },
    "full": {"fleet": "--preset hour", "services": 20, "days": 14, "seconds": 60, "pods": 1000},
}


class Bench:
    def __init__(self, args: argparse.Namespace) -> None:
        self.args = args
        self.size = SIZES[args.size]

    def load(self, options: str, end: int = harness.END) -> Path:
        return harness.workload(self.args.populations, *options.split(), end=end)

    def run(self, options: str, connections: int = 0) -> Figures:
        load = self.load(options)
        counts = harness.manifest(load)["counts"]
        with harness.basalt(self.args) as server:
            target = ("--url", server.url, "--file", load, "--open", connections)
            fleet("send", *target)
            server.compact()  # or else a small run would be spared even its one flush
            cpu_seconds = harness.usage(server.process.pid).cpu_seconds
            queried = fleet("query", *target, "--only", "service_1h", "--repetitions", self.args.repetitions)
            blocks = len(server.client.get("/basalt/v1/admin/blocks").ok().json()["blocks"])
            peak = harness.usage(server.process.pid).peak_rss_bytes
            server.stop()
            return {
                "Uploads": counts["uploads"],
                "Blocks": blocks,
                CPU: cpu_seconds / counts["uploads"] * 1000,
                QUERY: queried["queries"]["service_1h"]["median_ms"],
                "Disk, bytes a sample": harness.size_of(harness.files_under(server.data_dir)) / counts["samples"],
                "Peak resident memory, MiB": peak / (1 << 20),
            }

    @functools.cached_property
    def base(self) -> Figures:
        return self.run(self.size["fleet"])

    def services(self) -> list[Figures]:
        return [self.base, self.run(f"{self.size['fleet']} --services {10 * self.size['services']}")]

    def blocks(self) -> list[Figures]:
        options = "--preset week --services 3 --pods 1 --interval 30m --duration"
        return [self.run(f"{options} {24 * self.size['days'] * factor}h") for factor in (1, 20)]

    def connections(self) -> list[Figures]:
        return [self.base, self.run(self.size["fleet"], connections=5000)]

    def spans(self) -> list[Figures]:
        return [self.base, self.run(f"{self.size['fleet']} --spans {self.args.spans}")]

    def stored(self) -> Path:
        return self.load("--preset tiny" if self.args.size == "tiny" else "--preset hour")

    def median_ms(self, call: Callable[[], object]) -> float:
        return statistics.median(timeit.repeat(call, number=1, repeat=self.args.repetitions)) * 1000

    def functions(self) -> list[Figures]:
        """The history is that of the function with the largest total, which is in nearly every stack."""
        with harness.basalt(self.args) as server:
            target = ("--url", server.url, "--file", self.stored())
            fleet("send", *target)
            server.compact()
            report = fleet("query", *target, "--only", "service_whole", "--repetitions", self.args.repetitions)
            flame_graph = report["queries"]["service_whole"]["median_ms"]
            query = f'{CPU_METRIC}{{service_name="checkout"}}'
            ask = functools.partial(server.client.get, query=query, from_=harness.END - 3600, until=harness.END)
            function = ask("/basalt/v1/top", sort="total").ok().json()["functions"][0]["name"]
            top = self.median_ms(lambda: ask("/basalt/v1/top").ok())
            history = self.median_ms(lambda: ask("/basalt/v1/function-series", function=function).ok())
        return [{"Flame graph, ms": flame_graph, TOP: top / flame_graph, HISTORY: history / flame_graph}]

    def latency(self) -> list[Figures]:
        """Uses profiles of full size. The later uploads lie outside the queried range, so answers stay checkable."""
        stored = self.stored()
        arriving = self.load(f"--preset hour --seed 2 --duration {30 * self.size['seconds']}s", harness.END + 35 * 60)
        with harness.basalt(self.args) as server:
            fleet("send", "--url", server.url, "--file", stored)
            server.compact()
            command = [harness.FLEET, "query", "--url", server.url, "--file", stored, "--only", "all_services_whole"]
            with subprocess.Popen([*command, "--repetitions", "1000000"], stdout=subprocess.DEVNULL) as queries:
                try:
                    sent = fleet("send", "--url", server.url, "--file", arriving, "--rate", 200, "--connections", 64)
                    if queries.poll() is not None:
                        sys.exit("the query loop failed")
                finally:
                    queries.terminate()
        return [
            {
                "Uploads a second": sent["uploads_per_second"],
                "p50, ms": sent["latency_ms"]["p50"],
                P99: sent["latency_ms"]["p99"],
            }
        ]

    def jfr(self) -> list[Figures]:
        """Every pod sends the same recording, so the disk figure is that of rows and columns, not of symbols."""
        recording, pods = self.args.jfr.read_bytes(), self.size["pods"]
        with harness.basalt(self.args) as server:
            client = server.client
            with ThreadPoolExecutor(4) as pool:
                list(
                    pool.map(lambda pod: client.ingest(f"jvm{{pod={pod}}}", recording, format="jfr").ok(), range(pods))
                )
            server.compact()
            cpu_seconds = harness.usage(server.process.pid).cpu_seconds
            one_pod = client.total(selector='{pod="0"}')

            def all_pods() -> None:
                total = client.total()
                if total != pods * one_pod or not total:
                    sys.exit(f"{pods} pods of {one_pod} ns of CPU add up to {total}")

            figures = {
                "Uploads": pods,
                "Upload, KiB": len(recording) / 1024,
                "Metrics": len(client.profile_types()),
                "Threads": len(client.label_values("__thread__")),
                CPU: cpu_seconds / pods * 1000,
                "CPU flame graph of all pods in JSON, ms": self.median_ms(all_pods),
            }
            server.stop()
            return [
                figures | {"Disk, KiB an upload": harness.size_of(harness.files_under(server.data_dir)) / pods / 1024}
            ]


def report(name: str, runs: list[Figures]) -> bool:
    """Prints one check, and says whether it is within its bounds."""
    rows, within = [], True
    for measure in runs[0]:
        row = [measure, *(figure(run[measure]) for run in runs)]
        over = measure in BOUNDS and runs[0][measure] >= BOUNDS[measure]
        if len(runs) == 2:
            growth = runs[1][measure] / runs[0][measure]
            over = name != "spans" and measure in (CPU, QUERY) and growth > MOST_GROWTH
            row.append(f"{growth:.2f}x")
        row[-1] += " OVER" * over
        within &= not over
        rows.append(row)
    print(
        harness.markdown_table([name, "Base", "Grown", "Growth"] if len(runs) == 2 else [name, "Value"], rows),
        "\n",
        flush=True,
    )
    return within


def main() -> int:
    checks = ["services", "blocks", "connections", "latency", "functions", "spans", "jfr"]
    parser = harness.argument_parser(__doc__)
    parser.add_argument("size", choices=SIZES)
    parser.add_argument("--only", action="append", choices=checks, help="run this check; may be repeated")
    parser.add_argument("--spans", type=int, default=100, help="distinct span IDs an upload (default: %(default)s)")
    parser.add_argument(
        "--jfr", type=Path, default=harness.ROOT / "tests/fixtures/jfr/jdk17-g1.jfr.gz", help="a recording"
    )
    args = parser.parse_args()
    harness.prepare(args)

    bench, results, within = Bench(args), {}, True
    for name in args.only or checks:
        progress(name)
        results[name] = getattr(bench, name)()
        within &= report(name, results[name])
    (args.out / "scale.json").write_text(json.dumps(results, indent=2) + "\n")
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
