"""Shows an install's progress: live on a terminal, and as plain lines anywhere else."""

import contextlib
import os
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING

from envgen.cli.report import Report
from envgen.install.progress import Progress
from envgen.model.text import printable

if TYPE_CHECKING:
    from rich.live import Live
    from rich.table import Table

BAR_WIDTH = 24


class _LiveProgress(Progress):
    live: "Live"

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        self.live.stop()
        try:
            yield
        finally:
            self.live.start()

    def beat(self) -> None:
        """The display says it all."""


@contextlib.contextmanager
def showing_progress(report: Report) -> Iterator[Progress]:
    if not sys.stderr.isatty() or os.environ.get("TERM") == "dumb":
        yield Progress(report.progress)
        return
    from rich.console import Console
    from rich.live import Live

    progress = _LiveProgress(report.progress)
    console = Console(stderr=True)
    live = Live(console=console, get_renderable=lambda: _table(progress), transient=True, refresh_per_second=8)
    progress.live = live
    with live:  # It takes over standard error, and puts the lines that are written there above the display.
        yield progress


def _table(progress: Progress) -> "Table":
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    table = Table.grid(padding=(0, 2))
    for activity in list(progress.activities):
        bar = ProgressBar(total=activity.total, completed=activity.done, width=BAR_WIDTH)
        label = Text(printable(activity.label), no_wrap=True, overflow="ellipsis")
        table.add_row(bar, label, Text(activity.amount, no_wrap=True))
    return table
