"""Finds the shell that the user typed into, so that hints are quoted for it."""

import contextlib
import functools
import os
from collections.abc import Iterable
from pathlib import PureWindowsPath

from envgen.model.shells import Shell

VARIABLE = "ENVGEN_SHELL"
_MOST_PARENTS = 8  # Launchers and wrappers put a few processes between the shell and envgen.
_PROGRAMS = {shell.value: shell for shell in Shell} | dict.fromkeys(("bash", "zsh", "dash", "fish"), Shell.POSIX)


def detect_shell() -> Shell:
    """The shell that ENVGEN_SHELL names, or else the one that started envgen."""
    named = _shell_named(os.environ.get(VARIABLE, ""))
    if named:
        return named
    if os.name != "nt":
        return Shell.POSIX
    return nearest_shell(_parent_commands())


def nearest_shell(commands: Iterable[list[str]]) -> Shell:
    """The first shell among the commands of a Windows process's parents. With none, it is cmd."""
    for program, *arguments in commands:
        shell = _shell_named(program)
        # `cmd /c` only runs a wrapper, such as conda.bat or pyenv's python.bat. Nobody types into it.
        is_wrapper = shell == Shell.CMD and "/c" in map(str.lower, arguments)
        if shell and not is_wrapper:
            return shell
    return Shell.CMD


def _shell_named(program: str) -> Shell | None:
    return _PROGRAMS.get(PureWindowsPath(program.strip()).name.lower().removesuffix(".exe"))


@functools.cache
def _parent_commands() -> list[list[str]]:
    """Nearest first. Variables cannot tell the shell, because each shell inherits those of the one before."""
    import psutil

    commands = []
    with contextlib.suppress(psutil.Error, OSError):  # A parent has ended, or is the system's.
        process = psutil.Process()
        for _ in range(_MOST_PARENTS):
            process = psutil.Process(process.ppid())
            commands.append(process.cmdline() or [""])
    return commands
