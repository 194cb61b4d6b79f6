"""The table of formats, and writing one to a file."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from envgen.export.container import apptainer_definition, dockerfile
from envgen.export.pinned import pinned_environment
from envgen.export.pixi import pixi_manifest
from envgen.export.subject import Exported, Subject
from envgen.host.files import read_text, replace_files
from envgen.model import seal
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError

FORMATS: dict[str, Callable[[Subject], Exported]] = {
    "conda": pinned_environment,
    "docker": dockerfile,
    "apptainer": apptainer_definition,
    "pixi": pixi_manifest,
}


def export(subject: Subject, kind: str) -> Exported:
    """Raises where that format cannot hold the lock."""
    exported = FORMATS[kind](subject)
    return replace(exported, text=seal.sealed(exported.text.rstrip() + "\n"))


def save(text: str, path: Path, *, force: bool) -> None:
    """Without `force`, it replaces only an export of the same format that nobody has edited."""
    if path.is_symlink() and not path.exists() and not force:
        message = f"{path} is a link to {path.readlink()}, which does not exist."
        raise EnvgenError(ProjectCode.FILE_EDITED, message, "Add --force to write that file.")
    if path.exists() and not force and not _is_spare(read_text(path), text):
        message = f"{path} exists and holds something else."
        raise EnvgenError(ProjectCode.FILE_EDITED, message, "Add --force to replace it.")
    replace_files(path.parent, {path.name: text.encode()})


def _is_spare(old: str, new: str) -> bool:
    kind = seal.records_of(new).get("export")
    return old == new or bool(kind and seal.is_intact(old) and seal.records_of(old).get("export") == kind)
