"""Keeps what is the user's own when an environment is replaced or removed: files, edits and variables."""

import filecmp
import json
import os
from collections import defaultdict
from pathlib import Path, PurePosixPath

from envgen.host.files import replace_files
from envgen.host.signals import uninterrupted
from envgen.install import pip_guard, state
from envgen.install.download import digest_of
from envgen.install.inventory import Inventory, Package
from envgen.model.codes import InstallCode
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.model.text import first_of

SET_ASIDE = "envgen-kept"  # The folder in the prefix for files that cannot stay where they were.
CODE_SUFFIXES = (".py", ".so", ".pyd", ".dll", ".dylib")
NAMED_FILES = 5


@frozen()
class UserFiles:
    """What an environment holds that no install would bring back. Paths are relative to its prefix."""

    added: list[str]  # A folder that holds only such files is named once, with a slash.
    edited: list[str]  # Files of packages.
    variables: dict[str, str]

    @property
    def names(self) -> list[str]:
        return [*self.added, *self.edited, *(f"the variable {name}" for name in self.variables)]


def user_files_in(inventory: Inventory) -> UserFiles:
    added = inventory.unowned()
    if settings := pip_guard.users_own_settings(inventory.prefix):
        added.append(settings.name)
    record = state.read_installed(inventory.prefix) or state.Installed()
    variables = {}
    for name, value in state.stored_variables(inventory.prefix).items():
        if name not in record.variables:
            variables[name] = value
    return UserFiles(added, _edited_files(inventory), variables)


def packages_added_by_hand(inventory: Inventory) -> list[str]:
    """The names of those that envgen has no record of installing."""
    record = state.read_installed(inventory.prefix) or state.Installed()
    editables = [inventory.editable_at(directory) for directory in record.editables]
    names = [name for name in inventory.conda if name not in record.conda]
    for package in inventory.pip:
        if package.name not in record.pip and package not in editables and not inventory.is_from_conda(package):
            names.append(package.name)
    return names


def move_over(files: UserFiles, old: Path, new: Path) -> list[Finding]:
    """Moves them from one prefix to the same places in another, and says what it did."""
    mover = _Mover(old, new)
    with uninterrupted():
        for path in files.added:
            mover.move(PurePosixPath(path))
        for path in files.edited:
            mover.set_aside(PurePosixPath(path))
        _add_variables(new, files.variables)
    findings = []
    if mover.in_place:
        message = f"Your own files were kept: {first_of(mover.in_place, NAMED_FILES)}."
        findings.append(Finding(InstallCode.FILES_KEPT, "note", message))
    if mover.aside:
        message = (
            f"These were changed or added inside packages, and are now in {new / SET_ASIDE}: "
            f"{first_of(mover.aside, NAMED_FILES)}."
        )
        findings.append(Finding(InstallCode.FILES_KEPT, "warning", message))
    return findings


class _Mover:
    def __init__(self, old: Path, new: Path) -> None:
        self._old, self._new = old, new
        self._has_packages = bool(Inventory(new).conda)
        self.in_place: list[str] = []
        self.aside: list[str] = []

    def move(self, path: PurePosixPath) -> None:
        source, target = self._old / path, self._new / path
        if _is_a_real_folder(source) and _is_a_real_folder(target):
            for name in sorted(os.listdir(source)):  # noqa: PTH208
                if name != "__pycache__":
                    self.move(path / name)
        elif not os.path.lexists(target) and not self._would_spoil_a_package(path):
            _rename(source, target)
            self.in_place.append(str(path))
        elif target == pip_guard.settings_file(self._new):
            source.replace(target)  # The user's own comes before envgen's.
            self.in_place.append(str(path))
        else:
            self.set_aside(path)

    def set_aside(self, path: PurePosixPath) -> None:
        source = self._old / path
        if _are_the_same(source, self._new / path):  # As what a post-link script writes at every install.
            return
        target = self._new / SET_ASIDE / path
        number = 1
        while os.path.lexists(target):  # From an earlier time.
            number += 1
            target = target.with_name(f"{path.name}.{number}")
        _rename(source, target)
        self.aside.append(str(path))

    def _would_spoil_a_package(self, path: PurePosixPath) -> bool:
        """Stray code of another version is a reason for `install --force`, so it must not come along. Data may."""
        if "site-packages" not in path.parts[:-1]:
            return False
        if path.name.endswith((".dist-info", ".egg-info")):
            return True
        if path.parent.name == "site-packages" or not self._has_packages:
            return False
        if not (self._new / path.parent).is_dir():  # Python would take a new folder for an empty package.
            return True
        source = self._old / path
        return any(file.suffix in CODE_SUFFIXES for file in [source, *source.rglob("*")])


def _edited_files(inventory: Inventory) -> list[str]:
    """An installer writes a package's record last, so only the files that are newer than it need to be read."""
    owners: dict[str, list[Package]] = defaultdict(list)
    written: dict[Package, int] = {}
    for package in inventory.packages:
        written[package] = _time_of(str(package.record))
        for path in package.files:
            if not path.endswith(".pyc") and "-info/" not in path and not path.startswith(("../", "/")):
                owners[path].append(package)
    edited = []
    for path, packages in owners.items():
        if _time_of(f"{inventory.prefix}/{path}") <= max(written[package] for package in packages):
            continue
        file = inventory.prefix / path
        if file.is_symlink() or not file.is_file():
            continue
        if digest_of(file) not in [package.file_hashes.get(path) for package in packages]:
            edited.append(path)
    return sorted(edited)


def _time_of(path: str) -> int:
    try:
        return os.lstat(path).st_mtime_ns
    except OSError:
        return 0


def _add_variables(prefix: Path, variables: dict[str, str]) -> None:
    if not variables:
        return
    document = state.read_json_object(prefix / "conda-meta" / "state")
    document["env_vars"] = variables | state.stored_variables(prefix)
    replace_files(prefix / "conda-meta", {"state": json.dumps(document, indent=1).encode()})


def _rename(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    source.rename(target)


def _is_a_real_folder(path: Path) -> bool:
    return path.is_dir() and not path.is_symlink()


def _are_the_same(one: Path, other: Path) -> bool:
    if one.is_symlink() or other.is_symlink():
        return one.is_symlink() and other.is_symlink() and one.readlink() == other.readlink()
    return one.is_file() and other.is_file() and filecmp.cmp(one, other, shallow=False)
