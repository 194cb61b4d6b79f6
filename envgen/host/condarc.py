"""The user's .condarc and .mambarc files and their variables, read without running conda."""

import os
import shutil
from pathlib import Path
from posixpath import expandvars
from typing import Any

from envgen.host.files import read_text
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError

# The settings that envgen reads, each with its type. Every other one is the business of the user's own conda.
_KINDS: dict[str, type] = {
    "channel_alias": str,
    "custom_channels": dict,
    "custom_multichannels": dict,
    "mirrored_channels": dict,
    "default_channels": list,
    "proxy_servers": dict,
    "ssl_verify": str,
    "cacert_path": str,
    "client_ssl_cert": str,
    "client_ssl_cert_key": str,
    "envs_dirs": list,
    "root_prefix": str,
}
_OTHER_SPELLINGS = {"verify_ssl": "ssl_verify", "envs_path": "envs_dirs", "client_cert": "client_ssl_cert"}
_KIND_NAMES: dict[type, str] = {str: "one value", dict: "a mapping", list: "a list"}
_NOTHING = ("", "~", "null", "None")


def conda_settings() -> dict[str, Any]:
    """The settings of `_KINDS`, merged as conda does it. Single values are text, and ${VARIABLES} are expanded."""
    merged: dict[str, Any] = {}
    for layer in [*map(_settings_in, _files()), _settings_in_variables()]:
        for key, value in layer.items():
            if isinstance(value, dict):
                merged[key] = merged.get(key, {}) | value
            elif isinstance(value, list):
                merged[key] = value + merged.get(key, [])
            else:
                merged[key] = value
    return merged


def channels_in_settings(settings: dict[str, Any]) -> list[str]:
    """The addresses of all the channels and mirrors that `conda_settings` name. They may hold credentials."""
    addresses = [settings.get("channel_alias", ""), *settings.get("custom_channels", {}).values()]
    addresses += settings.get("default_channels", [])
    for key in ("mirrored_channels", "custom_multichannels"):
        for members in settings.get(key, {}).values():
            addresses += members
    return [str(address) for address in addresses if "://" in str(address)]


def installation_of(program: str | Path) -> Path | None:
    """The base environment that holds a conda or a mamba. A lone micromamba has none."""
    for folder in Path(os.path.realpath(program)).parents[:3]:
        if (folder / "conda-meta").is_dir():
            return folder
    return None


def _settings_in(path: Path) -> dict[str, Any]:
    import yaml

    try:
        document = yaml.load(read_text(path), Loader=yaml.BaseLoader) or {}
    except yaml.YAMLError:
        document = None
    if not isinstance(document, dict):
        raise EnvgenError(LockCode.BAD_SETTINGS, f"conda's settings in {path} are not a valid YAML mapping.")
    settings = {}
    for spelling, value in document.items():
        key = _OTHER_SPELLINGS.get(spelling, spelling)
        if key not in _KINDS or value in _NOTHING:
            continue
        if not isinstance(value, _KINDS[key]):
            raise EnvgenError(LockCode.BAD_SETTINGS, f"{spelling} in {path} must be {_KIND_NAMES[_KINDS[key]]}.")
        settings[key] = _expanded(value)
    return settings


def _expanded(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _expanded(item) for key, item in value.items() if item not in _NOTHING}
    if isinstance(value, list):
        return [_expanded(item) for item in value]
    return expandvars(value)


def _settings_in_variables() -> dict[str, Any]:
    settings: dict[str, Any] = {}
    for spelling in [*_KINDS, *_OTHER_SPELLINGS]:
        key = _OTHER_SPELLINGS.get(spelling, spelling)
        value = os.environ.get(f"MAMBA_{spelling.upper()}") or os.environ.get(f"CONDA_{spelling.upper()}")
        if value and _KINDS[key] is str:
            settings[key] = value
        elif value and _KINDS[key] is list:
            settings[key] = value.split(os.pathsep if key == "envs_dirs" else ",")
    return settings


def _files() -> list[Path]:
    """Those that exist. Later ones win."""
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    folders = [Path("C:/ProgramData/conda")] if os.name == "nt" else [Path("/etc/conda"), Path("/var/lib/conda")]
    folders += _installations()
    folders += [config / "conda", home / ".conda", config / "mamba", home / ".mamba"]
    places = [place for folder in folders for place in _places_in(folder)]
    places += [home / ".condarc", home / ".mambarc"]
    if active := os.environ.get("CONDA_PREFIX"):
        # Where the base environment is active, its file keeps its low rank.
        places += [place for place in _places_in(Path(active)) if place not in places]
    places += [Path(os.environ[name]) for name in ("CONDARC", "MAMBARC") if os.environ.get(name)]
    return [place for place in places if os.access(place, os.R_OK) and place.is_file()]


def _places_in(folder: Path) -> list[Path]:
    parts = sorted(folder.glob("*rc.d/*.y*ml")) if os.access(folder, os.R_OK | os.X_OK) else []
    return [folder / ".condarc", folder / "condarc", *parts, folder / ".mambarc", folder / "mambarc"]


def _installations() -> list[Path]:
    roots = [Path(os.environ[name]) for name in ("CONDA_ROOT", "MAMBA_ROOT_PREFIX") if os.environ.get(name)]
    for name in ("mamba", "conda", os.environ.get("CONDA_EXE"), os.environ.get("ENVGEN_CONDA")):
        program = shutil.which(name) if name else None
        if program and (root := installation_of(program)):
            roots.append(root)
    return list(dict.fromkeys(roots))
