"""Which generated folder a command means, and what speaks against it on this machine."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from envgen.host.machine import Machine, detect_or_warn
from envgen.install.ownership import default_place, origin_of
from envgen.install.project_root import MANIFEST, is_project
from envgen.install.remembered import remembered_folders
from envgen.install.suitability import objections, suitable_folders
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.text import command_line, first_of
from envgen.project.folder import Folder, folders_in
from envgen.project.header import Header
from envgen.project.manifest import Project, load_project

BUNDLED_FOLDERS = "folders"
NAMED_FOLDERS = 3


class Chooser:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.choice: Finding | None = None  # Which of several folders was taken, once one has been.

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
        """The one that is given, or else the one that suits this machine. Of several, the one made or named last."""
        if given:
            return Folder(given.parent if given.is_file() else given)
        output = self.output
        if bundle and not output.exists():
            output = bundle / BUNDLED_FOLDERS
        folders = suitable_folders(self.project.matrix, output, self.machine.target)
        if len(folders) == 1:
            return folders[0]
        by_path = {folder.path.resolve(): folder for folder in folders}
        for path in remembered_folders():
            if path in by_path:
                self.choice = _told_choice(by_path[path], folders)
                return by_path[path]
        # With no card here, a team's folder for the CPU is the one that is meant.
        folders = [folder for folder in folders if folder.header and folder.header.request.cpu_only] or folders
        if len(folders) == 1:
            return folders[0]
        commands = "\n".join(command_line("envgen", "install", str(folder.path)) for folder in folders)
        message = f"Several folders in {output} could suit this machine. Name one, and later commands will use it."
        raise EnvgenError(InstallCode.SEVERAL_FOLDERS, message, commands)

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
            installed = [folder for folder in folders if origin_of(default_place(folder)) == folder.path.resolve()]
            if len(installed) == 1:
                return installed[0]
            fix = error.finding.fix.replace("envgen install", "envgen sync")
            raise EnvgenError(error.finding.code, str(error), fix) from None

    def root_of(self, folder: Folder) -> Path:
        """The project that a folder belongs to, which need not be the one that the user stands in."""
        return next((above for above in folder.path.resolve().parents if (above / MANIFEST).is_file()), self.root)

    def has_driver(self) -> bool:
        return bool(self.machine.gpus)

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
    return default_place(Chooser(root).folder_to_sync(None, None)).resolve()


def _told_choice(taken: Folder, folders: list[Folder]) -> Finding:
    others = [folder for folder in folders if folder is not taken]
    message = f"Using {taken.path}, the folder that you made or named last."
    if len(others) > 1:
        message += f" {first_of([folder.path.name for folder in others], NAMED_FOLDERS)} also suit this machine."
    switch = command_line("envgen", "sync", str(others[0].path))
    fix = f"To use another for one command, add --name NAME. To change to another: {switch}"
    return Finding(InstallCode.FOLDER_CHOSEN, "note", message, fix)
