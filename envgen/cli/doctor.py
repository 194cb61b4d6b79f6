"""envgen doctor"""

import sys
from pathlib import Path
from typing import Any

import click

from envgen.cli.options import machine_options, request_from
from envgen.cli.report import Report, reporting
from envgen.project.manifest import load_project


@click.command("doctor", short_help="Find the cause in a start-up log or a traceback.")
@click.argument("log", default="-", type=click.Path(path_type=Path, allow_dash=True))
@machine_options
@click.option("--offline", is_flag=True, help="Ask no package index, and say what could not be checked.")
@reporting(facts={})
def command(report: Report, log: Path, offline: bool, **options: Any) -> None:
    """Find what ended the run in LOG, and why: a framework's log, a traceback, an installer's output or nvidia-smi's.

    With no LOG it reads standard input. The options say what the log does not. For a missing module or name, it
    asks your package index for the releases of that package.
    """
    from envgen.diagnose.doctor.diagnosis import diagnose, read_log
    from envgen.diagnose.index import quick_lookup

    matrix = load_project().matrix
    given = request_from(matrix, options)
    given.target(matrix)  # Refuses an unknown card before a long log is read.
    from_stdin = str(log) == "-"
    if from_stdin and sys.stdin.isatty():
        report.progress("Paste the log, then press Ctrl-D (on Windows: Ctrl-Z, Enter).")
    with click.open_file(log, "rb") as stream:
        facts = read_log(matrix, stream, "stdin" if from_stdin else str(log), given, quick_lookup(offline=offline))
    report.data["facts"] = facts.summary()
    driver = f"driver {facts.target.driver}" if facts.target.driver else ""
    seen = [facts.card[0], facts.platform, driver, *map(facts.release_text, facts.frameworks)]
    if any(seen):
        report.result(f"Seen: {', '.join(filter(None, seen))}")
    report.add(diagnose(facts), as_result=True)
