"""What one package's pyproject.toml, setup.cfg and setup.py say."""

from collections.abc import Collection, Iterator
from pathlib import Path

import tomli

from envgen.facts.matrix import Matrix
from envgen.host.files import read_pasted
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError, Evidence
from envgen.model.text import command_line, did_you_mean
from envgen.model.versions import requirement_name
from envgen.sources.files import read_file
from envgen.sources.listing import Entry
from envgen.sources.readers.tables import as_list, table_at

PYPROJECT, SETUP_CFG, SETUP_PY = "pyproject.toml", "setup.cfg", "setup.py"


class PackageFiles:
    def __init__(self, matrix: Matrix, directory: Path) -> None:
        """Raises for a directory that pip could not install."""
        self.directory = directory
        self.candidates = [directory / name for name in (PYPROJECT, SETUP_CFG, SETUP_PY)]
        self.listings = [read_file(matrix, file, None)[0] for file in self.candidates if file.is_file()]
        self.name = next((listing.project_name for listing in self.listings if listing.project_name), "")
        if not (self.name or (directory / SETUP_PY).is_file()):
            raise _no_package(directory)

    @property
    def python(self) -> str:
        """The Pythons that it runs on, as a specifier."""
        entries = [entry for listing in self.listings for entry in listing.entries]
        return ",".join(str(entry.specifier) for entry in entries if entry.name == "python" and entry.specifier)

    @property
    def files(self) -> list[Path]:
        """All that was read, and the files that would be if they were there."""
        entries = [entry for listing in self.listings for entry in (*listing.entries, *listing.optional)]
        included = [Path(evidence.file) for entry in entries for evidence in entry.evidence]
        return list(dict.fromkeys([*self.candidates, self.directory / "requirements.txt", *included]))

    def requirements(self, extra: str) -> list[Entry]:
        """Those of one extra, or of the package itself for the empty one."""
        if not extra:
            entries = [entry for listing in self.listings for entry in listing.entries]
            return [entry for entry in entries if entry.manager == "pip" and not entry.constraint]
        optional = [entry for listing in self.listings for entry in listing.optional]
        entries = [entry for entry in optional if requirement_name(entry.group) == requirement_name(extra)]
        if not entries:
            known = sorted({entry.group for entry in optional})
            message = f"envgen finds no requirements for the extra {extra!r} in the files of {self.directory}."
            raise EnvgenError(ProjectCode.BAD_EDITABLE, message, did_you_mean(extra, known) if known else "")
        return entries

    def unread(self, own_names: Collection[str], indexes: Collection[str]) -> Iterator[str]:
        """What is asked for in a way that `requirements` does not cover. `own_names` and `indexes` are provided."""
        for listing in self.listings:
            computed = [evidence for finding in listing.findings for evidence in finding.evidence]
            # A path to another package of the project is no requirement that an index could meet.
            skipped = [evidence for evidence in listing.skipped if requirement_name(evidence.text) not in own_names]
            yield from map(_in_words, [*computed, *skipped])
            yield from (f"the index {index}" for index in listing.indexes if index not in indexes)
        if self._leaves_them_to_its_backend() and not self.requirements(""):
            yield f'{PYPROJECT}: dynamic = ["dependencies"]'

    def _leaves_them_to_its_backend(self) -> bool:
        pyproject = self.directory / PYPROJECT
        if not pyproject.is_file() or (self.directory / SETUP_PY).is_file():
            return False
        project = table_at(tomli.loads(read_pasted(pyproject)), "project")
        return "dependencies" in as_list(project.get("dynamic"))


def _in_words(evidence: Evidence) -> str:
    """Without the line's number, so that a comment above it makes no folder stale."""
    return f"{Path(evidence.file).name}: {evidence.text}"


def _no_package(directory: Path) -> EnvgenError:
    if not directory.is_dir():
        message = f"--editable takes the directory of a package, and {directory} is not a directory."
        return EnvgenError(ProjectCode.BAD_EDITABLE, message)
    message = f"{directory} holds no package: it has no {SETUP_PY}, and no {PYPROJECT} with a name under [project]."
    fix = f"To install only what its code needs, use {command_line('--from', str(directory))}."
    return EnvgenError(ProjectCode.BAD_EDITABLE, message, fix)
