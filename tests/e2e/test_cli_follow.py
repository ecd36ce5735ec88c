"""`basalt upload --follow` against a folder that changes as a JVM's repository does."""

import gzip
import struct
import subprocess

import pytest

from support.server import assert_no_sanitizer_report, environment, wait_until

EVENTS = "jvm_jfr:events:count::"
STATE_BYTE = 64


@pytest.fixture(scope="module")
def chunk(fixtures):
    """chunk(n) is a finished chunk that starts n minutes before the recording's first."""
    recording = gzip.decompress((fixtures / "jfr/jdk17-g1.jfr.gz").read_bytes())
    size, _, _, start = struct.unpack_from(">4Q", recording, 8)
    return lambda n: recording[:32] + struct.pack(">Q", start - n * 60 * 10**9) + recording[40:size]


def unfinished(data):
    return data[:STATE_BYTE] + b"\x01" + data[STATE_BYTE + 1 :]


@pytest.fixture
def repository(tmp_path):
    folder = tmp_path / "repository/2026_01_31_14_00_00_4242"
    folder.mkdir(parents=True)
    return folder


class Follower:
    def __init__(self, binary, server, folder, log_path):
        self.log_path = log_path
        command = [binary, "upload", "--follow", folder, "--service", "app", "--url", server.url]
        with log_path.open("wb") as log:
            self.process = subprocess.Popen(command, stderr=log, env=environment())

    def wait_for(self, text):
        wait_until(lambda: text in self.log_path.read_text(), text)

    def stop(self, status=0):
        """Gives the names of the files that were sent."""
        self.wait_for("Following")
        self.process.terminate()
        assert self.process.wait(60) == status, self.log_path.read_text()
        log = self.log_path.read_text()
        assert_no_sanitizer_report(log)
        return [line.split(":")[0] for line in log.splitlines() if "metrics of app" in line]


@pytest.fixture
def follow(binary, server, repository, tmp_path):
    started = []

    def follow():
        started.append(Follower(binary, server, repository.parent, tmp_path / f"follow{len(started)}.log"))
        return started[-1]

    yield follow
    for follower in started:
        follower.process.kill()
        follower.process.wait()


def test_each_finished_chunk_is_sent_once_even_across_a_restart(follow, repository, chunk, client):
    (repository / "1.jfr").write_bytes(chunk(1))
    (repository / "2.jfr").write_bytes(unfinished(chunk(2)))
    assert follow().stop() == ["1.jfr"]
    one_chunk = client.total(EVENTS)

    (repository / "2.jfr").write_bytes(chunk(2))
    (repository / "dump.jfr").write_bytes(chunk(1) + chunk(2) + chunk(3))
    assert follow().stop() == ["2.jfr", "dump.jfr"]
    assert client.total(EVENTS) == 3 * one_chunk > 0


def test_the_last_chunk_is_sent_though_the_jvm_deletes_it_at_exit(follow, repository, chunk):
    (repository / "1.jfr").write_bytes(unfinished(chunk(1)))
    (repository / "2.jfr").write_bytes(chunk(2))
    follower = follow()
    follower.wait_for("2.jfr")
    with (repository / "1.jfr").rename(repository / "out-of-sight").open("r+b") as file:
        file.write(chunk(1))
    (repository / "out-of-sight").unlink()
    assert follower.stop() == ["2.jfr", "1.jfr"]


def test_chunks_wait_for_a_server_that_is_away(follow, repository, chunk, server):
    server.stop()
    (repository / "1.jfr").write_bytes(chunk(1))
    follower = follow()
    follower.wait_for("trying again")
    (repository / "1.jfr").unlink()
    server.start()
    assert follower.stop() == ["1.jfr"]


def test_a_damaged_chunk_is_reported_and_does_not_hold_up_the_rest(follow, repository, chunk):
    (repository / "1.jfr").write_bytes(chunk(1)[:68].ljust(len(chunk(1)), b"\xff"))
    (repository / "2.jfr").write_bytes(chunk(2))
    follower = follow()
    assert follower.stop(status=1) == ["2.jfr"]
    assert follower.log_path.read_text().count("basalt: 1.jfr: ") == 1


def test_a_second_follower_of_one_folder_is_refused(follow):
    follow().wait_for("Following")
    second = follow()
    assert second.process.wait(60) == 1
    second.wait_for("another 'basalt upload --follow'")
