"""Whether a stored folder would install a version that is now known to fail.

A folder from an earlier envgen stays as it is, unless a cap that it did not know says otherwise. The limits at tested
versions are no such reason: they move, and what lies beyond them may well work.
"""

from collections.abc import Iterator

from packaging.specifiers import SpecifierSet

from envgen.facts.constraints import Constraint
from envgen.facts.matrix import Matrix
from envgen.lock.lockfile import load_yaml, versions_in
from envgen.model import seal
from envgen.model.build import Build
from envgen.model.findings import Finding
from envgen.model.versions import requirement_name, version_or_none, without_patch
from envgen.project.folder import ENVIRONMENT, LOCK, Folder
from envgen.project.header import Header
from envgen.rules.constraints import caps_of, code_of


def known_failures(matrix: Matrix, folder: Folder, remake: str = "", *, planned: str = "") -> list[Finding]:
    """An error for each cap that a folder's lock breaks, or else that its environment.yml leaves open.

    `planned` is the environment.yml that this envgen would write, which leaves nothing open. `remake` is the command
    that repairs the folder. A file that is missing or was edited is not judged.
    """
    in_lock = failures_in_lock(matrix, folder, remake)
    if folder.environment == planned:
        return in_lock
    named = {finding.about for finding in in_lock}
    others = [finding for finding in _failures_in_environment(matrix, folder, remake) if finding.about not in named]
    return in_lock + others


def failures_in_lock(matrix: Matrix, folder: Folder, remake: str = "") -> list[Finding]:
    """Only those that `envgen install` would meet."""
    findings = []
    locked = versions_in(folder.lock) if folder.lock and seal.is_intact(folder.lock) else []
    for build, cap in _caps(matrix, folder.header):
        name, allowed = cap.package, SpecifierSet(cap.specifier)
        for package, text in locked:
            version = version_or_none(text) if matrix.pip_name(package) == name else None
            if version and not allowed.contains(version, prereleases=True):
                message = (
                    f"{folder.path / LOCK} has {name} {version}, but {build} needs {cap.requirement}: {cap.reason}."
                )
                findings.append(Finding(code_of(cap), "error", message, remake, about=(name, build.framework)))
                break
    return findings


def _failures_in_environment(matrix: Matrix, folder: Folder, remake: str) -> Iterator[Finding]:
    from envgen.model.specs import can_meet

    header = folder.header
    if not (header and seal.is_intact(folder.environment or "")):
        return
    python = without_patch(header.stack.python)
    for build, cap in _caps(matrix, header):
        if cap.from_python and python < cap.from_python:
            continue  # No release past the cap runs on this Python.
        name = cap.package
        stated = [*_specifiers_in(matrix, folder, header, name), build.bounds(python).get(name, "")]
        if cap.too_new and can_meet(*filter(None, stated), cap.too_new):
            message = (
                f"{folder.path / ENVIRONMENT} lets conda env create take a newer {name} than {build} can use. "
                f"It needs {cap.requirement}: {cap.reason}."
            )
            yield Finding(code_of(cap), "error", message, remake, about=(name, build.framework))


def _caps(matrix: Matrix, header: Header | None) -> Iterator[tuple[Build, Constraint]]:
    """Without those that give way, since a user may have passed one on purpose."""
    if not header:
        return
    for build in header.stack.stack(matrix).builds:
        for cap in caps_of(matrix, build):
            if not cap.gives_way:
                yield build, cap


def _specifiers_in(matrix: Matrix, folder: Folder, header: Header, name: str) -> Iterator[str]:
    """What the conda and pip lines of environment.yml ask of one package."""
    from envgen.model.specs import marker_holds, parse_conda, parse_pip

    platform = matrix.platforms.get(header.request.platform, matrix.default_platform)
    for entry in load_yaml(folder.environment or "")["dependencies"]:
        if isinstance(entry, str):
            if matrix.pip_name(requirement_name(entry.rpartition("::")[2])) == name:
                yield str(parse_conda(entry).specifier)
            continue
        for line in entry["pip"]:
            is_requirement = line[:1].isalnum()  # The others are options and paths.
            if is_requirement and requirement_name(line) == name:
                requirement = parse_pip(line)
                if marker_holds(requirement.marker, platform, header.stack.python):
                    yield str(requirement.specifier)
