"""kill -9 at random moments, under concurrent uploads, queries, flushes and compactions.

CRASH_ROUNDS=500 CRASH_SEED=7 pytest tests/e2e/test_crash.py     # a long run
"""

import http.client
import itertools
import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.client import CPU, T0
from support.pprof import Profile
from support.s3 import KEYS, FakeS3
from support.server import wait_until

ROUNDS = int(os.environ.get("CRASH_ROUNDS", 5))
SEED = int(os.environ.get("CRASH_SEED", 1))
WRITERS = 3
DAY = 86_400_000
CONNECTION_LOST = (OSError, http.client.HTTPException)
# Each upload is one Push to two services and days, and the second profile is split over two series.
PARTS = {"first": 1, "second": 20, "third": 300}


def upload(client, number) -> None:
    def profile(day):
        return Profile(time_ms=T0 - day * DAY + number)

    def stack(part):
        return f"main;shared{number % 7};upload {number};{part}"

    one = profile(number % 4).add(stack("first"), PARTS["first"])
    two = profile(number % 3).add(stack("second"), PARTS["second"]).add(stack("third"), PARTS["third"], route="/")
    client.push(({"service_name": "cart", "pod": f"p{number % 5}"}, one), ({"service_name": "search"}, two)).ok()


def stored(client) -> set[int]:
    """The uploads that the server holds, each of which must be whole and there once."""
    uploads = {}
    for stack, value in client.stacks().items():
        *_, name, part = stack.split(";")
        uploads.setdefault(int(name.split()[1]), {})[part] = value
    assert {number: parts for number, parts in uploads.items() if parts != PARTS} == {}
    return set(uploads)


class Load:
    def __init__(self, server, basalt):
        self.server = server
        self.basalt = basalt
        self.numbers = itertools.count()
        self.sent, self.acknowledged = set(), set()
        self.killed = threading.Event()

    def write(self):
        number = next(self.numbers)
        self.sent.add(number)
        upload(self.server.client, number)
        self.acknowledged.add(number)

    def read(self):
        before = self.acknowledged.copy()
        assert before <= stored(self.server.client) <= self.sent.copy()

    def compact(self):
        result = self.basalt("admin", "compact", "--url", self.server.url)
        assert result.returncode == 0 or self.killed.is_set(), result.stderr

    def repeat(self, work):
        while not self.killed.is_set():
            try:
                work()
            except CONNECTION_LOST:
                if not self.killed.is_set():
                    raise

    def run_until_killed(self, uploads, delay):
        self.killed.clear()
        goal = len(self.acknowledged) + uploads
        jobs = [self.write] * WRITERS + [self.read, self.compact]
        with ThreadPoolExecutor(len(jobs)) as pool:
            running = [pool.submit(self.repeat, job) for job in jobs]
            try:
                wait_until(lambda: len(self.acknowledged) >= goal or any(job.done() for job in running), "uploads")
                time.sleep(delay)
            finally:
                self.killed.set()
                self.server.kill()
            for job in running:
                job.result()


@pytest.fixture(params=["disk", "bucket"])
def storage_flags(request):
    if request.param == "disk":
        yield ["--flush-size", "32KiB"]
    else:
        with FakeS3() as s3:
            yield [*s3.flags, "--segment-interval", "2ms", "--segment-age", "200ms", "--node-timeout", "1s"]


@pytest.mark.threads
def test_every_acknowledged_upload_survives_kill_9_exactly_once(storage_flags, start_server, basalt):
    chance = random.Random(SEED)
    server = start_server(*storage_flags, env=KEYS)
    load = Load(server, basalt)
    for _ in range(ROUNDS):
        load.run_until_killed(uploads=chance.randint(1, 60), delay=chance.uniform(0, 0.05))
        if chance.random() < 0.4:  # and once more, during recovery
            server.start(wait=False)
            time.sleep(chance.uniform(0, 0.08))
            server.kill()
        server.start()
        load.read()
        # A client sends again what got no answer, whether or not it was stored.
        for number in load.sent - load.acknowledged:
            upload(server.client, number)
        load.acknowledged |= load.sent
        assert stored(server.client) == load.sent

    server.compact()
    assert stored(server.client) == load.sent
    (line,) = server.client.series(CPU, "{}", T0 + 10 * DAY, T0 + 10 * DAY, step=20 * 86_400).values()
    assert list(line.values()) == [len(load.sent) * sum(PARTS.values())]
    verified = basalt("admin", "verify", "--url", server.url)
    assert verified.returncode == 0, verified.stdout + verified.stderr
