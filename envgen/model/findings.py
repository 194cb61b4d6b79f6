"""What every command reports, and the one exception that carries it."""

from collections.abc import Iterable
from dataclasses import field
from typing import Literal

from envgen.model.codes import Code, ProjectCode
from envgen.model.packages import Extra
from envgen.model.records import frozen

Severity = Literal["error", "warning", "note"]


@frozen()
class Evidence:
    """The line of a user's file or log that a finding rests on."""

    file: str
    line: int
    text: str


@frozen()
class Finding:
    """One thing that envgen has to say: what kind it is, how bad, its cause in a sentence, and the way out."""

    code: Code
    severity: Severity
    message: str
    fix: str = ""  # One command or instruction a line.
    evidence: tuple[Evidence, ...] = ()
    # The packages that a rule's finding concerns, by pip's names, so that its reader can point at their lines.
    about: tuple[str, ...] = field(default=(), compare=False)
    python: str = field(default="", compare=False)  # Of a failed lock: another Python for which those have wheels.
    # Of packages that do not exist: each as it was asked for, and the one that was probably meant.
    corrections: tuple[tuple[Extra, Extra], ...] = field(default=(), compare=False)


def errors_in(findings: Iterable[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.severity == "error"]


class EnvgenError(Exception):
    """A refusal or a failure that the user can act on. `after` are findings that are told before it."""

    def __init__(
        self, code: Code, message: str, fix: str = "", *,
        after: Iterable[Finding] = (), about: Iterable[str] = (), python: str = "",
        corrections: Iterable[tuple[Extra, Extra]] = (),
    ) -> None:  # fmt: skip
        super().__init__(message)
        self.finding = Finding(
            code, "error", message, fix, about=tuple(about), python=python, corrections=tuple(corrections)
        )
        self.findings = [*after, self.finding]

    @classmethod
    def of(cls, finding: Finding, after: Iterable[Finding] = ()) -> "EnvgenError":
        """For a finding that is complete, with its evidence."""
        error = cls(finding.code, finding.message, after=after)
        error.finding = error.findings[-1] = finding
        return error


def findings_of(error: EnvgenError | OSError) -> list[Finding]:
    """What to tell the user of either kind of error."""
    if isinstance(error, EnvgenError):
        return error.findings
    place = f"{error.filename}: " if error.filename else ""
    return [Finding(ProjectCode.FILE_ERROR, "error", f"{place}{error.strerror or error}.")]
