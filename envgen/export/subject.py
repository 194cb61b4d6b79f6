"""What is exported, and what every format makes of it."""

import os
from collections.abc import Sequence
from dataclasses import field
from functools import cached_property
from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.lock.lockfile import MAIN, Locked, load_yaml
from envgen.model import wheel
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.packages import Editable
from envgen.model.platform import Platform
from envgen.model.records import frozen
from envgen.model.text import listed
from envgen.model.versions import requirement_name
from envgen.project.folder import Folder
from envgen.project.header import Header


@frozen()
class Exported:
    text: str
    findings: list[Finding] = field(default_factory=list)


@frozen(kw_only=True)
class Subject:
    """A whole folder, the groups that are wanted of it, and where the result goes."""

    matrix: Matrix
    folder: Folder
    header: Header
    groups: Sequence[str]
    output: Path | None  # None where it is printed, and so most likely saved in the working directory.

    @property
    def platform(self) -> Platform:
        return self.matrix.platforms[self.header.request.platform]

    @property
    def channels(self) -> list[str]:
        return list(load_yaml(self.folder.environment or "")["channels"])

    def packages(self, manager: str, categories: Sequence[str]) -> list[Locked]:
        """Without the wheel that the folder itself holds."""
        own = [package for package in self.folder.packages if package.manager == manager]
        return [one for one in own if one.name != wheel.DISTRIBUTION and set(one.categories) & set(categories)]

    def editables(self, groups: Sequence[str]) -> dict[Path, Editable]:
        """The project's own packages, by their directories. The group of those that are always there is ""."""
        wanted = [package for package in self.header.request.own_packages if package.group in groups]
        return {self.header.directory_of(package, self.folder.path): package for package in wanted}

    @property
    def compiled(self) -> list[Locked]:
        """The lock's packages whose CUDA code is compiled on install."""
        names = self.header.toolchain.packages if self.header.toolchain else ()
        packages = self.packages("pip", [MAIN, *self.groups])
        return [one for one in packages if one.name in names and (one.is_source or one.is_checkout)]

    def require_nothing_compiled(self, tool: str) -> None:
        if self.compiled:
            names = listed(package.name for package in self.compiled)
            message = f"{tool} cannot compile the CUDA code of {names}, because it hides PyTorch from a build."
            raise EnvgenError(ProjectCode.NOT_EXPORTABLE, message, "Use `envgen install`, or --format docker.")

    def unset_variables(self) -> list[Finding]:
        """For a format that cannot know where the project's directory is."""
        request = self.header.request
        lacking = [
            f"{name}={value}" for name, value in request.variables if name not in dict(request.portable_variables)
        ]
        message = f"The file does not set {listed(lacking)}. Set that yourself, with the project's directory in it."
        return [Finding(ProjectCode.NOT_EXPORTABLE, "warning", message)] if lacking else []

    def way_to(self, path: Path) -> str:
        """From the exported file. On another drive of Windows, there is only the absolute way."""
        start, path = (self.output.parent if self.output else Path()).resolve(), path.resolve()
        return Path(os.path.relpath(path, start) if path.drive == start.drive else path).as_posix()

    def needs_its_address(self, package: Locked) -> bool:
        """Whether a name and a version would not lead pip to this file. PyPI has no local versions."""
        return package.is_checkout or "+" in package.version or package.name in self._asked_by_address

    @cached_property
    def _asked_by_address(self) -> set[str]:
        request = self.header.request
        texts = [*request.pip]
        texts += [text for _, group in request.groups for text in group.pip]
        texts += [text for package in request.own_packages for text in package.requires]
        return {requirement_name(text) for text in texts if "@" in text}
