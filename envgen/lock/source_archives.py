"""Reads what a source archive says that it requires, without running any of it."""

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
    try:
        data = b"".join(network.chunks(expanded(archive.url), "pip"))
        texts = _egg_info_in(data) if archive.sha256 in ("", hashlib.sha256(data).hexdigest()) else {}
    except (Unreachable, tarfile.TarError, zipfile.BadZipFile):
        return None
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


def _egg_info_in(data: bytes) -> dict[str, str]:
    wanted = re.compile(r"[^/]+/([^/]+/)?[^/]+\.egg-info/(PKG-INFO|requires\.txt)")
    files = {}
    if zipfile.is_zipfile(io.BytesIO(data)):
        with zipfile.ZipFile(io.BytesIO(data)) as zipped:
            files = {name: zipped.read(name) for name in zipped.namelist() if wanted.fullmatch(name)}
    else:
        with tarfile.open(fileobj=io.BytesIO(data)) as tar:
            for member in tar:
                if wanted.fullmatch(member.name) and (content := tar.extractfile(member)):
                    files[member.name] = content.read()
    return {name.rpartition("/")[2]: content.decode(errors="replace") for name, content in files.items()}
