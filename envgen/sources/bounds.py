"""Upper limits that what the code does calls for, as with gym. Only running it would show them, so no lookup can."""

from collections.abc import Iterator

from packaging.requirements import Requirement

from envgen.facts.matrix import Matrix
from envgen.model.codes import SourceCode
from envgen.model.findings import Evidence, Finding
from envgen.model.records import frozen
from envgen.model.specs import can_meet, parse_pip
from envgen.sources.code import ScannedCode
from envgen.sources.known import known_packages, prefixes
from envgen.sources.listing import Entry, Listing, joint_specifier


@frozen()
class NeededLimit:
    requirement: Requirement
    cause: str  # It follows "for".
    line: Evidence


def add_bounds(matrix: Matrix, listing: Listing, code: ScannedCode) -> None:
    """A list that rules such a bound out wins, with a warning."""
    for bound in [*_bounds_of_names(matrix, code), *bounds_of_steps(code)]:
        name, specifier = bound.requirement.name, bound.requirement.specifier
        listed = joint_specifier(listing.find([name]))
        later_releases = str(specifier).replace("<", ">=")
        if not can_meet(listed, specifier):
            message = f"The source asks for {name}{listed}, but needs {bound.requirement} for {bound.cause}."
            fix = f'To follow the code, add --pip "{bound.requirement}".'
            listing.findings.append(Finding(SourceCode.CONTRADICTION, "warning", message, fix, (bound.line,)))
        elif can_meet(listed, later_releases):
            listing.entries.append(_entry_for(bound))


def bounds_of_steps(code: ScannedCode) -> list[NeededLimit]:
    """Code that also takes five values anywhere has a wrapper of its own, or allows for both."""
    short_steps = known_packages().gym.short_steps
    line = code.steps.get(4)
    if not line or 5 in code.steps or not set(code.gyms) <= short_steps.keys():
        return []
    return [
        NeededLimit(parse_pip(short_steps[gym]), "the four values that it takes from step", line) for gym in code.gyms
    ]


def _bounds_of_names(matrix: Matrix, code: ScannedCode) -> Iterator[NeededLimit]:
    table, seen = {row.uses: row.requirement for row in matrix.constraints.values() if row.uses}, set()
    for use in code.uses:
        for name in prefixes(use.name):
            if name in table and not use.guarded and table[name] not in seen:
                seen.add(table[name])
                yield NeededLimit(parse_pip(table[name]), name, use.evidence[0])


def _entry_for(bound: NeededLimit) -> Entry:
    return Entry(
        name=bound.requirement.name,
        manager="pip",
        specifier=bound.requirement.specifier,
        text=str(bound.requirement),
        imported=True,
        needed_for=bound.cause,
        evidence=(bound.line,),
    )
