"""What a lock can learn only by downloading a package."""

import hashlib
import re
import tempfile
from collections.abc import Callable, Sequence
from dataclasses import replace
from importlib.metadata import Distribution
from typing import Any

from envgen.host.addresses import expanded
from envgen.host.files import save_chunks
from envgen.host.network import Network, Unreachable
from envgen.lock.lockfile import Locked
from envgen.model.codes import LockCode
from envgen.model.findings import EnvgenError
from envgen.model.specs import as_valid_requirement
from envgen.releases.release import TooLarge
from envgen.releases.unpacking import DAMAGE, files_in

_EGG_INFO = re.compile(r"^[^/]+/([^/]+/)?[^/]+\.egg-info/(PKG-INFO|requires\.txt)$")
_METADATA = re.compile(r"^[^/]+\.dist-info/METADATA$")
_SETUP = re.compile(r"^[^/]+/setup\.py$")


# A lock needs a SHA-256 hash of every file. Some indexes give only MD5, or none.


def with_hashes(packages: Sequence[Locked], earlier: Sequence[Locked], progress: Callable[[str], None]) -> list[Locked]:
    """A file that an earlier lock has at the same address keeps its hash, and is not downloaded again."""
    known = {package.url: package.sha256 for package in earlier}
    hashed = []
    for package in packages:
        if package.manager == "pip" and not package.sha256:
            if not known.get(package.url):
                progress(f"downloading {package.name}, because its index gives no SHA-256 hash")
                known[package.url] = _sha256_of(package)
            package = replace(package, sha256=known[package.url], md5="")
        hashed.append(package)
    return hashed


def _sha256_of(package: Locked) -> str:
    sha256, md5 = hashlib.sha256(), hashlib.md5(usedforsecurity=False)
    try:
        for chunk in Network().chunks(expanded(package.url), "pip"):
            sha256.update(chunk)
            md5.update(chunk)
    except Unreachable as error:
        raise EnvgenError(LockCode.LOCK_FAILED, f"{package.url} could not be downloaded: {error}.") from None
    if package.md5 and package.md5.lower() != md5.hexdigest():
        raise EnvgenError(LockCode.LOCK_FAILED, f"{package.url} does not have the MD5 hash that its index gives.")
    return sha256.hexdigest()


# What a file says of itself. None of it is run.


class _EggInfo(Distribution):
    """The standard library knows the format of requires.txt, and needs only to be given the files."""

    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = texts

    def read_text(self, filename: str) -> str | None:
        return self._texts.get(filename)

    def locate_file(self, path: Any) -> Any:
        raise FileNotFoundError(path)


def stated_requirements(archive: Locked) -> list[str] | None:
    """What setuptools noted when the author made the archive or the wheel. None where there is no such note."""
    texts, _ = _read(archive, _EGG_INFO if archive.is_source else _METADATA)
    if not texts.keys() & {"PKG-INFO", "METADATA"}:
        return None
    return list(map(as_valid_requirement, _EggInfo(texts).requires or []))


def setup_and_names(archive: Locked) -> tuple[str, list[str]] | None:
    """The text of its setup.py, and the paths of all its files. None where it cannot be read."""
    texts, names = _read(archive, _SETUP)
    return (texts.get("setup.py", ""), names) if names else None


def _read(archive: Locked, wanted: re.Pattern[str]) -> tuple[dict[str, str], list[str]]:
    """The text of each wanted file by its name, and all paths. Both are empty where it cannot be read."""
    texts, paths = {}, []
    try:
        with tempfile.TemporaryFile() as file:
            sha256 = save_chunks(Network().chunks(expanded(archive.url), "pip"), file)
            if archive.sha256 not in ("", sha256):
                return {}, []
            file.seek(0)
            for path, content in files_in(file, wanted):
                paths.append(path)
                if wanted.search(path):
                    texts[path.rpartition("/")[2]] = content.decode(errors="replace")
    except (Unreachable, TooLarge, *DAMAGE):
        return {}, []
    return texts, paths
