"""pip's settings, where most people keep their mirror, proxy and certificates."""

import configparser
import os
import sys
from pathlib import Path

import platformdirs

from envgen.host.files import read_text
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError


def certificates(pip: dict[str, str]) -> str | None:
    return pip.get("cert") or os.environ.get("REQUESTS_CA_BUNDLE") or os.environ.get("SSL_CERT_FILE")


def pip_settings() -> dict[str, str]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    for path in _pip_files():
        try:
            parser.read_string(read_text(path) if path.is_file() else "")
        except configparser.Error:
            raise EnvgenError(LockCode.BAD_SETTINGS, f"pip's settings in {path} are not a valid INI file.") from None
    pairs = [pair for section in ("global", "install") if section in parser for pair in parser[section].items()]
    pairs += [(name[4:].lower(), value) for name, value in os.environ.items() if name.startswith("PIP_") and value]
    return {key.replace("_", "-"): value for key, value in pairs}


def _pip_files() -> list[Path]:
    """In pip's own order: later ones win."""
    chosen = os.environ.get("PIP_CONFIG_FILE")
    if chosen == os.devnull:
        return []
    name, legacy = ("pip.ini", "pip") if os.name == "nt" else ("pip.conf", ".pip")
    system = [*platformdirs.site_config_dir("pip", False, multipath=True).split(os.pathsep), "/etc"]
    user: list[str | Path] = [
        Path.home() / legacy,
        Path.home() / ".config" / "pip",
        platformdirs.user_config_dir("pip", False, roaming=True),
    ]
    return [*(Path(folder, name) for folder in [*system, *user, sys.prefix]), *([Path(chosen)] if chosen else [])]
