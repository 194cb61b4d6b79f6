"""What an install is doing. Any thread may report here, and the terminal's display reads it."""

import contextlib
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

BEAT_SECONDS = 10
NAMED_IN_A_BEAT = 3


@dataclass(eq=False)
class Activity:
    """One thing that is under way, such as "downloading cudnn"."""

    label: str
    done: int = 0
    total: int | None = None
    counts_bytes: bool = True

    @property
    def amount(self) -> str:
        if not self.counts_bytes:
            return f"{self.done} of {self.total}"
        if self.total:
            return f"{self.done / 1e6:.0f} of {self.total / 1e6:.0f} MB"
        return f"{self.done / 1e6:.0f} MB" if self.done else ""


class Progress:
    """Plain lines, for logs: one for each step, and one now and then that says what is being waited for."""

    def __init__(self, write: Callable[[str], None]) -> None:
        self.activities: list[Activity] = []
        self._write = write
        self._last_line = time.monotonic()

    def say(self, text: str) -> None:
        self._last_line = time.monotonic()
        self._write(text)

    @contextlib.contextmanager
    def doing(self, label: str, total: int | None = None, *, counts_bytes: bool = True) -> Iterator[Activity]:
        activity = Activity(label, total=total, counts_bytes=counts_bytes)
        self.activities.append(activity)
        try:
            yield activity
        finally:
            self.activities.remove(activity)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """Leaves the terminal to a question."""
        yield

    def beat(self) -> None:
        """Whoever waits calls this often."""
        if time.monotonic() - self._last_line < BEAT_SECONDS:
            return
        parts = [f"{activity.label} {activity.amount}".strip() for activity in self.activities[:NAMED_IN_A_BEAT]]
        if parts:
            self.say("  " + "; ".join(parts))
