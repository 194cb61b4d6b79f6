"""Fits hints to the user: to the command that was typed, and to the system that it was typed on."""

import dataclasses
import shlex
import sys
from collections.abc import Sequence
from itertools import pairwise
from pathlib import PureWindowsPath
from typing import Any

import click
from click.core import ParameterSource

from envgen.model.findings import Finding
from envgen.model.packages import Extra
from envgen.model.text import command_line, stored_command_line

STEPS = ["wsl --install", "Then start WSL2 with `wsl`, install envgen in it, and run there:"]


def typed_command(*added: str, without: tuple[str, ...] = ()) -> str:
    """The running command with more options, and without those whose flags are in `without`."""
    options, arguments = _typed_words(without)
    return _command([*options, *added], arguments)


def corrected_command(corrections: Sequence[tuple[Extra, Extra]]) -> str:
    """The running command with each package in the place of a misspelt one. Empty unless those were all typed."""
    if not corrections:
        return ""
    options, arguments = _typed_words(())
    for typed, meant in corrections:
        pairs = list(pairwise(options))
        if (f"--{typed.manager}", typed.text) in pairs:
            start = pairs.index((f"--{typed.manager}", typed.text))
            options[start : start + 2] = [f"--{meant.manager}", meant.text]
        elif typed.text in arguments and (typed.manager == meant.manager or len(arguments) == 1):
            # `add` takes packages as arguments, and one flag says whose they are.
            arguments[arguments.index(typed.text)] = meant.text
            options = [word for word in options if word != "--pip"]
            options += ["--pip"] if meant.manager == "pip" else []
        else:
            return ""
    return _command(options, arguments)


def _command(options: list[str], arguments: list[str]) -> str:
    context = click.get_current_context()
    is_a_command = not context.allow_interspersed_args  # The arguments are then another program's.
    separator = ["--"] if arguments and (is_a_command or arguments[0].startswith("-")) else []
    return command_line("envgen", context.info_name or "", *options, *separator, *arguments)


def _typed_words(without: tuple[str, ...]) -> tuple[list[str], list[str]]:
    """The options and the arguments, rebuilt from what click has parsed."""
    context = click.get_current_context()
    options: list[str] = []
    arguments: list[str] = []
    for parameter in context.command.params:
        flag = parameter.opts[0]
        is_typed = context.get_parameter_source(parameter.name or "") == ParameterSource.COMMANDLINE
        if not is_typed or flag in without:
            continue
        values = _as_words(context.params.get(parameter.name or "", True))
        if not isinstance(parameter, click.Option):
            arguments += values
        elif parameter.is_flag:
            options.append(flag)
        else:
            options += [word for value in values for word in (flag, value)]
    return options, arguments


def _as_words(value: Any) -> list[str]:
    if isinstance(value, tuple):
        return [str(item) for item in value]
    return [str(value)]


# On Windows, a hint that makes a Linux environment is a dead end by itself: only WSL2 can install the result.


def with_wsl_steps(finding: Finding) -> Finding:
    """The finding, with the steps to WSL2 before its hints for Linux. Those come last, and in WSL2's spelling."""
    if not _on_windows() or "--platform" not in finding.fix:
        return finding
    from envgen.facts.matrix import load_matrix

    guests = {platform.wsl_guest for platform in load_matrix().platforms.values()} - {""}
    context = click.get_current_context(silent=True)
    if context and str(context.params.get("platform")) in guests:  # It is meant for another machine.
        return finding

    here, there = [], []
    for line in finding.fix.splitlines():
        if line.startswith("envgen make ") and any(f"--platform {guest}" in line for guest in guests):
            there.append(_respelled(line))
        else:
            here.append(line)
    if not there or STEPS[0] in here:
        return finding
    return dataclasses.replace(finding, fix="\n".join([*here, *STEPS, *there]))


def _on_windows() -> bool:
    return sys.platform == "win32"


def _respelled(line: str) -> str:
    """A command of the user's shell, for WSL2's. One that cannot be read back exactly stays as it is."""
    reader = shlex.shlex(line, posix=True)
    reader.whitespace_split = True
    reader.escape = reader.commenters = ""
    try:
        words = list(reader)
    except ValueError:
        return line
    if command_line(*words) != line:
        return line
    return stored_command_line(*map(_as_wsl_path, words))


def _as_wsl_path(word: str) -> str:
    """WSL2 starts in the same folder, and has the drive C: at /mnt/c."""
    path = PureWindowsPath(word)
    if path.is_absolute() and path.drive.endswith(":"):
        return "/".join(["/mnt", path.drive[0].lower(), *path.parts[1:]])
    return word.replace("\\", "/")
