"""Which frameworks a project needs, and in which order their releases are tried: by names, lines, then date."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace
from functools import cached_property

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts.companions import companion_names, half_beside
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.infer.used_names import UsedName, bounding_names, files_using, names_of_an_earlier_major
from envgen.model.findings import Evidence
from envgen.model.records import frozen
from envgen.model.specs import can_meet
from envgen.model.stack import Stack
from envgen.model.versions import minor, short
from envgen.resolve.request import Request
from envgen.resolve.wishes import named_frameworks
from envgen.rules.constraints import rows_for
from envgen.sources.known import StandIn, known_packages
from envgen.sources.listing import Entry, Listing, Strength, evidence_of, joint_specifier
from envgen.sources.source import Source

CPU_BUILD = re.compile(r"([\[+_-]|%2b)cpu\b", re.IGNORECASE)
_GPU_BUILD = re.compile(r"(\[|\+|%2b)cu|[_-]gpu\b", re.IGNORECASE)


@frozen(kw_only=True)
class Need:
    """One framework, as a source asks for it."""

    framework: str
    title: str
    specifier: SpecifierSet
    asked: str  # The same in few words.
    version: Version | None  # Where the specifier fixes it at least to the minor.
    evidence: tuple[Evidence, ...]
    strength: Strength  # Of the strongest file that the specifier is from.
    names: tuple[UsedName, ...]  # Those of its names in the code that only some releases have.
    files: int  # How many files of code use it.

    def admits(self, version: Version) -> bool:
        return self.specifier.contains(version, prereleases=True)


def needs_of(matrix: Matrix, source: Source, given: Request) -> list[Need]:
    """The framework that the most files use comes first. Empty where neither source nor options name one."""
    listing = source.listing
    named = named_frameworks(given)
    asked = {name: _entries_asking_for(matrix, listing, name) for name in FRAMEWORKS}
    wanted = [name for name in FRAMEWORKS if name in named or asked[name]]
    # A CPU build beside another framework is meant: it loads data, and leaves the card to the other.
    on_the_card = [name for name in wanted if name in named or not _is_meant_for_the_cpu(asked[name])]
    wanted = on_the_card or wanted
    if not wanted and (listing.find(_halves_of(matrix, matrix.defaults.framework)) or not source.uses):
        wanted = [matrix.defaults.framework]
    needs = [_need(matrix, source, name, asked[name]) for name in wanted]
    return sorted(needs, key=lambda need: -need.files)


def _is_meant_for_the_cpu(entries: list[Entry]) -> bool:
    """A README often shows how to install both builds, and then the card's is meant."""
    words = " ".join(word for entry in entries for word in (entry.text, *(f"[{extra}" for extra in entry.extras)))
    return bool(CPU_BUILD.search(words)) and not _GPU_BUILD.search(words)


def _entries_asking_for(matrix: Matrix, listing: Listing, framework: str) -> list[Entry]:
    facts = matrix.frameworks[framework]
    return listing.find([*matrix.packages.names[framework], *facts.bundled, *facts.required_by])


def _need(matrix: Matrix, source: Source, framework: str, asking: list[Entry]) -> Need:
    own = _own_entries(matrix, source.listing, framework)
    lines: list[Entry] = []
    # A remark about the framework counts for less than what a pinned package is known to need.
    for entry in sorted(
        [*own, *_implied(matrix, source.listing, framework)], key=lambda entry: (entry.is_remark, entry.stated)
    ):
        # Where lines exclude each other, as those for different Pythons do, the earlier one counts.
        if entry.specifier and can_meet(joint_specifier([*lines, entry])):
            lines.append(entry)
    lines.sort(key=lambda entry: not entry.version)
    exact = lines[0].specifier if lines and lines[0].version else None
    return Need(
        framework=framework,
        title=matrix.frameworks[framework].title,
        specifier=joint_specifier(lines),
        asked=f"{framework}{exact or joint_specifier(lines)}",
        version=next((entry.version for entry in lines if entry.version), None),
        evidence=evidence_of(*lines, *own, *asking),
        strength=max((entry.strength for entry in lines), default=Strength.NOTEBOOK),
        names=bounding_names(source.uses, framework) + names_of_an_earlier_major(source.uses, framework),
        files=files_using(source.uses, framework),
    )


def _own_entries(matrix: Matrix, listing: Listing, framework: str) -> list[Entry]:
    """pip's first, for pip runs after conda. A build such as +cu116 is envgen's to choose."""
    halves = matrix.packages.other_halves  # They have numbers of their own.
    own = [entry for entry in listing.entries if matrix.framework_of(entry.name) == framework]
    own = [entry for entry in own if entry.name not in halves]
    own.sort(key=lambda entry: (entry.is_remark, entry.advised, entry.manager != "pip"))
    return [replace(entry, specifier=without_builds(entry.specifier)) for entry in own]


def without_builds(specifier: SpecifierSet) -> SpecifierSet:
    return SpecifierSet(",".join(str(clause).partition("+")[0] for clause in specifier))


def _implied(matrix: Matrix, listing: Listing, framework: str) -> Iterator[Entry]:
    """What other lines say of the framework's release, where no rule would find it out."""
    for entry in listing.find(["*"]):
        if matrix.framework_of(entry.name) == framework and "and-cuda" in entry.extras:
            yield replace(entry, specifier=SpecifierSet(f">={matrix.foreign.and_cuda.first}"))
        if releases := _releases_that_suit(matrix, entry, framework):
            yield replace(entry, specifier=releases, stated=False)
        if entry.name in matrix.frameworks[framework].bundled and entry.version:
            for build in matrix.builds(framework):
                if build.bundled.get(entry.name) == entry.version.base_version:
                    yield replace(entry, specifier=SpecifierSet(f"=={build.version}"))
                    break


def _releases_that_suit(matrix: Matrix, entry: Entry, framework: str) -> SpecifierSet:
    """The framework's releases that some release which the entry admits works with: `keras<2.3` gives `<2`."""
    if not entry.specifier:
        return SpecifierSet()
    if entry.name not in _halves_of(matrix, framework):
        rows = rows_for(matrix, Stack(packages={entry.name: str(entry.specifier)}))
        return SpecifierSet(",".join(row.specifier for row in rows if row.package == framework))
    wheels = matrix.gpu_wheels(framework)
    fitting = [build.version for build in wheels if can_meet(entry.specifier, half_beside(matrix, entry.name, build))]
    if not fitting:
        return SpecifierSet()
    # An end of the matrix is no limit: the framework has releases before it, and will have later ones.
    later = [build.version for build in wheels if build.version > max(fitting)]
    clauses = [f"<{short(min(later))}"] if later and minor(min(later)) > minor(max(fitting)) else []
    if min(fitting) > wheels[-1].version:
        clauses.append(f">={short(min(fitting))}")
    return SpecifierSet(",".join(clauses))


def _halves_of(matrix: Matrix, framework: str) -> list[str]:
    """Packages such as Keras, which belong to a framework and are released apart."""
    return [name for name in companion_names(matrix, framework) if name in matrix.packages.other_halves]


@frozen()
class FrameworkReleases:
    """The releases of one framework, as one source sees them."""

    matrix: Matrix
    need: Need
    day: str | None
    lacking: Collection[Version] = ()  # A lock has found that these cannot be had.

    @cached_property
    def dates(self) -> dict[Version, str]:
        """Of each release, the newest first."""
        builds = self.matrix.builds(self.need.framework)
        return dict(sorted({build.version: build.date for build in builds}.items(), reverse=True))

    @cached_property
    def ideal(self) -> Version:
        """The release that the code was written for, whatever the machine. envgen may not have it."""
        need = self.need
        versions = self._preferred
        if need.version and not any(map(need.admits, versions)):
            versions = [need.version, *versions]
        return min(versions, key=lambda version: (len(self._decisive(version)), not need.admits(version)))

    def missing(self, version: Version) -> list[UsedName]:
        """The names that the code would not find in that release, with its stand-in if it needs one."""
        return [name for name in self.need.names if not name.exists_in(version, self.stand_in(version))]

    def lost(self, version: Version) -> list[UsedName]:
        """Of `missing`, what the move from the ideal release is to blame for."""
        return [name for name in self.missing(version) if name.exists_in(self.ideal)]

    def stand_in(self, version: Version) -> StandIn | None:
        """What lets that release run code which was written for an earlier major."""
        stand_in = known_packages().stand_ins.get(self.need.framework)
        if stand_in and self.ideal.major <= Version(stand_in.release).major < version.major:
            return stand_in
        return None

    def tiers(self) -> list[list[Version]]:
        """All releases, best first, in groups that the names and the lines hold to be equally good."""
        ordered = self._nearest(self.dates, self.ideal)
        if self.need.admits(self.ideal) and not self._decisive(self._preferred[0]):
            ordered = list(dict.fromkeys([*self._admitted(), *ordered]))
        tiers: dict[tuple[int, bool], list[Version]] = {}
        for version in (version for version in ordered if version not in self.lacking):
            is_excluded = self.need.admits(self.ideal) and not self.need.admits(version)
            tiers.setdefault((len(self.lost(version)), is_excluded), []).append(version)
        return [tiers[key] for key in sorted(tiers)]

    def _decisive(self, version: Version) -> list[UsedName]:
        """The names that speak against a release. Against a listed one, a few leftover files do not."""
        absent = [name for name in self.need.names if not name.exists_in(version)]
        files = {line.file for name in absent for line in name.use.evidence}
        if not self.need.admits(version) or 2 * len(files) >= self.need.files:
            return absent
        if self.need.strength == Strength.IMAGE:  # A name from a later release shows that it is out of date.
            return [name for name in absent if not name.name.is_gone]
        return absent if self.need.strength < Strength.IMAGE else []

    def _admitted(self) -> list[Version]:
        return [version for version in self._preferred if self.need.admits(version)]

    @cached_property
    def _preferred(self) -> list[Version]:
        """Before names are looked at. What the lines admit comes first."""
        versions = list(self.dates)
        if self.need.version:
            versions = self._nearest(versions, self.need.version)
        elif self.day:
            existed = [version for version in versions if self.dates[version] <= self.day]
            later = [version for version in versions if version not in existed]
            versions = [*existed, *self._nearest(later, min(versions))]
        elif default := self.matrix.defaults.releases.get(self.need.framework):
            versions.sort(key=lambda version: version != default)
        return sorted(versions, key=lambda version: not self.need.admits(version))

    def _nearest(self, versions: Iterable[Version], wanted: Version) -> list[Version]:
        """By the number of series between. Within a series the newest patch comes first, after the one wanted."""
        series = sorted({series_of(version) for version in (*self.dates, wanted)})
        start = series.index(series_of(wanted))

        def distance(version: Version) -> tuple[bool, int]:
            is_wanted = version == wanted and len(wanted.release) > 2
            return not is_wanted, abs(series.index(series_of(version)) - start)

        return sorted(sorted(versions, reverse=True), key=distance)


def series_of(version: Version) -> tuple[int, ...]:
    """What a patch leaves alone. Before 1.0, the third number counts releases and not patches."""
    return (*version.release, 0, 0)[: 3 if version.major == 0 else 2]
