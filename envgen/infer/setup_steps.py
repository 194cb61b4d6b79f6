"""Does the rest of a project's set-up: its own package, its variables, and the system's libraries."""

import os
from dataclasses import replace
from pathlib import Path

import tomli
from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.facts.system import system_packages
from envgen.host.files import text_or_nothing
from envgen.infer.notes import Notes
from envgen.infer.stack import admits_python
from envgen.infer.variables import SEARCH_PATH, in_every_clone, joined, variables_of
from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError, Evidence, Finding
from envgen.model.versions import matches, requirement_name
from envgen.project.package_files import PackageFiles
from envgen.resolve.request import Request
from envgen.resolve.values import clean_value, directory_and_extras
from envgen.sources.listing import FROM_THE_SYSTEM, Strength
from envgen.sources.readers.tables import table_at
from envgen.sources.references import package_directory
from envgen.sources.source import Source

MOST_DOWNLOADS = 3


def with_setup_steps(matrix: Matrix, source: Source, request: Request, python: Version, notes: Notes) -> Request:
    request = _with_system_packages(matrix, source, request, notes)
    if not source.is_directory:
        return request
    separator = search_path_separator(matrix, request)
    variables = variables_of(source, separator, notes)

    if _is_a_package(matrix, source) and not _is_editable(request, source.path):
        if reason := _reason_not_to_install(matrix, source, request, python):
            modules = source.path / "src" if (source.path / "src").is_dir() else source.path
            variables[SEARCH_PATH] = joined(separator, variables.get(SEARCH_PATH, ""), in_every_clone(modules))
            notes.say(f"The project's own package is put on {SEARCH_PATH} and not installed, because {reason}.")
        else:
            # Its requirements have been read with the rest, and some may have had to change.
            request = replace(request, editable_no_deps=(*request.editable_no_deps, _way_to(matrix, source.path)))
            notes.take("the project's own package")

    if downloads := source.instructions.downloads[:MOST_DOWNLOADS]:
        message = "The README names data, weights or a licence, which envgen does not fetch."
        notes.findings.append(Finding(SourceCode.BY_HAND, "note", message, evidence=tuple(downloads)))

    for name, value in request.variables:  # They are from fixes.
        variables[name] = joined(separator, value, variables.get(name, "")) if name == SEARCH_PATH else value
    return request.having({"variables": variables})


def search_path_separator(matrix: Matrix, request: Request) -> str:
    return ";" if matrix.platforms[request.platform].markers["sys_platform"] == "win32" else ":"


def _with_system_packages(matrix: Matrix, source: Source, request: Request, notes: Notes) -> Request:
    """Takes from conda-forge what pip's packages expect to find, and what apt would install. So nobody must be root."""
    table, listing = system_packages(matrix.platforms[request.platform]), source.listing
    wanted: list[tuple[str, str, tuple[Evidence, ...]]] = []  # Each with its reason.
    for user in map(requirement_name, request.pip) if source.uses or request.as_of else ():
        wanted += [(name, f"which {user} needs", ()) for name in table if user in table[name].needed_by]
    for line in [line for line in listing.left_out if line.reason == FROM_THE_SYSTEM]:
        for name in [name for name in table if matches(line.what, table[name].apt)]:
            wanted.append((name, f"for {line.what}", line.evidence))
            listing.left_out = [other for other in listing.left_out if other != line]
    for name, reason, evidence in wanted:
        if name not in map(requirement_name, request.conda):
            request = replace(request, conda=(*request.conda, name))
            notes.take(f"{name} from {matrix.defaults.channel}, {reason}", evidence)
    return request


def _is_a_package(matrix: Matrix, source: Source) -> bool:
    """Many a pyproject.toml only lists requirements or holds the settings of tools."""
    directory = source.path
    if not package_directory(directory, directory) or matrix.framework_of(source.listing.project_name):
        return False
    try:
        name = PackageFiles(matrix, directory).name
        pyproject = tomli.loads(text_or_nothing(directory / "pyproject.toml"))
    except (EnvgenError, OSError, tomli.TOMLDecodeError):
        return False
    if "setup(" in text_or_nothing(directory / "setup.py"):
        return True
    if table_at(pyproject, "tool", "uv").get("package") is False:
        return False
    if table_at(pyproject, "tool", "poetry").get("package-mode") is False:
        return False
    has_modules = (directory / "src").is_dir() or (directory / name.replace("-", "_")).is_dir()
    return bool(name) and (has_modules or "build-system" in pyproject)


def _is_editable(request: Request, directory: Path) -> bool:
    paths = [directory_and_extras(text)[0] for text in (*request.editable, *request.editable_no_deps)]
    return directory.resolve() in [Path(path).resolve() for path in paths]


def _reason_not_to_install(matrix: Matrix, source: Source, request: Request, python: Version) -> str:
    if any(source.own_package in fix.left_out for fix in request.tried.fixes):
        return "installing it failed"
    for entry in source.listing.find(["python"]):
        if entry.strength == Strength.PACKAGE and not admits_python(entry, python):
            return f"it refuses Python {python}"
    return "" if _way_to(matrix, source.path) else "its path cannot be recorded"


def _way_to(matrix: Matrix, directory: Path) -> str:
    try:
        return clean_value(matrix, "editable", os.path.relpath(directory))
    except ValueError:  # On Windows, it may be on another drive.
        return ""
