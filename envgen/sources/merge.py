"""Makes one listing of all that a directory's files say. Stronger evidence wins, and a conflict is reported."""

import re
from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property

from envgen.facts.matrix import Matrix
from envgen.model.codes import SourceCode
from envgen.model.findings import Finding, Severity
from envgen.model.records import frozen
from envgen.model.specs import can_meet
from envgen.model.versions import matches
from envgen.sources.known import is_named_after, known_packages
from envgen.sources.listing import Entry, LeftOut, Listing, Strength, evidence_of, joint_specifier, place

FREEZE_SIGNS = 4
# Other builds of one package, such as mmcv-full and psycopg2-binary. They write the same files.
_BUILD_SUFFIX = re.compile(r"-(full|lite|headless|binary|nightly|cpu|gpu|cu\d+|cuda\d+x?)$")


@frozen()
class ListFile:
    """One file, and how much its word counts."""

    listing: Listing
    strength: Strength

    @cached_property
    def is_frozen(self) -> bool:
        """Whether it lists all that was installed: a lock, an export, or the output of `pip freeze`."""
        signs = [entry for entry in self.listing.find(known_packages().words.freeze_signs) if entry.version]
        return self.listing.is_export or len(signs) >= FREEZE_SIGNS


def merge(matrix: Matrix, source: str, files: list[ListFile], imported: set[str]) -> Listing:
    """`imported` are the distributions that the code may be importing."""
    files = sorted(files, key=lambda file: -file.strength)
    merged = Listing(source=source, kind="requirements")
    for file in files:
        _take_all_but_entries(merged, file.listing)
    merger = _Merger(matrix, merged, files, imported)
    for file in files:
        for lines in _statements(file, merged):
            merger.add(lines, file)
    merger.take_optional()
    return merged


def same_package(name: str) -> str:
    """One name for the distributions that give the same module, such as `opencv-python` and its headless build."""
    known = known_packages()
    name = known.renamed.get(name, name)
    if name.startswith("nvidia-"):  # There the suffix tells apart libraries that can stand side by side.
        return name
    return _BUILD_SUFFIX.sub("", known.first_choice.get(name, name))


def _take_all_but_entries(merged: Listing, listing: Listing) -> None:
    merged.optional += listing.optional
    merged.addresses += listing.addresses
    merged.references += listing.references
    merged.left_out += listing.left_out
    merged.skipped += listing.skipped
    merged.findings += listing.findings
    merged.project_name = merged.project_name or listing.project_name
    if listing.kind == "environment":
        merged.kind = "environment"


def _statements(file: ListFile, merged: Listing) -> Iterable[list[Entry]]:
    """A list's lines on one package count together. A README may offer alternatives, and its commands come first."""
    entries = file.listing.entries
    if file.strength < Strength.PACKAGE:
        return [[entry] for entry in sorted(entries, key=lambda entry: entry.stated)]
    by_package: dict[str, list[Entry]] = {}
    for entry in entries:
        by_package.setdefault(same_package(entry.name), []).append(entry)
    return [_one_build(lines, merged) for lines in by_package.values()]


def _one_build(lines: list[Entry], listing: Listing) -> list[Entry]:
    """Of two builds of one package that a list pins to different versions, the first."""
    names = {entry.name for entry in lines}
    if len(names) == 1 or names & known_packages().renamed.keys() or _agree(lines, []):
        return lines
    first = next(entry for entry in lines if entry.specifier)
    for entry in lines:
        if entry.name != first.name and entry.manager == first.manager:
            listing.left_out.append(LeftOut(f"another build of {first.name}", entry.text, entry.evidence, True))
    return [entry for entry in lines if entry.name == first.name or entry.manager != first.manager]


class _Merger:
    def __init__(self, matrix: Matrix, merged: Listing, files: list[ListFile], imported: set[str]) -> None:
        self.merged = merged
        self.imported = {same_package(name) for name in imported}
        self.taken: dict[str, list[Entry]] = {}
        self.contradicted: set[str] = set()
        self.unknown = self.imported - set(map(same_package, known_packages().distributions))
        lists = [one.listing for one in files if one.strength >= Strength.PACKAGE and not one.is_frozen]
        self.declared = {same_package(entry.name) for listing in lists for entry in listing.find(["*"])} - {"python"}
        # Some packages need others and do not say so. A README that names those is right.
        for row in matrix.constraints.values():
            if row.installs and not row.partial and row.when[0].package in self.imported | self.declared:
                self.imported.add(row.package)

    def add(self, lines: list[Entry], file: ListFile) -> None:
        package = same_package(lines[0].name)
        if reason := self._reason_to_leave_out(package, lines[0], file):
            is_package = not lines[0].stated and lines[0].name != self.merged.project_name
            self.merged.left_out.append(LeftOut(reason, lines[0].name, evidence_of(*lines), is_package))
            return
        stronger = self.taken.setdefault(package, [])
        if stronger and not _agree(stronger, lines):
            self._contradiction(package, stronger, lines, file)
            return
        is_listed = any(entry.specifier and not entry.is_remark for entry in stronger)
        if is_listed and lines[0].url and file.strength < Strength.PACKAGE and known_packages().is_well_known(package):
            reason = "a list names its version"
            self.merged.left_out.append(LeftOut(reason, lines[0].text, evidence_of(*lines), is_package=True))
            return
        lines = [replace(entry, strength=file.strength) for entry in lines]
        # Many notebooks say the same. Once is enough.
        if not any(entry.text == lines[0].text for entry in stronger) or file.strength >= Strength.PACKAGE:
            stronger += lines
            self.merged.entries += lines

    def take_optional(self) -> None:
        """An extra is for running if the code cannot do without it."""
        optional, self.merged.optional = self.merged.optional, []
        for entry in optional:
            package = same_package(entry.name)
            # A README's word on the package counts for less than the extra's.
            is_listed = any(not one.is_remark for one in self.taken.get(package, ()))
            if package in self.imported and not is_listed:
                overruled = [one for one in self.taken.get(package, ()) if not _agree([entry], [one])]
                self.merged.entries = [one for one in self.merged.entries if one not in overruled]
                self.taken[package] = [entry]
                self.merged.entries.append(replace(entry, group=""))
            elif package not in self.taken:
                self.merged.optional.append(entry)

    def _reason_to_leave_out(self, package: str, entry: Entry, file: ListFile) -> str:
        known = known_packages()
        if entry.name == self.merged.project_name:
            return "the project itself"
        if package in self.imported or entry.constraint or entry.name in known.words.only_from_conda:
            return ""
        if matches(entry.name, known.words.tools):
            return "development tools"
        if package in self.declared:
            return ""
        if entry.stated and file.strength < Strength.IMAGE and (self.imported or self.declared):
            return "mentioned, but not imported"
        if file.strength < Strength.IMAGE and self.declared and not self._gives_an_unknown_module(package):
            return "in an install command, but not imported"
        if file.is_frozen and (self.declared or self.imported) and not self._may_be_used(package):
            return "in a lock or freeze, but not imported"
        return ""

    def _may_be_used(self, package: str) -> bool:
        known = known_packages()
        if package in known.words.spoken.values() or matches(package, known.words.used_unseen):
            return True
        return self._gives_an_unknown_module(package)

    def _gives_an_unknown_module(self, package: str) -> bool:
        """As openai-whisper gives `whisper`."""
        return any(is_named_after(package, module) for module in self.unknown - self.declared)

    def _contradiction(self, package: str, stronger: list[Entry], lines: list[Entry], file: ListFile) -> None:
        winner = next((entry for entry in stronger if not _agree([entry], lines)), stronger[0])
        if package in self.contradicted or file.strength < Strength.PACKAGE:
            reason = "in conflict with another line"
            self.merged.left_out.append(LeftOut(reason, lines[0].text, evidence_of(*lines), not lines[0].stated))
        if package in self.contradicted:
            return
        self.contradicted.add(package)
        message = (
            f"{place(winner.evidence)} has {winner.text}, but {place(lines[0].evidence)} has {lines[0].text}. "
            "Using the first."
        )
        evidence = evidence_of(winner, *lines)
        # READMEs, Dockerfiles and notebooks are seldom brought up to date.
        severity: Severity = "note" if file.strength < Strength.PACKAGE else "warning"
        self.merged.findings.append(Finding(SourceCode.CONTRADICTION, severity, message, evidence=evidence))


def _agree(first: list[Entry], second: list[Entry]) -> bool:
    """Lines with markers are alternatives to each other. But each must agree with the first lines that have none."""
    sure = [[entry for entry in entries if not entry.marker] for entries in (first, second)]
    if not all(can_meet(joint_specifier(entries)) for entries in sure):
        return False
    always = joint_specifier(sure[0])
    marked = [entry for entry in second if entry.marker]
    if marked and not any(can_meet(always, entry.specifier) for entry in marked):
        return False
    return can_meet(*map(joint_specifier, sure))
