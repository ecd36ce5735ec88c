"""Three nodes on SeaweedFS."""

import http.client
import itertools
import random
import shutil
import signal
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.client import T0
from support.seaweed import KEYS, Seaweed
from support.server import environment, wait_until
from support.toolchains import run

NODE_TIMEOUT, COLLECT_AFTER, S3_TIMEOUT = 2, 2, 2
QUICK = [
    "--segment-interval=50ms",
    "--segment-age=500ms",
    f"--node-timeout={NODE_TIMEOUT}s",
    f"--collect-after={COLLECT_AFTER}s",
    f"--s3-timeout={S3_TIMEOUT}s",
]


@pytest.fixture(scope="module")
def seaweed(tmp_path_factory):
    with Seaweed(tmp_path_factory.mktemp("seaweed")) as server:
        yield server


def answer(call):
    """The response, or None if the node is dead, paused or without its bucket."""
    try:
        response = call()
    except (OSError, http.client.HTTPException):
        return None
    return None if response.status == 503 else response.ok()


class Fleet:
    """Agents that send upload N as the one stack "upload;N", and try another node until one acknowledges it."""

    def __init__(self, nodes):
        self.nodes = nodes
        self.numbers = itertools.count()
        self.acknowledged = []
        self.stopping = threading.Event()
        self.pool = ThreadPoolExecutor()
        self.agents = [self.pool.submit(self._run, random.Random(seed)) for seed in range(4)]

    def _run(self, choices):
        while not self.stopping.wait(0.05):
            number = next(self.numbers)
            wait_until(lambda number=number: self._send(choices.choice(self.nodes), number), "an acknowledgement", 180)
            self.acknowledged.append(number)

    def _send(self, node, number):
        params = {"name": f"service{number % 3}", "from": T0 + number, "sampleRate": 1_000_000_000}
        return answer(lambda: node.client.request("POST", "/ingest", f"upload;{number} 1", params=params, timeout=2))

    def wait_for_more(self, count=10):
        wanted = len(self.acknowledged) + count
        wait_until(lambda: len(self.acknowledged) >= wanted, "more uploads", 180)

    def check(self, *nodes):
        """Each node must show every upload acknowledged before it was asked, and nothing twice."""
        for node in nodes:
            expected = {f"upload;{number}" for number in list(self.acknowledged)}
            wait_until(lambda node=node: answer(lambda: node.client.rpc("ProfileTypes")), "the bucket")
            found = node.client.stacks()
            assert expected <= found.keys()
            assert set(found.values()) == {1}

    def stop(self):
        self.stopping.set()
        self.pool.shutdown()
        for agent in self.agents:
            agent.result()


def test_every_acknowledged_upload_counts_once_through_kills_a_pause_and_a_bucket_restart(seaweed, start_server):
    nodes = [start_server(*seaweed.flags("faults"), *QUICK, env=KEYS) for _ in range(3)]
    fleet = Fleet(nodes)
    try:
        fleet.wait_for_more()
        fleet.check(*nodes)

        for victim in nodes[:2]:
            victim.kill()
            shutil.rmtree(victim.data_dir)
            fleet.wait_for_more()
            fleet.check(nodes[2])
            victim.start()
            fleet.check(victim)

        # The pause lasts until the others have retired this node's writer and removed its seal.
        paused = nodes[2]
        sealed = sum(node.client.metric("basalt_cluster_seals_total") for node in nodes[:2])
        paused.process.send_signal(signal.SIGSTOP)
        try:
            wait_until(lambda: sum(node.client.metric("basalt_cluster_seals_total") for node in nodes[:2]) > sealed)
            time.sleep(2 * NODE_TIMEOUT + 2 * COLLECT_AFTER + S3_TIMEOUT)
            fleet.check(*nodes[:2])
        finally:
            paused.process.send_signal(signal.SIGCONT)
        fleet.wait_for_more()
        fleet.check(*nodes)

        seaweed.kill()
        try:
            for node in nodes:
                assert node.client.ingest("down", "never;stored 1").status == 503
        finally:
            seaweed.start()
        fleet.wait_for_more()
    finally:
        fleet.stop()

    expected = {f"upload;{number}": 1 for number in fleet.acknowledged}
    assert [node.client.stacks() for node in nodes] == [expected] * 3

    nodes[0].kill()
    nodes[1].compact()
    blocks = len(nodes[1].client.get("/basalt/v1/admin/blocks").ok().json()["blocks"])

    def leftovers():
        segments = sum(len(seaweed.names(f"faults/segments/{w}")) for w in seaweed.names("faults/segments"))
        return segments + len(seaweed.names("faults/blocks")) - blocks

    wait_until(lambda: leftovers() == 0, "the collector")
    assert [node.client.stacks() for node in nodes[1:]] == [expected] * 2


def test_a_folder_with_an_object_of_several_parts_moves_into_a_bucket(seaweed, start_server, basalt):
    noise = random.Random(1)
    wide = {noise.randbytes(2000).hex(): 1 for _ in range(5000)}
    local = start_server()
    local.client.ingest("wide", "\n".join(f"{name} 1" for name in wide), from_=T0, sampleRate=1_000_000_000).ok()
    local.stop()

    bucket, endpoint = seaweed.flags()
    target = bucket.removeprefix("--bucket=")
    moved = basalt("admin", "snapshot", "--data-dir", local.data_dir, endpoint, target, env=KEYS)
    assert moved.returncode == 0, moved.stderr
    assert start_server(bucket, endpoint, env=KEYS).client.stacks() == wide


def test_the_simulation_holds_over_thousands_of_seeds(binary):
    run(binary.parent / "test_cluster_simulation", env=environment({"SIMULATION_RUNS": "2000"}))
