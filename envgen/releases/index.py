"""The releases of a package, from the user's own index or from the cache."""

import contextlib
import json
import re
import threading
import time
from collections.abc import Iterator, Sequence
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin, urlsplit

from packaging.version import Version

from envgen.host.cache import keep, writable_cache
from envgen.host.indexes import server_of, users_indexes
from envgen.host.network import SILENT_SECONDS, Network, Unreachable
from envgen.model.credentials import tokens_in_path
from envgen.model.seal import digest
from envgen.model.versions import requirement_name, version_or_none
from envgen.releases.release import NotFetched, Release

if TYPE_CHECKING:
    import requests

CACHE_NAME = "releases-3"  # Count it up when a change to this part would change an answer.
FRESH_SECONDS = 6 * 3600
_PACKAGE_NAME = re.compile(r"[a-z0-9]([a-z0-9-]{0,98}[a-z0-9])?")
_WHEEL = re.compile(r"[^-]+-(?P<version>[^-]+)(-\d[^-]*)?-(?P<python>[^-]+)-(?P<abi>[^-]+)-(?P<platform>[^-]+)\.whl")
_SOURCE_ARCHIVE = re.compile(r".+?-(?P<version>\d[^-]*)\.(tar\.gz|zip)")


class Index:
    """The user's indexes, as one. The first that has a package answers for it. Threads may share it."""

    def __init__(self, *, offline: bool = False, timeout: float = SILENT_SECONDS, indexes: Sequence[str] = ()) -> None:
        self._timeout, self._given = timeout, indexes
        self._why_not_asked = "envgen is offline" if offline else ""
        self._releases: dict[str, list[Release]] = {}
        self._is_fresh: set[str] = set()
        self._locks: dict[str, threading.Lock] = {}

    @cached_property
    def folder(self) -> Path:
        """Where downloads and answers are kept."""
        return writable_cache(CACHE_NAME)

    def releases(self, package: str, wanted: Version | None = None) -> list[Release]:
        """All releases, oldest version first. A cached list of any age will do if it has the `wanted` version."""
        package = requirement_name(package)
        if not _PACKAGE_NAME.fullmatch(package):
            return []
        with self._locks.setdefault(package, threading.Lock()):
            if package not in self._releases:
                self._load(package)
            known = self._releases.get(package)
            if known is not None and (package in self._is_fresh or any(r.version == wanted for r in known)):
                return known
            try:
                rows = self._fetch(package)
            except NotFetched:
                if known is None or wanted:
                    raise
                return known
            keep(self._page_path(package), json.dumps(rows).encode())
            self._releases[package] = [_release(package, row) for row in rows]
            self._is_fresh.add(package)
            return self._releases[package]

    @contextlib.contextmanager
    def get(self, url: str, headers: dict[str, str]) -> Iterator["requests.Response"]:
        """Raises NotFetched. After one failure to connect nothing more is asked, so a dead index costs one wait."""
        if self._why_not_asked:
            raise NotFetched(self._why_not_asked)
        try:
            with self._network.get(self._with_secrets(url), "pip", headers, timeout=self._timeout) as reply:
                yield reply
        except Unreachable as error:
            reason = f"the package index failed: {error}"
            if error.status is None:
                self._why_not_asked = reason
            raise NotFetched(reason) from error
        except OSError as error:  # The errors of requests are among them.
            raise NotFetched(error.strerror or "a download broke off") from None

    @cached_property
    def _network(self) -> Network:
        return Network()

    @cached_property
    def _addresses(self) -> list[str]:
        return [address.rstrip("/") for address in self._given or users_indexes()]

    def _with_secrets(self, url: str) -> str:
        """The cache holds addresses without the login and the tokens of their index."""
        for address in self._addresses:
            index, parts = urlsplit(address), urlsplit(url)
            if server_of(address) == server_of(url) and index.scheme == parts.scheme:
                for number, token in enumerate(tokens_in_path(address)):
                    url = url.replace(f"/<token {number}>/", f"/{token}/")
                return urlsplit(url)._replace(netloc=index.netloc).geturl()
        return url

    def _page_path(self, package: str) -> Path:
        return self.folder / "indexes" / digest(list(map(_without_login, self._addresses)))[:24] / f"{package}.json"

    def _load(self, package: str) -> None:
        path = self._page_path(package)
        with contextlib.suppress(OSError, ValueError, TypeError, LookupError):  # It is then fetched again.
            self._releases[package] = [_release(package, row) for row in json.loads(path.read_bytes())]
            if time.time() - path.stat().st_mtime < FRESH_SECONDS:
                self._is_fresh.add(package)

    def _fetch(self, package: str) -> list[dict[str, Any]]:
        from envgen.releases import pages  # It brings requests, which a warm cache has no use for.

        for address in self._addresses:
            try:
                with self.get(f"{address}/{package}/", pages.HEADERS) as reply:
                    rows = _rows(pages.files_on(reply), reply.url)
            except NotFetched as error:
                # An index that refuses may hold a private package, whose name must not go on to the next.
                if getattr(error.__cause__, "status", None) == 404:
                    continue
                raise
            except pages.BROKEN:
                raise NotFetched("the package index sent a page that cannot be read") from None
            for row in rows:
                for number, token in enumerate(tokens_in_path(address)):
                    row["url"] = row["url"].replace(f"/{token}/", f"/<token {number}>/")
            if rows:
                return rows
        return []


def _without_login(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], fragment="").geturl()


def _rows(files: list[dict[str, Any]], page_url: str) -> list[dict[str, Any]]:
    """One row a release, as the cache stores it."""
    by_spelling: dict[str, list[dict[str, Any]]] = {}
    for file in files:
        if match := _WHEEL.fullmatch(file["filename"]) or _SOURCE_ARCHIVE.fullmatch(file["filename"]):
            by_spelling.setdefault(match["version"].partition("+")[0], []).append(file | match.groupdict())
    by_version: dict[Version, list[dict[str, Any]]] = {}
    for spelling, group in by_spelling.items():
        if version := version_or_none(spelling):
            by_version.setdefault(version, []).extend(group)

    rows = []
    for version, group in sorted(by_version.items()):
        best = max(group, key=_preference)
        times = [str(file["upload-time"]) for file in group if file.get("upload-time")]
        row = {
            "version": str(version),
            "date": str(date.fromisoformat(min(times)[:10])) if times else None,
            "requires_python": str(best.get("requires-python") or ""),
            "python_tags": _python_tags(group),
            "yanked": all(file.get("yanked") for file in group),
            "url": _without_login(urljoin(page_url, best["url"])),
            "sha256": str(best.get("hashes", {}).get("sha256", "")),
            "size": int(best["size"]) if best.get("size") else None,
        }
        rows.append(row)
    return rows


def _python_tags(files: list[dict[str, Any]]) -> list[str]:
    tags = set()
    for file in files:
        if file.get("abi") == "abi3":
            tags.add("abi3")
        if "python" in file:
            tags.update(file["python"].split("."))
    return sorted(tags)


def _preference(file: dict[str, Any]) -> tuple[bool, ...]:
    """A wheel for Python 3 on Linux is read where there is one. Wheels for other systems are sometimes empty."""
    platform = file.get("platform", "")
    is_linux = "manylinux" in platform and "x86_64" in platform
    is_python_3 = bool(re.search(r"(py|cp)3", file.get("python", "")))
    return is_python_3, bool(platform), is_linux, platform == "any", not file.get("yanked")


def _release(package: str, row: dict[str, Any]) -> Release:
    parsed: dict[str, Any] = {
        "version": Version(row["version"]),
        "date": date.fromisoformat(row["date"]) if row["date"] else None,
        "python_tags": tuple(row["python_tags"]),
    }
    return Release(package=package, **(row | parsed))
