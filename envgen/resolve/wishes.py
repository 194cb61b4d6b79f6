"""Which frameworks a request needs: those that it names, or else the default, and those that its extras bring."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS, SWITCHES
from envgen.model.packages import Extra
from envgen.model.records import frozen
from envgen.model.versions import requirement_name
from envgen.resolve.request import Request


@frozen(kw_only=True)
class Wish:
    """One framework that the environment must have."""

    framework: str
    pin: Version | None = None
    is_default: bool = False  # No version was named, not even `latest`.
    is_added: bool = False  # Only `extras` ask for it, so it must fit around the others.
    extras: tuple[Extra, ...] = ()  # Those that are it, or bring it.
    required: tuple[Extra, ...] = ()  # What the project's own packages require of it. That does move its release.

    @property
    def wants_conda(self) -> bool:
        """A conda package that needs the framework takes conda's build of it."""
        return not self.is_default and any(extra.manager == "conda" for extra in self.extras)


@lru_cache(maxsize=64)
def _parsed(conda: tuple[str, ...], pip: tuple[str, ...], group: str = "") -> tuple[Extra, ...]:
    if not (conda or pip):
        return ()
    from envgen.model.specs import parse_conda, parse_pip

    extras = []
    for text in conda:
        spec = parse_conda(text)
        extras.append(Extra("conda", text, spec.name, str(spec.specifier), group=group))
    for text in pip:
        extras.append(Extra("pip", text, requirement_name(text), str(parse_pip(text).specifier), group=group))
    return tuple(extras)


def extras_of(request: Request) -> tuple[Extra, ...]:
    """The request's --conda and --pip, those of its groups, and what the project's own packages require."""
    extras = list(_parsed(request.conda, request.pip))
    for name, group in request.groups:
        extras += _parsed(group.conda, group.pip, name)
    for package in request.own_packages:
        required = _parsed((), package.requires, package.group)
        extras += [replace(extra, brought_by=str(package), is_own=True) for extra in required]
    return tuple(extras)


def pip_name_of(matrix: Matrix, extra: Extra) -> str:
    return matrix.pip_name(extra.name) if extra.manager == "conda" else extra.name


def applies_here(matrix: Matrix, request: Request, extra: Extra) -> bool:
    """False for a pip extra whose marker rules out the request's platform, whatever the Python."""
    if extra.manager != "pip" or ";" not in extra.text:
        return True
    from envgen.model.specs import marker_holds, parse_pip

    platform = matrix.platforms.get(request.platform) or matrix.default_platform
    pythons = [pinned] if (pinned := request.pin("python")) else matrix.pythons
    return any(marker_holds(parse_pip(extra.text).marker, platform, python) for python in pythons)


def is_users_own_build(matrix: Matrix, extra: Extra) -> bool:
    """Whether an extra takes a framework out of envgen's hands: by its address, or by asking for its CPU build."""
    if extra.manager != "pip" or not matrix.framework_of(extra.name):
        return False
    return bool(re.search(r"@|\[ *cpu *]|[+_-]cpu\b", extra.text))


def named_frameworks(request: Request) -> set[str]:
    """By their own option, or by a switch such as --tf1."""
    return {name for name, _ in request.frameworks} | {SWITCHES[switch].name for switch in request.switches}


def wishes_of(matrix: Matrix, request: Request, extras: Sequence[Extra]) -> list[Wish]:
    """The frameworks that the options name, then those that only `extras` need."""
    asked_by: dict[str, list[Extra]] = {name: [] for name in FRAMEWORKS}
    for extra in extras:
        for framework, need in _frameworks_of(matrix, extra):
            asked_by[framework].append(need)
    named = named_frameworks(request)
    # A package of the project's own that requires a framework names it, as an option would.
    required = {name: [need for need in needs if need.is_own and not need.group] for name, needs in asked_by.items()}
    named = named or {name for name in required if required[name]} or {matrix.defaults.framework}
    own_builds = [extra for extra in extras if is_users_own_build(matrix, extra)]
    if request.target(matrix).cpu_only:  # There a CPU build is envgen's own choice too.
        own_builds = [extra for extra in own_builds if "@" in extra.text]
    users_own = {matrix.framework_of(extra.name) for extra in own_builds}

    wishes = []
    for name, needs in asked_by.items():
        if name in named:
            wishes.append(
                Wish(
                    framework=name,
                    pin=request.pin(name),
                    is_default=request.text_of(name) is None,
                    extras=tuple(needs),
                    required=tuple(required[name]),
                )
            )
        elif needs and name not in users_own:
            wishes.append(Wish(framework=name, is_added=True, extras=tuple(needs)))
    return sorted(wishes, key=lambda wish: wish.is_added)


def _frameworks_of(matrix: Matrix, extra: Extra) -> Iterator[tuple[str, Extra]]:
    name = pip_name_of(matrix, extra)
    if framework := matrix.framework_of(name):
        yield framework, extra
        return
    for facts in matrix.frameworks.values():
        if name in facts.bundled:
            yield facts.name, extra
        elif name in facts.required_by:
            yield facts.name, Extra(extra.manager, facts.name, facts.name, "", brought_by=str(extra))
