"""Puts a project's other packages into the request. Each is kept, changed or left out, and the notes say which."""

import re

from packaging.specifiers import Specifier, SpecifierSet

from envgen.infer.compatibility import compatibility
from envgen.infer.frameworks import without_builds
from envgen.infer.notes import Notes
from envgen.infer.origins import Origins
from envgen.infer.requirements import Requirement, RequirementWriter, own_name
from envgen.infer.stack import Fit
from envgen.infer.used_names import bounding_names, library_ranges, lines_of, spelled
from envgen.model.build import Build
from envgen.model.codes import SourceCode
from envgen.model.specs import can_meet
from envgen.model.text import listed
from envgen.model.versions import matches, requirement_name
from envgen.resolve.request import Request
from envgen.resolve.values import clean_value
from envgen.resolve.wishes import extras_of
from envgen.sources.known import comes_with_python, known_packages
from envgen.sources.listing import Entry, evidence_of
from envgen.sources.merge import same_package
from envgen.sources.references import is_remote
from envgen.sources.source import Source

_REPLACED = "replaced by envgen's stack"


class PackageChooser:
    """`moved` are the frameworks that are not in the release which the project was written for."""

    def __init__(self, source: Source, fit: Fit, moved: set[str], notes: Notes) -> None:
        self.source, self.fit, self.notes = source, fit, notes
        self.matrix, self.known, self.table = fit.matrix, known_packages(), compatibility()
        self.origins = Origins(fit.matrix, source.listing, notes)
        self.writer = RequirementWriter(source.listing, fit, moved, self.origins)
        self.is_export = source.listing.is_export
        self.ranges = library_ranges(source.uses)

    def request(self) -> Request:
        """The fit's request with every package that can be had. What it names already is the user's own word."""
        request = self.origins.with_local_packages(self.fit)
        options = {same_package(self.matrix.pip_name(extra.name)) for extra in extras_of(request)}
        by_package: dict[str, list[Entry]] = {}
        for entry in self.source.listing.entries:
            if entry.name != "python" and same_package(entry.name) not in self.origins.withheld:
                by_package.setdefault(same_package(entry.name), []).append(entry)

        for package, entries in by_package.items():
            reason = "replaced by your options" if package in options else self._reason_to_leave_out(entries)
            if reason:
                for entry in entries:
                    is_news = not entry.imported and (reason != _REPLACED or bool(entry.url))
                    self.notes.leave_out(reason, own_name(entry), is_package=is_news)
                continue
            for group in _alternatives(entries):
                request = self._with_package(request, group)
        return self.origins.with_indexes_and_channels(request)

    def _reason_to_leave_out(self, entries: list[Entry]) -> str:
        foreign, entry = self.matrix.foreign, entries[0]
        framework = self.matrix.framework_of(entry.name)
        if framework and self.fit.choice.build_of(framework):
            return _REPLACED
        if matches(entry.name, ["pip", *foreign.gpu_stack, *foreign.cuda, *self.table.selectors]):
            return _REPLACED
        is_installed = any(entry.name in build.bounds() for build in self.fit.choice.builds)
        if all(one.constraint for one in entries) and not is_installed:
            return "only a constraint"
        if entry.manager == "pip" and not entry.url and comes_with_python(entry.name, self.fit.choice.python):
            return "comes with Python"
        if build := self._build_that_brings(entry):
            return f"comes with {build.title}"
        for platform, packages in foreign.only_on.items():
            if platform != self.fit.request.platform and matches(entry.name, packages):
                return "for another platform"
        if self.is_export and self._is_system_library(entry):
            return "conda chooses its own system libraries"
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
        requirement = self.writer.write(entries)
        if not requirement:
            name, stack = own_name(entries[0]), listed(self.fit.choice.builds)
            message = f"Left out: {name}. As the project asks for it, it cannot be installed with {stack}."
            self.notes.warn(SourceCode.LEFT_OUT, message, evidence_of(*entries))
            return request
        self._tell(entries, requirement)
        if needed := self.table.by_hand.get(entries[0].name):
            message = f"{entries[0].name} cannot be imported until you install {needed}. envgen cannot do that."
            self.notes.warn(SourceCode.BY_HAND, message, evidence_of(*entries))
        manager, text = requirement.manager, self._within_names(entries[0], requirement)
        texts = (*getattr(request, manager), clean_value(self.matrix, manager, text))
        return request.having({manager: tuple(dict.fromkeys(texts))})

    def _tell(self, entries: list[Entry], requirement: Requirement) -> None:
        entries = [entry for entry in entries if not entry.imported or entry.needed_for] or entries
        versions = self._versions_of(requirement)
        changed = [entry for entry in entries if not _is_kept(entry, requirement, versions)]
        for entry in changed:
            new = requirement.text
            if versions != _specifier_of(requirement):
                new = f"{new}{versions}"
            if entry.manager == "pip" != requirement.manager:
                new += " from conda"
            is_required = bool(entry.specifier) and not entry.is_remark and entry.name not in self.known.renamed
            is_lost = "://" not in new and not (versions and can_meet(entry.specifier, versions))
            self.notes.change(f"{entry.text} -> {new}", entry.evidence, may_break=is_required and is_lost)
        if changed:
            return
        if bound := next((entry for entry in reversed(entries) if entry.needed_for), None):
            self.notes.take(f"{requirement.text}, for {bound.needed_for}", bound.evidence)
        elif entries[0].imported:
            self.notes.take(f"{requirement.text}, which is imported", entries[0].evidence)
        else:
            self.notes.take(f"{requirement.text} from {requirement.manager}", entries[0].evidence)

    def _versions_of(self, requirement: Requirement) -> SpecifierSet:
        """Those that it can get. A package that is released with a framework gets that release's."""
        for build in self.fit.choice.builds:
            if version := build.bundled.get(requirement.text):
                return SpecifierSet(f"=={version}")
        return _specifier_of(requirement)

    def _within_names(self, entry: Entry, requirement: Requirement) -> str:
        """The same requirement, held to the releases that have the names which the code uses."""
        package = entry.name
        if package not in self.ranges or entry.marker or re.search("@|::", requirement.text):
            return requirement.text
        own, used = _specifier_of(requirement), bounding_names(self.source.uses, package)

        def is_possible(releases: SpecifierSet) -> bool:
            return can_meet(own, releases) and self.fit.can_have(package, releases)

        releases = next(filter(is_possible, self.ranges[package]), None)
        if releases is None:
            absent = [one for one in used if not any(map(is_possible, one.name.ranges))] or list(used)
            lacking = f"{requirement.text} beside {listed(self.fit.choice.builds)}"
            message = f"The code uses {listed(spelled(absent))}, which {lacking} does not have."
            self.notes.warn(SourceCode.NAME_GONE, message, lines_of(absent))
            return requirement.text

        bounded = own
        for clause in sorted(releases, key=str):
            if self._is_needed(clause, own):
                cause = [one for one in used if any(clause in list(specifier) for specifier in one.name.ranges)]
                self.notes.take(f"{package}{clause}, for {listed(spelled(cause)[:3])}", lines_of(cause))
                bounded &= str(clause)
        return requirement.text if bounded == own else f"{package}{bounded}"

    def _is_needed(self, bound: Specifier, own: SpecifierSet) -> bool:
        """Whether the lock could otherwise take a release beyond it. Only a date keeps it from the newest."""
        if bound.operator == "<":
            return can_meet(own, f">={bound.version}")
        return bool(self.fit.request.as_of) and can_meet(own, f"<{bound.version}")


def _specifier_of(requirement: Requirement) -> SpecifierSet:
    (extra,) = extras_of(Request().having({requirement.manager: (requirement.text,)}))
    return SpecifierSet(extra.specifier)


def _is_kept(entry: Entry, requirement: Requirement, versions: SpecifierSet) -> bool:
    """Whether the requirement asks for the same package as the line, and for no version that the line excludes."""
    if is_remote(entry.url):
        return "://" in requirement.text
    if entry.manager == "pip" != requirement.manager:
        return False
    if requirement_name(requirement.text.rpartition("::")[2]) not in (entry.name, requirement_name(own_name(entry))):
        return False
    is_exact = any(clause.operator == "==" and "*" not in clause.version for clause in versions)
    return set(entry.specifier) <= set(versions) or (is_exact and can_meet(without_builds(entry.specifier), versions))


def _alternatives(entries: list[Entry]) -> list[list[Entry]]:
    """The lines on one package, in groups that each give one requirement. A line with a marker stands by itself."""
    groups = [[entry] for entry in entries if entry.marker]
    plain = [entry for entry in entries if not entry.marker]
    # Beside an address for some machines, the name alone would ask the index on those too.
    if plain and not any(is_remote(group[0].url) for group in groups):
        groups.insert(0, plain)
    return groups
