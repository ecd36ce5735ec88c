#!/usr/bin/env python3
"""Sends scheduler events to a server, as ebpf_exporter does, and reports its CPU time and memory as they mount up."""

import http.client
import re
import struct
from pathlib import Path

import harness
from support import otlp
from support.client import T0

BATCH = 512
THREADS = 32
SLEEP = "scheduler:sleep:nanoseconds:event:count"


class Batch:
    """One request, whose times and trace are rewritten for each use. Each thread sleeps for 1 µs, again and again."""

    def __init__(self) -> None:
        pids = [str(1000 + i // 2 % THREADS) for i in range(BATCH)]
        spans = [otlp.event("wakeup", 0, pid=pid) if i % 2 else otlp.switch(0, pid=pid) for i, pid in enumerate(pids)]
        self.body = bytearray(otlp.traces(spans))
        start = re.escape(b"\x39" + struct.pack("<Q", T0 * 1_000_000))
        self.times = [found.start() + 1 for found in re.finditer(start, self.body)]

    def numbered(self, number: int) -> bytes:
        for i, at in enumerate(self.times):
            struct.pack_into("<Q", self.body, at, T0 * 1_000_000 + (number * BATCH + i) * 1000)
        return bytes(self.body).replace(bytes.fromhex(otlp.TRACE), b"trace id" + struct.pack("<Q", number))


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0]) / 1024


def main() -> None:
    parser = harness.argument_parser(__doc__)
    parser.add_argument("--events", type=int, default=10_000_000, help="how many to send (default: %(default)s)")
    args = parser.parse_args()
    harness.prepare(args)
    batch, rows, step = Batch(), [], -(-args.events // BATCH // 10)
    with harness.basalt(args) as server:
        connection = http.client.HTTPConnection(server.address)
        for number in range(10 * step):
            connection.request("POST", "/v1/traces", batch.numbered(number), otlp.PROTOBUF)
            reply = connection.getresponse()
            if (text := reply.read()) or reply.status != 200:
                raise SystemExit(f"batch {number}: HTTP {reply.status} {text!r}")
            if (number + 1) % step == 0:
                events, pid = (number + 1) * BATCH, server.process.pid
                figures = (events, events / harness.usage(pid).cpu_seconds, resident_mib(pid))
                rows.append([harness.figure(value) for value in figures])
        print(harness.markdown_table(["Events", "Events a CPU second", "Resident MiB"], rows))
        if (slept := server.client.total(SLEEP)) != 10 * step * BATCH // 2 * 1000:
            raise SystemExit(f"the total sleep is wrong: {slept}")


if __name__ == "__main__":
    main()
