"""Runs the gpudyno binary. This is the `gpudyno` command that the wheel installs."""

import os
import signal
import sys

from gpudyno import _binary


def main() -> None:
    # Python ignores these signals, and a program that `gpudyno run` starts would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
    # GPUDYNO_BIN may name this very command, so the wheel's own binary comes first.
    path = str(_binary.BUNDLED) if _binary.BUNDLED.exists() else _binary.find()
    os.execv(path, [path, *sys.argv[1:]])


if __name__ == "__main__":
    main()
