"""The user's logins: written into an address or .netrc, or saved by `micromamba auth login` or `anaconda login`."""

import base64
import json
import netrc
import os
import re
from collections.abc import Iterable
from dataclasses import field
from pathlib import Path
from urllib.parse import unquote, urlsplit

import platformdirs

from envgen.host.files import read_text
from envgen.host.indexes import server_of
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen


@frozen(kw_only=True)
class Login:
    """How to prove who we are at one place."""

    place: str  # A host, with its port and the start of a path where it has them.
    authorization: str = field(default="", repr=False)  # The value of that HTTP header.
    token: str = field(default="", repr=False)  # conda's kind, which goes into the path as /t/TOKEN.
    any_port: bool = False  # .netrc names hosts without their ports.
    https_only: bool = False  # The user gave it for an encrypted connection.

    def covers(self, url: str) -> bool:
        parts = urlsplit(url)
        if self.https_only and parts.scheme != "https":
            return False
        if self.any_port:
            return parts.hostname == self.place.lower()
        return f"{server_of(url)}{parts.path}/".startswith(self.place.rstrip("/") + "/")


def login_in(address: str) -> Login | None:
    """The login that an address of the user's settings carries. It holds for the whole host."""
    parts = urlsplit(address)
    if "@" in parts.netloc:
        return _login_at(address, _basic(unquote(parts.username or ""), unquote(parts.password or "")))
    if token := re.match(r"/t/([^/]+)", parts.path):
        return _login_at(address, "", token[1])
    return None


def netrc_logins(sources: Iterable[str]) -> list[Login]:
    """The logins of .netrc. Its `default` entry holds only for the hosts of `sources`, the user's own settings."""
    entries = netrc_entries()
    default = entries.pop("default", None)
    logins = [Login(place=host, authorization=_basic(*entry), any_port=True) for host, entry in entries.items()]
    if default:
        logins += [_login_at(address, _basic(*default)) for address in sources]
    return logins


def netrc_entries() -> dict[str, tuple[str, str]]:
    """A user and a password for each `machine` of .netrc, and for "default". Empty if it is broken, as in pip."""
    chosen = os.environ.get("NETRC")
    for name in [chosen] if chosen else ["~/.netrc", "~/_netrc"]:
        try:
            hosts = netrc.netrc(os.path.expanduser(name)).hosts  # noqa: PTH111
        except (OSError, netrc.NetrcParseError, UnicodeError):
            continue
        return {host: (user or account or "", password or "") for host, (user, account, password) in hosts.items()}
    return {}


def _login_at(address: str, authorization: str, token: str = "") -> Login:
    is_encrypted = urlsplit(address).scheme == "https"
    return Login(place=server_of(address), authorization=authorization, token=token, https_only=is_encrypted)


def saved_logins() -> list[Login]:
    return [*_mambas_logins(), *_anaconda_tokens()]


def _basic(user: str, password: str) -> str:
    return "Basic " + base64.b64encode(f"{user}:{password}".encode()).decode()


def _mambas_logins() -> list[Login]:
    path = Path.home() / ".mamba" / "auth" / "authentication.json"
    if not path.is_file():
        return []
    logins = []
    try:
        for place, entry in json.loads(read_text(path)).items():
            if entry["type"] == "CondaToken":
                logins.append(Login(place=place, token=entry["token"]))
            elif entry["type"] == "BearerToken":
                logins.append(Login(place=place, authorization=f"Bearer {entry['token']}"))
            elif entry["type"] == "BasicHTTPAuthentication":
                password = base64.b64decode(entry["password"]).decode()
                logins.append(Login(place=place, authorization=_basic(entry.get("user", ""), password)))
    except (ValueError, LookupError, TypeError, AttributeError):
        raise EnvgenError(LockCode.BAD_SETTINGS, f"The logins in {path} cannot be read.") from None
    return logins


def _anaconda_tokens() -> list[Login]:
    """Each file is named for the site's API, whose channels are served under `conda.` in place of `api.`."""
    folders = [
        Path.home() / ".continuum" / "anaconda-client" / "tokens",
        platformdirs.user_config_path("binstar", "ContinuumIO"),
    ]
    logins = []
    for folder in folders:
        for path in sorted(folder.glob("*.token")):
            place = re.sub(r"^api\.", "conda.", urlsplit(unquote(path.stem)).netloc)
            logins.append(Login(place=place, token=read_text(path).strip()))
    return logins
