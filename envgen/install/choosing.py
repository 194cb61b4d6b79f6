"""Which generated folder a command means, and what speaks against it on this machine."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from envgen.host.conda import prefix_of
from envgen.host.machine import Machine, detect_or_warn
from envgen.install.project_root import MANIFEST, is_project
from envgen.install.state import read_installed
from envgen.install.suitability import objections, pick_folder
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.project.folder import Folder, folders_in
from envgen.project.header import Header
from envgen.project.manifest import Project, load_project

BUNDLED_FOLDERS = "folders"


class Chooser:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def project(self) -> Project:
        return load_project(self.root / MANIFEST)

    @cached_property
    def machine(self) -> Machine:
        return detect_or_warn(self.project.matrix)

    @property
    def output(self) -> Path:
        return self.project.output if (self.root / MANIFEST).exists() else self.root / self.project.output

    def folder_to_install(self, given: Path | None, bundle: Path | None) -> Folder:
        """The one that is given, or else the one that suits this machine."""
        if given:
            return Folder(given.parent if given.is_file() else given)
        output = self.output
        if bundle and not output.exists():
            output = bundle / BUNDLED_FOLDERS
        return pick_folder(self.project.matrix, output, self.machine.target)

    def folder_to_sync(self, prefix: Path | None, bundle: Path | None) -> Folder:
        """For a command that names none. A named environment stays with its folder, where that is this project's."""
        folders = [folder for folder in folders_in(self.output) if folder.header]
        if prefix:
            origin = origin_of(prefix)
            if origin and not (is_project(self.root) or bundle):
                return Folder(origin)
            meant = [folder for folder in folders if folder.path.resolve() == origin]
            meant += [folder for folder in folders if folder.environment_name == prefix.name]
            if meant:
                return meant[0]
        try:
            return self.folder_to_install(None, bundle)
        except EnvgenError as error:
            if prefix or error.finding.code != InstallCode.SEVERAL_FOLDERS:
                raise
            # As on a login node. Having installed only one of them, the user has chosen.
            installed = [folder for folder in folders if _is_installed(folder)]
            if len(installed) == 1:
                return installed[0]
            fix = error.finding.fix.replace("envgen install", "envgen sync")
            fix += "\nenvgen run and envgen kernel take its name, as --name NAME."
            raise EnvgenError(error.finding.code, str(error), fix) from None

    def root_of(self, folder: Folder) -> Path:
        """The project that a folder belongs to, which need not be the one that the user stands in."""
        return next((above for above in folder.path.resolve().parents if (above / MANIFEST).is_file()), self.root)

    def objections(self, header: Header) -> list[Finding]:
        return objections(self.project.matrix, header, self.machine.target)

    def remarks_on_the_machine(self, header: Header) -> list[Finding]:
        """For when gigabytes are about to be downloaded. A folder that needs no card gets none."""
        if not header.capabilities:
            return []
        if self.machine.gpus:
            return list(self.machine.findings)
        unchecked = " The folder is installed without being checked against a card."
        return [replace(finding, message=finding.message + unchecked) for finding in self.machine.findings]


def default_prefix(root: Path) -> Path:
    """The environment of a command that names neither one nor a folder."""
    return prefix_of(Chooser(root).folder_to_sync(None, None).environment_name).resolve()


def origin_of(prefix: Path) -> Path | None:
    """The generated folder that an environment was last made to match, if that is still there."""
    installed = read_installed(prefix)
    if installed and installed.folder and Path(installed.folder).is_dir():
        return Path(installed.folder)
    return None


def _is_installed(folder: Folder) -> bool:
    return origin_of(prefix_of(folder.environment_name)) == folder.path.resolve()
