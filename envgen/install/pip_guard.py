"""Keeps a hand-typed `pip install` from replacing the stack in silence.

pip reads a settings file at the top of the environment that it runs in, activated or not. That file names
constraints, so pip looks for versions that fit the stack, and stops with an error where there are none.
"""

from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.host.files import replace_files
from envgen.install.activation import LAYOUT
from envgen.install.inventory import Inventory
from envgen.install.state import state_folder
from envgen.model.stack import Stack
from envgen.model.versions import requirement_name, version_or_none
from envgen.rules.constraints import limits_of

CONSTRAINTS = "constraints.txt"
FIRST_LINE = (
    "# Written by envgen, so that pip leaves the GPU stack alone. Remove this line to keep the file as your own.\n"
)
# No release has this version. pip quotes it in its error, which is the one place where envgen can speak.
BARRED = "==0+installed.under.another.name.use.envgen.add"


def write(inventory: Inventory, matrix: Matrix, stack: Stack) -> None:
    prefix = inventory.prefix
    lines = [f"{name}{specifier}\n" for name, specifier in sorted(_constraints(inventory, matrix, stack).items())]
    replace_files(state_folder(prefix), {CONSTRAINTS: "".join(lines).encode()})
    if users_own_settings(prefix):
        return
    # As an address, because pip splits this setting at spaces.
    address = (state_folder(prefix) / CONSTRAINTS).as_uri()
    replace_files(prefix, {LAYOUT.pip_settings: f"{FIRST_LINE}[install]\nconstraint = {address}\n".encode()})


def settings_file(prefix: Path) -> Path:
    return prefix / LAYOUT.pip_settings


def users_own_settings(prefix: Path) -> Path | None:
    """pip's settings file in the prefix, unless there is none or it is envgen's."""
    settings = settings_file(prefix)
    if settings.exists() and not settings.read_text(encoding="utf-8", errors="replace").startswith(FIRST_LINE):
        return settings
    return None


def _constraints(inventory: Inventory, matrix: Matrix, stack: Stack) -> dict[str, str]:
    """The stack stays as it is, no second build joins it, and the packages around it keep to its limits."""
    constraints = {name: limit.specifier for name, limit in limits_of(matrix, stack).items()}
    parts = set()
    for build in stack.builds:
        names = matrix.packages.names[build.framework]
        constraints |= dict.fromkeys(names, BARRED)
        parts |= {*names, *build.bundled, *map(requirement_name, build.pins)}
    for package in inventory.pip:
        is_part = package.name in parts or package.name.startswith("nvidia-")
        if is_part and version_or_none(package.version):
            constraints[package.name] = f"=={package.version}"
    return constraints
