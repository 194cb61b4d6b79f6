"""On Windows, a hint that makes a Linux environment is a dead end by itself: only WSL2 can install the result."""

import dataclasses
import shlex
import sys
from pathlib import PureWindowsPath

import click

from envgen.model.findings import Finding
from envgen.model.text import command_line, stored_command_line

STEPS = ["wsl --install", "Then start WSL2 with `wsl`, install envgen in it, and run there:"]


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
