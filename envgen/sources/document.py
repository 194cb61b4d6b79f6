"""A file that is being read: its text, where its lines are, and the listing that it fills."""

import bisect
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.model.codes import SourceCode
from envgen.model.credentials import HIDDEN, without_credentials
from envgen.model.findings import EnvgenError, Evidence
from envgen.sources.entries import MAX_LINE, conda_entry, pip_entry
from envgen.sources.listing import Address, Entry, LeftOut, Listing
from envgen.sources.references import is_public_conda_build, is_remote, reference_to, split_location

MAX_ENTRIES = 10_000
MAX_ITEMS = 150_000  # A lock of 500 packages for five platforms has about a third of this.
QUOTED_CHARACTERS = 200
_PATH_OR_ARCHIVE = re.compile(r"\.|\S*[/\\]|\S+\.(tar\.gz|zip)$")
_PROXY = re.compile(r"(--proxy[= ])\S+")


@dataclass(kw_only=True)
class Document:
    """What every reader is given."""

    matrix: Matrix
    path: Path
    text: str
    listing: Listing
    root: Path  # The project's directory, which nothing may lead out of.
    wanted_platform: str | None = None  # Chooses among the platforms of a lock.
    neighbours: frozenset[Path] = frozenset()  # Files of that directory that are judged by themselves.
    includers: tuple[Path, ...] = ()
    included: set[tuple[Path, bool]] = field(default_factory=set)
    constraint: bool = False  # It was included with -c.

    def evidence(self, line: int, text: str) -> Evidence:
        return Evidence(str(self.path), line, quoted(text))

    def line_at(self, position: int) -> int:
        return bisect.bisect_right(self._line_starts, position)

    def locate(self, word: str, start: int = 0) -> int:
        """Where a key or a string stands, for the formats whose parsers keep no lines. Else `start`."""
        position = self.text.find(word, start)
        while position >= 0:
            before = self.text[self._line_starts[self.line_at(position) - 1] : position][-QUOTED_CHARACTERS:]
            after = self.text[position + len(word) : position + len(word) + 1]
            if not re.search(r"^\s*#|[\w.-]$", before) and not re.match(r"[\w-]", after):
                return position
            position = self.text.find(word, position + 1)
        return start

    def evidence_for(self, word: str, start: int = 0) -> Evidence:
        """The line on which `word` next stands."""
        line = self.line_at(self.locate(word, start))
        begin = self._line_starts[line - 1]
        return self.evidence(line, self.text[begin : begin + MAX_LINE].partition("\n")[0])

    def add(self, entry: Entry | None, evidence: Evidence, group: str = "") -> None:
        """Takes an entry, or records that its line gave none."""
        listing = self.listing
        if not entry:
            listing.skipped.append(evidence)
        elif group:
            listing.optional.append(replace(entry, group=group))
        else:
            listing.entries.append(replace(entry, constraint=entry.constraint or self.constraint))
        if entry and "://" in entry.url and not entry.url.startswith("file:"):
            listing.addresses.append(Address("address", entry.url, evidence))
        if entry and entry.url and not is_remote(entry.url) and not is_public_conda_build(entry):
            listing.references.append(reference_to(entry.url, entry.name, evidence, self.root, is_required=False))
        self.refuse_past_limit()

    def add_pip(self, text: str, evidence: Evidence, group: str = "") -> None:
        entry = pip_entry(text, evidence)
        named = re.fullmatch(r"(\w[\w.-]*)(?:\[.*?])? *@ *(\S.*)", text[:MAX_LINE])
        if not entry and named and not text.startswith("git@"):
            self.add_location(named[2], evidence, named[1], group)
        elif not entry and _PATH_OR_ARCHIVE.match(text[:MAX_LINE]):
            self.add_location(text, evidence, group=group)
        else:
            self.add(entry, evidence, group)

    def add_location(self, location: str, evidence: Evidence, name: str = "", group: str = "") -> None:
        """Takes a path or an address that is no requirement in pip's syntax."""
        if len(location) > MAX_LINE:
            location = quoted(location)
        if split_location(location)[0] in (".", "./"):
            self.leave_out("the project itself", name or location, evidence)
            return
        if "://" in location and not location.startswith("file:"):
            self.listing.addresses.append(Address("address", location, evidence))
        self.listing.references.append(reference_to(location, name, evidence, self.root, is_required=not group))
        self.add(None, evidence)

    def add_address(self, address: Address) -> None:
        self.listing.addresses.append(address)
        self.refuse_past_limit()

    def add_conda(self, text: str, evidence: Evidence, group: str = "") -> None:
        self.add(conda_entry(self.matrix, text, evidence), evidence, group)

    def add_python(self, specifier: str, evidence: Evidence) -> None:
        """The Pythons that the project says it runs on, in pip's syntax."""
        entry = pip_entry(f"python{specifier.strip()}", evidence)
        self.add(replace(entry, manager="conda") if entry and entry.name == "python" else None, evidence)

    def leave_out(self, reason: str, what: str, evidence: Evidence, *, is_package: bool = False) -> None:
        self.listing.left_out.append(LeftOut(reason, what, (evidence,), is_package))
        self.refuse_past_limit()

    def refuse_past_limit(self, coming: int = 0) -> None:
        """Raises if the listing has too many lines of one kind, or a list of that length is about to be read."""
        listing = self.listing
        entries = len(listing.entries) + len(listing.optional) + len(listing.skipped)
        if max(coming, entries, len(listing.addresses), len(listing.left_out)) > MAX_ENTRIES:
            message = f"{self.listing.source} has more than the limit of {MAX_ENTRIES} entries."
            raise EnvgenError(SourceCode.FILE_TOO_LARGE, message)

    def mistake(self, problem: str, line: int | None = None) -> EnvgenError:
        """The error to raise for a file that cannot be read as it stands."""
        where = f"{self.path}, line {line}" if line else str(self.path)
        return EnvgenError(SourceCode.BAD_FILE, f"{where}: {problem}.")

    @cached_property
    def _line_starts(self) -> list[int]:
        return [0, *(match.end() for match in re.finditer("\n", self.text))]


def refuse_too_many_items(path: Path, text: str, signs: Iterable[str] = "\n,[{", limit: int = MAX_ITEMS) -> None:
    """A parser takes up to a kilobyte for each line or item, so the signs that start one are counted first."""
    if sum(map(text.count, signs)) > limit:
        raise EnvgenError(SourceCode.FILE_TOO_LARGE, f"{path} has more than the limit of {limit} lines and items.")


def quoted(line: str) -> str:
    """As much of a line as a finding shows, without passwords."""
    line = line.strip()
    hidden = _PROXY.sub(rf"\1{HIDDEN}", without_credentials(line[:MAX_LINE]))
    if len(line) < MAX_LINE // 2 and len(hidden) <= QUOTED_CHARACTERS:
        return hidden
    # A login is recognised only by the @ at its end, which a long token may have pushed out of sight.
    return re.sub(r"://[^/\s]*:\S*$|://[^/\s]*$", "://", hidden[:QUOTED_CHARACTERS])


def logical_lines(text: str) -> Iterator[tuple[int, str]]:
    """Numbered lines without comments. Continued lines are joined under the number of the first."""
    parts: list[str] = []
    for number, line in enumerate([*text.split("\n"), ""], 1):
        is_comment = line.lstrip().startswith("#")
        line = re.split(r"(?:^|\s)#", line, maxsplit=1)[0].strip()
        parts.append(line.removesuffix("\\"))
        if line.endswith("\\") or (is_comment and len(parts) > 1):
            continue
        if joined := " ".join(parts).strip():
            yield number - len(parts) + 1, joined
        parts = []


def platform_of_prefix(matrix: Matrix, prefix: str) -> str | None:
    """The platform that the path of an environment gives away."""
    for platform in matrix.platforms.values():
        if platform.prefix_pattern and re.match(platform.prefix_pattern, prefix):
            return platform.name
    return None
