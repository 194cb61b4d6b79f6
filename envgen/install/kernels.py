"""Jupyter's kernel specifications. Ours start the environment's own Python, so they work without envgen or conda."""

import copy
import hashlib
import json
import os
import re
import shutil
from pathlib import Path
from typing import Any

from jupyter_core.paths import jupyter_data_dir

from envgen.host.files import replace_files
from envgen.host.process import python_of
from envgen.install.activation import activated
from envgen.install.inventory import Inventory
from envgen.install.state import read_json_object
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError
from envgen.model.text import command_line

PACKAGE = "ipykernel"
SPECIFICATION = "kernel.json"
_SET_BY_THE_SHELL = ("PWD", "OLDPWD", "SHLVL", "_", "LC_CTYPE")
_NEEDED_BY_SCRIPTS = ("HOME", "SYSTEMROOT", "COMSPEC")


def register(prefix: Path) -> Path:
    """Returns the kernel's directory, whose name is the kernel's."""
    if not has_ipykernel(prefix):
        install = ["python", "-m", "pip", "install", PACKAGE]
        raise EnvgenError(
            InstallCode.NO_KERNEL,
            f"{prefix} has no ipykernel, which Jupyter needs in order to run code there.",
            command_line("envgen", "run", "--frozen", "--prefix", str(prefix), *install),
        )
    directory = next(iter(kernels_of(prefix)), None) or _free_directory(prefix)
    _write(directory, prefix)
    return directory


def has_ipykernel(prefix: Path) -> bool:
    return any(package.name == PACKAGE for package in Inventory(prefix).pip)


def before_a_change(prefix: Path) -> None:
    """Notes the environment's variables in each kernel that lacks them, to tell them from the user's edits later."""
    for directory in kernels_of(prefix):
        specification = read_json_object(directory / SPECIFICATION)
        if "env" not in specification["metadata"]["envgen"]:
            specification["metadata"]["envgen"]["env"] = _variables(prefix)
            _save(directory, specification)


def refresh(prefix: Path) -> None:
    """A kernel holds the environment's variables, so it must follow when they change."""
    for directory in kernels_of(prefix):
        _write(directory, prefix)


def remove(prefix: Path) -> Path:
    """Also where the environment itself is gone."""
    directories = kernels_of(prefix)
    if not directories:
        raise EnvgenError(InstallCode.NO_KERNEL, f"envgen has registered no kernel for {prefix}.")
    for directory in directories:
        shutil.rmtree(directory)
    return directories[0]


def kernels_of(prefix: Path) -> list[Path]:
    """Only those that envgen wrote."""
    found = []
    for file in sorted(Path(jupyter_data_dir(), "kernels").glob(f"*/{SPECIFICATION}")):
        metadata = read_json_object(file).get("metadata")
        ours = _table(_table(metadata).get("envgen"))
        if ours.get("prefix") == str(prefix):
            found.append(file.parent)
    return found


def _free_directory(prefix: Path) -> Path:
    """Named for the environment, so that a notebook finds the same kernel on a teammate's machine."""
    name = re.sub(r"[^a-z0-9._-]+", "-", prefix.name.lower()).strip(".-") or "envgen"
    directory = Path(jupyter_data_dir(), "kernels", name)
    if directory.exists() or name == "python3":  # That is Jupyter's own, wherever it lies.
        return directory.with_name(f"{name}-{hashlib.sha256(os.fsencode(prefix)).hexdigest()[:6]}")
    return directory


def _write(directory: Path, prefix: Path) -> None:
    """In a kernel that exists, it changes only the variables that are still as envgen last wrote them."""
    stored = read_json_object(directory / SPECIFICATION)
    specification = copy.deepcopy(stored) or {
        "argv": [str(python_of(prefix)), "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": f"{directory.name} (envgen)",
        "language": "python",
        "env": {},
        "metadata": {"debugger": True, "envgen": {"prefix": str(prefix), "env": {}}},
    }
    ours = specification["metadata"]["envgen"]
    now = _variables(prefix)
    before = _table(ours.get("env", now))
    variables = _table(specification.get("env"))
    for name in {**before, **now}:
        if variables.get(name) != before.get(name):  # The user has set it, changed it or taken it out.
            continue
        if name in now:
            variables[name] = now[name]
        else:
            del variables[name]
    specification["env"], ours["env"] = variables, now
    if specification != stored:
        _save(directory, specification)


def _save(directory: Path, specification: dict[str, Any]) -> None:
    replace_files(directory, {SPECIFICATION: json.dumps(specification, indent=1).encode()})


def _table(value: object) -> dict[str, Any]:
    """Empty for anything else that an edit has left in a table's place."""
    return value if isinstance(value, dict) else {}


def _variables(prefix: Path) -> dict[str, str]:
    """What activation adds, and nothing of this shell's. Jupyter expands ${NAME} in them, and reads $$ as $."""
    bare = {name: os.environ[name] for name in _NEEDED_BY_SCRIPTS if name in os.environ} | {"PATH": os.defpath}
    added = {}
    for name, value in activated(prefix, bare).items():
        if value != bare.get(name) and name not in _SET_BY_THE_SHELL:
            added[name] = value.replace("$", "$$")
    added["PATH"] = added["PATH"].removesuffix(os.defpath).rstrip(os.pathsep) + os.pathsep + "${PATH}"
    return added
