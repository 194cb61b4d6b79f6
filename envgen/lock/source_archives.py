"""Reads a source archive, without running any of it."""

import re
import tempfile
from importlib.metadata import Distribution
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement

from envgen.host.addresses import expanded
from envgen.host.network import Network, Unreachable
from envgen.host.writing import save_chunks
from envgen.lock.lockfile import Locked
from envgen.releases.release import TooLarge
from envgen.releases.unpacking import DAMAGE, files_in

_EGG_INFO = re.compile(r"^[^/]+/([^/]+/)?[^/]+\.egg-info/(PKG-INFO|requires\.txt)$")
_SETUP = re.compile(r"^[^/]+/setup\.py$")


class _EggInfo(Distribution):
    """The standard library knows the format of requires.txt, and needs only to be given the files."""

    def __init__(self, texts: dict[str, str]) -> None:
        self._texts = texts

    def read_text(self, filename: str) -> str | None:
        return self._texts.get(filename)

    def locate_file(self, path: Any) -> Any:
        raise FileNotFoundError(path)


def stated_requirements(archive: Locked) -> list[str] | None:
    """What setuptools noted when the author made the archive. None where there is no such note."""
    texts, _ = _read(archive, _EGG_INFO)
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
