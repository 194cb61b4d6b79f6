"""Which environment is a folder's own. Folders of two projects may have one name, and must not share changes."""

import hashlib
import os
import re
from pathlib import Path

from envgen.host.conda import prefix_of
from envgen.install import replacing
from envgen.install.state import Installed, read_installed
from envgen.lock.lockfile import MAIN
from envgen.model.codes import InstallCode
from envgen.model.findings import Finding
from envgen.model.text import command_line
from envgen.project.folder import Folder

LONGEST_PROJECT_NAME = 20  # Windows limits the length of paths.


def default_place(folder: Folder, *, may_share: bool = True) -> Path:
    """Where the folder's environment is, or will be, when the user names no place.

    It has the name that the folder gives it, unless another project has taken that. With `may_share`, another
    project's is good enough while it holds this very lock, as for a team's clones on a cluster.
    """
    places = _possible_places(folder)
    records = [_record_of(place) for place in places]
    for place, record in zip(places, records, strict=True):
        if record and record.folder == str(folder.path.resolve()):
            return place
    for place, record in zip(places, records, strict=True):
        if record and (not _is_of_another_project(record, folder) or (may_share and _holds_its_lock(record, folder))):
            return place
    return _first_vacant(places[1:]) if records[0] else places[0]


def other_owner(prefix: Path, folder: Folder) -> Path | None:
    """The folder of another project, if the environment was made from one."""
    record = _record_of(prefix)
    if record and _is_of_another_project(record, folder):
        return Path(record.folder)
    return None


def name_findings(place: Path, folder: Folder) -> list[Finding]:
    """Says why a default place does not have the folder's usual name."""
    if place.name == folder.environment_name:
        return []
    message = f"Another project has the environment {folder.environment_name}, so this one gets {place.name}."
    return [Finding(InstallCode.NAME_TAKEN, "note", message)]


def command_for_its_own(folder: Folder, groups: list[str]) -> str:
    """The command that gives the folder an environment and touches no other."""
    places = _possible_places(folder)
    own = [place for place in places if origin_of(place) == folder.path.resolve()]
    place = own[0] if own else _first_vacant(places)
    return command_line("envgen", "sync", str(folder.path), "--name", place.name, *groups)


def origin_of(prefix: Path) -> Path | None:
    """The generated folder that an environment was last made to match, if that is still there."""
    installed = read_installed(prefix)
    if installed and installed.folder and os.path.isdir(installed.folder):  # noqa: PTH112
        return Path(installed.folder)
    return None


def is_gone(folder: Path) -> bool:
    """False for one that this user may not look at, as in a teammate's home."""
    try:
        folder.stat()
    except (FileNotFoundError, NotADirectoryError):
        return True
    except OSError:
        pass
    return False


def _possible_places(folder: Folder) -> list[Path]:
    """Under the folder's own name, then with the project's, and last with a code that no other folder has."""
    path, name = folder.path.resolve(), folder.environment_name
    project = re.sub(r"[^a-z0-9]+", "-", _project_of(path).name.lower())[:LONGEST_PROJECT_NAME].strip("-")
    code = hashlib.sha256(os.fsencode(path)).hexdigest()[:6]
    names = [name]
    if project and project not in name:
        names.append(f"{project}-{name}")
    names.append(f"{name}-{code}")
    return [prefix_of(each) for each in names]


def _first_vacant(places: list[Path]) -> Path:
    return next(filter(replacing.is_vacant, places), places[-1])


def _record_of(prefix: Path) -> Installed | None:
    """During `install --force`, or after it was killed, the record lies in the environment that stepped aside."""
    record = read_installed(prefix) or read_installed(replacing.set_aside_by(prefix) or prefix)
    return record if record and record.folder else None


def _is_of_another_project(record: Installed, folder: Folder) -> bool:
    origin, ours = Path(record.folder), folder.path.resolve()
    if origin == ours:
        return False
    if not is_gone(origin):
        return True
    if not is_gone(_project_of(origin)):
        return _project_of(origin) != _project_of(ours)
    # That project was moved or deleted. It is taken to be this one if it has the same lock, or a name that was chosen.
    is_named = bool(folder.header and folder.header.request.name)
    return not (is_named or _holds_its_lock(record, folder))


def _holds_its_lock(record: Installed, folder: Folder) -> bool:
    installed = {package.get("hash") for package in [*record.conda.values(), *record.pip.values()]}
    locked, required = set(), set()
    for package in folder.packages:
        locked.add(package.sha256 or package.md5)
        if MAIN in package.categories:
            required.add(package.sha256 or package.md5)
    if folder.header:
        locked.add(folder.header.wheel.sha256)
    return required <= installed <= locked


def _project_of(folder: Path) -> Path:
    """As in PROJECT/generated/FOLDER."""
    return folder.parent.parent
