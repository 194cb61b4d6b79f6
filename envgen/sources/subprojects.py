"""The packages inside a project: its submodules, and the directories that pip could install."""

import contextlib
import re
from dataclasses import replace
from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.host.files import read_text
from envgen.model.findings import EnvgenError, Evidence
from envgen.model.versions import requirement_name
from envgen.sources.document import quoted
from envgen.sources.files import read_file
from envgen.sources.known import known_packages
from envgen.sources.listing import DirectReference, Entry, Listing
from envgen.sources.references import PACKAGE_FILES, is_inside, package_directory, packages_in, reference_to
from envgen.sources.tree import Tree


def add_subprojects(matrix: Matrix, root: Path, tree: Tree, listing: Listing) -> None:
    """Adds the submodules and the packages in subdirectories, and finds out what each directory's package is called."""
    by_name = {requirement_name(path.name): path for path in tree.packages if package_directory(path, root)}
    references = []
    for reference in listing.references:
        if not reference.directory and re.fullmatch(r"[\w.-]+", reference.location):  # A member of uv's workspace.
            reference = replace(reference, directory=by_name.get(requirement_name(reference.location)))
        # A README may install the project from the directory above it, by the name of its clone.
        if reference.directory or listing.project_name not in reference.names:
            references.append(with_real_names(matrix, reference))
        else:
            listing.skipped = [line for line in listing.skipped if line != reference.evidence]
    for name, path in by_name.items():
        evidence = Evidence(str(next(path / file for file in PACKAGE_FILES if (path / file).is_file())), 1, "")
        # A folder of examples may be called after a well-known package, and hold no copy of it.
        own_name = {name} if not known_packages().is_well_known(name) else set()
        names = frozenset(packages_in(path) | own_name)
        found = DirectReference(location=str(path), names=names, evidence=evidence, directory=path, is_required=False)
        references.append(replace(found, requires=with_real_names(matrix, found).requires))
    listing.references = []
    for reference in [*references, *_submodules(root)]:
        # envgen chooses each framework's build itself, whatever copy of it the project holds.
        if reference.is_required or not any(map(matrix.framework_of, reference.names)):
            listing.references.append(reference)


def _submodules(root: Path) -> list[DirectReference]:
    file = root / ".gitmodules"
    if not (is_inside(file, root) and file.is_file()):
        return []
    submodules = []
    for number, line in enumerate(read_text(file).split("\n")[:1000], 1):
        if path := re.fullmatch(r"\s*path\s*=\s*(\S.*)", line):
            evidence = Evidence(str(file), number, quoted(line))
            submodules.append(reference_to(path[1], "", evidence, root, is_required=False))
    return submodules


def with_real_names(matrix: Matrix, reference: DirectReference) -> DirectReference:
    """The reference with the names that its directory's own files give, which may be other than the directory's."""
    if not reference.directory:
        return reference
    names, requires = packages_in(reference.directory), []
    for file in PACKAGE_FILES:
        with contextlib.suppress(EnvgenError, OSError):  # Installing it will say what is wrong.
            listing, _ = read_file(matrix, reference.directory / file, None, reference.directory)
            names.add(listing.project_name)
            requires += listing.find(["*"])
            for local in listing.references:
                requires += [Entry(name=name, manager="pip") for name in local.names if local.is_required]
    return replace(reference, names=frozenset(names - {""}) or reference.names, requires=tuple(requires))
