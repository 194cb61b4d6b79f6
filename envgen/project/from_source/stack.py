"""Chooses the frameworks' releases and the Python: as near to the source as the machine allows."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.model.specs import can_meet
from envgen.model.stack import Choice
from envgen.model.versions import matches, minor, short
from envgen.project.from_source.fit import Fit, library_ranges
from envgen.project.from_source.releases import Releases
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from envgen.sources.known import known_packages
from envgen.sources.listing import Entry, Listing
from envgen.sources.source import Source


class _Faults(NamedTuple):
    """What speaks against a release, the gravest first."""

    needs_jit: bool
    is_unproven: bool
    lost_names: int  # Of other libraries, whose right releases cannot stand beside it.
    clashes: int  # With the source's other bounds.


class StackChooser:
    def __init__(self, matrix: Matrix, source: Source, given: Request) -> None:
        self.matrix, self.source, self.given = matrix, source, given
        self.listing, self.known = source.listing, known_packages()
        self.library_ranges = library_ranges(source)

    def choose(self, wanted: list[Releases]) -> Fit | None:
        """An earlier framework has the first choice. None where the machine takes no release of one."""
        bare = replace(self.given, conda=(), pip=(), as_of=wanted[0].day)
        if len(wanted) > 1 and not all(next(self._fits(bare, releases), None) for releases in wanted):
            return None
        fit = next(self._together(bare, wanted), None)
        return fit and replace(fit, request=replace(fit.request, conda=self.given.conda, pip=self.given.pip))

    def _together(self, request: Request, wanted: list[Releases]) -> Iterator[Fit]:
        first, *others = wanted
        for fit in self._fits(request, first):
            if others:
                yield from self._together(replace(fit.request, python=request.python), others)
            else:
                yield fit

    def _fits(self, request: Request, releases: Releases) -> Iterator[Fit]:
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

    def _faults(self, fit: Fit, releases: Releases) -> _Faults:
        need, version = releases.need, fit.version_of(releases.need.framework)
        # Where libraries must follow the framework, each step away from the code's time costs more than a proof.
        takes_the_nearest = bool(releases.day and followers_of(self.listing, need.framework))
        # A release that has had to move should move as little as it can, whatever else that changes.
        has_moved = not need.admits(version) or releases.stand_in(version)
        return _Faults(
            needs_jit=fit.choice.allow_jit,
            is_unproven=any(build.unproven for build in fit.choice.builds) and not takes_the_nearest,
            lost_names=0 if takes_the_nearest else len(fit.lost_in_libraries(self.source)),
            clashes=0 if has_moved or takes_the_nearest else self._clashes(fit),
        )

    def _clashes(self, fit: Fit) -> int:
        matrix, choice = self.matrix, fit.choice
        cudas = {minor(gpu.cuda) for _, gpu in choice.gpu_builds()}
        count = 0
        for entry in self.listing.entries:
            if entry.advised or not entry.specifier or entry.marker or matrix.framework_of(entry.name):
                continue
            if entry.name == "python":
                count += not admits_python(entry, choice.python)
            elif entry.version and matches(entry.name, [*matrix.foreign.cuda, *self.known.cuda_selectors]):
                count += bool(cudas) and minor(entry.version) not in cudas
            elif not matches(entry.name, matrix.foreign.gpu_stack):
                count += not fit.allows("pip", f"{entry.name}{entry.specifier}")
        for name, ranges in self.library_ranges.items():
            count += not any(fit.allows("pip", f"{name}{releases}") for releases in ranges)
        return count

    def _fit(self, request: Request, releases: Releases) -> Fit | None:
        """The stack for a request that names the release, with the best Python and any stand-in that it needs."""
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
        if not entries and not self._lacking_wheels(choice.python):
            return []
        own = next((entry.version for entry in entries if entry.version), choice.python)

        def rank(python: Version) -> tuple[int, ...]:
            excluding = [entry for entry in entries if not admits_python(entry, python)]
            lists_against = sum(not entry.stated for entry in excluding)
            return lists_against, self._lacking_wheels(python), len(excluding), abs(python.minor - own.minor)

        return sorted(self.matrix.pythons, key=rank)

    def _lacking_wheels(self, python: Version) -> int:
        """How many compiled libraries have no wheel for that Python, in the releases that the source needs."""
        count = 0
        for name in self.known.first_wheels:
            specifier = self.library_ranges.get(name, [SpecifierSet()])[0]
            if entry := self.listing.effective(name):
                specifier &= entry.specifier
            count += not self.known.runs_on(name, specifier, python)
        return count


def admits_python(entry: Entry, python: Version) -> bool:
    return can_meet(entry.specifier, f"=={short(python)}.*")


def followers_of(listing: Listing, framework: str) -> list[str]:
    """Its libraries that break on every later release of the framework, and whose requirements do not say so."""
    entries = listing.find(known_packages().followers.get(framework, ()))
    return list(dict.fromkeys(entry.name for entry in entries))
