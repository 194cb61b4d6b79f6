"""Patch releases that came out after this envgen. Such a one is taken to be like the last known one of its series.

`make` finds them on the index, and the folder records each among its learned requirements: one for the release, and
one for each of its requirements that has changed. So nothing but a new lock needs the index again.
"""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.model.build import Build, BuildSource
from envgen.model.packages import Extra
from envgen.model.versions import minor, requirement_name
from envgen.resolve.request import Request

REASON = "It is newer than this envgen, and requires the same CUDA as the patch before it."  # Folders store this.
OPEN_SERIES = 2  # Only the newest ones still get patches.


def last_known(matrix: Matrix, framework: str, version: Version) -> list[Build]:
    """For a later patch of an open series, the newest known build of each kind. Empty for any other version."""
    wheels = [build for build in matrix.builds(framework) if build.source != BuildSource.CONDA]
    open_series = list(dict.fromkeys(minor(build.version) for build in wheels))[:OPEN_SERIES]
    series = [build for build in wheels if minor(build.version) == minor(version)]
    if minor(version) not in open_series or version <= series[0].version or version.is_prerelease:
        return []
    newest: dict[str, Build] = {}
    for build in series:
        newest.setdefault(build.label, build)
    return list(newest.values())


def records_of(framework: str, version: Version, changed: Iterable[str]) -> list[Extra]:
    """`changed` are the patch's requirements that differ from those of the one before, and its own companions."""
    release = Extra("pip", f"{framework}=={version}", framework, f"=={version}", "the index", reason=REASON)
    return [release, *(Extra("pip", text, requirement_name(text), "", release.text) for text in changed)]


def records_among(learned: Sequence[Extra]) -> list[Extra]:
    releases = {extra.text for extra in learned if extra.reason == REASON}
    return [extra for extra in learned if extra.reason == REASON or extra.brought_by in releases]


def with_patches(matrix: Matrix, request: Request, learned: Sequence[Extra]) -> Matrix:
    """The matrix with the patches that were found, and with those that the request names."""
    pins = [(name, pin) for name, _ in request.frameworks if (pin := request.pin(name)) and len(pin.release) > 2]
    matrix = matrix.without_added_builds
    unknown = tuple((name, pin) for name, pin in pins if last_known(matrix, name, pin))
    records = tuple(records_among(learned))
    return _extended(matrix, unknown, records) if unknown or records else matrix


@lru_cache(maxsize=64)  # Builds compare by identity, so each must be made once.
def _extended(matrix: Matrix, pins: tuple[tuple[str, Version], ...], records: tuple[Extra, ...]) -> Matrix:
    builds: list[Build] = []
    for release in records:
        if release.reason == REASON and release.name in matrix.frameworks:
            changed = [extra.text for extra in records if extra.brought_by == release.text]
            builds += _builds(matrix, release.name, Version(release.specifier.removeprefix("==")), changed)
    for framework, pin in pins:
        if not any((build.framework, build.version) == (framework, pin) for build in builds):
            unproven = "this envgen does not know that release, and checks it only when it locks"
            builds += [replace(build, bundled={}, unproven=unproven) for build in _builds(matrix, framework, pin, [])]
    return matrix.with_builds(builds)


def _builds(matrix: Matrix, framework: str, version: Version, changed: list[str]) -> Iterator[Build]:
    by_name = {requirement_name(text): text for text in changed}
    for build in last_known(matrix, framework, version):
        bundled = {name: by_name.get(name, own).rpartition("==")[2] for name, own in build.bundled.items()}
        # The other half of a framework is released with it.
        own = [text for text in build.requirements if not matrix.framework_of(requirement_name(text))]
        yield replace(
            build,
            version=version,
            date="",
            requirements=(*own, *(text for name, text in by_name.items() if name in build.bounds())),
            nvidia=tuple(by_name.get(requirement_name(text), text) for text in build.nvidia),
            bundled=bundled,
        )
