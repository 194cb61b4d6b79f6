"""What an environment should hold: a folder's lock, cut down to the groups that were asked for."""

import hashlib
from collections.abc import Sequence
from dataclasses import field
from pathlib import Path

from envgen.install.extensions import ExtensionBuild, extensions_of
from envgen.lock.lockfile import MAIN, Locked, load_yaml
from envgen.model import wheel
from envgen.model.codes import InstallCode, ProjectCode
from envgen.model.findings import EnvgenError
from envgen.model.packages import Editable
from envgen.model.records import frozen
from envgen.model.text import command_line, did_you_mean
from envgen.model.tried import PROJECT_DIRECTORY
from envgen.project.folder import ENVIRONMENT, LOCK, Folder
from envgen.project.header import Header, StackRecord

PACKAGE_FILES = ("pyproject.toml", "setup.cfg", "setup.py")


@frozen(kw_only=True)
class Wanted:
    folder: Path
    header: Header
    packages: Sequence[Locked]
    groups: Sequence[str] = ()
    editables: dict[str, str] = field(default_factory=dict)  # Directories, and digests of their metadata.
    extensions: Sequence[ExtensionBuild] = ()  # Those of the packages and the editables whose CUDA code is compiled.
    variables: dict[str, str] = field(default_factory=dict)
    conda_specs: Sequence[str] = ()  # As environment.yml asks for them.
    sources: Sequence[Path] = ()  # The files that all this was read from.

    @property
    def stack(self) -> StackRecord:
        return self.header.stack

    @property
    def conda(self) -> list[Locked]:
        return [package for package in self.packages if package.manager == "conda"]

    @property
    def pip(self) -> list[Locked]:
        return [package for package in self.packages if package.manager == "pip"]

    @property
    def built(self) -> dict[str, str]:
        """The key of each extension, by its name in a comparison."""
        return {extension.name: extension.key for extension in self.extensions}

    @property
    def group_options(self) -> list[str]:
        return [word for group in self.groups for word in ("--group", group)]

    def own_package_at(self, directory: str) -> Editable:
        packages = self.header.request.own_packages
        return next(one for one in packages if self.header.directory_of(one, self.folder) == Path(directory))

    def sync_command(self, prefix: Path) -> str:
        return command_line("envgen", "sync", str(self.folder), "--prefix", str(prefix), *self.group_options)


def wanted_from(folder: Folder, header: Header, groups: Sequence[str]) -> Wanted:
    """Raises for a group that the lock does not have, and for a package of the project's own that is not there."""
    known = groups_of(folder)
    for group in groups:
        if group not in (MAIN, *known):
            hint = did_you_mean(group, known) if known else "It has no groups. `envgen add --group NAME` starts one."
            raise EnvgenError(InstallCode.UNKNOWN_GROUP, f"The lock in {folder.path} has no group {group!r}.", hint)
    chosen = {MAIN, *groups}
    packages = [package for package in remote_packages(folder) if chosen.intersection(package.categories)]
    runtime = Locked(
        manager="pip",
        name=wheel.DISTRIBUTION,
        version=wheel.version_of(header.wheel.file),
        url=(folder.path / header.wheel.file).resolve().as_uri(),
        sha256=header.wheel.sha256,
    )
    directories = [
        header.directory_of(package, folder.path)
        for package in header.request.own_packages
        if (package.group or MAIN) in chosen
    ]
    sources = [folder.path.resolve() / name for name in (ENVIRONMENT, LOCK, header.wheel.file)]
    sources += [directory / name for directory in directories for name in PACKAGE_FILES]
    editables = {str(directory): _metadata_digest(directory, folder) for directory in directories}
    extensions = extensions_of(folder, header, packages, chosen)
    for extension in extensions:
        sources += [*extension.files, *{file.parent for file in extension.files}]
    project = str(header.base_of(folder.path))
    return Wanted(
        folder=folder.path.resolve(),
        header=header,
        packages=[*packages, runtime],
        groups=sorted(chosen - {MAIN}),
        editables=editables,
        extensions=extensions,
        variables={name: value.replace(PROJECT_DIRECTORY, project) for name, value in header.request.variables},
        conda_specs=[spec for spec in load_yaml(folder.environment or "")["dependencies"] if isinstance(spec, str)],
        sources=sources,
    )


def _metadata_digest(directory: Path, folder: Folder) -> str:
    """An editable is installed again when this changes, for its version or its commands may have."""
    files = [directory / name for name in PACKAGE_FILES if (directory / name).is_file()]
    if not files:
        raise EnvgenError(
            ProjectCode.BAD_EDITABLE,
            f"{folder.path} installs the project's own package from {directory}, and there is none.",
            "Run this in a copy of the whole project.",
        )
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


def remote_packages(folder: Folder) -> list[Locked]:
    """Those of every group, without the wheel that the folder itself holds."""
    return [package for package in folder.packages if package.name != wheel.DISTRIBUTION]


def groups_of(folder: Folder) -> list[str]:
    """A group whose packages are always installed anyway is no category of the lock."""
    named = {name for name, _ in folder.header.request.groups} if folder.header else set()
    return sorted(named.union(*(package.categories for package in folder.packages)) - {MAIN})
