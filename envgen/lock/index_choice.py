"""Decides which index each package comes from, where there is more than one.

uv takes a package from the first index that has it. That keeps a namesake on the public index out, but the order of two
other indexes says nothing of what the user wants. Where they disagree, an earlier lock decides, or else the user must.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from urllib.parse import urlsplit

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.host.addresses import expanded
from envgen.host.indexes import Indexes, is_public, is_same_index, public_index, search_order, server_of
from envgen.lock.index_pages import Page, Pages, unreadable_index
from envgen.lock.job import LockJob, Pins, SearchPlaces, Solution
from envgen.lock.lockfile import MAIN, Locked
from envgen.lock.uv_solver import best_file
from envgen.model.codes import LockCode
from envgen.model.credentials import without_login
from envgen.model.findings import EnvgenError
from envgen.model.specs import parse_pip
from envgen.model.text import command_line, first_of, listed
from envgen.model.versions import requirement_name, version_or_none

SHOWN = 5
# Makers serve their indexes from a bucket, which answers 403 for a page that is not there.
_LACKING_IN_A_BUCKET = (403, 404)
# How the address of a maker's index ends, and so that of a mirror of it: a folder for each CUDA.
_VARIANT_FOLDER = re.compile(r"/(cu\d+|cpu|xpu|rocm[\d.]+)$")


class IndexChoice:
    """For one lock. `job` is the job that was given, with the `search` that uv is to follow."""

    def __init__(self, job: LockJob, pins: Pins) -> None:
        self._pages, self._pins = Pages(), pins
        self._by_address = {requirement_name(text) for text in job.all_pip if parse_pip(text).url}
        self._of_project = [expanded(index) for index in job.indexes]
        self.job = job
        self._indexes = self._without_makers(search_order(self._of_project))
        self._rivals = self._indexes_of_equal_rank()
        self._settled = self._settled_by_the_lock()
        chosen = [f"{index}/{name}/" for name, index in self._settled.items() if index != self._first_with(name)]
        self.job = replace(job, search=SearchPlaces(self._indexes, first_pages=chosen, more_pages=self._makers_pages()))

    def solve(self, python: Version, solve: Callable[[LockJob], Solution]) -> Solution:
        """Raises where the user must choose an index, or where a namesake would take a locked package's place."""
        try:
            solution = solve(self.job)
        except EnvgenError as error:
            self._check_failure(error, python)
            raise
        self._check(solution.packages, python)
        return solution

    def _check(self, packages: Sequence[Locked], python: Version) -> None:
        searched = self._searched(packages)
        self._refuse_namesakes(searched)
        unsettled = [package for package in searched if package.name not in self._settled]
        self._pages.read_ahead(self._rivals, [package.name for package in unsettled])
        if disputed := [package.name for package in unsettled if self._is_disputed(package)]:
            raise self._dispute(disputed, python)

    def _check_failure(self, error: EnvgenError, python: Version) -> None:
        """Raises the real cause where an index, and not the packages, is behind a conflict."""
        for name in re.findall(r"there (?:is|are) no versions? of ([\w.-]*\w)", error.finding.message):
            for index in self._indexes.first:
                page = self._pages.read(index, name)
                if page.exists and not page.files:
                    raise unreadable_index(index, f"its page for {name} lists no files, and may be a login page")
                if page.exists:
                    break
        # The first index may only have an old copy of a package.
        names = re.findall(r"`([\w.-]+)` was found on \S+ but not at", error.finding.message)
        if disputed := [name for name in dict.fromkeys(names) if len(self._offers(name)) > 1]:
            raise self._dispute(disputed, python)

    def files_for_pip(self, packages: Sequence[Locked]) -> dict[str, str]:
        """The address of each package that environment.yml must name, because pip would look on every index for it."""
        always = [package for package in self._searched(packages) if MAIN in package.categories]
        first, last = self._indexes.first, self._indexes.last
        self._pages.read_ahead(first, [package.name for package in always])
        private = [package for package in always if any(self._lists(index, package) for index in first)]
        # An index that has the framework too is a mirror, and most of its files are public. Otherwise the names of
        # private packages are not told to the public index.
        if any(package.name in self.job.undated for package in private):
            private = self._not_on(last or public_index(), private)
        if self._indexes.of_makers:  # pip would prefer the maker's torch 2.5.1+cu118 to the 2.5.1 that was chosen.
            own = {name for names in self.job.makers.values() for name in names}
            private += [package for package in always if package.name in own and "+" not in package.version]
        return {package.name: f"{package.url}#sha256={package.sha256}" for package in private}

    def _not_on(self, index: str, packages: list[Locked]) -> list[Locked]:
        try:
            self._pages.read_ahead([index], [package.name for package in packages])
        except EnvgenError:  # Such as behind a firewall.
            return packages
        return [package for package in packages if not self._lists(index, package)]

    def _searched(self, packages: Iterable[Locked]) -> list[Locked]:
        """Those that were found by name on the ordinary indexes."""
        elsewhere = {*self._by_address, *self.job.own_indexes}
        return [p for p in packages if p.manager == "pip" and p.name not in elsewhere and not p.is_checkout]

    def _lists(self, index: str, package: Locked) -> bool:
        return self._pages.read(index, package.name).has(package)

    # Makers' indexes.

    def _without_makers(self, indexes: Indexes) -> Indexes:
        """matrix.toml names the makers' addresses. A mirror of one is known by its last folder and its framework."""
        copies = []
        for index in filter(None, [*indexes.first, indexes.last]):
            if _VARIANT_FOLDER.search(urlsplit(index).path) and any(self._has(index, name) for name in self.job.makers):
                copies.append(index)
        return Indexes(
            first=[index for index in indexes.first if index not in copies],
            last=None if indexes.last in copies else indexes.last,
            of_makers=[*indexes.of_makers, *copies],
        )

    def _has(self, makers_index: str, name: str) -> bool:
        return bool(self._pages.read(makers_index, name, lacking=_LACKING_IN_A_BUCKET).files)

    def _makers_pages(self) -> list[str]:
        """Each package's own page, so that a maker's stale copies of other packages are never seen."""
        job, makers = self.job, self._indexes.of_makers
        pages = []
        for name, index in job.own_indexes.items():
            variant = "/" + index.rpartition("/")[2]
            users_copy = next((copy for copy in makers if copy.endswith(variant)), None)
            pages.append(f"{users_copy or expanded(index)}/{name}/")
        # What envgen has chosen comes from where it was chosen, for a build of another CUDA would not suit the stack.
        own = {name for names in job.makers.values() for name in names} - set(job.undated)
        for text in job.all_pip:
            name = requirement_name(text)
            is_the_makers = name in own or "+" in str(parse_pip(text).specifier)
            if is_the_makers and name not in job.own_indexes and name not in self._by_address:
                pages += [f"{index}/{name}/" for index in makers if self._has(index, name)]
        return pages

    # Indexes that may disagree.

    def _indexes_of_equal_rank(self) -> list[str]:
        """Empty where the order alone decides."""
        rivals, last = list(self._indexes.first), self._indexes.last
        # Beside a project's own index, the user's main one stands for the public index. Beside the user's extra ones
        # it may as well be the private one.
        extras = [index for index in rivals if not any(is_same_index(index, own) for own in self._of_project)]
        if last and extras and not is_public(last):
            rivals.append(last)
        return rivals if len(rivals) > 1 else []

    def _settled_by_the_lock(self) -> dict[str, str]:
        """For each package of the earlier lock, the index that has its file."""
        earlier = self._searched(self._pins.own)
        self._pages.read_ahead(self._rivals, [package.name for package in earlier])
        settled: dict[str, str] = {}
        for package in earlier:
            having = [index for index in self._rivals if self._lists(index, package)]
            having.sort(key=lambda index: server_of(index) != server_of(expanded(package.url)))
            if having:
                settled.setdefault(package.name, having[0])
        return settled

    def _offers(self, name: str) -> dict[str, Page]:
        """The rivals that have the package, in their order."""
        pages = {index: self._pages.read(index, name) for index in self._rivals}
        return {index: page for index, page in pages.items() if page.files}

    def _first_with(self, name: str) -> str:
        return next(iter(self._offers(name)))

    def _is_disputed(self, package: Locked) -> bool:
        """Whether another index would have given another file. Two mirrors of one index seldom would."""
        pages, version = list(self._offers(package.name).values()), version_or_none(package.version)
        if len(pages) < 2 or version is None:
            return False
        if not all(page.has(package) for page in pages):
            return True
        allowed = SpecifierSet(self._specifier(package.name), prereleases=False)
        has_newer = [any(other > version for other in allowed.filter(page.versions)) for page in pages]
        # If the first had a newer version too, then something else held the package back, and would do so anywhere.
        return any(has_newer) and not has_newer[0]

    def _specifier(self, name: str) -> str:
        """All that the job itself says of a package's version."""
        job = self.job
        clauses = [str(parse_pip(text).specifier) for text in job.all_pip if requirement_name(text) == name]
        clauses += [job.limits[name].specifier if name in job.limits else "", job.tested.get(name, "")]
        return ",".join(filter(None, clauses))

    def _dispute(self, names: Sequence[str], python: Version) -> EnvgenError:
        lines = [
            f"Your indexes have different files for {first_of(names, SHOWN)}, and envgen cannot tell which you mean:"
        ]
        choices = []
        for name in names[:SHOWN]:
            for index in self._offers(name):
                file = best_file(self.job, python, name + self._specifier(name), f"{index}/{name}/")
                offer = f"{name} {file.version}" if file else f"no {name} that fits"
                lines.append(f"  {without_login(index)} has {offer}")
                if file:
                    choices.append(command_line("--pip", f"{name} @ {file.url}"))
        fix = "Stop using one of these indexes, or name the file that you want of each package:"
        return EnvgenError(LockCode.INDEXES_DISAGREE, "\n".join(lines), "\n".join([fix, *choices]))

    def _refuse_namesakes(self, packages: Sequence[Locked]) -> None:
        """A teammate who lacks the index that a package was locked from would get whatever has its name elsewhere."""
        now = {package.name: package for package in packages}
        kept = {package.sha256 for package in packages}
        stayed = {package.name for package in self._pins.own if package.sha256 in kept}
        lost = []
        for old in self._searched(self._pins.own):
            if old.name not in now or old.name in {*stayed, *self._pins.freed, *self.job.undated}:
                continue
            if old.url.startswith("http") and not self._is_still_offered(old, now[old.name]):
                lost.append(old)
        if lost:
            names = [package.name for package in lost]
            message = (
                f"The lock has {listed(names)} from {listed({server_of(package.url) for package in lost})}, and none "
                "of your indexes has those files. A package of the same name on another index could be anyone's."
            )
            update = " ".join(f"--update-package {name}" for name in names)
            fix = f"Add that index with --index or to your pip settings. To take what your indexes have, add {update}."
            raise EnvgenError(LockCode.INDEXES_DISAGREE, message, fix)

    def _is_still_offered(self, old: Locked, new: Locked) -> bool:
        if _place_of(old) == _place_of(new):
            return True
        indexes = [*self._indexes.first, self._indexes.last or public_index()]
        return any(self._lists(index, old) for index in indexes)


def _place_of(package: Locked) -> tuple[str, str]:
    """Its server, and the first folder there."""
    address = expanded(package.url)
    return server_of(address), urlsplit(address).path.lstrip("/").partition("/")[0]
