"""What the examined environment holds on disk. It may be conda's, a virtual one, or a system's own Python."""

import csv
import json
import re
from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path
from urllib.parse import urlsplit

from packaging.version import Version

from envgen.diagnose.verify.probing import Step
from envgen.install.inventory import CondaPackage, conda_packages
from envgen.install.state import read_json_object
from envgen.model import wheel
from envgen.model.records import frozen
from envgen.model.versions import requirement_name, version_or_none

RUNTIME_SETTINGS = "_envgen_runtime.json"
_LIBRARY = re.compile(r"\.(so(\.\d+)*|pyd|dll)$")


def is_library(name: str) -> bool:
    return bool(_LIBRARY.search(name))


@frozen()
class Distribution:
    """A Python package, by its .dist-info or .egg-info."""

    name: str
    version: Version | None
    record: Path

    @classmethod
    def at(cls, record: Path) -> "Distribution":
        # An egg's name is on the folder around its record, and `setup.py develop` writes a name with no version.
        stem = record.parent.stem if record.name == "EGG-INFO" else record.stem
        name, _, rest = stem.partition("-")
        stated = re.search(r"^Version: (\S+)", "" if rest else _text(record / "PKG-INFO"), re.MULTILINE)
        return cls(requirement_name(name), version_or_none(stated[1] if stated else rest.partition("-")[0]), record)

    def __str__(self) -> str:
        return f"{self.name} {self.version or ''}".strip()

    @property
    def site(self) -> Path:
        return self.record.parent

    @property
    def is_from_elsewhere(self) -> bool:
        """From a folder, a repository or an address. conda's packages note the folder in which they were built."""
        if _text(self.record / "INSTALLER").strip() == "conda":
            return False
        return (self.record / "direct_url.json").exists() or self.record.suffix != ".dist-info"

    @cached_property
    def files(self) -> set[str]:
        """Relative to its site. Empty for an egg, which lists none."""
        try:
            return {row[0] for row in csv.reader(_text(self.record / "RECORD").splitlines()) if row}
        except csv.Error:
            return set()

    def requires(self, name: str) -> bool:
        """Without any of its extras."""
        stated = re.findall(r"^Requires-Dist: (.*)", _text(self.record / "METADATA"), re.MULTILINE)
        return any(requirement_name(text) == name and "extra" not in text for text in stated)

    def libraries(self) -> list[Path]:
        """Its compiled files, also those that an editable install has left among its sources."""
        paths = [self.site / name for name in self.files if is_library(name)]
        for home in self._homes():
            for module in _text(self.record / "top_level.txt").split():
                found = [*home.glob(f"{module}.*"), *(home / module).rglob("*")] if module.isidentifier() else []
                paths += [path for path in found if is_library(path.name)]
        return sorted(set(paths))

    def _homes(self) -> list[Path]:
        """Where its modules are, if no list of files says so."""
        origin = read_json_object(self.record / "direct_url.json")
        if '"editable": true' in json.dumps(origin):
            from urllib.request import url2pathname

            project = Path(url2pathname(urlsplit(str(origin.get("url"))).path))
            return [project, project / "src"]
        return [] if self.files else [self.site]


class Environment:
    """Made from the probe's inventory."""

    def __init__(self, inventory: Step) -> None:
        self.python = Version(inventory["python"].rstrip("+"))  # A build between two releases ends in a plus.
        self.prefix, self.base = Path(inventory["prefix"]), Path(inventory["base"])
        self.conda: dict[str, CondaPackage] = conda_packages(self.base)
        self.distributions = [self._as_released(Distribution.at(Path(record))) for record in inventory["records"]]
        # Of two with one name, Python takes the first on its path.
        self.by_name = {distribution.name: distribution for distribution in reversed(self.distributions)}

    def _as_released(self, distribution: Distribution) -> Distribution:
        """Some of conda's builds keep the number of their branch: torchvision 0.10.1 calls itself 0.10.0a0."""
        package = self.conda.get(distribution.name)
        is_doubtful = distribution.version and distribution.version.is_prerelease
        if package and is_doubtful and self.conda_owner(distribution, [package]):
            return replace(distribution, version=version_or_none(package.version))
        return distribution

    @property
    def sites(self) -> list[Path]:
        return list(dict.fromkeys(distribution.site for distribution in self.distributions))

    @cached_property
    def runtime(self) -> dict[str, object]:
        """The settings of envgen's runtime wheel, which tell what the environment was made for. Else empty."""
        installed = self.by_name.get(wheel.DISTRIBUTION)
        return read_json_object(installed.site / RUNTIME_SETTINGS) if installed else {}

    @property
    def is_for_the_cpu(self) -> bool:
        return bool(self.runtime.get("cpu_only"))

    @property
    def allows_jit(self) -> bool:
        # Older wheels do not say so, but only with --allow-jit do they enlarge the driver's cache.
        return bool(self.runtime.get("allow_jit")) or "CUDA_CACHE_MAXSIZE" in str(self.runtime.get("defaults"))

    @property
    def as_of(self) -> date | None:
        try:
            return date.fromisoformat(str(self.runtime.get("as_of")))
        except ValueError:
            return None

    def holds(self, path: Path) -> bool:
        return any(path.resolve().is_relative_to(folder.resolve()) for folder in (self.prefix, *self.sites))

    def conda_owner(self, distribution: Distribution, among: list[CondaPackage]) -> CondaPackage | None:
        """conda and pip give frameworks different names, so only conda's list of files tells whose one is."""
        if not distribution.record.is_relative_to(self.base.resolve()):
            return None
        name = f"/{distribution.record.name}/"
        return next((package for package in among if any(name in f"{path}/" for path in package.files)), None)

    def libraries_like(self, name: str) -> list[Path]:
        """The environment's files of that library, in any version."""
        pattern = re.sub(r"(\.so\.|64_).*", r"\1*", name)
        folders = [prefix / inner for prefix in {self.prefix, self.base} for inner in ("lib", "Library/bin")]
        for site in self.sites:
            folders += [*site.glob("nvidia/*/lib"), *site.glob("nvidia/*/bin")]
        return sorted((path for folder in folders for path in folder.glob(pattern)), key=lambda path: len(path.name))


def _text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8", errors="surrogateescape")
    except OSError:
        return ""
