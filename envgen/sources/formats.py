"""The table of formats: how each file is called, who reads it, and how much its word counts."""

import re
from collections.abc import Callable
from pathlib import Path

from envgen.model.records import frozen
from envgen.sources.document import Document
from envgen.sources.listing import Strength
from envgen.sources.readers.conda_yaml import read_yaml
from envgen.sources.readers.lockfiles import read_pipfile_lock, read_toml_lock
from envgen.sources.readers.pyproject import read_pipfile, read_pixi, read_pyproject
from envgen.sources.readers.readme import read_readme
from envgen.sources.readers.requirements import read_requirements
from envgen.sources.readers.setup_files import read_setup_cfg, read_setup_py
from envgen.sources.readers.shell import read_dockerfile, read_script


@frozen()
class Format:
    name: str
    file_name: str  # A pattern, matched without regard to case.
    read: Callable[[Document], None]
    strength: Strength
    content: str = ""  # A pattern that gives the format away under any name.


_YAML_KEY = r"^[ \t{]*[\"']?(name|channels|dependencies|package)[\"']?[ \t]*:(\s|\[)"
# Scripts under other names run experiments. One that fetches data may install a tool for that.
_SCRIPT_NAME = r"(?!.*data)(.*[_.-])?(install|setup|env|environment|requirements|dependencies|deps)([_.-].*)?\.(ba)?sh"

CONDA_YAML = Format("environment.yml", r".*\.ya?ml", read_yaml, Strength.ENVIRONMENT, _YAML_KEY)
README = Format("README", r"(readme|install(ation)?)([_-]\w+)?(\.(md|markdown|rst|txt))?", read_readme, Strength.README)
REQUIREMENTS = Format(
    "requirements.txt",
    r"(.*[_.-])?(requirements?|reqs?|requirments|dependencies)([_.-].*)?\.(txt|in|pip)|requirements",
    read_requirements,
    Strength.ENVIRONMENT,
)
# The first that matches is taken.
FORMATS = (
    Format("Pipfile.lock", r"pipfile\.lock", read_pipfile_lock, Strength.LOCK, r'^\s*"pipfile-spec":'),
    Format("conda-lock.yml", r"(.*\.)?conda-lock\.ya?ml|pixi\.lock", read_yaml, Strength.LOCK),
    Format("poetry.lock", r"(poetry|uv|pdm)\.lock|pylock(\..+)?\.toml", read_toml_lock, Strength.LOCK, r"^\[\[package"),
    Format("pyproject.toml", r"pyproject\.toml", read_pyproject, Strength.PACKAGE, r"^\[(project\]|tool\.p[oi])"),
    Format("pixi.toml", r"pixi\.toml", read_pixi, Strength.ENVIRONMENT, r"^\[(pypi-)?dependencies\]"),
    Format("Pipfile", r"pipfile", read_pipfile, Strength.ENVIRONMENT, r"^\[packages\]"),
    Format("setup.cfg", r"setup\.cfg", read_setup_cfg, Strength.PACKAGE, r"^\[(options|metadata|tox:tox|testenv)\]"),
    Format("setup.py", r"setup\.py", read_setup_py, Strength.PACKAGE, r"^(setuptools\.)?setup\("),
    Format("Dockerfile", r"(.+\.)?(docker|container)file([._-].+)?", read_dockerfile, Strength.IMAGE, r"^FROM \S"),
    Format("install.sh", _SCRIPT_NAME, read_script, Strength.README, r"\A#!.*\b(ba|z)?sh\b"),
    README,
    CONDA_YAML,
    REQUIREMENTS,
)


def format_by_name(path: Path) -> Format | None:
    for candidate in FORMATS:
        if re.fullmatch(candidate.file_name, path.name, re.IGNORECASE):
            return candidate
    return None


def format_of(path: Path, text: str) -> Format:
    """Most names tell the format. Lists of packages are often saved under a wrong one, so there the content does."""
    named = format_by_name(path)
    if named and named not in (CONDA_YAML, REQUIREMENTS):
        return named
    for candidate in FORMATS:
        if candidate.content and re.search(candidate.content, text, re.MULTILINE):
            # pixi.toml may start with [project] too.
            if candidate.read is read_pyproject and re.search(r"^\[dependencies\]", text, re.MULTILINE):
                continue
            return candidate
    return REQUIREMENTS
