"""Whether a machine with no network can build a source. It has only the lock's own packages to build with."""

import re
from collections.abc import Collection
from pathlib import Path

import tomli

from envgen.host.files import decode
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.text import command_line, listed
from envgen.model.versions import requirement_name
from envgen.releases.release import TooLarge
from envgen.releases.unpacking import DAMAGE, files_in

PYPROJECT = "pyproject.toml"
_AT_THE_TOP = re.compile(r"^[^/]+/pyproject\.toml$")
DEFAULT_TOOLS = ["setuptools"]
# What a tool asks for only once it is building an editable package.
FOR_EDITABLES = {"hatchling": "editables"}


def lacking_tools(title: str, source: Path, locked: Collection[str]) -> list[Finding]:
    """For an archive or an editable's directory. Raises where `locked` has none of its tools, and warns of some."""
    tools = _tools_of(source)
    if source.is_dir():
        tools += [FOR_EDITABLES[tool] for tool in tools if tool in FOR_EDITABLES]
    lacking = [tool for tool in tools if tool not in locked]
    if not lacking:
        return []
    message = f"The other machine must build {title}, which asks for {listed(lacking)}. The lock does not have that."
    fix = command_line("envgen", "add", "--pip", *lacking)
    if lacking == tools or set(lacking) & set(FOR_EDITABLES.values()):
        raise EnvgenError(InstallCode.NOT_DOWNLOADABLE, message, fix)
    return [Finding(InstallCode.NOT_DOWNLOADABLE, "warning", message, fix)]


def _tools_of(source: Path) -> list[str]:
    try:
        requirements = tomli.loads(decode(_pyproject_in(source)))["build-system"]["requires"]
    except (KeyError, TooLarge, *DAMAGE):
        return list(DEFAULT_TOOLS)
    # One with a marker may be for other machines, and setuptools has come to need no wheel.
    names = [requirement_name(text) for text in requirements if ";" not in text]
    return [name for name in names if name != "wheel"]


def _pyproject_in(source: Path) -> bytes:
    """Empty for an archive that has none."""
    if source.is_dir():
        return (source / PYPROJECT).read_bytes()
    with source.open("rb") as archive:
        return next((content for _, content in files_in(archive, _AT_THE_TOP) if content), b"")
