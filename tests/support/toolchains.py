"""Builds the programs that the tests with real clients run."""

import subprocess
from pathlib import Path

from support.server import ROOT

CLIENTS = ROOT / "tests/clients"


def run(*command, **options) -> str:
    """The output of a command that must succeed."""
    result = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=900, **options)
    assert result.returncode == 0, f"{command} exited with status {result.returncode}:\n{result.stdout}{result.stderr}"
    return result.stdout


def go_build(package: str, folder: Path, *flags) -> Path:
    run("go", "build", *flags, "-o", folder / package, f"./{package}", cwd=CLIENTS / "go")
    return folder / package
