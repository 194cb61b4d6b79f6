"""Carries a source's other packages into the request. Each is kept, changed or left out, and the account says which."""

from packaging.specifiers import Specifier, SpecifierSet

from envgen.model.build import Build
from envgen.model.codes import SourceCode
from envgen.model.specs import can_meet
from envgen.model.text import listed
from envgen.model.versions import matches, requirement_name
from envgen.project.from_source.account import Account
from envgen.project.from_source.fit import Fit, library_ranges
from envgen.project.from_source.spelling import Speller, Spelling, own_name
from envgen.project.from_source.used_names import bounding_names, lines_of, spelled
from envgen.resolve.request import Request
from envgen.resolve.values import clean_value
from envgen.resolve.wishes import extras_of
from envgen.sources.known import comes_with_python, known_packages
from envgen.sources.listing import Entry, evidence_of
from envgen.sources.merge import same_package
from envgen.sources.source import Source


class Carrier:
    """`moved` are the frameworks that are not in the release which the source was written for."""

    def __init__(self, source: Source, fit: Fit, moved: set[str], account: Account) -> None:
        self.source, self.fit, self.account = source, fit, account
        self.matrix, self.known = fit.matrix, known_packages()
        self.speller = Speller(source.listing, fit, moved)
        self.is_export = source.listing.is_export
        self.ranges = library_ranges(source)

    def carry(self) -> Request:
        """The fit's request with every package that can be had. What it names already is the user's own word."""
        request = self.fit.request
        options = {same_package(self.matrix.pip_name(extra.name)) for extra in extras_of(request)}
        by_package: dict[str, list[Entry]] = {}
        for entry in self.source.listing.entries:
            by_package.setdefault(same_package(entry.name), []).append(entry)
        by_package.pop("python", None)

        for package, entries in by_package.items():
            reason = "replaced by your options" if package in options else self._reason_to_leave_out(entries)
            if reason:
                for entry in entries:
                    self.account.leave_out(reason, own_name(entry))
                continue
            # Lines with markers are alternatives, and each stands by itself.
            groups = [[entry] for entry in entries if entry.marker]
            if plain := [entry for entry in entries if not entry.marker]:
                groups.insert(0, plain)
            for group in groups:
                request = self._with_package(request, group)
        return self._with_forgotten_bounds(request)

    def _with_forgotten_bounds(self, request: Request) -> Request:
        """An old pin beside the dependencies of a later day may break, where its author set no upper bound."""
        extras = extras_of(request)
        named = {extra.name for extra in extras}
        for extra in extras:
            for mended_in, bound in self.known.forgotten_bounds.get(extra.name, {}).items():
                is_needed = not can_meet(extra.specifier, f">={mended_in}") and requirement_name(bound) not in named
                if is_needed and self.fit.allows("pip", bound):
                    named.add(requirement_name(bound))
                    self.account.take(f"{bound}, since imports fail otherwise beside {extra.text}")
                    request = request.having({"pip": (*request.pip, bound)})
        return request

    def _reason_to_leave_out(self, entries: list[Entry]) -> str:
        foreign, entry = self.matrix.foreign, entries[0]
        framework = self.matrix.framework_of(entry.name)
        if framework and self.fit.choice.build_of(framework):
            return "replaced by envgen's stack"
        if matches(entry.name, ["pip", *foreign.gpu_stack, *foreign.cuda, *self.known.selectors]):
            return "replaced by envgen's stack"
        if all(one.constraint for one in entries):
            return "only constrained, and not asked for"
        if entry.manager == "pip" and not entry.url and comes_with_python(entry.name, self.fit.choice.python):
            return "comes with Python"
        if build := self._build_that_brings(entry):
            return f"comes with {build.title}"
        for platform, packages in foreign.only_on.items():
            if platform != self.fit.request.platform and matches(entry.name, packages):
                return "for another platform"
        if self.is_export and self._is_system_library(entry):
            return "system libraries, which conda chooses again"
        return ""

    def _build_that_brings(self, entry: Entry) -> Build | None:
        """The default framework has parts and dependencies that people list, though only it can choose them."""
        foreign = self.matrix.foreign
        is_asked_for = self.source.uses or not self.is_export
        if (is_asked_for and entry.name in self.known.distributions) or self.fit.made_for_the_stack(entry.name):
            return None
        is_dependency = self.is_export and matches(entry.name, foreign.tensorflow_dependencies)
        if is_dependency or matches(entry.name, foreign.tensorflow_parts):
            return self.fit.choice.build_of(self.matrix.defaults.framework)
        return None

    def _is_system_library(self, entry: Entry) -> bool:
        if entry.manager != "conda" or entry.name in self.known.distributions - {"setuptools"}:
            return False
        foreign = self.matrix.foreign
        is_named_so = entry.name.startswith("lib") and "py" not in entry.build
        return is_named_so or any(matches(entry.name, names) for names in (foreign.system, *foreign.only_on.values()))

    def _with_package(self, request: Request, entries: list[Entry]) -> Request:
        spelling = self.speller.spell(entries)
        if not spelling:
            message = f"{entries[0].text} cannot be installed with {listed(self.fit.choice.builds)}, and is left out."
            self.account.warn(SourceCode.LEFT_OUT, message, evidence_of(*entries))
            return request
        self._tell(entries, spelling)
        if needed := self.known.by_hand.get(entries[0].name):
            message = f"{entries[0].name} cannot be imported until you install {needed}. No lock can bring that."
            self.account.warn(SourceCode.BY_HAND, message, evidence_of(*entries))
        manager, text = spelling.manager, self._within_names(entries[0], spelling)
        texts = (*getattr(request, manager), clean_value(self.matrix, manager, text))
        return request.having({manager: tuple(dict.fromkeys(texts))})

    def _tell(self, entries: list[Entry], spelling: Spelling) -> None:
        changed = [entry for entry in entries if not _is_kept(entry, spelling)]
        for entry in changed:
            where = f" from {spelling.manager}" if entry.manager != spelling.manager else ""
            self.account.change(f"{entry.text} -> {spelling.text}{where}", entry.evidence)
        if not changed and self.source.uses:
            if bound := next((entry for entry in reversed(entries) if entry.needed_for), None):
                self.account.take(f"{spelling.text}, for {bound.needed_for}", bound.evidence)
            else:
                grounds = ", which is imported" if entries[0].imported else ""
                self.account.take(spelling.text + grounds, entries[0].evidence)

    def _within_names(self, entry: Entry, spelling: Spelling) -> str:
        """The same requirement, held to the releases that have the names which the code uses."""
        package = entry.name
        if package not in self.ranges or entry.url or entry.marker:
            return spelling.text
        own, used = _specifier_of(spelling), bounding_names(self.source.uses, package)

        def is_possible(releases: SpecifierSet) -> bool:
            return can_meet(own, releases) and self.fit.can_have(package, releases)

        releases = next(filter(is_possible, self.ranges[package]), None)
        if releases is None:
            absent = [one for one in used if not any(map(is_possible, one.name.ranges))] or list(used)
            lacking = f"{spelling.text} beside {listed(self.fit.choice.builds)}"
            message = f"The code uses {listed(spelled(absent))}, which {lacking} does not have."
            self.account.warn(SourceCode.NAME_GONE, message, lines_of(absent))
            return spelling.text

        bounded = own
        for clause in sorted(releases, key=str):
            if self._is_needed(clause, own):
                cause = [one for one in used if any(clause in list(specifier) for specifier in one.name.ranges)]
                self.account.take(f"{package}{clause}, for {listed(spelled(cause)[:3])}", lines_of(cause))
                bounded &= str(clause)
        return spelling.text if bounded == own else f"{package}{bounded}"

    def _is_needed(self, bound: Specifier, own: SpecifierSet) -> bool:
        """Whether the lock could otherwise take a release beyond it. Only a day keeps it from the newest."""
        if bound.operator == "<":
            return can_meet(own, f">={bound.version}")
        return bool(self.fit.request.as_of) and can_meet(own, f"<{bound.version}")


def _specifier_of(spelling: Spelling) -> SpecifierSet:
    (extra,) = extras_of(Request().having({spelling.manager: (spelling.text,)}))
    return SpecifierSet(extra.specifier)


def _is_kept(entry: Entry, spelling: Spelling) -> bool:
    """Whether the spelling asks the same manager for the same package, and for nothing that the line excludes."""
    if entry.manager != spelling.manager or requirement_name(own_name(entry)) != requirement_name(spelling.text):
        return False
    if entry.url:
        return entry.url in spelling.text
    asked = _specifier_of(spelling)
    is_exact = any(clause.operator == "==" and "*" not in clause.version for clause in asked)
    return set(entry.specifier) <= set(asked) or (is_exact and can_meet(entry.specifier, asked))
