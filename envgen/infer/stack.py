"""Chooses the frameworks' releases and the Python: as near to the project's as the machine allows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts.companions import companion_names, half_beside
from envgen.facts.matrix import Matrix
from envgen.infer.compatibility import compatibility
from envgen.infer.frameworks import FrameworkReleases
from envgen.infer.used_names import UsedName, bounding_names, library_ranges
from envgen.model.findings import errors_in
from envgen.model.records import frozen
from envgen.model.specs import can_meet
from envgen.model.stack import Choice
from envgen.model.versions import matches, minor, short
from envgen.resolve.extras import conflicts
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from envgen.resolve.values import clean_value
from envgen.resolve.wishes import extras_of
from envgen.rules.constraints import releases_beside
from envgen.sources.known import known_packages
from envgen.sources.listing import Entry, Listing
from envgen.sources.markers import applies
from envgen.sources.source import Source


@frozen()
class Fit:
    """A request that names its releases, and the stack that it gets."""

    matrix: Matrix
    request: Request
    choice: Choice

    def version_of(self, framework: str) -> Version:
        return next(build.version for build in self.choice.builds if build.framework == framework)

    def allows(self, manager: str, text: str) -> bool:
        """Whether the rules let one package stand beside the stack."""
        try:
            alone = Request().having({manager: (clean_value(self.matrix, manager, text),)})
        except ValueError:
            return False
        return not errors_in(conflicts(self.matrix, extras_of(alone), self.choice, self.request.target(self.matrix)))

    def meets(self, entry: Entry) -> bool:
        """Whether a line's versions can stand beside the stack. One with a marker is taken to."""
        if entry.name == "python":
            return admits_python(entry, self.choice.python)
        if entry.marker or not entry.specifier or matches(entry.name, self.matrix.foreign.gpu_stack):
            return True
        return self.allows("pip", f"{entry.name}{entry.specifier}")

    def made_for_the_stack(self, name: str) -> str:
        """The specifier of a package's releases that go with this stack's frameworks. Empty where any does."""
        for build in self.choice.builds:
            if name in self.matrix.packages.other_halves and name in companion_names(self.matrix, build.framework):
                return half_beside(self.matrix, name, build)
        rows = self.matrix.constraints.values()
        if any(row.package in self.matrix.frameworks and row.when[0].package == name for row in rows):
            return releases_beside(self.matrix, self.choice, name)
        return ""

    def can_have(self, package: str, specifier: SpecifierSet) -> bool:
        """Whether one of those releases suits the stack, and has a wheel for its Python."""
        specifier &= releases_beside(self.matrix, self.choice, package)
        has_wheel = can_meet(specifier) and known_packages().runs_on(package, specifier, self.choice.python)
        return has_wheel and self.allows("pip", f"{package}{specifier}")

    def lost_in_libraries(self, source: Source) -> list[UsedName]:
        """The names of other libraries that no release beside this stack has."""
        lost = []
        for package in library_ranges(source.uses):
            for used in bounding_names(source.uses, package):
                if not any(self.can_have(package, releases) for releases in used.name.ranges):
                    lost.append(used)
        return lost


class _Faults(NamedTuple):
    """What speaks against a release, the gravest first."""

    needs_jit: bool
    broken_requirements: int  # Of the project's lists.
    is_unproven: bool
    lost_names: int  # Of other libraries, whose right releases cannot stand beside it.
    broken_remarks: int  # Of a Dockerfile, or about CUDA.


class StackChooser:
    def __init__(self, matrix: Matrix, source: Source, given: Request) -> None:
        self.matrix, self.source, self.given = matrix, source, given
        self.listing, self.known = source.listing, known_packages()
        self.library_ranges = library_ranges(source.uses)

    def choose(self, wanted: list[FrameworkReleases]) -> Fit | None:
        """An earlier framework has the first choice. None where the machine takes no release of one."""
        bare = replace(self.given, conda=(), pip=(), as_of=wanted[0].day)
        if len(wanted) > 1 and not all(next(self._fits(bare, releases), None) for releases in wanted):
            return None
        fit = next(self._together(bare, wanted), None)
        return fit and replace(fit, request=replace(fit.request, conda=self.given.conda, pip=self.given.pip))

    def _together(self, request: Request, wanted: list[FrameworkReleases]) -> Iterator[Fit]:
        first, *others = wanted
        for fit in self._fits(request, first):
            if others:
                yield from self._together(replace(fit.request, python=request.python), others)
            else:
                yield fit

    def _fits(self, request: Request, releases: FrameworkReleases) -> Iterator[Fit]:
        """With each release that the machine takes, best first."""
        framework = releases.need.framework
        # A package that conda-forge has only for later releases decides where an earlier one can come from.
        deciding = self.listing.find(self.matrix.frameworks[framework].first_on_conda)
        request = replace(request, pip=(*request.pip, *dict.fromkeys(entry.name for entry in deciding)))
        if request.text_of(framework):
            if fit := self._fit(request, releases):
                yield fit
            return
        for tier in releases.tiers():
            faulty = []
            for version in tier:
                fit = self._fit(request.having({framework: str(version)}), releases)
                if fit and any(faults := self._faults(fit, releases)):
                    faulty.append((faults, fit))
                elif fit:
                    yield fit
            yield from (fit for _, fit in sorted(faulty, key=lambda pair: pair[0]))

    def _faults(self, fit: Fit, releases: FrameworkReleases) -> _Faults:
        need, version = releases.need, fit.version_of(releases.need.framework)
        # Where libraries must follow the framework, each step away from the code's time costs more than a proof.
        takes_the_nearest = bool(releases.day and followers_of(self.listing, need.framework))
        # A release that has had to move should move as little as it can, whatever else that changes.
        has_moved = not need.admits(version) or releases.stand_in(version)
        requirements, remarks = (0, 0) if has_moved or takes_the_nearest else self._conflicts(fit)
        return _Faults(
            needs_jit=fit.choice.allow_jit,
            broken_requirements=requirements,
            is_unproven=any(build.unproven for build in fit.choice.builds) and not takes_the_nearest,
            lost_names=0 if takes_the_nearest else len(fit.lost_in_libraries(self.source)),
            broken_remarks=remarks,
        )

    def _conflicts(self, fit: Fit) -> tuple[int, int]:
        """How many of the project's requirements, and how many of its remarks, the stack does not meet."""
        matrix, choice = self.matrix, fit.choice
        cudas = {minor(gpu.cuda) for _, gpu in choice.gpu_builds()}
        requirements, remarks = self._unmet_markers(choice, choice.python), 0
        for entry in self.listing.entries:
            if entry.advised or not entry.specifier or entry.marker or matrix.framework_of(entry.name):
                continue
            if entry.version and matches(entry.name, [*matrix.foreign.cuda, *compatibility().cuda_selectors]):
                remarks += bool(cudas) and minor(entry.version) not in cudas
            elif entry.is_remark:
                remarks += not fit.meets(entry)
            else:
                requirements += not fit.meets(entry)
        for name, ranges in self.library_ranges.items():
            requirements += not any(fit.allows("pip", f"{name}{releases}") for releases in ranges)
        return requirements, remarks

    def _unmet_markers(self, choice: Choice, python: Version) -> int:
        """How many of the frameworks the project asks for, in these releases, only on other Pythons."""
        platform, count = self.matrix.platforms[self.given.platform], 0
        for build in choice.builds:
            lines = self.listing.find(self.matrix.packages.names[build.framework])
            lines = [entry for entry in lines if entry.marker and entry.admits(build.version)]
            count += bool(lines) and not any(applies(entry, platform, python) for entry in lines)
        return count

    def _fit(self, request: Request, releases: FrameworkReleases) -> Fit | None:
        """The stack for a request that names the release, with the best Python and any switch that it needs."""
        choice = Resolver(self.matrix, request).best
        if not choice:
            return None
        fit = Fit(self.matrix, request, choice)
        for python in () if request.python else self._pythons(choice):
            pinned = replace(request, python=short(python))
            other = Resolver(self.matrix, pinned).best
            if other and other.builds == choice.builds:
                fit = Fit(self.matrix, pinned, other)
                break
        if stand_in := releases.stand_in(fit.version_of(releases.need.framework)):
            return replace(fit, request=fit.request.having({stand_in.switch: True}))
        return fit

    def _pythons(self, choice: Choice) -> list[Version]:
        """Best first. Empty where nothing speaks against the resolver's own choice."""
        entries = self.listing.find(["python"])
        if not (entries or self._lacking_wheels(choice.python) or self._unmet_markers(choice, choice.python)):
            return []
        own = next((entry.version for entry in entries if entry.version), choice.python)

        def rank(python: Version) -> tuple[int, ...]:
            excluding = [entry for entry in entries if not admits_python(entry, python)]
            lists_against = sum(not entry.stated for entry in excluding) + self._unmet_markers(choice, python)
            return lists_against, self._lacking_wheels(python), len(excluding), abs(python.minor - own.minor)

        return sorted(self.matrix.pythons, key=rank)

    def _lacking_wheels(self, python: Version) -> int:
        """How many compiled libraries have no wheel for that Python, in the releases that the source needs."""
        count = 0
        for name in self.known.wheels.first:
            specifier = self.library_ranges.get(name, [SpecifierSet()])[0]
            if entry := self.listing.effective(name):
                specifier &= entry.specifier
            count += not self.known.runs_on(name, specifier, python)
        return count


def admits_python(entry: Entry, python: Version) -> bool:
    return can_meet(entry.specifier, f"=={short(python)}.*")


def followers_of(listing: Listing, framework: str) -> list[str]:
    """Its libraries that break on every later release of the framework, and whose requirements do not say so."""
    entries = listing.find(compatibility().followers.get(framework, ()))
    return list(dict.fromkeys(entry.name for entry in entries))
