"""Windows refuses a path of 260 characters unless it is spelled in a special way. TensorFlow's headers come close."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

_SPECIAL = "\\\\?\\"


def long_path(path: str | Path) -> str:
    """The path in a spelling that works at any length, also for the files below it."""
    if os.name != "nt":
        return str(path)
    absolute = os.path.abspath(path)  # noqa: PTH100
    if absolute.startswith(_SPECIAL):
        return absolute
    if absolute.startswith("\\\\"):  # A network share.
        return f"{_SPECIAL}UNC{absolute[1:]}"
    return _SPECIAL + absolute


def files_below(folder: Path | str) -> Iterator[os.DirEntry[str]]:
    """Every entry but folders. It follows no link, and passes over what cannot be read."""
    waiting = [long_path(folder)]
    while waiting:
        try:
            with os.scandir(waiting.pop()) as entries:
                for entry in entries:
                    if entry.is_dir(follow_symlinks=False):
                        waiting.append(entry.path)
                    else:
                        yield entry
        except OSError:
            continue


def remove_tree(folder: Path) -> None:
    """Removes as much of a folder as can be removed. It follows no link, and the folder need not exist."""
    shutil.rmtree(long_path(folder), ignore_errors=True)
