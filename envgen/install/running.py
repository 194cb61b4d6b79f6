"""Hands this process over to a command in an environment."""

import os
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NoReturn

from envgen.install.activation import through_cmd
from envgen.model.codes import InstallCode
from envgen.model.findings import Finding

_FIRST_LINE_BYTES = 256
_BATCH_FILES = (".bat", ".cmd")
_WINDOWS_PROGRAMS = (".com", ".exe", *_BATCH_FILES)


def program_for(word: str, variables: Mapping[str, str]) -> str | None:
    """The file that a shell would run. A path is returned whether it can be run or not, so that trying tells why."""
    found = _on_windows_path(word, variables) if os.name == "nt" else None
    found = found or shutil.which(word, path=variables["PATH"])
    if found is None and Path(word).name != word and Path(word).exists():
        return word
    return found


def _on_windows_path(word: str, variables: Mapping[str, str]) -> str | None:
    """shutil.which would try the current folder first, where a project's python.bat would hide the environment's."""
    word = "python" if word == "python3" else word  # READMEs say python3, which an environment here does not have.
    folders = variables["PATH"].split(os.pathsep) if Path(word).name == word else ["."]
    names = [word] if word.lower().endswith(_WINDOWS_PROGRAMS) else [word + suffix for suffix in _WINDOWS_PROGRAMS]
    for folder in filter(None, folders):
        for name in names:
            candidate = Path(folder.strip('"'), name)
            if os.path.isfile(candidate):  # noqa: PTH113 (Path.is_file raises for a folder that may not be read.)
                return str(candidate.absolute())
    return None


def foreign_python(program: str, prefix: Path) -> list[Finding]:
    """Where the environment lacks pytest or jupyter, PATH offers one that cannot see the environment's packages."""
    if Path(program).absolute().is_relative_to(prefix):
        return []
    try:
        with Path(program).open("rb") as file:
            first_line = os.fsdecode(file.readline(_FIRST_LINE_BYTES))
    except OSError:
        return []
    words = first_line.removeprefix("#!").split()
    if not (first_line.startswith("#!") and words and Path(words[0]).name.startswith("python")):
        return []
    if Path(words[0]).is_relative_to(prefix):
        return []
    message = f"{program} runs with {words[0]}, which does not see the packages of {prefix}."
    fix = "Start a script as `python SCRIPT`. Add a tool with `envgen add`, or name its group with --group."
    return [Finding(InstallCode.FOREIGN_PYTHON, "warning", message, fix)]


def become(program: str, words: Sequence[str], variables: Mapping[str, str]) -> NoReturn:
    """Signals reach the command, and its exit status the caller, because no envgen is left between them."""
    if os.name == "nt":
        _wait_for([program, *words[1:]], variables)
    for number in (signal.SIGPIPE, signal.SIGXFSZ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    os.execve(program, [program, *words[1:]], variables)


def _wait_for(command: Sequence[str], variables: Mapping[str, str]) -> NoReturn:
    """Windows cannot replace a process. Its console sends Ctrl-C to the command too, which decides what happens."""
    import subprocess

    from envgen.host.signals import STOP_SIGNALS

    for number in STOP_SIGNALS:
        signal.signal(number, lambda number, frame: None)
    if command[0].lower().endswith(_BATCH_FILES):  # cmd runs these, and would act on a & or a % in an argument.
        command = through_cmd(command)
    # Handles stay open, as after exec. Jupyter interrupts a kernel through one.
    status = subprocess.call(command, env=variables, close_fds=False)
    # A crash gives a status such as 0xC0000005, which Python passes on only as a signed number.
    sys.exit(status - 2**32 if status >= 2**31 else status)
