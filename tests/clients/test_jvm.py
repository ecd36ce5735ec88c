"""Real JVMs: the JDK's recorder, async-profiler, Pyroscope's agent, and the recipe for a continuous recording."""

import platform
import subprocess
import zipfile
from contextlib import contextmanager

import pytest

from support import java
from support.client import CPU
from support.server import ROOT, wait_until
from support.toolchains import run

JDK = java.installed_jdk()
EVENTS = "jvm_jfr:events:count::"


def jar(group, name, version):
    path = ROOT / f"build/tools/java/{name}-{version}.jar"
    if not path.exists():
        artifact = f"-Dartifact={group}:{name}:{version}"
        run("mvn", "--batch-mode", "--quiet", "dependency:copy", artifact, f"-DoutputDirectory={path.parent}")
    return path


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    path = tmp_path_factory.mktemp("shop")
    java.compile_shop(JDK, path)
    return path


@pytest.fixture
def client(module_server):
    return module_server.client


@contextmanager
def running(folder, *arguments, env=None):
    """The shop, which stays open until its input is closed."""
    command = [JDK / "java", "-Xmx32m", "-XX:TieredStopAtLevel=1", *arguments, "0"]
    with subprocess.Popen(command, cwd=folder, env=env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        try:
            assert b"open\n" in process.stdout
            yield process
            process.communicate(timeout=120)
        finally:
            process.kill()


def test_a_jdk_recording_has_the_totals_that_the_jfr_tool_reads(client, folder):
    recording = java.record_shop(JDK, folder, "G1")
    client.ingest("jdk", recording.read_bytes(), format="jfr").ok()
    expected = java.totals(java.read_events(JDK, recording))
    assert {CPU, "jvm_gc:pause:nanoseconds::", "jvm_io:size:bytes::"} <= set(expected)
    java.assert_totals(client, "jdk", expected)


def test_an_async_profiler_recording_has_the_totals_that_the_jfr_tool_reads(client, folder):
    system = "linux-arm64" if platform.machine() == "aarch64" else "linux-x64"
    with zipfile.ZipFile(jar("tools.profiler", "async-profiler", "4.1")) as archive:
        library = archive.extract(f"{system}/libasyncProfiler.so", folder)
    java.run_shop(JDK, folder, f"-agentpath:{library}=start,event=itimer,interval=5ms,alloc=512k,lock=0,file=ap.jfr")
    client.ingest("ap", (folder / "ap.jfr").read_bytes(), format="jfr", sampleRate=200).ok()
    expected = java.totals(java.read_events(JDK, folder / "ap.jfr"), period=5_000_000)
    assert {CPU, "mutex:delay:nanoseconds:mutex:count"} <= set(expected)
    java.assert_totals(client, "ap", expected)
    assert client.total(CPU, '{service_name="ap",jfr_event="itimer"}') == expected[CPU]


def test_pyroscopes_agent_sends_profiles_with_static_and_dynamic_labels(client, folder):
    agent = jar("io.pyroscope", "agent", "2.9.2")
    run(JDK / "javac", java.QUICK_START, "-cp", f"{agent}:{folder}", "-d", folder, java.SOURCES / "Labelled.java")
    settings = {
        "PYROSCOPE_SERVER_ADDRESS": client.url,
        "PYROSCOPE_APPLICATION_NAME": "agent",
        "PYROSCOPE_LABELS": "region=north",
        "PYROSCOPE_FORMAT": "jfr",
        "PYROSCOPE_PROFILER_ALLOC": "64k",
        "PYROSCOPE_PROFILER_LOCK": "1us",
        "PYROSCOPE_UPLOAD_INTERVAL": "1s",
    }
    selector = '{service_name="agent",region="north",route="/pay",pyroscope_spy="javaspy",__thread__="main"}'

    def has(metric, function):
        return any(function in stack for stack in client.stacks(metric, selector))

    with running(folder, f"-javaagent:{agent}", "Labelled", env=settings):
        wait_until(lambda: has(CPU, "Shop.main;Shop.price"), "CPU samples")
        wait_until(lambda: has("memory:alloc_in_new_tlab_bytes:bytes:space:bytes", "Shop.allocate"), "allocations")
        wait_until(lambda: client.total("mutex:contentions:count:mutex:count", '{service_name="agent"}'), "locks")


def test_the_continuous_recipe_sends_each_collection_once(client, folder):
    selector = '{service_name="recipe",pod="a 1"}'
    recorder = "-XX:StartFlightRecording:name=basalt,settings=basalt.jfc,maxage=10m,filename=whole.jfr"
    with running(folder, "-XX:+UseG1GC", recorder, "Shop") as shop:
        command = [ROOT / "deploy/send-jfr.sh", str(shop.pid), "recipe{pod=a 1}", client.url, "0.5"]
        sender = subprocess.Popen(command)
        wait_until(lambda: client.stacks(EVENTS, selector).get("jdk.JVMInformation", 0) >= 3, "three uploads")
    assert sender.wait(timeout=120) == 0

    # What was sent is the start of the whole recording, with nothing twice and no gap.
    pauses = java.read_events(JDK, folder / "whole.jfr")["GCPhasePause"]
    pauses.sort(key=lambda pause: (pause["gcId"], pause["startTime"]))
    sent = client.total("jvm_gc:pauses:count::", selector)
    expected = java.totals({"GCPhasePause": pauses[:sent]})["jvm_gc:pause:nanoseconds::"]
    assert 0 < sent <= len(pauses)
    assert abs(client.total("jvm_gc:pause:nanoseconds::", selector) - expected) <= sent
    assert any(stack.count(";") >= 3 for stack in client.stacks("jvm_gc:pause:nanoseconds::", selector))
    assert client.get("/basalt/v1/gc-stats", query=selector, from_="now-1h").ok().json()["heap_allocation_rate"] > 0
    assert all(metric.startswith("jvm_") for metric in client.label_values("__profile_type__", selector))
