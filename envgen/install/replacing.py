"""Makes room for a new environment, and puts the old one back if the new one fails.

A conda environment cannot be moved, so the old one steps aside while the new one is built in its place. The new one
says in its own mark which directory that is. No other directory is ever taken for a backup, or deleted.
"""

import contextlib
import os
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from envgen.host.signals import uninterrupted
from envgen.install import state
from envgen.install.inventory import Inventory
from envgen.install.long_paths import remove_tree
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding

ELSEWHERE = "Choose another place with --name or --prefix."


def is_vacant(prefix: Path) -> bool:
    if not prefix.exists():
        return True
    return prefix.is_dir() and {path.name for path in prefix.iterdir()} <= {"lost+found"}


def require_environment(prefix: Path, *, to_replace: bool) -> None:
    """Raises unless what is at that place is an environment that envgen may change."""
    if not (prefix / "conda-meta").is_dir():
        raise EnvgenError(InstallCode.PREFIX_IN_USE, f"{prefix} exists and is not a conda environment.", ELSEWHERE)
    in_use = [Path(sys.prefix), Path(sys.base_prefix)]
    if to_replace:
        in_use.append(Path.cwd())
    holds_conda = any((prefix / name).exists() for name in ("envs", "pkgs"))
    # A lock may itself ask for conda, so an environment that envgen made can have a condabin.
    holds_conda |= (prefix / "condabin").exists() and not state.state_folder(prefix).exists()
    if holds_conda or any(path.resolve().is_relative_to(prefix) for path in in_use):
        message = f"{prefix} holds conda, envgen or the working directory, so it is never replaced."
        raise EnvgenError(InstallCode.PREFIX_IN_USE, message, ELSEWHERE)


@contextlib.contextmanager
def starting_afresh(prefix: Path) -> Iterator[Path | None]:
    """Gives an empty prefix, marked as unfinished, and yields where the old one is. A failure undoes it all."""
    was_empty_directory = prefix.exists() and is_vacant(prefix)
    old = None if is_vacant(prefix) else _beside(prefix, "old")
    try:
        with uninterrupted():
            if old:
                prefix.rename(old)
            state.write(prefix, state.Unfinished(is_new=True, replaces=old.name if old else ""))
        yield old
    except BaseException:
        with uninterrupted():
            if was_empty_directory:  # It may be a mount point, or all that the user may write to.
                _empty(prefix)
            elif old is None or old.exists():
                throw_away(prefix, then_restore=old)
        raise


@contextlib.contextmanager
def taking_up(prefix: Path, tell: Callable[[Finding], None]) -> Iterator[None]:
    """For a prefix that is changed in place. If a killed --force left it, a failure brings the old one back."""
    old = set_aside_by(prefix)
    try:
        yield
    except BaseException:
        if old:
            with uninterrupted():
                _give_up_on(prefix, old, tell)
        raise


@contextlib.contextmanager
def temporary_beside(prefix: Path) -> Iterator[Path]:
    """A place for an environment that is thrown away. After a kill, the next install that ends removes it."""
    place = _beside(prefix, "trash")
    try:
        yield place
    finally:
        remove_tree(place)


def _give_up_on(prefix: Path, old: Path, tell: Callable[[Finding], None]) -> None:
    """The user may have worked in the unfinished environment since the kill."""
    if not Inventory(prefix).unowned():
        throw_away(prefix, then_restore=old)
        return
    kept = prefix.rename(_beside(prefix, "unfinished"))
    old.rename(prefix)
    message = f"The old environment is back. The unfinished one has files that no package owns, and is kept as {kept}."
    tell(Finding(InstallCode.LEFTOVER, "warning", message))


def set_aside_by(prefix: Path) -> Path | None:
    """The environment that this unfinished one is to replace."""
    unfinished = state.read_unfinished(prefix)
    if not unfinished or not re.fullmatch(_pattern(prefix, "old"), unfinished.replaces):
        return None
    old = prefix.with_name(unfinished.replaces)
    return old if old.is_dir() else None


def going_away(prefix: Path) -> list[Path]:
    """The folders that will be deleted once this install has succeeded."""
    old = set_aside_by(prefix)
    return [old] if old else []


def finish(prefix: Path) -> None:
    """The new environment is whole, so the one that it replaces can go."""
    with uninterrupted():
        if old := set_aside_by(prefix):
            old.rename(_beside(prefix, "trash"))
        state.mark_finished(prefix)
    for path in _neighbours(prefix):
        if re.fullmatch(_pattern(prefix, "trash"), path.name):
            remove_tree(path)


def leftovers(prefix: Path) -> list[Finding]:
    """Directories that some earlier run set aside, and that nothing vouches for."""
    findings = []
    for path in _neighbours(prefix):
        if path.name.startswith((f".{prefix.name}.envgen-old", f".{prefix.name}.envgen-unfinished")):
            message = f"An earlier install left {path}. It may hold your files, so envgen leaves it alone."
            findings.append(Finding(InstallCode.LEFTOVER, "note", message, "Delete it if you need nothing in it."))
    return findings


def throw_away(prefix: Path, then_restore: Path | None = None) -> None:
    """The renames come first, for they are quick, and a scheduler's SIGKILL may follow its SIGTERM."""
    trash = _beside(prefix, "trash")
    if prefix.exists():
        prefix.rename(trash)
    if then_restore:
        then_restore.rename(prefix)
    remove_tree(trash)


def _empty(prefix: Path) -> None:
    for path in prefix.iterdir():
        if path.is_symlink() or not path.is_dir():
            path.unlink()
        elif path.name != "lost+found":
            remove_tree(path)


def _beside(prefix: Path, role: str) -> Path:
    return prefix.with_name(f".{prefix.name}.envgen-{role}-{os.urandom(4).hex()}")


def _pattern(prefix: Path, role: str) -> str:
    return rf"\.{re.escape(prefix.name)}\.envgen-{role}-[0-9a-f]{{8}}"


def _neighbours(prefix: Path) -> list[Path]:
    try:
        return sorted(prefix.parent.iterdir())
    except OSError:
        return []
