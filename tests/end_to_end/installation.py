"""Feedhorn as an outsider has it: installed, moved, and used from a shell."""

import os
import subprocess

import pytest
from driver import BUILD


@pytest.fixture(scope="session")
def prefix(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    command = ["cmake", "--install", BUILD, "--prefix", folder / "first"]
    subprocess.run(command, check=True, capture_output=True)
    return (folder / "first").rename(folder / "moved here")


@pytest.fixture
def shell(prefix, tmp_path):
    """Runs a script, which stops at its first failure. Gives all that it printed."""

    def run(script, status=0):
        environment = {k: v for k, v in os.environ.items() if k != "FEEDHORN_PLUGIN_PATH"}
        environment |= {"PATH": f"{prefix / 'bin'}:{os.environ['PATH']}", "HOME": str(tmp_path)}
        # Idle threads that spin would starve the others on a busy machine.
        environment["OMP_WAIT_POLICY"] = "passive"
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", script],
            cwd=tmp_path,
            env=environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=600,
            check=False,
        )
        assert done.returncode == status, done.stdout
        return done.stdout

    return run
