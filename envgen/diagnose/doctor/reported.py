"""Python's errors that a program has caught, and has logged in its own words with no traceback of them."""

import re
from dataclasses import replace

from envgen.diagnose.doctor.failure import MAX_COLUMNS, Failure, Kind
from envgen.diagnose.doctor.log_scan import Passage, excerpt
from envgen.diagnose.doctor.signatures import Endings
from envgen.model.credentials import without_credentials
from envgen.model.findings import Evidence

MAX_ERRORS = 3

# What a program puts between its own words and those of the error.
_SEPARATOR = re.compile(r""": |!!! |\(["']| - """)
_REMARK = r"\b(?:INFO|DEBUG)\b|^I\d{4} |Unable to initialize backend"


def as_python_raised_it(line: str, endings: Endings) -> str:
    """Such as `ImportError: cannot import name ...` for `Could not load X: cannot import name ...`. Else empty."""
    for exception, patterns in endings.reported.items():
        if found := re.search("|".join(patterns), line):
            start = _SEPARATOR.split(line[: found.start()])[-1][-MAX_COLUMNS:]
            return f"{exception}: {start.lstrip()}{line[found.start() :][:MAX_COLUMNS]}"
    return ""


def unwrapped(failure: Failure, endings: Endings) -> Failure | None:
    """The error whose words a failure repeats. The frames are those of the handler, so they are left out."""
    for line in failure.lines[:2] if failure.kind == Kind.EXCEPTION else ():
        error = as_python_raised_it(line, endings)
        if error and error.partition(":")[2] != failure.lines[0].partition(":")[2]:
            return replace(failure, lines=[error], frames=[], earlier=None, link="")
    return None


def last_reported(passages: list[Passage], endings: Endings) -> list[Failure]:
    """For a log with no failure of its own. The latest comes first."""
    errors: list[Failure] = []
    for passage in passages[:1]:
        lines = without_credentials(passage.text).split("\n")
        for number, line in reversed(list(enumerate(lines, start=passage.first_line))):
            error = as_python_raised_it(line, endings) if len(errors) < MAX_ERRORS else ""
            if error and not any(re.search(pattern, line) for pattern in (_REMARK, *endings.not_failures)):
                evidence = Evidence(passage.source, number, excerpt(line, 0))
                errors.append(Failure(kind=Kind.EXCEPTION, evidence=evidence, first_line=number, lines=[error]))
    return errors
