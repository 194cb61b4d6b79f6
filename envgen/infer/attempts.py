"""The requests for a project, best first. Some of what it asks for proves impossible only in a lock."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, timedelta
from typing import TYPE_CHECKING

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.facts.system import system_packages
from envgen.infer.convert import convert
from envgen.infer.lookups import (
    RequirementsOf,
    bounds_on_frameworks,
    meets,
    not_from_an_index,
    pythons_of,
    third_party_names,
    unmet,
    with_bound,
)
from envgen.infer.stack import admits_python
from envgen.model.build import BuildSource
from envgen.model.codes import LockCode, SourceCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.packages import Extra
from envgen.model.specs import parse_pip
from envgen.model.text import listed
from envgen.model.versions import matches, short
from envgen.resolve.request import Request
from envgen.resolve.resolver import Resolver
from envgen.resolve.wishes import extras_of
from envgen.sources.imports import distributions_imported
from envgen.sources.listing import joint_specifier
from envgen.sources.merge import same_package
from envgen.sources.source import Source

if TYPE_CHECKING:
    from envgen.releases.bounds import Bound, NameUse

MOST_CHANGES = 8  # Each costs a lock.
A_YEAR = timedelta(days=365)


@dataclass
class Attempts:
    """The requests for one source and one machine. What the user has typed is in `given`, and never gives way."""

    matrix: Matrix
    source: Source
    given: Request
    infer_day: bool
    flags: Sequence[str] = ()  # The other typed options, for hints.
    _lacking: dict[str, set[Version]] = field(default_factory=dict)  # The releases that are not tried again.
    _failed_releases: dict[str, list[str]] = field(default_factory=dict)  # Those of them that were tried, in order.
    _notes: list[Finding] = field(default_factory=list)
    _stack_changes: list[Finding] = field(default_factory=list)
    _package_changes: list[Finding] = field(default_factory=list)  # Beside another stack they may not be needed.
    _rewritten: dict[str, str] = field(default_factory=dict)  # Their requirements, each with its new text or none.
    _looked_up: dict[str, "Bound"] = field(default_factory=dict)  # By their requirements.
    _tries: int = 0
    _has_tried_later_date: bool = False
    _before_later_date: tuple[Request, list[Finding], Finding] | None = None  # With its notes and its failure.

    def first(self) -> Request:
        request, self._notes = self._converted(self.given)
        return request

    @property
    def findings(self) -> list[Finding]:
        """All that there is to say of the latest request, and nothing that held only for an earlier one."""
        return [*self._notes, *self._stack_changes, *self._package_changes]

    def after(self, request: Request, failure: Finding, requirements_of: RequirementsOf) -> Request | None:
        """The next request after one that failed to lock. None where nothing may give way.

        `requirements_of` tells what a release requires. Only the caller may ask an index.
        """
        if self._tries == MOST_CHANGES:
            return None
        self._tries += 1
        if self._before_later_date:  # That did not help, so the project's own date is kept.
            request, self._notes, failure = self._before_later_date
            self._before_later_date = None
            self._stack_changes.pop()
            self.given = replace(self.given, as_of=None)
        following = (
            self._with_another_release(request, failure)
            or self._without_a_spare_package(request, failure)
            or self._without_a_looked_up_bound(request, failure)
            or self._with_the_framework_that_a_pin_requires(request, failure, requirements_of)
        )
        if request.as_of:  # Without a date, what gives way would jump to today's release.
            following = (
                following
                or self._with_another_python(request, failure)
                or self._with_a_later_date(request, failure)
                or self._without_a_bound(request, failure)
                or self._without_a_notebooks_package(request, failure)
            )
        return following

    def without_pin(self, request: Request, package: str) -> Request | None:
        """As `after`, for a pinned release that cannot be imported beside the rest. None where the user typed it."""
        return self._without_a_bound(request, Finding(LockCode.LOCK_FAILED, "error", "", about=(package,)))

    def having(self, options: Mapping[str, str | bool], *, may_break: bool) -> "tuple[Attempts, Request] | None":
        """A new start, as if those options had been typed too. None where one was, or the project rules them out."""
        if options.keys() & self.given.given().keys():
            return None
        other = Attempts(self.matrix, self.source, self.given.having(options), self.infer_day, self.flags)
        try:
            request = other.first()
        except EnvgenError:
            return None
        return (other, request) if may_break or _count_warnings(other._notes) <= _count_warnings(self._notes) else None

    def go_on_from(self, other: "Attempts") -> None:
        """Takes over the state of a new start that `having` gave."""
        vars(self).update(vars(other))

    def uses(self) -> "list[NameUse]":
        """The names to look up in the releases that a lock has chosen."""
        return third_party_names(self.source)

    def with_bounds(
        self, request: Request, bounds: "Sequence[Bound]", pythons: Mapping[str, Sequence[str]]
    ) -> Request | None:
        """As `after`, for the bounds that a lock breaks. None where none of them is new.

        They count as the project's requirements, so they can move a framework or a Python that was not typed. One that
        cannot hold gets a warning. `pythons` has, by package, the wheel tags of the nearest release within its bound.
        """
        self._before_later_date = None  # It has been locked.
        elsewhere = not_from_an_index(self.source.listing)
        new = [one for one in bounds if one.requirement not in self._looked_up]
        new = [one for one in new if same_package(one.package) not in elsewhere]
        for bound in new:
            self._looked_up[bound.requirement] = bound
            source = with_bound(self.matrix, self.source, bound)
            following = source and self._within(request, source, bound, pythons_of(pythons.get(bound.package, ())))
            if following:
                request = following
            else:  # The user can overrule a list, but not the machine.
                self._stack_changes.append(
                    unmet(bound, can_be_typed=not (source or self.matrix.framework_of(bound.package)))
                )
        return request if new else None

    def _within(self, request: Request, source: Source, bound: "Bound", pythons: list[Version]) -> Request | None:
        """The request for a source that has one more bound, or None where that cannot hold.

        `pythons` are those that its wheels need, the best first. Empty where any will do.
        """
        choice = Resolver(self.matrix, request).best
        candidates = [self.given]
        if choice and choice.python not in pythons and not self.given.python:
            allowed = [short(python) for python in pythons if self._lists_admit(python)]
            candidates = [*(replace(self.given, python=python) for python in allowed), self.given]
        source_before, self.source = self.source, source
        for given in candidates:
            try:
                following, notes = self._converted(given)
            except EnvgenError:
                continue
            # No other requirement of the project gives way to this one.
            if meets(self.matrix, following, bound) and _count_warnings(notes) <= _count_warnings(self._notes):
                self.given, self._notes = given, notes
                return _rewritten(following, self._rewritten)
        self.source = source_before
        return None

    def _with_the_framework_that_a_pin_requires(
        self, request: Request, failure: Finding, requirements_of: RequirementsOf
    ) -> Request | None:
        """A pin such as xformers==0.0.20 beats a framework which only the date or a remark has chosen."""
        for extra in self._blamed(request, failure):
            for bound in bounds_on_frameworks(self.matrix, request, extra, requirements_of):
                source = with_bound(self.matrix, self.source, bound)
                if following := source and self._within(request, source, bound, []):
                    return following
        return None

    def _without_a_looked_up_bound(self, request: Request, failure: Finding) -> Request | None:
        """The last bound that a lookup set on a package which cannot be locked."""
        for bound in reversed(self._looked_up.values()):
            entries = self.source.listing.entries
            kept = [entry for entry in entries if not (entry.needed_for and entry.text == bound.requirement)]
            if bound.package in failure.about and len(kept) < len(entries):
                self.source = replace(self.source, listing=replace(self.source.listing, entries=kept))
                request, self._notes = self._converted(self.given)
                self._stack_changes.append(unmet(bound, can_be_typed=False))
                return _rewritten(request, self._rewritten)
        return None

    def _lists_admit(self, python: Version) -> bool:
        entries = [entry for entry in self.source.listing.find(["python"]) if not entry.stated]
        return python in self.matrix.pythons and all(admits_python(entry, python) for entry in entries)

    def with_constraints(self, request: Request, locked: Mapping[str, str]) -> Request | None:
        """The request with the project's constraints that a lock breaks, or None. `locked` has versions by name.

        A constraint limits a package only if something else brings it in, and only a lock shows that.
        """
        named = {extra.name for extra in extras_of(request)}
        constraints = [entry for entry in self.source.listing.entries if entry.constraint and not entry.marker]
        added = []
        for name in sorted({entry.name for entry in constraints}.intersection(locked) - named):
            versions = joint_specifier(entry for entry in constraints if entry.name == name)
            is_stack = self.matrix.framework_of(name) or matches(name, self.matrix.foreign.gpu_stack)
            if not is_stack and not versions.contains(locked[name], prereleases=True):
                added.append(f"{name}{versions}")
        if not added:
            return None
        message = f"Added {listed(added)}, which the project's constraints require of its dependencies."
        self._package_changes.append(Finding(SourceCode.CHANGED, "note", message))
        return replace(request, pip=(*request.pip, *added))

    def _with_another_release(self, request: Request, failure: Finding) -> Request | None:
        """A channel or a partial mirror may lack a framework's release, or a part of it such as torchvision."""
        blamed = set(map(self.matrix.framework_of, failure.about))
        blamed |= {name for name, facts in self.matrix.frameworks.items() if set(facts.bundled) & set(failure.about)}
        inferred = [name for name, _ in request.frameworks if name in blamed and not self.given.text_of(name)]
        if not inferred or failure.code != LockCode.LOCK_FAILED:
            return None
        framework, version = inferred[0], Version(request.text_of(inferred[0]) or "")
        if framework in self._lacking:  # After two, the rest are unlikely to be there, and each try takes long.
            self._lacking[framework] |= self._not_from_pypi(request, framework)
        self._lacking.setdefault(framework, set()).add(version)
        try:
            request, notes = self._converted(self.given)
        except EnvgenError:
            return None
        title = self.matrix.frameworks[framework].title
        failed = self._failed_releases.setdefault(framework, [])
        failed.append(str(version))
        # One message for all of them.
        self._stack_changes = [one for one in self._stack_changes if one.about != (framework,)]
        message = f"{title} {listed(failed)} could not be locked, so {request.text_of(framework)} was tried instead."
        self._start_again(notes, message, about=(framework,))
        return request

    def _not_from_pypi(self, request: Request, framework: str) -> set[Version]:
        """The releases that this machine would get from conda's channel, or from the framework's own index."""
        machine = replace(self.given, platform=request.platform, frameworks=(), conda=(), pip=())
        versions = set()
        for version in {build.version for build in self.matrix.builds(framework)}:
            choice = Resolver(self.matrix, machine.having({framework: str(version)})).best
            build = choice.build_of(framework) if choice else None
            if build and build.source != BuildSource.PYPI:
                versions.add(version)
        return versions

    def _with_a_later_date(self, request: Request, failure: Finding) -> Request | None:
        """A lower limit that the project states counts for more than a framework which only the date has chosen."""
        limited = [extra for extra in self._blamed(request, failure) if ">" in extra.specifier]
        if not limited or self.given.as_of or self._has_tried_later_date:
            return None
        self._has_tried_later_date = True
        later = min(date.fromisoformat(request.as_of or "") + A_YEAR, date.today()).isoformat()
        try:
            following, notes = self._converted(replace(self.given, as_of=later))
        except EnvgenError:
            return None
        if (following.frameworks, following.python) == (request.frameworks, request.python):
            return None
        self._before_later_date = request, self._notes, failure
        self.given = replace(self.given, as_of=later)
        message = f"{limited[0].text} does not fit the packages of {request.as_of}. Using packages from {later}."
        self._start_again(notes, message)
        return following

    def _with_another_python(self, request: Request, failure: Finding) -> Request | None:
        """A pin says more than a Python that only the date has chosen."""
        pinned = [extra for extra in self._blamed(request, failure) if extra.specifier]
        if not failure.python or not pinned or self.given.python:
            return None
        if not self._lists_admit(Version(failure.python)):
            return None
        given = replace(self.given, python=failure.python)
        try:
            following, notes = self._converted(given)
        except EnvgenError:
            return None
        if following.frameworks != request.frameworks:
            return None
        self.given = given  # So it changes only once.
        self._start_again(notes, f"{pinned[0].text} has wheels for Python {failure.python}, so that Python is used.")
        return following

    def _converted(self, given: Request) -> tuple[Request, list[Finding]]:
        return convert(
            self.matrix, self.source, given, infer_day=self.infer_day, flags=self.flags, lacking=self._lacking
        )

    def _start_again(self, notes: list[Finding], message: str, about: tuple[str, ...] = ()) -> None:
        self._notes, self._package_changes, self._rewritten = notes, [], {}
        self._stack_changes.append(Finding(SourceCode.CHANGED, "warning", message, about=about))

    def _without_a_bound(self, request: Request, failure: Finding) -> Request | None:
        """A frozen list may name a build that no index has, or one that the moved framework excludes."""
        bounded = [extra for extra in self._blamed(request, failure) if extra.specifier and not extra.brought_by]
        if not bounded:
            return None
        extra = min(bounded, key=lambda extra: "==" not in extra.specifier)  # An exact version is the likeliest cause.
        bare = _without_bounds(extra)
        version = f"the version of {request.as_of}, or the first later one" if request.as_of else "the newest version"
        message = (
            f"{extra.text} cannot be locked with the rest, so it is changed to {bare}: "
            f"{version} that fits. The code may fail with it."
        )
        self._package_changes.append(Finding(SourceCode.CHANGED, "warning", message))
        self._rewritten[extra.text] = bare
        return _rewritten(request, self._rewritten)

    def _without_a_spare_package(self, request: Request, failure: Finding) -> Request | None:
        """A library of the system may be there already. And a command needs no package that it never imports."""
        imported = set(map(same_package, distributions_imported(self.source.uses)))
        for extra in self._blamed(request, failure):
            if extra.manager == "conda" and extra.name in system_packages():
                message = f"{extra.text} cannot be locked, and is left out. Your system must provide it."
            elif self.source.starts and same_package(extra.name) not in imported and not extra.brought_by:
                message = f"{extra.text} cannot be locked, and is left out. The command does not import it."
            else:
                continue
            self._package_changes.append(Finding(SourceCode.LEFT_OUT, "warning", message))
            self._rewritten[extra.text] = ""
            return _rewritten(request, self._rewritten)
        return None

    def _without_a_notebooks_package(self, request: Request, failure: Finding) -> Request | None:
        """A notebook may install what only its own host has. That must not keep the scripts from running."""
        uses = self.source.uses
        if not any(line.file.endswith(".py") for use in uses for line in use.evidence):
            return None
        for extra in self._blamed(request, failure):
            imports = [use for use in uses if extra.name in distributions_imported([use])]
            lines = [line for entry in self.source.listing.find([extra.name]) for line in entry.evidence]
            lines += [line for use in imports for line in use.evidence]
            if lines and all(line.file.endswith(".ipynb") for line in lines):
                message = f"{extra.text} cannot be locked, and is left out. The notebooks that name it will not run."
                self._package_changes.append(Finding(SourceCode.LEFT_OUT, "warning", message, evidence=tuple(lines)))
                self._rewritten[extra.text] = ""
                return _rewritten(request, self._rewritten)
        return None

    def _blamed(self, request: Request, failure: Finding) -> list[Extra]:
        typed = extras_of(self.given)
        return [extra for extra in extras_of(request) if extra.name in failure.about and extra not in typed]


def _rewritten(request: Request, changes: Mapping[str, str]) -> Request:
    """The request with each requirement in `changes` replaced by its new text, or left out where that is empty."""
    for old, new in changes.items():
        conda = [new if text == old else text for text in request.conda]
        pip = [new if text == old else text for text in request.pip]
        request = replace(request, conda=tuple(filter(None, conda)), pip=tuple(filter(None, pip)))
    return request


def _count_warnings(findings: list[Finding]) -> int:
    """With each of their lines, because one warning may stand for several changes."""
    return sum(1 + len(finding.evidence) for finding in findings if finding.severity == "warning")


def _without_bounds(extra: Extra) -> str:
    if extra.manager == "conda":
        channel, separator, _ = extra.text.rpartition("::")
        return channel + separator + extra.name
    requirement = parse_pip(extra.text)
    extras = f"[{','.join(sorted(requirement.extras))}]" if requirement.extras else ""
    marker = f"; {requirement.marker}" if requirement.marker else ""
    return requirement.name + extras + marker
