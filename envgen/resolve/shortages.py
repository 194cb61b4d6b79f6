"""What a lock has found the channel, or its mirror, to lack of conda's builds.

A folder records each shortage among its learned requirements, as a spec that no package has brought.
"""

from collections.abc import Iterable

from packaging.version import Version

from envgen.model.build import Build, BuildSource
from envgen.model.packages import Extra
from envgen.model.records import frozen

PYTHON = "python"


@frozen()
class Shortages:
    specs: tuple[Extra, ...] = ()

    @classmethod
    def among(cls, learned: Iterable[Extra]) -> "Shortages":
        return cls(tuple(extra for extra in learned if not extra.brought_by))

    @property
    def newest_python(self) -> Version | None:
        """The newest for which the channel has the builds. None where none was missed."""
        pythons = (Version(spec.specifier.removeprefix("<=")) for spec in self.specs if spec.name == PYTHON)
        return min(pythons, default=None)

    def lacks(self, build: Build) -> bool:
        return bool(self.specs) and build.source == BuildSource.CONDA and no_such_build(build) in self.specs


def no_python_after(python: Version) -> Extra:
    return Extra("conda", f"{PYTHON}<={python}", PYTHON, f"<={python}")


def no_such_build(build: Build) -> Extra:
    return Extra("conda", f"{build.framework}!={build.version}", build.framework, f"!={build.version}")
