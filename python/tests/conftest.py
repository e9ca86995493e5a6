"""The tests run against the binary in GPUDYNO_BIN or on PATH, and against Triton's interpreter."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import gpudyno

os.environ["TRITON_INTERPRET"] = "1"


@pytest.fixture(scope="session", autouse=True)
def _own_folders(tmp_path_factory):
    for name in "GPUDYNO_HUB", "GPUDYNO_TOKEN":
        os.environ.pop(name, None)
    for name in "GPUDYNO_DATA", "GPUDYNO_SPOOL", "XDG_STATE_HOME", "TRITON_CACHE_DIR":
        os.environ[name] = str(tmp_path_factory.mktemp(name) / "folder")


@pytest.fixture
def start(tmp_path):
    """Starts a Python program, given as text, that can import gpudyno and the modules of this folder."""
    started = []

    def start(text, *args, **environment):
        path = tmp_path / f"program{len(started)}.py"
        path.write_text(text)
        environment = {**os.environ, "PYTHONPATH": f"{Path(gpudyno.__file__).parent.parent}:{Path(__file__).parent}", **environment}
        started.append(subprocess.Popen([sys.executable, path, *args], env=environment, stdout=subprocess.PIPE, text=True))
        return started[-1]

    yield start
    for process in started:
        process.kill()
        process.wait()
        process.stdout.close()
