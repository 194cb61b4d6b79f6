"""The generated folders as they were at one moment, so that a fix that did not help leaves no trace."""

from pathlib import Path

from envgen.host.files import replace_files
from envgen.make.changes import remove_folder
from envgen.project.folder import ENVIRONMENT, LOCK, Folder, folders_in

Snapshot = dict[Path, dict[str, bytes]]  # For each folder, the files that envgen wrote.


def snapshot_of(output: Path) -> Snapshot:
    return {folder.path: _files_of(folder) for folder in folders_in(output) if _is_inferred(folder)}


def restore(output: Path, snapshot: Snapshot) -> None:
    """It touches only folders that were made from the project's files, and only envgen's own files in those."""
    now = snapshot_of(output)
    for path in now.keys() - snapshot.keys():
        remove_folder(Folder(path))
    for path, files in snapshot.items():
        if now.get(path) != files:
            replace_files(path, files)
            for name in now.get(path, {}).keys() - files.keys():
                (path / name).unlink()


def _is_inferred(folder: Folder) -> bool:
    return bool(folder.header and not folder.header.manifest and not folder.is_copy)


def _files_of(folder: Folder) -> dict[str, bytes]:
    names = [ENVIRONMENT, LOCK, folder.header.wheel.file] if folder.header else []
    return {name: (folder.path / name).read_bytes() for name in names if (folder.path / name).is_file()}
