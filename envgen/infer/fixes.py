"""Applies what failed runs have shown. A fix beats the project's own lines, because those were seen not to work."""

from dataclasses import replace

from packaging.specifiers import SpecifierSet

from envgen.facts.matrix import Matrix
from envgen.infer.setup_steps import search_path_separator
from envgen.infer.variables import SEARCH_PATH, joined
from envgen.model.codes import SourceCode
from envgen.model.findings import Evidence, Finding
from envgen.model.specs import can_meet, parse_pip
from envgen.model.text import listed
from envgen.model.tried import Tried
from envgen.model.versions import requirement_name
from envgen.resolve.request import Request
from envgen.sources.listing import Entry, Listing, Strength, evidence_of, joint_specifier
from envgen.sources.merge import same_package
from envgen.sources.source import Source


def with_fixes(matrix: Matrix, source: Source, given: Request) -> tuple[Source, Request]:
    """Copies of both under the fixes in `given.tried`."""
    listing = replace(source.listing, entries=list(source.listing.entries), findings=list(source.listing.findings))
    given = given.having({"conda": _joined(given.tried.conda, given.conda), "pip": _joined(given.tried.pip, given.pip)})
    requirements: dict[str, Entry] = {}  # One for each package, with the bounds of all the fixes.
    for fix in given.tried.fixes:
        for text in [*fix.pip, *([f"python{fix.python}"] if fix.python else [])]:
            entry = _entry_for(text, fix.reason)
            if earlier := requirements.get(entry.name):
                entry = replace(entry, specifier=earlier.specifier & entry.specifier)
            requirements[entry.name] = entry
        listing.entries = [entry for entry in listing.entries if entry.name not in fix.left_out]
        given = given.having(
            {"conda": (*given.conda, *fix.conda), "variables": _variables(matrix, given, fix.variables)}
        )
        if fix.switch:
            given = given.having({fix.switch: True})

    for entry in requirements.values():
        agreeing = _take_out_lines(matrix, listing, entry)
        if entry.name == "python" or matrix.framework_of(entry.name):
            listing.entries += [entry, *agreeing]  # The card has a say in these.
        else:
            name = next((line.name for line in agreeing if line.manager == "pip"), entry.name)
            extras = ",".join(sorted(entry.extras.union(*(line.extras for line in agreeing))))
            text = (f"{name}[{extras}]" if extras else name) + str(joint_specifier([entry, *agreeing]))
            given = replace(given, pip=(*given.pip, text))
    return replace(source, listing=listing), given


def with_typed(tried: Tried, conda: tuple[str, ...], pip: tuple[str, ...]) -> Tried:
    return replace(tried, conda=_joined(tried.conda, conda), pip=_joined(tried.pip, pip))


def _joined(earlier: tuple[str, ...], later: tuple[str, ...]) -> tuple[str, ...]:
    """Of two requirements for one package, the later one counts."""
    names = set(map(requirement_name, later))
    return (*(text for text in earlier if requirement_name(text) not in names), *later)


def _entry_for(text: str, reason: str) -> Entry:
    requirement = parse_pip(text)
    name = requirement_name(text)
    return Entry(
        name=name,
        manager="conda" if name == "python" else "pip",
        specifier=SpecifierSet(str(requirement.specifier)),
        extras=frozenset(requirement.extras),
        text=text,
        strength=Strength.SYNTAX,
        needed_for=reason,
        evidence=(Evidence("a failed run", 1, reason),),
    )


def _take_out_lines(matrix: Matrix, listing: Listing, fixed: Entry) -> list[Entry]:
    """Takes the project's lines on that package out of the listing. Returns those that agree with the fix."""
    framework = matrix.framework_of(fixed.name)

    def is_same(line: Entry) -> bool:
        if framework:
            return matrix.framework_of(line.name) == framework
        return same_package(line.name) == same_package(fixed.name)

    lines = [line for line in listing.entries if is_same(line)]
    listing.entries = [line for line in listing.entries if not is_same(line)]
    overruled = [line for line in lines if not can_meet(line.specifier, fixed.specifier)]
    if overruled:
        asked = listed(dict.fromkeys(line.text for line in overruled))
        message = f"The project asks for {asked}, with which a run failed. Using {fixed.name}{fixed.specifier}."
        listing.findings.append(Finding(SourceCode.CHANGED, "warning", message, evidence=evidence_of(*overruled)))
    return [line for line in lines if line not in overruled and not line.marker]


def _variables(matrix: Matrix, given: Request, assignments: tuple[str, ...]) -> dict[str, str]:
    variables = dict(given.variables)
    for assignment in assignments:
        name, _, value = assignment.partition("=")
        if name == SEARCH_PATH:
            value = joined(search_path_separator(matrix, given), variables.get(name, ""), value)
        variables[name] = value
    return variables
