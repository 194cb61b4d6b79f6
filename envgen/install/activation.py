"""The variables that `conda activate` would set, worked out with no conda."""

import errno
import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

from envgen.install.state import read_json_object, stored_variables
from envgen.model.records import frozen
from envgen.model.shells import for_batch_file

UNSET = "***unset***"  # conda's word for a variable that was taken out of conda-meta/state.
_MARK = "envgen-variables:"


@frozen()
class Layout:
    """Where a conda environment keeps its programs and scripts on this operating system."""

    programs: tuple[str, ...]
    scripts: str
    script_suffix: str
    pip_settings: str


POSIX = Layout(("bin",), "bin", ".sh", "pip.conf")
WINDOWS = Layout(
    ("", "Library/mingw-w64/bin", "Library/usr/bin", "Library/bin", "Scripts", "bin"), "Scripts", ".bat", "pip.ini"
)
LAYOUT = WINDOWS if os.name == "nt" else POSIX


def activated(prefix: Path, base: Mapping[str, str] = os.environ) -> dict[str, str]:
    """This process's variables, or the given ones, with the environment activated on top of them."""
    variables = dict(base)
    # These would send Python and uv to some other environment.
    variables.pop("PYTHONHOME", None)
    variables.pop("VIRTUAL_ENV", None)
    programs = [str(prefix / folder) for folder in LAYOUT.programs]
    others = [folder for folder in variables.get("PATH", os.defpath).split(os.pathsep) if folder not in programs]
    variables["PATH"] = os.pathsep.join(programs + others)
    variables["CONDA_PREFIX"] = str(prefix)
    variables["CONDA_DEFAULT_ENV"] = prefix.name
    variables |= _declared_variables(prefix)
    scripts = sorted((prefix / "etc" / "conda" / "activate.d").glob(f"*{LAYOUT.script_suffix}"))
    return _after_scripts(scripts, variables) if scripts else variables


def script_command(script: Path) -> Sequence[str | Path]:
    """What runs a package's script."""
    if LAYOUT is WINDOWS:
        return through_cmd([str(script)])
    return [_shell(), script]


def through_cmd(*commands: Sequence[str]) -> str:
    """The command line with which cmd runs these commands in turn, and acts on no character in their words.

    It is one string, because subprocess would quote a list by other rules than cmd's.
    """
    if any("\n" in word or "\r" in word for command in commands for word in command):
        raise OSError(errno.EINVAL, "cmd cannot pass on an argument that has a line break")
    script = " & ".join(" ".join(map(for_batch_file, command)) for command in commands)
    return f'"{os.environ.get("COMSPEC", "cmd.exe")}" /d /e:on /v:off /s /c "{script}"'


def _declared_variables(prefix: Path) -> dict[str, str]:
    """Those of packages, then those of the environment itself."""
    declared: dict[str, object] = {}
    for path in sorted((prefix / "etc" / "conda" / "env_vars.d").glob("*.json")):
        declared |= read_json_object(path)
    declared |= stored_variables(prefix)
    return {name: str(value) for name, value in declared.items() if value != UNSET}


def _after_scripts(scripts: list[Path], variables: Mapping[str, str]) -> dict[str, str]:
    """Packages' scripts can do anything, so a shell runs them, and then Python tells what they left."""
    import ast

    from envgen.host.process import run

    tell = [sys.executable, "-I", "-S", "-c", f"import os;print('{_MARK}'+ascii(dict(os.environ)))"]
    command: Sequence[str]
    if LAYOUT is WINDOWS:
        command = through_cmd(*([str(script)] for script in scripts), tell)
    else:
        lines = [shlex.join([".", str(script)]) for script in scripts]
        command = [_shell(), "-c", "\n".join([*lines, "exec " + shlex.join(tell)])]
    told = run(command, "An activation script of the environment failed.", env=variables).stdout
    if _MARK not in told:  # A script ended the shell.
        return dict(variables)
    return dict(ast.literal_eval(told.rpartition(_MARK)[2].strip()))


def _shell() -> str:
    return shutil.which("bash") or "/bin/sh"
