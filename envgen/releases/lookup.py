"""Questions about the releases of any package on the user's index.

A name is dotted, as in `huggingface_hub.cached_download`. In `torch._six:inf` and `torch._six:`, the part before the
colon must be a module, as it must in an import statement. `timm.create_model(pretrained=)` asks for a keyword
argument. Nothing here raises for an index or an archive that cannot be read:
the answer is then unknown, and `Lookup.unchecked` says why.
"""

import contextlib
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import pairwise

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.host.network import SILENT_SECONDS
from envgen.host.parallel import in_parallel
from envgen.model.platform import Platform
from envgen.model.records import frozen
from envgen.model.specs import marker_holds, parse_pip
from envgen.model.versions import minor, requirement_name, short
from envgen.releases.answers import Answers
from envgen.releases.index import Index
from envgen.releases.release import Answer as Answer
from envgen.releases.release import Found, NotFetched, TooLarge
from envgen.releases.release import Release as Release

FIRST_SAMPLE = 5  # So many releases are read before a search narrows down.
FULL_SAMPLE = 24  # So many, if none of those has the name.


@frozen()
class Span:
    """A run of releases that have a name. The limits are None where it reaches the oldest or the newest release."""

    first: Release
    last: Release
    at_least: str | None
    below: str | None

    def __str__(self) -> str:
        clauses = [self.at_least and f">={self.at_least}", self.below and f"<{self.below}"]
        return ",".join(filter(None, clauses))


@frozen()
class Versions:
    """The releases that have a name, oldest first. Those of which that cannot be told count as having it."""

    package: str
    spans: tuple[Span, ...]

    def __str__(self) -> str:
        """Such as `<1.24 or >=2.0`. Empty if no release lacks the name."""
        return " or ".join(map(str, self.spans))

    def __contains__(self, version: Version) -> bool:
        return any(Version(version.base_version) in SpecifierSet(str(span)) for span in self.spans)


class Lookup:
    """One for a command, so that all its questions share what was read. Threads may share it."""

    def __init__(self, *, offline: bool = False, timeout: float = SILENT_SECONDS, indexes: Sequence[str] = ()) -> None:
        """`offline` answers from the cache alone. So does the rest of a run, once the index has missed the timeout.

        `indexes` replace those of the user's settings. Give a project's own only with the user's consent.
        """
        self.unchecked: dict[str, str] = {}  # The packages about which a question stayed open, each with the reason.
        self._interrupted: set[str] = set()  # Those of them for which another try might do better.
        self._index = Index(offline=offline, timeout=timeout, indexes=indexes)
        self._offered: dict[str, list[Release]] = {}
        self._answers: dict[Release, Answers] = {}

    def releases(self, package: str) -> list[Release]:
        """The final releases that are not yanked, oldest version first. Empty if the index lacks the package."""
        if package not in self._offered:
            with self._noting_failure(package):
                offered = [release for release in self._index.releases(package) if not release.yanked]
                self._offered[package] = [
                    release for release in offered if not release.version.is_prerelease
                ] or offered
        return self._offered.get(package, [])

    def allowed(self, package: str, specifier: str) -> list[Release]:
        """Those of `releases` that a specifier allows, the newest first."""
        versions = SpecifierSet(specifier)
        return [release for release in reversed(self.releases(package)) if release.version in versions]

    def release(self, package: str, version: Version | str) -> Release | None:
        """That very release, even a yanked one or a pre-release. A label such as +cu118 is ignored."""
        wanted = Version(Version(str(version)).public)
        with self._noting_failure(package):
            for release in self._index.releases(package, wanted):
                if release.version == wanted:
                    return release
        return None

    def current_at(self, package: str, other: Release) -> Release | None:
        """The highest version of a package when another release came out. With no dates, the highest of all."""
        for release in reversed(self.releases(package)):
            if not release.date or not other.date or release.date <= other.date:
                return release
        return None

    def requirements(self, release: Release) -> list[str] | None:
        """With their markers. None if they cannot be read."""
        with self._noting_failure(release.package):
            return self._answers_of(release).requirements()
        return None

    def newest(self, package: str, is_allowed: Callable[[Version], bool], python: Version | None) -> Release | None:
        """The release that pip would try first."""
        for release in reversed(self.releases(package)):
            if is_allowed(release.version) and (not python or release.supports(python)):
                return release
        return None

    def dependencies(
        self, release: Release, platform: Platform, python: Version, extras: Collection[str] = ()
    ) -> list[Requirement]:
        """Those of its requirements that hold there. One that is malformed, or names an address, is left out."""
        holding = []
        for text in self.requirements(release) or []:
            with contextlib.suppress(ValueError):
                requirement = parse_pip(text)
                holds = any(marker_holds(requirement.marker, platform, python, extra) for extra in ("", *extras))
                if holds and not requirement.url:
                    holding.append(requirement)
        return holding

    def top_modules(self, release: Release) -> list[str]:
        """What it provides, such as `sklearn` or `google.protobuf`. Empty if that cannot be read."""
        with self._noting_failure(release.package):
            return self._answers_of(release).top_modules()
        return []

    def needs(self, release: Release, used: Iterable[str] = ()) -> dict[str, str]:
        """The names of other packages that importing it, and its `used` names, always runs into, with file and line."""
        with self._noting_failure(release.package):
            return self._answers_of(release).needs(used)
        return {}

    def has(self, release: Release, name: str) -> Answer:
        return self._find(release, name).answer

    def versions_with(
        self, package: str, name: str, *, near: Version | None = None, only_certain: bool = False
    ) -> Versions | None:
        """The releases that have a name. None if none was seen to have it.

        Between two releases that agree, the others are taken to agree too. So a short gap may be missed, except at
        the version `near`. With `only_certain`, releases of which it cannot be told are left out.
        """
        search = _NameSearch(self, package, name, self.release(package, near) if near else None, only_certain)
        search.read_sample(FIRST_SAMPLE)
        if not search.having():
            search.read_sample(FULL_SAMPLE)
        if not search.having():
            return None
        search.find_limits()
        return None if search.is_interrupted else Versions(requirement_name(package), search.spans())

    def bound_for(self, release: Release, name: str) -> str | None:
        """A specifier, such as `<0.26`, that leads from a release which certainly lacks a name to those that have it.

        None if the release may have the name, or if no other release was seen to have it.
        """
        if self.has(release, name) != Answer.NO:
            return None
        search = _NameSearch(self, release.package, name, release, only_certain=False)
        start = search.releases.index(release)
        search.read(len(search.releases) - 1)
        step = 1
        while start - step // 2 > 0 and not any(position < start for position in search.having()):
            search.read(max(start - step, 0))
            step *= 2
        if not search.having():
            search.read_sample(FULL_SAMPLE)
        return search.bound_around(start)

    def _find(self, release: Release, name: str) -> Found:
        with self._noting_failure(release.package):
            found = self._answers_of(release).find(name)
            if found.answer == Answer.NO and self._is_split(release, name):
                return Found(Answer.UNKNOWN, found.depth)
            return found
        return Found(Answer.UNKNOWN, -1)

    def _is_split(self, release: Release, name: str) -> bool:
        """Whether a required package with a related name, such as typer-slim for typer, adds to the same module."""
        top = re.split("[.:]", name)[0]
        for requirement in self._answers_of(release).requirements() or []:
            other = requirement_name(requirement)
            if other.startswith(f"{release.package}-") and not re.search(r"\bextra *==", requirement):
                part = self.current_at(other, release)
                if part and any(module.partition(".")[0] == top for module in self._answers_of(part).top_modules()):
                    return True
        return False

    def _answers_of(self, release: Release) -> Answers:
        return self._answers.get(release) or self._answers.setdefault(release, Answers(self._index, release))

    @contextlib.contextmanager
    def _noting_failure(self, package: str) -> Iterator[None]:
        try:
            yield
        except (NotFetched, TooLarge) as error:
            if isinstance(error, NotFetched):
                self._interrupted.add(requirement_name(package))
            self.unchecked.setdefault(requirement_name(package), str(error))


class _NameSearch:
    """A binary search for a name over the releases of a package, which it knows by their positions."""

    def __init__(self, lookup: Lookup, package: str, name: str, start: Release | None, only_certain: bool) -> None:
        self.lookup, self.name, self.only_certain = lookup, name, only_certain
        self.releases = lookup.releases(package)
        self.found: dict[int, Found] = {}
        if start:
            self.releases = sorted({*self.releases, start}, key=lambda release: release.version)
            self.read(self.releases.index(start))

    def read(self, position: int) -> None:
        if position not in self.found:
            self.found[position] = self.lookup._find(self.releases[position], self.name)

    def read_sample(self, count: int) -> None:
        """Reads the last release of so many series, spread evenly. Few series give way to single releases."""
        ends = list({minor(release.version): position for position, release in enumerate(self.releases)}.values())
        if len(ends) < count:
            ends = list(range(len(self.releases)))
        if ends:
            in_parallel(self.read, {ends[round(step * (len(ends) - 1) / (count - 1))] for step in range(count)})

    @property
    def is_interrupted(self) -> bool:
        """Whether a release that was not read lies at a limit, which may then be in the wrong place."""
        for position, found in self.found.items():
            beside = [other for other in (position - 1, position + 1) if other in self.found]
            is_last = position == len(self.releases) - 1
            if found.depth < 0 and (is_last or any(self.lacks(other) != self.lacks(position) for other in beside)):
                return self.releases[0].package in self.lookup._interrupted
        return False

    def having(self) -> list[int]:
        """The releases that were seen to have the name, or at least the part of it that others lack."""
        lacked = [found.depth for found in self.found.values() if found.answer == Answer.NO]
        positions = []
        for position, found in sorted(self.found.items()):
            has_lacked_part = found.answer == Answer.UNKNOWN and lacked and found.depth > max(lacked)
            if found.answer == Answer.YES or (has_lacked_part and not self.only_certain):
                positions.append(position)
        return positions

    def lacks(self, position: int) -> bool:
        answer = self.found[position].answer
        return answer != Answer.YES if self.only_certain else answer == Answer.NO

    def find_limits(self) -> None:
        """Reads between any two releases that answer differently, until they are neighbours."""
        while True:
            having = self.having()
            middles = []
            for low, high in pairwise(sorted(self.found)):
                differ = self.lacks(low) != self.lacks(high) or (low in having) != (high in having)
                if differ and high - low > 1:
                    middles.append((low + high) // 2)
            if not middles:
                return
            in_parallel(self.read, middles)

    def spans(self) -> tuple[Span, ...]:
        runs: list[list[int]] = [[]]
        for position in sorted(self.found):
            if self.lacks(position):
                runs.append([])
            else:
                runs[-1].append(position)
        having, spans = set(self.having()), []
        for run in runs:
            if having.intersection(run):
                at_least = self._limit(run[0]) if run[0] > min(self.found) else None
                below = self._limit(run[-1] + 1) if run[-1] < max(self.found) else None
                spans.append(Span(self.releases[run[0]], self.releases[run[-1]], at_least, below))
        return tuple(spans)

    def bound_around(self, start: int) -> str | None:
        older = [position for position in self.having() if position < start]
        newer = [position for position in self.having() if position > start]
        first = self._end_of_gap(start, -1) if older else None
        last = self._end_of_gap(start, +1) if newer else None
        if self.is_interrupted:
            return None
        if first is None:
            return None if last is None else f">={self._limit(last + 1)}"
        if last is not None:
            # The name came back. A specifier has no "or", but it can leave out whole series.
            gap = [release.version for release in self.releases[first : last + 1]]
            beside = {short(self.releases[position].version) for position in (first - 1, last + 1)}
            clauses = dict.fromkeys(f"!={v}" if short(v) in beside else f"!={short(v)}.*" for v in gap)
            if len(clauses) <= 6:
                return ",".join(clauses)
        return f"<{self._limit(first)}"

    def _end_of_gap(self, start: int, direction: int) -> int:
        """Going from `start` to the nearest release that has the name, the last that certainly lacks it."""
        while True:
            ahead = sorted((p for p in self.found if (p - start) * direction >= 0), key=lambda p: abs(p - start))
            having = self.having()
            goal = next((position for position in ahead if position in having), ahead[-1])
            way = ahead[: ahead.index(goal) + 1]
            last = max(index for index, position in enumerate(way) if self.lacks(position))
            if last == len(way) - 1:
                return way[last]
            # Releases of which it cannot be told may hide more that lack it, so the goal's side is searched first.
            open_pairs = [(one, other) for one, other in (way[-2:], way[last : last + 2]) if abs(one - other) > 1]
            if not open_pairs:
                return way[last]
            self.read(sum(open_pairs[0]) // 2)

    def _limit(self, position: int) -> str:
        """The shortest version that parts a release from the one before it."""
        version, before = self.releases[position].version, self.releases[position - 1].version
        return short(version) if minor(version) != minor(before) and not version.epoch else str(version)
