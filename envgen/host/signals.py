"""SIGTERM and SIGHUP, which schedulers and closed terminals send, stop envgen as Ctrl-C does."""

import contextlib
import signal
import threading
from collections.abc import Callable, Iterator
from types import FrameType

STOP_SIGNALS = [getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)]


@contextlib.contextmanager
def stopping_cleanly() -> Iterator[list[int]]:
    """The first stop signal raises KeyboardInterrupt. Later ones cannot cut the rollback short. Yields them all."""
    received: list[int] = []

    def stop(number: int, frame: FrameType | None) -> None:
        received.append(number)
        if len(received) == 1:
            raise KeyboardInterrupt

    with handled_by(stop):
        yield received


@contextlib.contextmanager
def uninterrupted() -> Iterator[None]:
    """For a short step that must not be left half done. A stop signal takes effect when it ends."""
    received: list[int] = []
    try:
        with handled_by(lambda number, frame: received.append(number)):
            yield
    finally:
        if received:
            signal.raise_signal(received[0])


@contextlib.contextmanager
def handled_by(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """All the stop signals go to the handler, for as long as the block runs."""
    before = {}
    if threading.current_thread() is threading.main_thread():  # No other thread may set handlers, or gets signals.
        for number in STOP_SIGNALS:
            if signal.getsignal(number) != signal.SIG_IGN:  # nohup asks that SIGHUP stay ignored.
                before[number] = signal.signal(number, handler)
    try:
        yield
    finally:
        for number, previous in before.items():
            signal.signal(number, previous)
