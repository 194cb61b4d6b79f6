"""Chooses the stack for a request: what is pinned stays, and the rest moves until the rules pass."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from functools import cached_property

from packaging.version import Version

from envgen.facts.cards import platform_implied_by
from envgen.facts.matrix import Matrix
from envgen.frameworks import evaluate, passes
from envgen.model.build import Build, BuildSource
from envgen.model.findings import Finding, errors_in
from envgen.model.packages import Extra
from envgen.model.stack import Choice, Stack
from envgen.model.versions import minor, short, starts_with
from envgen.resolve import candidates, extras, own_packages, patches, toolkits
from envgen.resolve.request import Request
from envgen.resolve.shortages import PYTHON, Shortages
from envgen.resolve.tested import FOR_A_LIMIT, untested_extras
from envgen.resolve.wishes import Wish, applies_here, extras_of, pip_name_of, wishes_of
from envgen.rules.card import needs_jit
from envgen.rules.constraints import caps_giving_way

Builds = tuple[Build, ...]


class Resolver:
    """One request, worked out once. `learned` is what a lock has found: the extras' dependencies, and shortages."""

    def __init__(self, matrix: Matrix, request: Request, learned: Sequence[Extra] = ()) -> None:
        self.matrix = matrix = patches.with_patches(matrix, request, learned)
        platform = request.platform or platform_implied_by(matrix, request.gpus) or matrix.defaults.platform
        self.request = replace(request, platform=platform)
        self.learned = tuple(learned)
        self.target = self.request.target(matrix)
        self.shortages = Shortages.among(learned)
        packages = list(extras_of(request))
        self._last_pythons: list[Version] = []  # The newest that each of some packages runs on.
        self._patches = patches.records_among(learned)
        for extra in learned:
            if extra in self.shortages.specs or extra in self._patches or extra.brought_by == FOR_A_LIMIT:
                continue
            if extra.name == PYTHON:
                self._last_pythons.append(Version(extra.specifier.removeprefix("<=")))
            else:
                packages.append(extra)
        self.extras = [extra for extra in packages if applies_here(matrix, request, extra)]
        self.wishes = wishes_of(matrix, request, self.extras)
        self._python_pin = request.pin("python")
        # What the rules have said of stacks that have no CUDA yet.
        self._verdicts: dict[tuple[Builds, Version | None], bool] = {}
        self._lifted_caps = caps_giving_way(matrix, ((pip_name_of(matrix, e), e.specifier) for e in self.extras))

    def on(self, request: Request) -> "Resolver":
        """A resolver for a changed request."""
        if request == self.request:
            return self
        other = Resolver(self.matrix, request, self.learned if extras_of(request) else self._patches)
        # The search for hints tries hundreds of requests, and most ask the same of the same builds.
        if other._basis_of_verdicts == self._basis_of_verdicts:
            other._verdicts = self._verdicts
        return other

    @property
    def _basis_of_verdicts(self) -> tuple[object, ...]:
        """All that `may_fit` depends on, besides the builds and the Python's pin."""
        request = self.request
        return (
            replace(self.target, driver=None),
            request.allow_jit,
            request.as_of,
            self.extras,
            self.request.own_packages,
            self.shortages,
            self._last_pythons,
        )

    @cached_property
    def best(self) -> Choice | None:
        """The stack that the request gets, or None where it is refused."""
        choice = self.with_added_frameworks
        return None if choice and errors_in(self.conflicts(choice)) else choice

    @cached_property
    def without_extras(self) -> Choice | None:
        """The stack of the frameworks that the options name."""
        return self._first({wish: self.candidates(wish) for wish in self.wishes if not wish.is_added})

    @cached_property
    def with_added_frameworks(self) -> Choice | None:
        """With those that only the extras need."""
        if not (self.without_extras and any(wish.is_added for wish in self.wishes)):
            return self.without_extras
        return self._first(self.options_beside(self.without_extras))

    def options_beside(self, settled: Stack) -> dict[Wish, list[Build]]:
        """The candidates for each wish, beside the stack of the frameworks that the options name.

        An extra moves neither a release that was pinned nor the default one: such a jump must be the user's decision.
        A release that is there only for being the newest that fits makes room.
        """
        options = {wish: self.candidates(wish) for wish in self.wishes}
        for wish, builds in options.items():
            kept = settled.build_of(wish.framework)
            default = self.matrix.defaults.releases.get(wish.framework)
            if kept and (wish.pin or (wish.is_default and default and minor(kept.version) == minor(default))):
                options[wish] = [build for build in builds if build.version == kept.version]
        return options

    def candidates(self, wish: Wish) -> list[Build]:
        builds = candidates.candidates(self.matrix, self.request, wish, self.target)
        return [build for build in builds if wish.pin or not self.shortages.lacks(build)]

    def conflicts(self, choice: Choice) -> list[Finding]:
        """What speaks against the extra packages beside a stack."""
        findings = list(extras.conflicts(self.matrix, self.extras, choice, self.target))
        if not errors_in(findings):
            findings += untested_extras(self.matrix, choice, self.extras)
        return findings

    def choices(self, options: dict[Wish, list[Build]]) -> Iterator[Choice]:
        """Every stack that can be made of one build for each wish, best first."""
        if not passes(self.matrix, Stack(), self.target):
            return  # The machine itself is at fault, as with a driver that is older than the card.
        ranks = {
            build: candidates.rank(self.request, wish, build, is_alone=len(options) == 1)
            for wish, own in options.items()
            for build in own
        }
        for rank in sorted(set(ranks.values())):
            allowed = [[build for build in own if ranks[build] <= rank] for own in options.values()]
            if len(allowed) > 1:
                allowed = [[build for build in own if self._fits_the_pins(build)] for own in allowed]
            for builds in self._combinations((), allowed):
                is_new = max(ranks[build] for build in builds) == rank
                if is_new and (choice := self.choose(builds)):
                    yield choice

    def choose(self, builds: Builds) -> Choice | None:
        """The best stack around those builds."""
        if not self.may_fit(builds):
            return None
        for attempt in toolkits.attempts(self.matrix, self.request, self._base(builds), self.target):
            if not attempt.obstacle and passes(self.matrix, attempt.stack, self.target):
                return replace(attempt.stack, allow_jit=needs_jit(self.matrix, attempt.stack, self.target))
        return None

    def obstacles(self, builds: Builds) -> list[Finding]:
        """Why `choose` finds nothing: the errors of the stack that comes closest."""
        base = self._base(builds)
        errors = errors_in(evaluate(self.matrix, base, self.target))
        if python_errors := own_packages.python_errors(self.request, base):
            return errors + python_errors
        if errors and not (self.request.cuda or self.request.cudnn):
            return errors
        found = []
        for attempt in toolkits.attempts(self.matrix, self.request, base, self.target):
            broken = errors_in(evaluate(self.matrix, attempt.stack, self.target))
            found.append(broken or ([attempt.obstacle] if attempt.obstacle else []))
        return min(found, key=len, default=errors)

    def may_fit(self, builds: Builds) -> bool:
        """Whether the rules pass before a CUDA is chosen."""
        key = (builds, self._python_pin)
        if key not in self._verdicts:
            # Another CUDA than a build's own may ask less of the driver, so the driver is judged later.
            base, target = self._base(builds), replace(self.target, driver=None)
            is_excluded = own_packages.excluding(self.request, base.python)
            self._verdicts[key] = not is_excluded and passes(self.matrix, base, target)
        return self._verdicts[key]

    def _fits_the_pins(self, build: Build) -> bool:
        """Whether a build could run on the CUDA and cuDNN that are pinned. If not, no other beside it will help."""
        if not self.may_fit((build,)):
            return False
        cuda, cudnn = (_if_it_has_a_minor(self.request.pin(key)) for key in ("cuda", "cudnn"))
        alone = replace(self._base((build,)), cuda=cuda, cudnn=cudnn)
        return not (cuda or cudnn) or passes(self.matrix, alone, replace(self.target, driver=None))

    def _first(self, options: dict[Wish, list[Build]]) -> Choice | None:
        """A native stack wherever there is one, even when JIT is allowed."""
        fallback = None
        for choice in self.choices(options):
            if not choice.allow_jit:
                return choice
            fallback = fallback or choice
        return fallback

    def _combinations(self, chosen: Builds, remaining: list[list[Build]]) -> Iterator[Builds]:
        if not remaining:
            yield chosen
            return
        for build in remaining[0]:
            # Judging each pair once spares trying the hundreds of thousands of triples.
            if all(self.may_fit((other, build)) for other in chosen):
                yield from self._combinations((*chosen, build), remaining[1:])

    def _base(self, builds: Builds) -> Choice:
        python = self._python(builds)
        return Choice(builds=builds, python=python, allow_jit=self.request.allow_jit, lifted_caps=self._lifted_caps)

    def _python(self, builds: Builds) -> Version:
        """The newest that the builds share. Where they share none, one that the rules will object to."""
        pin = self._python_pin
        if pin and len(pin.release) > 1:
            return pin
        first, *others = (build.pythons_on(self.request.platform) for build in builds)
        shared = [python for python in first if all(python in pythons for pythons in others)] or list(first)
        shared = [python for python in shared if not pin or starts_with(python, pin)]
        shared = [python for python in shared if not own_packages.excluding(self.request, python)]
        if not shared:
            return pin or first[-1]
        newest = min(self._newest_pythons(builds))
        return max((python for python in shared if python <= newest), default=shared[0])

    def _newest_pythons(self, builds: Builds) -> Iterator[Version]:
        """The usual limit, the channel's, that of each package whose wheels end early, and that of the day."""
        yield self.matrix.defaults.newest_python
        yield from self._last_pythons
        if (python := self.shortages.newest_python) and any(build.source == BuildSource.CONDA for build in builds):
            yield python
        asked = [pip_name_of(self.matrix, extra) for extra in self.extras]
        for build in builds:
            for name in (*asked, *build.bundled):
                if python := self.matrix.companion_pythons.get(name, {}).get(short(build.version)):
                    yield python
        if self.request.as_of:
            yield self.matrix.python_in_use(date.fromisoformat(self.request.as_of)) or min(self.matrix.pythons)


def _if_it_has_a_minor(pin: Version | None) -> Version | None:
    """To the rules a bare major means its newest minor, but as a pin it admits every one."""
    return pin if pin and len(pin.release) > 1 else None
