"""Finds the gpudyno binary, and runs its commands."""

import json
import logging
import os
import shutil
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

BUNDLED = Path(__file__).parent / "bin" / "gpudyno"

log = logging.getLogger("gpudyno")


class Error(RuntimeError):
    """A failure that gpudyno reports."""


def find() -> str:
    """Returns the binary that GPUDYNO_BIN names, or else the wheel's own, or else the one on PATH."""
    if named := os.environ.get("GPUDYNO_BIN"):
        if found := shutil.which(named):
            return found
        raise Error(f"GPUDYNO_BIN is {named!r}, which is not a program")
    if found := shutil.which(BUNDLED) or shutil.which("gpudyno"):
        return str(found)
    raise Error("the gpudyno binary was not found; install the wheel, put the binary on PATH, or name it in GPUDYNO_BIN")


def messages(stderr: bytes) -> list[str]:
    """Returns the lines that the binary wrote to standard error, without its name."""
    return [line.removeprefix("gpudyno: ").removeprefix("warning: ") for line in stderr.decode(errors="replace").splitlines()]


def run(command: str, flags: Sequence[str], args: Sequence[str] = (), stdin: str = "") -> Any:
    """Runs a command and returns its JSON output. Its warnings are logged."""
    line = [find(), command, "--format=json", *flags, "--", *args]
    done = subprocess.run(line, input=stdin.encode(), capture_output=True, check=False)
    if done.returncode != 0:
        raise Error("\n".join(messages(done.stderr)) or f"gpudyno {command} ended with status {done.returncode}")
    for message in messages(done.stderr):
        log.warning("gpudyno: %s", message)
    return json.loads(done.stdout)
