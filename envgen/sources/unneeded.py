"""Leaves out what the project touches and does not need.

A second framework, or a converter that brings one, would move the main framework or rule it out.
"""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.model.codes import SourceCode
from envgen.model.findings import Finding
from envgen.model.text import first_of
from envgen.model.versions import matches
from envgen.sources.code import ScannedCode, Use
from envgen.sources.imports import distributions_imported
from envgen.sources.listing import LeftOut, Listing, Strength
from envgen.sources.merge import ListFile, same_package

# A second framework may be only for a demo or a converter, if at most one in this many files imports it.
SIDE_SCRIPTS = 5


def guard_optional_imports(files: Sequence[ListFile], code: ScannedCode) -> None:
    """A package that the project calls optional, and imports only inside functions, is for a feature of its own."""
    optional = {same_package(entry.name) for file in files for entry in file.listing.optional}
    for file in files:
        optional -= {same_package(entry.name) for entry in file.listing.entries}
    if not optional:
        return
    at_once = set().union(*code.imported_at_once.values())
    for index, use in enumerate(code.uses):
        is_optional = optional.intersection(map(same_package, distributions_imported([use])))
        if is_optional and use.name.partition(".")[0] not in at_once:
            code.uses[index] = replace(use, guarded=True, fallback=False)


def leave_out_unreached(matrix: Matrix, listing: Listing, code: ScannedCode) -> None:
    """A framework that is listed for other scripts must not move the one that the command uses."""
    imported = distributions_imported(code.uses)
    families = {name: _family(matrix, name) for name in matrix.frameworks}
    unreached = [name for name, family in families.items() if not any(matches(one, family) for one in imported)]
    if len(unreached) < len(matrix.frameworks):
        leave_out_frameworks(matrix, listing, unreached, "the command does not import it")


def leave_out_frameworks(matrix: Matrix, listing: Listing, frameworks: Sequence[str], reason: str) -> None:
    """With the packages that are made for them."""
    patterns = [pattern for name in frameworks for pattern in _family(matrix, name)]
    for entry in listing.entries:
        if matches(entry.name, patterns):
            listing.left_out.append(LeftOut(reason, entry.name, entry.evidence, is_package=True))
    listing.entries = [entry for entry in listing.entries if not matches(entry.name, patterns)]


def _family(matrix: Matrix, framework: str) -> list[str]:
    """Patterns for the names of a framework, and of the packages that are made for it."""
    facts = matrix.frameworks[framework]
    family = [*matrix.packages.names[framework], *facts.bundled, *facts.required_by]
    family += [f"{facts.short}-*", f"{framework}-*"]
    if framework == matrix.defaults.framework:
        family += [f"{half}*" for half in matrix.packages.other_halves if not matrix.framework_of(half)]
    return family


def leave_out_unlisted(matrix: Matrix, lists: Sequence[ListFile], code: ScannedCode, starts: Sequence[Path]) -> None:
    """Forgets a second framework that no list requires, that few files use, and that the rest can be imported without.

    That is a demo of an exported model, or a function that reads another framework's weights.
    """
    files_of: dict[str, set[str]] = {framework: set() for framework in matrix.frameworks}
    for use in code.uses:
        if use.module in files_of and not use.guarded:
            files_of[use.module].update(line.file for line in use.evidence)
    named, main_files = set(), 0
    for one in lists:
        for entry in one.listing.find(["*"]):
            name = matrix.framework_of(entry.name)
            named.add(name)
            if name and one.strength >= Strength.PACKAGE:
                main_files = max(main_files, len(files_of[name]))
    always_imported = {"__init__"}.union(*code.imported_at_once.values())
    for framework, files in files_of.items():
        if not files or framework in named or SIDE_SCRIPTS * len(files) > main_files:
            continue
        unimportable = {file for file in files if framework in code.imported_at_once[file]}
        is_needed = any(Path(file).stem in always_imported for file in unimportable)
        if is_needed or any(Path(file).resolve() == start.resolve() for file in files for start in starts):
            continue
        code.uses = _without([use for use in code.uses if use.module != framework], unimportable)
        title, places = matrix.frameworks[framework].title, first_of(sorted(files), 3)
        message = f"{title} is left out, because no list requires it. The lines that import it will fail, in {places}."
        fix = f"To have it, add --{framework} latest."
        code.findings.append(Finding(SourceCode.LEFT_OUT, "warning", message, fix))


def _without(uses: list[Use], files: set[str]) -> list[Use]:
    kept = []
    for use in uses:
        if evidence := tuple(line for line in use.evidence if line.file not in files):
            kept.append(replace(use, evidence=evidence))
    return kept
