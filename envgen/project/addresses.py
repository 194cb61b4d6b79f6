"""Finds what a project's files would have envgen contact or write, beyond what the user has set up.

A stranger may have written those files. The sources in the user's own settings of conda and pip, and the official ones
in matrix.toml, need no consent. Nor does a channel that is given by name, because the user's settings say where it is.
"""

import os
import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from envgen.facts.matrix import load_matrix
from envgen.host.addresses import SETTINGS_TOKEN
from envgen.host.indexes import public_index
from envgen.host.trust import Access
from envgen.lock.lockfile import Locked

# Both spellings, because conda expands $NAME too.
_VARIABLE = re.compile(r"\$\{?(\w+)")
_SERVER = re.compile(r"([a-z][\w+]*://)(?:[^/?#\\]*@)?([^/?#\\@]*)(?=/|$)", re.IGNORECASE)
DOWNLOAD = "download packages from"
BUILD = "fetch and build the package at"


def named_in(
    *, channels: Iterable[str] = (), indexes: Iterable[str] = (), conda: Iterable[str] = (), pip: Iterable[str] = ()
) -> list[Access]:
    """Every address among a request's channels, indexes, conda specs and pip requirements."""
    channels = [*channels, *(spec.rpartition("::")[0] for spec in conda)]
    accesses = [_access("use the channel", channel) for channel in channels if not _is_a_name(channel)]
    accesses += [_access("use the index", index) for index in indexes]
    for requirement in pip:
        if "@" not in requirement:
            continue
        from envgen.model.specs import parse_pip  # Slow to import, and most requests have no address.

        if url := parse_pip(requirement).url:
            accesses.append(_package_access(url))
    return accesses


def locked_at(package: Locked) -> Access:
    """What installing one package of a lock does."""
    if package.is_checkout:
        return _package_access(package.url)
    return Access(DOWNLOAD, server_of(package.url), _variables_in(package.url))


def with_their_downloads(accesses: Iterable[Access]) -> list[Access]:
    """Who allows a source also allows downloading the files that it serves."""
    accesses = list(accesses)
    return [*accesses, *(Access(DOWNLOAD, server_of(access.place), access.variables) for access in accesses)]


def written_outside(project: Path, paths: Iterable[Path]) -> list[Access]:
    """Those of the paths that lead out of the project's directory, by `..` or through a symbolic link.

    git's own folder counts as outside, because git runs what is written there.
    """
    inside = project.resolve()
    accesses = []
    for path in map(Path.resolve, paths):
        if not path.is_relative_to(inside) or ".git" in path.relative_to(inside).as_posix().lower().split("/"):
            accesses.append(Access("write outside the project, to", str(path)))
    return accesses


def server_of(address: str) -> str:
    """Its scheme, host and port. An address that programs might read in different ways stands whole."""
    match = _SERVER.match(address)
    if not match:
        return address
    if not match[2]:  # On this machine, where a folder is all that a server would be.
        return address.rpartition("/")[0]
    return match[1].lower() + match[2].lower()


class OwnSources:
    """The servers of the user's settings and of matrix.toml. They are read only when there is something to compare."""

    def foreign(self, accesses: Iterable[Access]) -> list[Access]:
        """Those of the accesses that need consent."""
        return [access for access in accesses if not self._covers(access)]

    def _covers(self, access: Access) -> bool:
        if access.variables:
            return False
        if access.action == BUILD and not urlsplit(access.place).path.endswith(".whl"):
            return False
        server = access.place if access.action == DOWNLOAD else server_of(access.place)
        return self._is_official(server) or server in self._configured

    def _is_official(self, server: str) -> bool:
        """A maker's index keeps its files on other hosts of the same domain. A project's own matrix has no say."""
        for facts in load_matrix().frameworks.values():
            domain = urlsplit(facts.index).netloc.partition(".")[2]
            if domain and re.fullmatch(rf"https://[a-z0-9.-]+\.{re.escape(domain)}", server):
                return True
        return False

    @cached_property
    def _configured(self) -> set[str]:
        from envgen.host.network import Network

        return set(map(server_of, [*Network().configured_addresses(), public_index()]))


def _is_a_name(channel: str) -> bool:
    return not channel or bool(re.fullmatch(r"\w[\w./-]*", channel))


def _access(action: str, address: str) -> Access:
    return Access(action, address, _variables_in(address))


def _package_access(url: str) -> Access:
    """A git repository is allowed as a whole, because the lock names a commit where the request named a branch."""
    variables = _variables_in(url)
    if url.startswith("git+"):
        url = re.sub(r"(://[^/]*/[^@#]*)[@#].*", r"\1", url)
    return Access(BUILD, url, variables)


def _variables_in(address: str) -> tuple[str, ...]:
    names = set(_VARIABLE.findall(address))
    # Such a name is filled only from the user's own settings for that very server, unless a variable has it.
    from_settings = {name for name in names if name.startswith(SETTINGS_TOKEN) and name not in os.environ}
    return tuple(sorted(names - from_settings))
