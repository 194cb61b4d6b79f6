"""Starts uv with the user's indexes, proxy and logins, and with none of the user's other wishes for uv.

uv hands its whole environment on to the build code that it runs. So no secret goes into a variable. Secrets reach uv in
files that only this user can read, and that are deleted when uv ends.
"""

import contextlib
import os
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlsplit

import tomlkit
import uv

from envgen.host import git
from envgen.host.build_environment import PROXIES, build_environment, proxy_without_login
from envgen.host.indexes import Indexes, indexes_in_settings, search_order, server_of
from envgen.host.logins import netrc_entries
from envgen.host.pip_settings import certificates, pip_settings

SILENT_SECONDS = 35  # A mirror that must first fetch a page itself can take 25 s.
RETRIES = 2
KEPT_SECONDS = 3600
# The variables of uv that say how to work on this machine. The others would change what is locked or installed.
_PASSED_ON = (
    "UV_CACHE_DIR", "UV_NO_CACHE", "UV_LINK_MODE", "UV_LOCK_TIMEOUT", "UV_COMPILE_BYTECODE", "UV_CONCURRENT_DOWNLOADS",
    "UV_CONCURRENT_BUILDS", "UV_CONCURRENT_INSTALLS", "UV_HTTP_TIMEOUT", "UV_HTTP_CONNECT_TIMEOUT", "UV_HTTP_RETRIES",
    "UV_INSECURE_HOST", "UV_SYSTEM_CERTS", "UV_KEYRING_PROVIDER", "UV_CREDENTIALS_DIR", "SSL_CLIENT_CERT",
)  # fmt: skip


def uv_command(*arguments: str | Path) -> list[str | Path]:
    return [uv.find_uv_bin(), *arguments, "--no-python-downloads", "--color", "never", "--no-progress"]


@dataclass
class UvAccess:
    """What one run of uv is started with."""

    folder: Path  # Private, and deleted afterwards. It serves as the working directory.
    variables: dict[str, str]  # The whole environment, for uv or git. It holds no secret.
    repositories: Sequence[str]

    def command(self, *arguments: str | Path) -> list[str | Path]:
        """With envgen's own settings in the place of every uv.toml."""
        return uv_command(*arguments, "--config-file", self.folder / "uv.toml")

    def write(self, name: str, text: str) -> Path:
        """A file that may hold secrets, such as requirements with their ${VARIABLES} filled in."""
        path = self.folder / name
        path.write_text(text, encoding="utf-8")
        return path

    def require_git_servers(self) -> None:
        """Raises for a git server that is silent, which uv would wait for without end. Call it before going online."""
        for repository in self.repositories:
            git.require_answer(repository, self.variables)


@contextlib.contextmanager
def uv_access(
    addresses: Iterable[str] = (),
    indexes: Indexes | None = None,
    *,
    first_pages: Sequence[str] = (),
    more_pages: Sequence[str] = (),
) -> Iterator[UvAccess]:
    """For a run that fetches from those addresses, and searches those indexes or else the user's own.

    A page lists the files of one package. One of `first_pages` is used instead of the indexes, and one of `more_pages`
    beside them.
    """
    repositories = git.repositories_among(addresses)
    with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as folder:
        access = UvAccess(Path(folder), _variables() | git.git_variables(repositories), repositories)
        try:
            proxies = _proxies_with_logins()
            settings = _index_settings(indexes or search_order(), first_pages, more_pages) | proxies
            access.write("uv.toml", tomlkit.dumps(settings))
            _hand_over_netrc(access)
            _hand_over_git_settings(access, proxies)
            yield access
        finally:
            for path in access.folder.iterdir():  # The secrets go even where a build has left a folder that cannot.
                with contextlib.suppress(OSError):
                    path.unlink()


def _variables() -> dict[str, str]:
    pip = pip_settings()
    defaults = {
        "UV_SYSTEM_CERTS": "true",
        "UV_NO_WRAP": "true",  # A password that is broken over two lines could not be found and hidden.
        "UV_HTTP_TIMEOUT": str(SILENT_SECONDS),
        "UV_HTTP_RETRIES": str(RETRIES),
        "UV_INSECURE_HOST": " ".join(pip.get("trusted-host", "").split()),
        "SSL_CERT_FILE": certificates(pip),
        "ALL_PROXY": proxy_without_login(pip.get("proxy", "")),
    }
    variables = {name: value for name, value in defaults.items() if value} | build_environment()
    return variables | {name: os.environ[name] for name in _PASSED_ON if name in os.environ}


def _index_settings(indexes: Indexes, first_pages: Sequence[str], more_pages: Sequence[str]) -> dict[str, Any]:
    entries: list[dict[str, Any]] = [{"url": _with_default_login(page), "format": "flat"} for page in first_pages]
    entries += [{"url": _with_default_login(index)} for index in indexes.first]
    if indexes.last:
        # Where a mirror does not say that its files may be kept, uv would build each source archive in every run anew.
        keeping = {"files": f"max-age={KEPT_SECONDS}"}
        entries.append({"url": _with_default_login(indexes.last), "default": True, "cache-control": keeping})
    # These are not searched. uv still learns their logins, which it needs for the files that a lock names.
    entries += [{"url": _with_default_login(index), "name": f"maker{number}", "explicit": True}
                for number, index in enumerate(indexes.of_makers)]  # fmt: skip
    return {"find-links": [_with_default_login(page) for page in more_pages], "index": entries}


def _with_default_login(address: str) -> str:
    """The `default` login of .netrc is for the servers that the user's own settings name, and for no others."""
    entries, parts = netrc_entries(), urlsplit(address)
    if "default" not in entries or parts.hostname in entries or "@" in parts.netloc or not parts.netloc:
        return address
    own_servers = [(urlsplit(index).scheme, server_of(index)) for index in indexes_in_settings()]
    if (parts.scheme, server_of(address)) not in own_servers:
        return address
    user, password = (quote(part, safe="") for part in entries["default"])
    return parts._replace(netloc=f"{user}:{password}@{parts.netloc}").geturl()


def _hand_over_netrc(access: UvAccess) -> None:
    """uv and git would send the `default` login to any server that asks for one, so they get a .netrc without it."""
    entries = netrc_entries()
    if "default" not in entries:
        if entries and "NETRC" in os.environ:
            access.variables["NETRC"] = os.environ["NETRC"]
        elif not entries:  # A file that Python cannot read may still have a `default` for uv.
            access.variables["NETRC"] = str(access.write(".netrc", ""))
        return
    lines = []
    for host, (user, password) in entries.items():
        if host != "default":
            lines.append(f"machine {host} login {_netrc_word(user)} password {_netrc_word(password)}\n")
    access.variables["NETRC"] = str(access.write(".netrc", "".join(lines)))
    if access.repositories:
        _move_home(access)


def _netrc_word(word: str) -> str:
    if word and not any(character in word for character in ' \t"\\'):
        return word
    return '"' + word.replace("\\", "\\\\").replace('"', '\\"') + '"'


def _move_home(access: UvAccess) -> None:
    """git looks for .netrc only in the home folder. So it gets another home, with links to all else in the real one."""
    home = Path.home()
    for entry in home.iterdir():
        if entry.name != "_netrc":
            with contextlib.suppress(OSError):  # The new .netrc is there already. Windows may allow no links.
                (access.folder / entry.name).symlink_to(entry)
    access.variables["HOME"] = str(access.folder)
    access.variables.setdefault("XDG_CACHE_HOME", str(home / ".cache"))
    if (home / ".gitconfig").exists():
        access.variables.setdefault("GIT_CONFIG_GLOBAL", str(home / ".gitconfig"))


def _proxies_with_logins() -> dict[str, Any]:
    """As uv's settings, if any proxy has a login. The variables name the proxies without one."""
    http, https, every = (_from_environment(name) for name in PROXIES)
    every = every or pip_settings().get("proxy", "")
    proxies = {"http-proxy": http or every, "https-proxy": https or every}
    if not any("@" in proxy for proxy in proxies.values()):
        return {}
    settings: dict[str, Any] = {}
    for key, proxy in proxies.items():
        if proxy:
            settings[key] = proxy if "://" in proxy else f"http://{proxy}"
    return settings | {"no-proxy": _from_environment("NO_PROXY").replace(",", " ").split()}


def _from_environment(name: str) -> str:
    return os.environ.get(name) or os.environ.get(name.lower(), "")


def _hand_over_git_settings(access: UvAccess, proxies: dict[str, Any]) -> None:
    if not access.repositories:
        return
    settings = git.git_settings_in_variables()
    if proxy := proxies.get("https-proxy") or proxies.get("http-proxy"):
        settings.insert(0, ("http.proxy", proxy))
    if settings:
        file = access.write("git-settings", git.git_settings_file(settings))
        access.variables |= {
            "GIT_CONFIG_COUNT": "1",
            "GIT_CONFIG_KEY_0": "include.path",
            "GIT_CONFIG_VALUE_0": str(file),
        }
