"""What the processes on a host share: locks, and notes of the configurations that crashed."""

import contextlib
import errno
import fcntl
import os
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from pathlib import Path

from gpudyno import _binary
from gpudyno._space import storable
from gpudyno._tune import digest

# A holder may be suspended, or may itself wait for this rank. After this long, noisy timings are better than a hang.
LOCK_TIMEOUT_S = 300
LOCK_RETRY_S = 0.02

# The locks that this process holds or waits for, by thread and name.
_locks: dict[tuple[int, str], socket.socket] = {}


@contextlib.contextmanager
def lock(name: str) -> Iterator[None]:
    """Excludes the host's other processes and threads. A thread may take a lock again, as a kernel under two tuners does.

    The lock is an abstract Unix socket, which needs no shared folder and is released however the process ends.
    """
    key = threading.get_ident(), name
    if key in _locks:
        yield
        return
    with socket.socket(socket.AF_UNIX) as held:
        _locks[key] = held
        try:
            _bind(held, f"\0gpudyno-{digest(name)}")
            yield
        finally:
            _locks.pop(key, None)


def _bind(held: socket.socket, address: str) -> None:
    deadline = time.monotonic() + LOCK_TIMEOUT_S
    while time.monotonic() < deadline:
        try:
            held.bind(address)
            return
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
        time.sleep(LOCK_RETRY_S)
    _binary.log.warning("gpudyno: another process has been tuning for %d s, and may disturb this search's timings", LOCK_TIMEOUT_S)


def _release_in_child() -> None:
    while _locks:
        _locks.popitem()[1].close()


os.register_at_fork(after_in_child=_release_in_child)


class Crashes:
    """The configurations of one kernel and key that ended a process.

    A note is a file. It is written and locked before a configuration's first launch, and removed afterwards, so a note that
    no process has locked was left by a crash. This needs no hub, and works if the whole job is killed. If the folder cannot be
    written, no notes are kept.
    """

    def __init__(self, identity: str) -> None:
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (Path raises without a home)
        self.folder, self._identity = Path(state, "gpudyno", "crashes"), identity

    def _prefix(self, config: Mapping[str, object]) -> str:
        return digest(self._identity, sorted((name, storable(value)) for name, value in config.items()))[:32]

    def crashed(self, config: Mapping[str, object]) -> Path | None:
        """Returns the configuration's note, if a crash has left one."""
        for note in self.folder.glob(self._prefix(config) + "-*"):
            with contextlib.suppress(OSError), note.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
                # A live process writes its note only after locking it, and removes it before unlocking it.
                if file.read(1) and note.exists():
                    return note
        return None

    def _write(self, config: Mapping[str, object], files: contextlib.ExitStack) -> Path | None:
        note = self.folder / f"{self._prefix(config)}-{os.urandom(4).hex()}"
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            file = files.enter_context(note.open("xb", buffering=0))
            fcntl.flock(file, fcntl.LOCK_EX)
            file.write(f"{dict(config)}\n".encode())
        except OSError:
            return None
        return note

    def record(self, config: Mapping[str, object]) -> None:
        with contextlib.ExitStack() as files:
            self._write(config, files)

    @contextlib.contextmanager
    def watch(self, config: Mapping[str, object]) -> Iterator[None]:
        """Leaves a note if the process dies within the block."""
        with contextlib.ExitStack() as files:
            if note := self._write(config, files):
                files.callback(note.unlink, missing_ok=True)
            yield
