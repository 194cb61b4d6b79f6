"""What `envgen` and `python -m envgen` run."""

import atexit
import contextlib
import gc
import os
import signal
import sys

ALLOCATIONS_BETWEEN_COLLECTIONS = 100_000


def main() -> None:
    # Until the command has started there is nothing to clean up, so Ctrl-C just ends the process, with no traceback.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    # Starting makes many objects and little garbage, so collecting as often as usual would slow each quick command.
    gc.set_threshold(ALLOCATIONS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)

    status: object = None
    atexit.register(lambda: _leave_ahead_of_rattler(status))  # Now, so that it runs after the libraries' handlers.

    from envgen import cli

    try:
        cli.main(prog_name="envgen")
    except SystemExit as end:
        status = end.code
        raise


def _leave_ahead_of_rattler(status: object) -> None:
    """One of its threads may still be returning from Python. If Python shuts down meanwhile, the process aborts."""
    if "rattler" in sys.modules and isinstance(status, int):
        for stream in filter(None, (sys.stdout, sys.stderr)):
            with contextlib.suppress(OSError, ValueError):  # Its reader may have gone.
                stream.flush()
        os._exit(status)


if __name__ == "__main__":
    main()
