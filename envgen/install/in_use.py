"""Finds the programs on this machine that have an environment open."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import psutil

from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError
from envgen.model.text import first_of

# Windows cannot delete or replace a program or library that is loaded. Other systems can.
OPEN_FILES_ARE_LOCKED = os.name == "nt"
NAMED_PROGRAMS = 5

Answer = TypeVar("Answer")


def require_closed(prefix: Path) -> None:
    """Raises where a change would stop halfway, with files of two versions, because a program has some open."""
    if not OPEN_FILES_ARE_LOCKED:
        return
    if programs := programs_using(prefix):
        raise EnvgenError(
            InstallCode.ENVIRONMENT_OPEN,
            f"{prefix} is in use by {first_of(programs, NAMED_PROGRAMS)}. "
            "Windows cannot replace files that are open, so nothing was changed.",
            "Close those programs, or shut down the notebook's kernel. Then run the same command again.",
        )


def programs_using(prefix: Path, *, or_activated: bool = False) -> list[str]:
    """Describes each program that runs from the environment.

    With `or_activated`, also each that has it activated or works inside it, such as a shell or a job's script.
    """
    programs = []
    for process in psutil.process_iter():
        words = _asked(process.cmdline) or [""]
        places = [_asked(process.exe), words[0]]
        if or_activated:
            places += [_asked(process.cwd), (_asked(process.environ) or {}).get("CONDA_PREFIX")]
        if any(_lies_in(prefix, place) for place in places):
            programs.append(f"{_title(_asked(process.name), words)} (process {process.pid})")
    if OPEN_FILES_ARE_LOCKED and not programs:
        programs = [f"a program that has loaded {name}" for name in _loaded_pythons(prefix)]
    return programs


def _asked(question: Callable[[], Answer]) -> Answer | None:
    """None for a process that has ended, or that the system will not tell this user about."""
    try:
        return question()
    except (psutil.Error, OSError):
        return None


def _lies_in(prefix: Path, place: str | None) -> bool:
    if not place or not Path(place).is_absolute():
        return False
    # A program may be a link to somewhere else, and its folder a link to the environment.
    candidates = [Path(place), Path(os.path.realpath(place)), Path(os.path.realpath(Path(place).parent))]
    return any(candidate.is_relative_to(prefix) for candidate in candidates)


def _title(name: str | None, words: list[str]) -> str:
    """Never the arguments, which may hold a password."""
    if any("ipykernel" in word for word in words):
        return "a Jupyter kernel"
    return name or Path(words[0]).name or "a program"


def _loaded_pythons(prefix: Path) -> list[str]:
    """Finds another user's Python, and one inside a program such as MATLAB: a loaded library cannot be written to."""
    loaded = []
    for library in sorted(prefix.glob("python3*.dll")):
        try:
            library.open("r+b").close()
        except PermissionError:
            if os.access(library, os.W_OK):  # Else it is only marked as read-only.
                loaded.append(library.name)
    return loaded[:1]
