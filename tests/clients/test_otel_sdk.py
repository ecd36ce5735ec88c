"""The OpenTelemetry Go SDK, which ebpf_exporter uses, sends scheduler spans. No eBPF program is loaded."""

import pytest

from support.otlp import SPAN, TRACE
from support.toolchains import go_build, run


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return go_build("sched", tmp_path_factory.mktemp("go"))


@pytest.mark.parametrize("compression", ["none", "gzip"])
@pytest.mark.parametrize("protocol", ["http/protobuf", "grpc"])
def test_spans_from_the_sdk_become_sleep_and_awake_time(program, module_server, protocol, compression):
    service = f"{protocol}-{compression}"
    settings = {"ENDPOINT": module_server.url, "PROTOCOL": protocol, "COMPRESSION": compression}
    env = {f"OTEL_EXPORTER_OTLP_{name}": value for name, value in settings.items()}
    run(program, TRACE, SPAN, env=env | {"OTEL_SERVICE_NAME": service, "OTEL_RESOURCE_ATTRIBUTES": "host.name=a"})

    def stacks(metric, **only):
        selector = f'{{service_name="{service}","host.name"="a"}}'
        return module_server.client.stacks(f"scheduler:{metric}:nanoseconds:event:count", selector, **only)

    assert stacks("sleep", traceIdSelector=[TRACE]) == {"interruptible_sleep;process 7;thread 8": 1000 * 3_000_000}
    assert stacks("awake", spanSelector=[SPAN]) == {"after_wakeup;process 7;thread 8": 999 * 2_000_000}
