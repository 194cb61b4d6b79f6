"""All printing, and the one place where an error becomes a message and an exit status."""

import contextlib
import functools
import json
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from envgen.cli.hints import with_wsl_steps
from envgen.cli.streams import to_errors, to_output
from envgen.model.codes import ProjectCode
from envgen.model.credentials import without_credentials
from envgen.model.findings import EnvgenError, Finding, errors_in, findings_of
from envgen.model.text import printable, variable_command

_COLOURS = {"error": "red", "warning": "yellow", "note": "cyan"}
_EVIDENCE_LINES = 2  # Of a remark beside the result.
_INDENT = "\n" + " " * len("error: ")


class Report:
    def __init__(self, *, as_json: bool, empty: dict[str, Any], verbose: bool = False) -> None:
        self.as_json = as_json
        self.verbose = verbose
        self.data = json.loads(json.dumps(empty))
        self.findings: list[Finding] = []
        self.hidden: list[Finding] = []  # Those of the findings that --verbose would have shown.
        self.failure_status = 1

    def result(self, text: str = "") -> None:
        if not self.as_json:
            to_output(printable(text))

    def progress(self, text: str) -> None:
        to_errors(printable(text))

    def detail(self, text: str) -> None:
        """Shows progress that only --verbose asks for."""
        if self.verbose:
            self.progress(text)

    def table(self, rows: Sequence[Sequence[object]]) -> None:
        cells = [[str(cell) for cell in row] for row in rows]
        widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
        self.result("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells))

    def tell(self, finding: Finding) -> None:
        self.add([finding])

    def tell_what_json_held_back(self) -> None:
        """For `run`, whose standard output is the command's."""
        if self.as_json:
            for finding in self.findings:
                if finding not in self.hidden:
                    to_errors(_formatted(finding))

    def add(self, findings: Iterable[Finding], *, as_result: bool = False, as_detail: bool = False) -> None:
        """Records findings and shows them.

        They are the result of a command that diagnoses, and remarks beside the result of any other.
        With `as_detail`, only --verbose and --json show them. An error is always shown, because it sets the status.
        """
        write = to_output if as_result else to_errors
        for finding in map(with_wsl_steps, findings):
            hide = as_detail and not self.verbose and finding.severity != "error"
            if finding in self.hidden and not hide:
                self.hidden.remove(finding)
            elif finding in self.findings and not as_result:
                continue
            else:
                self.findings.append(finding)

            if hide:
                self.hidden.append(finding)
            elif not self.as_json:
                is_whole = as_result or self.verbose or finding.severity == "error"
                write(_formatted(finding, None if is_whole else _EVIDENCE_LINES))


def _formatted(finding: Finding, most_evidence: int | None = None) -> str:
    evidence = [f"{item.file}:{item.line}: {item.text}" for item in finding.evidence]
    if most_evidence and len(evidence) > most_evidence + 1:  # The line that counts them would save nothing.
        evidence[most_evidence:] = [f"... and {len(evidence) - most_evidence} more; see --verbose"]
    lines = [finding.message, *evidence]
    text = click.style(f"{finding.severity}:", fg=_COLOURS[finding.severity], bold=True)
    text += " " + printable("\n".join(lines)).replace("\n", _INDENT)
    if finding.fix:
        text += "\n" + click.style("hint:", bold=True) + "  " + printable(finding.fix).replace("\n", _INDENT)
    return text


def _as_json(finding: Finding) -> dict[str, object]:
    return {
        "code": finding.code,
        "severity": finding.severity,
        "message": finding.message,
        "fix": finding.fix,
        "evidence": [asdict(item) for item in finding.evidence],
        "line": finding.evidence[0].line if finding.evidence else None,
    }


def _scrubbed(value: object) -> object:
    if isinstance(value, dict):
        return {key: _scrubbed(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_scrubbed(item) for item in value]
    return value if isinstance(value, bool | int | float | None) else without_credentials(str(value))


def reporting(**empty: Any) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Adds --json and --verbose, and passes the command a Report.

    `empty` has the keys that the command's JSON holds even after a failure.
    """

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
        @click.option("--verbose", is_flag=True, help="Also print the notes and steps that are left out by default.")
        @functools.wraps(command)
        def run(as_json: bool, verbose: bool, **options: Any) -> None:
            report = Report(as_json=as_json, empty=empty, verbose=verbose)
            try:
                with _paths_explained():
                    command(report, **{name: _usable(value) for name, value in options.items()})
            except BrokenPipeError:
                raise
            except (EnvgenError, OSError) as error:
                report.add(findings_of(error))
            if as_json:
                findings = [_as_json(finding) for finding in report.findings]
                to_output(json.dumps(_scrubbed(report.data | {"findings": findings}), indent=2))
            sys.exit(report.failure_status if errors_in(report.findings) else 0)

        return run

    return decorate


def _usable(value: object) -> object:
    """Expands the ~ of every path that a command is given. A shell does not in --prefix=~/env, and cmd never does."""
    if isinstance(value, tuple):
        return tuple(match for item in value for match in _wildcards_expanded(_usable(item)))
    if not isinstance(value, Path):
        return value
    expanded = os.path.expanduser(value)  # noqa: PTH111
    if expanded.startswith("~") and not os.path.lexists(value.parts[0]):
        raise EnvgenError(ProjectCode.FILE_ERROR, f"{value}: {value.parts[0]} names no user of this machine.")
    Path(expanded).resolve()  # A loop of links is refused now, and not after the work.
    return Path(expanded)


def _wildcards_expanded(value: object) -> list[object]:
    """The files that one of several paths stands for, as in `check *.txt`. Windows' shells leave this to programs."""
    if sys.platform != "win32" or not isinstance(value, Path) or value.exists():
        return [value]
    import glob

    matches = sorted(glob.glob(str(value), recursive=True))  # noqa: PTH207
    return [Path(match) for match in matches] or [value]


@contextlib.contextmanager
def _paths_explained() -> Iterator[None]:
    """For the two faults of a path that Python does not raise as OSError."""
    try:
        yield
    except UnicodeEncodeError as error:
        message = (
            f"A name holds {error.object[error.start : error.end]!a}, which cannot be written as {error.encoding}."
        )
        fix = f"Give it a plainer name, or first run: {variable_command('PYTHONUTF8', '1')}"
        raise EnvgenError(ProjectCode.FILE_ERROR, message, fix) from None
    except RuntimeError as error:
        if isinstance(error.__context__, OSError):  # A loop of symbolic links, before Python 3.13.
            raise error.__context__ from None
        raise
