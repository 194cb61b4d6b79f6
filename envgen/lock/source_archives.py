"""Reads a source archive, without running any of it."""

import hashlib
import io
import re
import tarfile
import zipfile
from importlib.metadata import Distribution
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from envgen.host.addresses import expanded
from envgen.host.network import Network, Unreachable
from envgen.lock.lockfile import Locked

_EGG_INFO = re.compile(r"[^/]+/([^/]+/)?[^/]+\.egg-info/(PKG-INFO|requires\.txt)")
_SETUP = re.compile(r"[^/]+/setup\.py")


class _EggInfo(Distribution):
    """The standard library knows the format of requires.txt, and needs only to be given the files."""

    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = texts

    def read_text(self, filename: str) -> str | None:
        return self._texts.get(filename)

    def locate_file(self, path: Any) -> Any:
        raise FileNotFoundError(path)


def stated_requirements(archive: Locked, network: Network) -> list[str] | None:
    """What setuptools noted when the author made the archive. None where there is no such note."""
    texts, _ = _read(archive, network, _EGG_INFO)
    if "PKG-INFO" not in texts:
        return None
    requirements = []
    for text in _EggInfo(texts).requires or []:
        try:
            requirements.append(str(Requirement(text)))
        except InvalidRequirement:
            # Old tools let a version such as ">=3." pass. The name and the marker still hold.
            requirements.append(re.sub(r"[<>=!~(][^;]*", "", text, count=1))
    return requirements


def setup_and_names(archive: Locked) -> tuple[str, list[str]] | None:
    """The text of its setup.py, and the paths of all its files. None where it cannot be read."""
    texts, names = _read(archive, Network(), _SETUP)
    return (texts.get("setup.py", ""), names) if names else None


def _read(archive: Locked, network: Network, wanted: re.Pattern[str]) -> tuple[dict[str, str], list[str]]:
    """The text of each wanted file by its name, and all paths. Both are empty where it cannot be read."""
    try:
        data = b"".join(network.chunks(expanded(archive.url), "pip"))
        if archive.sha256 not in ("", hashlib.sha256(data).hexdigest()):
            return {}, []
        files, names = _unpacked(data, wanted)
    except (Unreachable, tarfile.TarError, zipfile.BadZipFile):
        return {}, []
    return {name.rpartition("/")[2]: content.decode(errors="replace") for name, content in files.items()}, names


def _unpacked(data: bytes, wanted: re.Pattern[str]) -> tuple[dict[str, bytes], list[str]]:
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            return {name: zipped.read(name) for name in zipped.namelist() if wanted.fullmatch(name)}, zipped.namelist()
    files = {}
    with tarfile.open(fileobj=io.BytesIO(data)) as tar:
        for member in tar:
            if wanted.fullmatch(member.name) and (content := tar.extractfile(member)):
                files[member.name] = content.read()
        return files, tar.getnames()
