"""Remembers which generated folders the user made or named last, so that later commands go on with them.

The choice is one person's on one machine, so it is stored with the user's files and never in the repository.
"""

import contextlib
import json
import os
from pathlib import Path

import platformdirs

from envgen.install.state import read_json_object

MOST_REMEMBERED = 200


def remember_folder(folder: Path) -> None:
    """Makes this folder the first choice among those beside it. With a read-only home, nothing is remembered."""
    path = str(folder.resolve())
    earlier = _stored()
    if earlier[:1] == [path]:
        return
    folders = [path, *(other for other in earlier if other != path)]
    file = _file()
    partial = file.with_suffix(f".{os.urandom(4).hex()}")  # Many jobs may write at once.
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            partial.write_text(json.dumps({"folders": folders[:MOST_REMEMBERED]}, indent=1), encoding="utf-8")
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)


def remembered_folders() -> list[Path]:
    """The latest comes first."""
    return [Path(path) for path in _stored()]


def _stored() -> list[str]:
    folders = read_json_object(_file()).get("folders")
    if not isinstance(folders, list):
        return []
    return [path for path in folders if isinstance(path, str)]


def _file() -> Path:
    return platformdirs.user_state_path("envgen", False) / "folders.json"
