"""What envgen remembers inside an environment, in conda-meta/envgen, where conda and mamba do not look."""

import json
from dataclasses import asdict, field
from pathlib import Path
from typing import Any

from envgen.host.files import replace_files
from envgen.model.records import frozen

FORMAT = 1
INSTALLED = "installed.json"
UNFINISHED = "unfinished.json"
IMPORT_DUE = "import-due"  # An empty file.


def state_folder(prefix: Path) -> Path:
    return prefix / "conda-meta" / "envgen"


@frozen(kw_only=True)
class Installed:
    """What the last install or sync that ended put there. Anything else in the prefix is the user's."""

    folder: str = ""  # The generated folder.
    groups: list[str] = field(default_factory=list)
    # By name: each package's "version" and "hash", and for one of pip's the "source" that its metadata gives.
    conda: dict[str, dict[str, str]] = field(default_factory=dict)
    pip: dict[str, dict[str, str]] = field(default_factory=dict)
    editables: dict[str, str] = field(default_factory=dict)  # Directories, and digests of their metadata.
    built: dict[str, str] = field(default_factory=dict)  # The key of each CUDA extension that was compiled.
    variables: dict[str, str] = field(default_factory=dict)
    absent: list[str] = field(default_factory=list)  # Files that packages list, but that were not there even then.
    # Whether pip's files were checked before they were noted as absent. If not, a damaged cache may be the cause.
    is_checked: bool = False
    directories: list[str] = field(default_factory=list)  # Those in which these packages have files.


@frozen(kw_only=True)
class Unfinished:
    """Written before the first change to a prefix, and removed after the last."""

    conda: list[str] = field(default_factory=list)  # The packages that may be half installed.
    pip: list[str] = field(default_factory=list)
    is_new: bool = False  # The environment has never been whole.
    replaces: str = ""  # The name of the directory beside it to which --force moved the old environment.


def read_installed(prefix: Path) -> Installed | None:
    fields = _read(prefix, INSTALLED, Installed)
    return Installed(**fields) if fields else None


def read_unfinished(prefix: Path) -> Unfinished | None:
    if not (state_folder(prefix) / UNFINISHED).exists():
        return None
    return Unfinished(**_read(prefix, UNFINISHED, Unfinished))


def write(prefix: Path, state: Installed | Unfinished) -> None:
    name = INSTALLED if isinstance(state, Installed) else UNFINISHED
    text = json.dumps({"format": FORMAT, **asdict(state)}, indent=1)
    replace_files(state_folder(prefix), {name: text.encode()})


def mark_finished(prefix: Path) -> None:
    (state_folder(prefix) / UNFINISHED).unlink(missing_ok=True)


def is_import_due(prefix: Path) -> bool:
    """Whether the framework's first import has failed, or has not ended."""
    return (state_folder(prefix) / IMPORT_DUE).exists()


def mark_import_due(prefix: Path) -> None:
    (state_folder(prefix) / IMPORT_DUE).touch()


def mark_import_done(prefix: Path) -> None:
    (state_folder(prefix) / IMPORT_DUE).unlink(missing_ok=True)


def read_json_object(path: Path) -> dict[str, Any]:
    """Empty for a file that is missing or damaged."""
    try:
        value = json.loads(path.read_bytes())
    except (OSError, ValueError):
        return {}
    return value if isinstance(value, dict) else {}


def stored_variables(prefix: Path) -> dict[str, str]:
    """The environment's own, where `conda env config vars` keeps them."""
    stored = read_json_object(prefix / "conda-meta" / "state").get("env_vars")
    return stored if isinstance(stored, dict) else {}


def _read(prefix: Path, name: str, kind: type[Installed | Unfinished]) -> dict[str, Any]:
    """Only the keys that this envgen knows, with values of the right kind."""
    stored = read_json_object(state_folder(prefix) / name)
    defaults = vars(kind())
    return {key: value for key, value in stored.items() if key in defaults and type(value) is type(defaults[key])}
