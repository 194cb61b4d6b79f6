"""The wheels on the package index that pip is set to use, and what their names and metadata say."""

import email
import re
import zipfile
from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import urljoin

import requests
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version
from pip._internal.models.index import PyPI
from remotezip import RemoteZip
from requests.adapters import HTTPAdapter, Retry

from envgen.facts.matrix import Matrix
from envgen.host.pip_settings import pip_settings
from envgen.model.platform import Platform

# Every conda package needs these, so the matrix states only what is newer.
USUAL_GLIBC = Version("2.17")
USUAL_MACOS = Version("11")
OLDEST_PYTHONS = {"osx-arm64": Version("3.8")}  # On conda-forge, where that is later than on other platforms.


@dataclass(frozen=True, kw_only=True)
class Wheel:
    distribution: str
    version: Version
    platform: Platform
    python: Version | None  # None for one that suits every Python.
    system: Version | None  # The oldest glibc or macOS that it runs on.
    date: str
    url: str


class Index:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self._wheels: dict[str, list[Wheel]] = {}
        # A whole run makes thousands of requests, and one of them is often cut off.
        self._session = requests.Session()
        self._session.mount("https://", HTTPAdapter(max_retries=Retry(total=5, backoff_factor=1)))

    def versions(self, distribution: str) -> list[Version]:
        """The oldest first."""
        return sorted({wheel.version for wheel in self._all(distribution)})

    def wheels(self, distribution: str, version: Version, platform: Platform | None = None) -> list[Wheel]:
        """That for the oldest Python first."""
        wheels = [wheel for wheel in self._all(distribution) if wheel.version == version]
        wheels = [wheel for wheel in wheels if platform in (None, wheel.platform)]
        return sorted(wheels, key=lambda wheel: wheel.python or Version("0"))

    def open(self, wheel: Wheel) -> zipfile.ZipFile:
        return RemoteZip(wheel.url, session=self._session, timeout=120)

    def files(self, distribution: str) -> list[dict]:
        page = f"{pip_settings().get('index-url', PyPI.simple_url).rstrip('/')}/{distribution}/"
        reply = self._session.get(page, headers={"Accept": "application/vnd.pypi.simple.v1+json"}, timeout=60)
        reply.raise_for_status()
        return [file | {"url": urljoin(page, file["url"])} for file in reply.json()["files"]]

    def _all(self, distribution: str) -> list[Wheel]:
        if distribution not in self._wheels:
            files = [file for file in self.files(distribution) if file["filename"].endswith(".whl")]
            self._wheels[distribution] = [wheel for file in files for wheel in self._wheels_in(distribution, file)]
        return self._wheels[distribution]

    def _wheels_in(self, distribution: str, file: dict) -> list[Wheel]:
        """One for each platform that the file suits. Free-threaded Pythons are not served."""
        _, version, _, tags = parse_wheel_filename(file["filename"])
        tag = max(tags, key=str)
        digits = re.fullmatch(r"cp(\d)(\d+)", tag.interpreter)
        python = Version(f"{digits[1]}.{digits[2]}") if digits else None
        is_too_old = python and python < min(self.matrix.pythons)
        if file.get("yanked") or version.is_prerelease or tag.abi.endswith("t") or is_too_old:
            return []
        systems = [re.match(r"(?:manylinux|macosx)_(\d+)_(\d+)", each.platform) for each in tags]
        system = min((Version(f"{match[1]}.{match[2]}") for match in systems if match), default=None)
        date = file.get("upload-time", "")[:10]
        return [
            Wheel(
                distribution=distribution,
                version=version,
                platform=platform,
                python=python,
                system=system,
                date=date,
                url=file["url"],
            )
            for platform in self.matrix.platforms.values()
            if suits(tag.platform, platform) and not (python and python < OLDEST_PYTHONS.get(platform.name, python))
        ]


def suits(tag: str, platform: Platform) -> bool:
    if tag in ("any", *platform.wheel_tags):
        return True
    if platform.manylinux:
        return tag.startswith("manylinux") and tag.endswith(platform.manylinux)
    processors = (platform.markers["platform_machine"], "universal2")
    return bool(platform.macos) and tag.startswith("macosx") and tag.endswith(processors)


def named_facts(wheels: list[Wheel]) -> dict[str, object]:
    """What the names of one platform's wheels say."""
    platform = wheels[0].platform
    facts: dict[str, object] = {"pythons": sorted({wheel.python for wheel in wheels if wheel.python})}
    newest = max((wheel.system for wheel in wheels if wheel.system), default=None)
    if newest and platform.has_glibc and newest > USUAL_GLIBC:
        facts["glibc"] = newest
    if newest and platform.macos and newest.major > USUAL_MACOS.major:
        facts["macos"] = newest
    return facts


def member(archive: zipfile.ZipFile, ending: str) -> bytes:
    """The first file whose path ends so, or nothing."""
    return next((archive.read(name) for name in archive.namelist() if name.endswith(ending)), b"")


def requirements(archive: zipfile.ZipFile, wheel: Wheel, extras: Iterable[str] = ()) -> dict[str, Requirement]:
    """Those that hold on the wheel's own platform and Python, by name. An extra's replaces the plain one."""
    # Some wheels hold the metadata of packages that they have copied in.
    path = min((name for name in archive.namelist() if name.endswith(".dist-info/METADATA")), key=len)
    lines = email.message_from_bytes(archive.read(path)).get_all("Requires-Dist") or []
    environment = dict(wheel.platform.markers)
    if wheel.python:
        environment["python_version"] = str(wheel.python)
    found = {}
    for extra in ("", *extras):
        for requirement in map(Requirement, lines):
            if not requirement.marker or requirement.marker.evaluate(environment | {"extra": extra}):
                found[canonicalize_name(requirement.name)] = requirement
    return found
