"""Runs searches in `gpudyno session`. internal/tuning/session describes the messages."""

import atexit
import contextlib
import json
import os
import select
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from gpudyno import _binary

PROTOCOL = 1
# How long to wait for a message before the compilers are checked again.
POLL_S = 0.005
# How long a closed session may take to store its trials. Those that it has not sent by then stay in the spool.
EXIT_TIMEOUT_S = 10
MAX_ERROR_CHARACTERS = 2000


class Measurement(TypedDict, total=False):
    """The columns of the table `trials` that differ between the trials of a search."""

    status: str
    error: str
    time_ms: float
    samples_ms: list[float]
    statistic: str
    stopped_by: str
    checked_against: str


def failure(status: str, cause: BaseException | str) -> Measurement:
    text = cause if isinstance(cause, str) else f"{type(cause).__name__}: {cause}"
    return {"status": status, "error": text[:MAX_ERROR_CHARACTERS].encode(errors="backslashreplace").decode()}


class AbortError(_binary.Error):
    """Ends a search from within Evaluator.measure, after these last measurements have been stored."""

    def __init__(self, message: str, measured: Sequence[Measurement] = ()) -> None:
        super().__init__(message)
        self.measured = measured


class Evaluator:
    """Measures the configurations of a search, which are named by their indexes."""

    def prepare(self, index: int) -> None:
        """Starts to compile in the background. It is called only if the search has workers."""

    def ready(self) -> list[int]:
        """Returns the configurations that have finished compiling since the last call."""
        return []

    def measure(self, indexes: Sequence[int], final: bool) -> list[Measurement]:
        raise NotImplementedError


def _environment() -> dict[str, str]:
    """Returns the variables that decide which binary runs, and where it stores."""
    return {name: value for name, value in os.environ.items() if name.startswith(("GPUDYNO_", "XDG_")) or name == "HOME"}


class _Session:
    def __init__(self) -> None:
        self.environment = _environment()
        self._stderr = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115 (open until close)
        self._stderr_read = 0
        self._received = bytearray()
        # In a session of its own, the binary gets no Ctrl-C or Ctrl-Z. It ends when its input is closed.
        self.process = subprocess.Popen(
            [_binary.find(), "session"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._stderr,
            bufsize=0,
            start_new_session=True,
        )
        assert self.process.stdin and self.process.stdout
        self._input, self._output = self.process.stdin, self.process.stdout

    def search(self, request: Mapping[str, Any], evaluator: Evaluator) -> dict[str, Any]:
        """Returns the search's last message."""
        self._send(search={**request, "protocol": PROTOCOL})
        preparing = 0
        while True:
            for index in evaluator.ready():
                preparing -= 1
                self._send(ready=index)
            message = self._receive(POLL_S if preparing else None)
            if "prepare" in message:
                preparing += 1
                evaluator.prepare(message["prepare"])
            elif "measure" in message:
                try:
                    self._send(measured=evaluator.measure(message["measure"], message.get("final", False)))
                except AbortError as abort:
                    if abort.measured:
                        self._send(measured=abort.measured)
                    raise
            elif message:
                for line in self._new_messages():
                    _binary.log.warning("gpudyno: %s", line)
                return message

    def _send(self, **message: object) -> None:
        unsent = memoryview(json.dumps(message, allow_nan=False, separators=(",", ":")).encode() + b"\n")
        with contextlib.suppress(BrokenPipeError):  # _receive reports why the binary has ended
            while unsent:
                unsent = unsent[self._input.write(unsent) :]

    def _receive(self, timeout_s: float | None) -> dict[str, Any]:
        """Returns the next message, which is empty if none came in time."""
        while b"\n" not in self._received:
            poll = select.poll()
            poll.register(self._output, select.POLLIN)
            if not poll.poll(None if timeout_s is None else timeout_s * 1000):
                return {}
            if not (chunk := self._output.read(1 << 16)):
                status = self.process.wait()
                raise _binary.Error("\n".join([f"gpudyno session ended with status {status}", *self._new_messages()]))
            self._received += chunk
        line, _, self._received = self._received.partition(b"\n")
        message: dict[str, Any] = json.loads(line)
        return message

    def _new_messages(self) -> list[str]:
        text = os.pread(self._stderr.fileno(), 1 << 20, self._stderr_read)
        self._stderr_read += len(text)
        return _binary.messages(text)

    def close(self) -> None:
        """Waits until the finished trials are stored."""
        self._input.close()
        try:
            self.process.wait(EXIT_TIMEOUT_S)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()
        self.release()

    def release(self) -> None:
        _open.discard(self)
        for file in self._input, self._output, self._stderr:
            file.close()


# A session outlives its search, so that the next one need not start the binary. Searches at the same time, in threads or
# nested, each take their own.
_open: set[_Session] = set()
_idle: list[_Session] = []


def _take() -> _Session:
    with contextlib.suppress(IndexError):
        while session := _idle.pop():
            if session.environment == _environment() and session.process.poll() is None:
                return session
            session.close()
    session = _Session()
    _open.add(session)
    return session


def search(request: Mapping[str, Any], evaluator: Evaluator) -> dict[str, Any]:
    """Runs a search, and returns its outcome. After an exception, the finished trials are still stored."""
    session = _take()
    try:
        answer = session.search(request, evaluator)
    except BaseException:
        session.close()
        raise
    _idle.append(session)
    if "error" in answer:
        raise _binary.Error(answer["error"])
    outcome: dict[str, Any] = answer["done"]
    return outcome


@atexit.register
def close_idle() -> None:
    while _idle:
        _idle.pop().close()


def _release_in_child() -> None:
    """Keeps a forked process, such as a data loader, from using its parent's sessions or keeping them alive."""
    _idle.clear()
    for session in list(_open):
        session.process.poll()  # notes that it is not this process's child, which avoids a ResourceWarning
        session.release()


os.register_at_fork(after_in_child=_release_in_child)
