"""`make own-index [PAGES=folder-or-address]`: checks each build from a framework's own index against its pages.

PAGES stands for the `index` of matrix.toml, under which each variant has a page for each package. By default it is
that index itself. A folder holds a copy, as VARIANT/PACKAGE/index.html or VARIANT/simple/PACKAGE/index.html.
"""

import sys
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit

import requests
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename
from packaging.version import Version

from envgen.facts.matrix import Matrix, load_matrix
from envgen.model.build import Build, BuildSource
from envgen.model.platform import Platform
from envgen.model.text import listed
from envgen.model.versions import short
from tests.tools.matrix.index import suits

Wheels = list[tuple[Version, Tag]]


class _Links(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.files: list[str] = []

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        address = dict(attrs).get("href")
        if tag == "a" and address:
            self.files.append(unquote(urlsplit(address).path.rpartition("/")[2]))


class Pages:
    def __init__(self, place: str) -> None:
        self.place = place.rstrip("/")
        self._wheels: dict[tuple[str, str], Wheels] = {}

    def wheels(self, variant: str, package: str) -> Wheels:
        if (variant, package) not in self._wheels:
            links = _Links()
            links.feed(self._text(variant, package))
            self._wheels[variant, package] = [wheel for file in links.files for wheel in _wheels_in(file)]
        return self._wheels[variant, package]

    def _text(self, variant: str, package: str) -> str:
        """Empty where there is no such page."""
        if "://" in self.place:
            reply = requests.get(f"{self.place}/{variant}/{package}/", timeout=60)
            if reply.status_code in (403, 404):  # PyTorch's index answers 403 for a page that it lacks.
                return ""
            reply.raise_for_status()
            return reply.text
        for folder in (Path(self.place, variant, package), Path(self.place, variant, "simple", package)):
            if (folder / "index.html").is_file():
                return (folder / "index.html").read_text(encoding="utf-8")
        return ""


def _wheels_in(file: str) -> Wheels:
    try:
        _, version, _, tags = parse_wheel_filename(file)
    except InvalidWheelFilename:
        return []
    return [(version, tag) for tag in tags]


def _runs_on(tag: Tag, platform: Platform, python: Version) -> bool:
    """Free-threaded Pythons are not served."""
    if not suits(tag.platform, platform) or tag.abi.endswith("t"):
        return False
    if tag.abi == "abi3":
        return int(tag.interpreter.removeprefix("cp3")) <= python.minor
    return tag.interpreter in ("py3", f"cp{python.major}{python.minor}")


def _asked_of_the_index(matrix: Matrix, build: Build, python: Version) -> dict[str, Version]:
    """The packages that envgen takes from the index for a build, with their versions."""
    versions = {build.distributions[0]: Version(build.full_version)}
    for name, version in build.bundled.items():
        last_python = matrix.companion_pythons.get(name, {}).get(short(build.version), python)
        if name not in build.without and python <= last_python:
            versions[name] = Version(f"{version}+{build.local}")
    return versions


def missing_wheels(matrix: Matrix, pages: Pages, build: Build) -> Iterator[str]:
    """A line for each package of the build that the pages lack on some platform."""
    for platform_name, pythons in build.pythons.items():
        platform = matrix.platforms[platform_name]
        lacking: dict[tuple[str, Version], list[Version]] = {}
        for python in pythons:
            for name, version in _asked_of_the_index(matrix, build, python).items():
                tags = [tag for offered, tag in pages.wheels(build.local, name) if offered == version]
                if not any(_runs_on(tag, platform, python) for tag in tags):
                    lacking.setdefault((name, version), []).append(python)
        for (name, version), without in lacking.items():
            which = "any Python" if len(without) == len(pythons) else f"Python {listed(without)}"
            yield f"{build} ({build.label}): no {name} {version} for {which} on {platform_name}"


def check(matrix: Matrix, framework: str, pages: Pages) -> int:
    """Prints what the pages lack, and returns 1 if they lack anything. Later releases than theirs are skipped."""
    builds = [build for build in matrix.builds(framework) if build.source == BuildSource.INDEX]
    offered = [version for build in builds for version, _ in pages.wheels(build.local, build.distributions[0])]
    if not offered:
        sys.exit(f"{pages.place} has no pages of {framework}'s index.")
    newest = max(Version(version.base_version) for version in offered if not version.is_prerelease)
    checked = [build for build in builds if build.version <= newest]
    lines = [line for build in checked for line in missing_wheels(matrix, pages, build)]
    print(*lines, f"{len(checked)} builds of {framework} checked; {len(lines)} differences", sep="\n")
    if len(checked) < len(builds):
        print(f"{len(builds) - len(checked)} builds are not checked, because the pages end at {newest}")
    return int(bool(lines))


if __name__ == "__main__":
    MATRIX = load_matrix()
    with_index = [facts for facts in MATRIX.frameworks.values() if facts.index]
    sys.exit(max(check(MATRIX, facts.name, Pages(next(iter(sys.argv[1:]), facts.index))) for facts in with_index))
