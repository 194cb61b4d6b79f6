"""packages.toml as a type: which distribution gives a module, and what else is known of other people's packages."""

import re
import sys
from dataclasses import field
from functools import cache, cached_property
from pathlib import Path

import stdlib_list
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.model.records import frozen
from envgen.model.specs import can_meet, parse_pip
from envgen.model.tables import read_toml
from envgen.model.versions import minor, requirement_name, short


@frozen(kw_only=True)
class StandIn:
    """A module of a framework that runs the code of its earlier major. packages.toml explains each key."""

    switch: str
    release: str
    module: str
    rebuilds: str
    breaks: list[str]
    other_builds: str

    def is_rebuilt(self, name: str) -> bool:
        return f"{name}.".startswith(f"{self.rebuilds}.")

    def lacks(self, name: str) -> bool:
        """Whether the name is of the rebuilt part, and has no match."""
        from envgen.runtime.contrib.names import find

        return self.is_rebuilt(name) and find(name) is None


@frozen(kw_only=True)
class Simulator:
    """What gym needs for some of its simulations. packages.toml explains each key."""

    names: str
    packages: list[str] = field(default_factory=list)
    by_hand: str = ""


@frozen(kw_only=True)
class Gym:
    """How code asks gym for a simulation, and what that takes."""

    makers: list[str]
    short_steps: dict[str, str]
    simulators: list[Simulator]


@frozen(kw_only=True)
class Words:
    """What names mean in lists, READMEs, images and notebooks."""

    tools: list[str]
    only_from_conda: list[str]
    used_unseen: list[str]
    freeze_signs: list[str]
    public_places: list[str]
    spoken: dict[str, str]
    images: dict[str, str]
    magics: dict[str, str]


@frozen(kw_only=True)
class Wheels:
    """For which Pythons some compiled libraries have wheels, so that a Python can be chosen with no network."""

    pythons: list[str]
    first: dict[str, list[str]]
    last: dict[str, dict[str, str]]

    def first_for(self, package: str, python: Version) -> str | None:
        """Its first release with a wheel for that Python. One that is newer than the table counts as its last."""
        older = [index for index, column in enumerate(self.pythons) if minor(Version(column)) <= minor(python)]
        return self.first[package][older[-1]] if older and package in self.first else None


@frozen(kw_only=True)
class KnownPackages:
    """packages.toml explains each key."""

    modules: dict[str, list[str]]
    provided: list[str]
    renamed: dict[str, str]
    by_use: dict[str, str]
    first_pythons: dict[str, str]
    stand_ins: dict[str, StandIn]
    gym: Gym
    words: Words
    wheels: Wheels

    @cached_property
    def distributions(self) -> frozenset[str]:
        return frozenset(name for names in self.modules.values() for name in names)

    @cached_property
    def first_choice(self) -> dict[str, str]:
        """For each distribution that gives the same module as another, the one that is installed by default."""
        return {name: names[0] for names in self.modules.values() for name in names[1:]}

    def is_well_known(self, package: str) -> bool:
        """Whether the public index's package of that name is known to be the one that people mean."""
        words = self.words
        if package in self.distributions or package in self.renamed or package in words.only_from_conda:
            return True
        return package in words.freeze_signs or package in words.used_unseen or package in words.tools

    def has_wheel(self, package: str, specifier: SpecifierSet, python: Version) -> bool:
        """False where it is known that none of those releases has one for that Python."""
        first = self.wheels.first_for(package, python)
        return not first or can_meet(specifier, f">={first}")

    def runs_on(self, package: str, specifier: SpecifierSet, python: Version) -> bool:
        """False where it is known that all of those releases are too old or too new for that Python."""
        last = self.wheels.last.get(package, {}).get(short(python))
        return self.has_wheel(package, specifier & (f"<={last}" if last else ""), python)

    def simulator_of(self, simulation: str) -> Simulator | None:
        return next((one for one in self.gym.simulators if re.fullmatch(one.names, simulation)), None)

    def module_of(self, dotted: str) -> str:
        """The part of a name that one distribution gives: `google.protobuf`, or else the first."""
        for prefix in prefixes(dotted):
            if prefix in self.modules or prefix in self.provided:
                return prefix
        return dotted.partition(".")[0]


@cache
def known_packages() -> KnownPackages:
    data = read_toml(Path(__file__).with_name("packages.toml"))
    by_name = {name.replace("-", "_"): [name] for name in data.pop("same_name").split()}
    data["modules"] = by_name | data["modules"]
    data["stand_ins"] = {name: StandIn(**table) for name, table in data["stand_ins"].items()}
    data["gym"]["simulators"] = [Simulator(**table) for table in data["gym"]["simulators"]]
    data.update(gym=Gym(**data["gym"]), words=Words(**data["words"]), wheels=Wheels(**data["wheels"]))
    return KnownPackages(**data)


@cache
def standard_library() -> frozenset[str]:
    """The top-level modules of every Python from 2.7 on."""
    modules = {module for version in stdlib_list.short_versions for module in stdlib_list.stdlib_list(version)}
    return frozenset(module.partition(".")[0] for module in modules) | sys.stdlib_module_names


def comes_with_python(package: str, python: Version) -> bool:
    """People list `pickle` and `argparse`. On an index, such a name is a stranger's package or an old copy."""
    series = short(python) if short(python) in stdlib_list.short_versions else stdlib_list.short_versions[-1]
    return package in _standard_modules(series)


@cache
def _standard_modules(series: str) -> frozenset[str]:
    return frozenset(stdlib_list.stdlib_list(series))


def is_met(releases: str, package: str, version: str) -> bool:
    """Whether that release of a package is among those of a requirement, such as `mmcv>=2`."""
    requirement = parse_pip(releases)
    return requirement.name == package and requirement.specifier.contains(version, prereleases=True)


def prefixes(dotted: str) -> list[str]:
    """`a.b.c`, `a.b` and `a`."""
    parts = dotted.split(".")
    return [".".join(parts[:count]) for count in range(len(parts), 0, -1)]


def is_named_after(distribution: str, module: str) -> bool:
    """Whether a distribution plainly gives the module, as `python-foo` and `pyfoo` give `foo`."""
    name = requirement_name(module)
    run_together = distribution.replace("-", "").removeprefix("py")
    return f"-{name}-" in f"-{distribution}-" or run_together == name.replace("-", "")
