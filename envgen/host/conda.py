"""The user's own conda, mamba or micromamba, if there is one, and where it keeps named environments."""

import json
import os
import shutil
from pathlib import Path

from envgen.host.condarc import conda_settings, installation_of
from envgen.host.process import run
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen


@frozen()
class CondaTool:
    path: Path

    @property
    def name(self) -> str:
        return self.path.stem.lower()


def chosen_conda() -> CondaTool | None:
    """What ENVGEN_CONDA names, if it is set."""
    chosen = os.environ.get("ENVGEN_CONDA")
    if not chosen:
        return None
    if tool := _tool(chosen):
        return tool
    raise EnvgenError(
        LockCode.CONDA_NOT_FOUND,
        f"ENVGEN_CONDA names {chosen}, which is not a program.",
        "Correct it, or unset it: envgen needs no conda.",
    )


def prefix_of(name: str) -> Path:
    """Where the environment of that name is, or where the user's conda would create it."""
    settings = conda_settings()
    roots = [_root_of(tool, settings.get("root_prefix")) for tool in _users_tools()]
    if not roots and "root_prefix" in settings:
        roots = [_path(settings["root_prefix"])]
    # Every conda looks here, also one that is installed later.
    roots.append(Path.home() / ".conda")
    if name == "base":
        return roots[0]
    folders = [_path(folder) for folder in settings.get("envs_dirs", [])] + [root / "envs" for root in roots]
    for folder in folders:
        if os.access(folder / name / "conda-meta", os.F_OK):
            return folder / name
    return next((folder for folder in folders if _can_create(folder)), folders[0]) / name


def _users_tools() -> list[CondaTool]:
    """A shell hook may leave only its variable, with nothing on PATH."""
    if chosen := chosen_conda():
        return [chosen]
    names = [os.environ.get("MAMBA_EXE"), os.environ.get("CONDA_EXE"), "micromamba", "mamba", "conda"]
    tools = [_tool(name) for name in names if name]
    return list(dict.fromkeys(tool for tool in tools if tool))


def _root_of(tool: CondaTool, root_prefix: str | None) -> Path:
    """Worked out from the disk where that can be done, for conda takes a second or more to say."""
    if "mamba" in tool.name and root_prefix:
        return _path(root_prefix)
    if tool.name != "micromamba" and (root := installation_of(tool.path)):
        return root
    info = json.loads(run([tool.path, "info", "--json"], f"`{tool.name} info` failed.").stdout)
    return Path(info.get("root_prefix") or info["base environment"])


def _path(setting: str) -> Path:
    return Path(os.path.expanduser(setting)).absolute()  # noqa: PTH111


def _can_create(folder: Path) -> bool:
    return os.access(next(parent for parent in [folder, *folder.parents] if os.access(parent, os.F_OK)), os.W_OK)


def _tool(name: str) -> CondaTool | None:
    found = shutil.which(name)
    if not found:
        return None
    path = Path(found)
    if path.suffix.lower() not in (".bat", ".cmd"):
        return CondaTool(path)
    # A batch file runs through cmd, which would take the < of numpy<2 for a redirection.
    programs = [root / "Scripts" / "conda.exe" for root in path.parents[:3]]
    return next((CondaTool(program) for program in programs if program.exists()), None)
