"""Looks on the index for releases of a framework that came out after this envgen."""

import re
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING

from packaging.version import Version

from envgen.make.plan import Plan, plan_folder
from envgen.model.build import Build, BuildSource
from envgen.model.codes import RequestCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.packages import Extra
from envgen.model.versions import matches, minor, requirement_name, short
from envgen.resolve import patches
from envgen.resolve.causes import how_to_go_on
from envgen.resolve.request import LATEST

if TYPE_CHECKING:
    from envgen.releases.release import Release

_DECIDE_THE_CUDA = ("cuda-toolkit", "nvidia-cuda-runtime*", "nvidia-cudnn*")
_MOST_COMPANIONS = 4  # Of a companion's newest releases, so many are read.


def with_later_patches(plan: Plan, locked: Mapping[str, str]) -> tuple[Plan, list[Finding]]:
    """The plan on the newest patch of each series that requires the same CUDA, and notes on what was not taken.

    `locked` has the versions that the folder's lock keeps, by name. Raises for a named patch that cannot be used.
    """
    matrix, request = plan.order.resolver.matrix.without_added_builds, plan.request
    records: list[Extra] = []
    findings: list[Finding] = []
    for build in plan.choice.builds:
        framework, pin = build.framework, request.pin(build.framework)
        kept = next((Version(locked[name].partition("+")[0]) for name in build.distributions if name in locked), None)
        exact = pin if pin and len(pin.release) > 2 else None
        if not exact and kept and minor(kept) == minor(build.version):
            exact = kept
        is_open = patches.last_known(matrix, framework, exact or Version(f"{short(build.version)}.999"))
        if not is_open or build.source == BuildSource.CONDA or (request.as_of and not exact):
            continue
        search = _PatchSearch(plan, build)
        found = search.records(exact)
        if not found and pin and pin == exact:
            cause = search.problem or f"The index has no {build.title} {pin}."
            command = request.having({framework: short(pin)}).command(*plan.order.flags)
            raise EnvgenError(RequestCode.UNKNOWN_VERSION, cause, command)
        records += found
        if search.problem:
            findings.append(Finding(RequestCode.NEWER_RELEASE, "note", search.problem))
        if request.text_of(framework) == LATEST:
            findings += search.later_series()

    earlier = patches.records_among(plan.header.learned)
    if records == earlier:
        return plan, findings
    others = [extra for extra in plan.header.learned if extra not in earlier]
    return plan_folder(plan.order.with_learned([*others, *records])), findings


class _PatchSearch:
    def __init__(self, plan: Plan, build: Build) -> None:
        from envgen.releases.lookup import Lookup

        self.matrix, self.plan, self.build = plan.order.resolver.matrix.without_added_builds, plan, build
        self.lookup: Lookup = Lookup()
        self.releases = self.lookup.releases(build.framework)
        self.problem = ""  # Why the newest patch was not taken.

    def records(self, exact: Version | None) -> list[Extra]:
        """Those of that patch, or else of the newest one that will do. Empty where there is none."""
        build = self.build
        for release in reversed(self.releases):
            if minor(release.version) != minor(build.version) or exact not in (None, release.version):
                continue
            known = patches.last_known(self.matrix, build.framework, release.version)
            before = next((one.version for one in known if one.label == build.label), None)
            if not before:
                break
            old, new = self._requirements(before), self._requirements(release.version)
            companions = self._companions(release)
            if old is not None and new is not None and _cuda_of(old) == _cuda_of(new) and companions is not None:
                changed = [text for name, text in new.items() if text != old.get(name)]
                return patches.records_of(build.framework, release.version, [*changed, *companions])
            self.problem = self.problem or (
                f"{build.title} {release.version} is newer than this envgen, and its metadata does not show the same "
                f"CUDA and companions as {before}. To use it, update envgen."
            )
        return []

    def later_series(self) -> Iterator[Finding]:
        framework = self.build.framework
        if self.releases and minor(self.releases[-1].version) > minor(self.matrix.builds(framework)[0].version):
            message = how_to_go_on(self.matrix, framework, self.releases[-1].version)
            yield Finding(RequestCode.NEWER_RELEASE, "note", message)

    def _requirements(self, version: Version) -> dict[str, str] | None:
        """Those of a release and of its plugin that hold here, with any extra, by name. None if they cannot be read."""
        from envgen.model.specs import marker_holds, parse_pip

        build, platform = self.build, self.matrix.platforms[self.plan.request.platform]
        names = [build.framework]
        if build.gpu and build.extra:
            names.append(f"{build.framework}-{build.extra}-plugin")
        found: dict[str, str] = {}
        for name in names:
            release = self.lookup.release(name, version)
            texts = self.lookup.requirements(release) if release else None
            if texts is None:
                return None
            for text in texts:
                decides_the_cuda = matches(requirement_name(text), _DECIDE_THE_CUDA)
                in_any_extra = re.sub(r"""extra *== *["'][^"']*["']""", 'extra == ""', text)
                if decides_the_cuda or marker_holds(parse_pip(in_any_extra).marker, platform, self.plan.choice.python):
                    found.setdefault(requirement_name(text), f"{requirement_name(text)}{parse_pip(text).specifier}")
        return found

    def _companions(self, patch: "Release") -> list[str] | None:
        """A pin of each package that is released with it. None while one of them has no release for it."""
        from envgen.model.specs import parse_pip

        pins = []
        for name in self.matrix.frameworks[patch.package].bundled:
            for release in self.lookup.releases(name)[::-1][:_MOST_COMPANIONS]:
                wanted = [
                    text for text in self.lookup.requirements(release) or [] if requirement_name(text) == patch.package
                ]
                if all(patch.version in parse_pip(text).specifier for text in wanted):
                    pins.append(f"{name}=={release.version}")
                    break
            else:
                return None
        return pins


def _cuda_of(requirements: dict[str, str]) -> dict[str, list[str]]:
    """The X.Y of each limit on CUDA and cuDNN."""
    deciding = {name: text for name, text in requirements.items() if matches(name, _DECIDE_THE_CUDA)}
    return {name: sorted(re.findall(r"[=<>](\d+(?:\.\d+)?)", text)) for name, text in deciding.items()}
