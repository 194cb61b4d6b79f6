"""What is said of a project's requirements: briefly what was changed or left out, and in detail all the rest."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from envgen.model.codes import SourceCode
from envgen.model.findings import Evidence, Finding
from envgen.sources.listing import place

MOST_NAMES = 6  # In one list of a brief message. The details have them all.
_DETAIL = (SourceCode.TAKEN, SourceCode.NOT_NEEDED, SourceCode.CONTRADICTION)


def is_detail(finding: Finding) -> bool:
    """Whether only --verbose and --json show it."""
    return finding.severity == "note" and finding.code in _DETAIL


@dataclass
class Notes:
    """Collects the conclusions about one source, and makes a few findings of them."""

    source: str
    findings: list[Finding] = field(default_factory=list)
    way_to_keep: str = ""  # A command that needs none of the changes which may break the project.
    _taken: list[str] = field(default_factory=list)
    _changed: dict[str, tuple[Evidence, ...]] = field(default_factory=dict)
    _broken: dict[str, tuple[Evidence, ...]] = field(default_factory=dict)
    _left_out: dict[str, list[str]] = field(default_factory=dict)  # By the reason.
    _not_needed: dict[str, list[str]] = field(default_factory=dict)

    def take(self, what: str, evidence: Iterable[Evidence] = ()) -> None:
        where = place(evidence)
        self._taken.append(f"{what}  ({where})" if where else what)

    def change(self, what: str, evidence: Iterable[Evidence], *, may_break: bool = False) -> None:
        """`may_break` is for a version that the project requires, and does not get."""
        changes = self._broken if may_break else self._changed
        changes.setdefault(what, tuple(evidence)[:1])

    def leave_out(self, reason: str, what: str, *, is_package: bool = True) -> None:
        """Only a package that the project asks for is mentioned by default."""
        lists = self._left_out if is_package else self._not_needed
        lists.setdefault(reason, []).append(what)

    def say(self, message: str) -> None:
        self.findings.append(Finding(SourceCode.SET_UP, "note", message))

    def warn(self, code: SourceCode, message: str, evidence: Iterable[Evidence] = (), fix: str = "") -> None:
        self.findings.append(Finding(code, "warning", message, fix, tuple(evidence)))

    def all_findings(self) -> list[Finding]:
        """The notes come first, so that the warnings stay on the screen."""
        findings = [*self._details(), *self._summary(), *self.findings]
        return sorted(findings, key=lambda finding: finding.severity != "note")

    def _summary(self) -> list[Finding]:
        findings = []
        if self._changed:
            findings.append(Finding(SourceCode.CHANGED, "note", f"Changed: {_brief(self._changed)}."))
        if self._left_out:
            reasons = [f"{_brief(names)} ({reason})" for reason, names in self._left_out.items()]
            findings.append(Finding(SourceCode.LEFT_OUT, "note", f"Left out: {'; '.join(reasons)}."))
        if self._broken:
            message = (
                f"These versions could not be kept: {_brief(self._broken)}. "
                "The code may fail with the new ones, or behave differently."
            )
            lines = tuple(line for evidence in self._broken.values() for line in evidence)
            findings.append(Finding(SourceCode.CHANGED, "warning", message, self.way_to_keep, lines))
        return findings

    def _details(self) -> list[Finding]:
        source = "this directory" if self.source == "." else self.source
        taken = list(self._taken)
        for changes in (self._changed, self._broken):
            if len(changes) > MOST_NAMES:
                taken += [f"{what}  ({place(changes[what])})" for what in list(changes)[MOST_NAMES:]]
        unused = []
        for reason, names in self._not_needed.items():
            unused.append(f"{reason}: {', '.join(dict.fromkeys(names))}")
        for reason, names in self._left_out.items():
            if len(set(names)) > MOST_NAMES:
                unused.append(f"{reason}: {', '.join(dict.fromkeys(names))}")

        findings = []
        for code, heading, lines in ((SourceCode.TAKEN, "Taken", taken), (SourceCode.NOT_NEEDED, "Not used", unused)):
            if lines:
                findings.append(Finding(code, "note", "\n".join([f"{heading} from {source}:", *dict.fromkeys(lines)])))
        return findings


def _brief(items: Iterable[str]) -> str:
    distinct = list(dict.fromkeys(items))
    more = len(distinct) - MOST_NAMES
    shown = ", ".join(distinct[:MOST_NAMES])
    return f"{shown} and {more} more (see --verbose)" if more > 0 else shown
