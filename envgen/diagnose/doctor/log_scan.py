"""Finds patterns in a log of any size, in one pass and in flat memory."""

import functools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import IO, Any

import webencodings

from envgen.model.findings import Evidence
from envgen.model.records import frozen
from envgen.model.text import without_colours

CHUNK_BYTES = 2**17
MAX_LINE = 2**16  # A longer line is searched in pieces.
OVERLAP = 2**11  # For patterns that span lines.
MAX_VALUES = 40
ROUTINE_AFTER = 20  # A pattern that so many chunks held is put aside until the end of the log.
SHOWN = 180
ENDING = "ending"  # The name of the patterns that may mark a failure.
_LITERAL = re.compile(r"(?:(?:[^\\\[\]().*+?{}|^$]|\\\W)(?![?*{]))+")


@frozen()
class Pattern:
    name: str
    source: str  # A regular expression that starts with literal text. Its groups are the value.
    framework: str = ""  # The one that alone writes such a line.
    lent_as: str = ""  # Unless the line has this before the match: then another framework runs that one's code.

    def writer_of(self, text: str, position: int) -> str:
        """The framework that a match shows. Empty where it shows none."""
        before = text[max(position - SHOWN, 0) : position].rpartition("\n")[2]
        return "" if self.lent_as and re.search(self.lent_as, before) else self.framework

    @functools.cached_property
    def literal(self) -> str:
        match = _LITERAL.match(self.source)
        return re.sub(r"\\(.)", r"\1", match[0]) if match else ""


@dataclass
class Hit:
    value: str
    framework: str
    evidence: Evidence  # The first line that has this value.
    last_line: int


Hits = dict[str, list[Hit]]  # By the patterns' name, in the log's order.


@frozen()
class Passage:
    """A stretch of a log."""

    source: str
    first_line: int
    text: str

    def __add__(self, following: "Passage") -> "Passage":
        return Passage(self.source, self.first_line, self.text + following.text)

    def plain(self) -> "Passage":
        return Passage(self.source, self.first_line, without_colours(self.text).replace("\xa0", " "))

    def tail(self, characters: int) -> "Passage":
        text = self.text[-characters:]
        if len(self.text) > characters and text.endswith("\n"):
            text = text.partition("\n")[2]
        return Passage(self.source, self.first_line + self.text.count("\n") - text.count("\n"), text)


@dataclass
class Scan:
    hits: Hits
    # The surroundings of the last line that each ending matched, the latest first. A failure is in one of them.
    endings: list[Passage] = field(default_factory=list)


def scan(stream: IO[bytes], source: str, patterns: Sequence[Pattern]) -> Scan:
    """Searches a whole log."""
    collector = _Collector()
    live = _Prefilter(patterns)
    around: dict[Pattern, tuple[Passage, ...]] = {}
    for before, chunk, after in _with_neighbours(_chunks(stream, source), Passage(source, 1, "")):
        # The end of a log matters most, so it gets every pattern. Most logs are no more than that.
        candidates = live.occurring_in(before.text[-OVERLAP:] + chunk.text) if after.text else patterns
        if not candidates:
            continue
        passage = (before.tail(OVERLAP) + chunk).plain()
        for pattern in candidates:
            if pattern.name != ENDING:
                collector.collect(pattern, passage)
            elif pattern.literal in passage.text and re.search(pattern.source, passage.text):
                around[pattern] = (before, chunk, after)
    latest_first = sorted(set(around.values()), key=lambda chunks: chunks[1].first_line, reverse=True)
    return Scan(collector.hits(), [(before + chunk + after).plain() for before, chunk, after in latest_first])


def search(passages: Iterable[Passage], patterns: Sequence[Pattern]) -> Hits:
    """Searches a few lines."""
    collector = _Collector()
    for passage in passages:
        for pattern in patterns:
            collector.collect(pattern, passage)
    return collector.hits()


def excerpt(text: str, position: int) -> str:
    """The line at that position, less its time stamp and source file, cut to what fits a terminal twice."""
    before = re.split(r"\n|\.(?:cc|h):\d+\] ", text[max(position - MAX_LINE, 0) : position])[-1]
    after = text[position : position + SHOWN].partition("\n")[0]
    if len(before) >= SHOWN // 2:
        # A whole word at the start, so that no address loses the part that marks its password.
        before = "... " + before[-SHOWN // 2 :].partition(" ")[2]
    if len(after) == SHOWN:
        return (before + after).rpartition(" ")[0].strip() + " ..."
    return (before + after).strip()


class _Collector:
    def __init__(self) -> None:
        self.found: dict[str, dict[tuple[str, str], Hit]] = {}

    def collect(self, pattern: Pattern, passage: Passage) -> None:
        if pattern.literal not in passage.text:
            return
        text, line, counted_to = passage.text, passage.first_line, 0
        for match in re.finditer(pattern.source, text):
            line += text.count("\n", counted_to, match.start())
            counted_to = match.start()
            value = ".".join(filter(None, match.groups())) if match.groups() else match[0].strip()
            hits = self.found.setdefault(pattern.name, {})
            framework = pattern.writer_of(text, match.start())
            if hit := hits.get((framework, value)):
                hit.last_line = max(hit.last_line, line)
            elif len(hits) < MAX_VALUES:
                evidence = Evidence(passage.source, line, excerpt(text, match.start()))
                hits[framework, value] = Hit(value, framework, evidence, line)

    def hits(self) -> Hits:
        return {name: sorted(hits.values(), key=lambda hit: hit.evidence.line) for name, hits in self.found.items()}


class _Prefilter:
    """Tells in one pass which patterns' literal text a chunk holds, even with colour codes between its words."""

    def __init__(self, patterns: Sequence[Pattern]) -> None:
        self.patterns = patterns
        self.chunks_with = [0] * len(patterns)

    @functools.cached_property
    def automaton(self) -> Any:
        import re2

        automaton = re2.Set.SearchSet()
        for pattern in self.patterns:
            words = map(re2.escape, re.findall(r"\w+|\W", pattern.literal))
            automaton.Add(r"(?:\x1b\[[0-9;]*m)*".join(words))
        automaton.Compile()
        return automaton

    def occurring_in(self, text: str) -> list[Pattern]:
        occurring = []
        for index in sorted(self.automaton.Match(text) or ()):
            self.chunks_with[index] += 1
            pattern = self.patterns[index]
            if pattern.name == ENDING or self.chunks_with[index] <= ROUTINE_AFTER:
                occurring.append(pattern)
        return occurring


def _with_neighbours(chunks: Iterator[Passage], empty: Passage) -> Iterator[tuple[Passage, Passage, Passage]]:
    before, chunk = empty, next(chunks)
    for after in chunks:
        yield before, chunk, after
        before, chunk = chunk, after
    yield before, chunk, empty


def _chunks(stream: IO[bytes], source: str) -> Iterator[Passage]:
    """Whole lines, but for a line that is too long. The last chunk is not empty."""
    pending, line = "", 1
    for piece in webencodings.iter_decode(iter(lambda: stream.read(CHUNK_BYTES), b""), "utf-8")[0]:
        if len(pending) > MAX_LINE:
            end = pending.rfind("\n") + 1 or len(pending) - 1
            yield Passage(source, line, pending[:end])
            line += pending.count("\n", 0, end)
            pending = pending[end:]
        pending += piece
        if "\r" in pending:
            # Progress bars end their lines with \r alone. One at the very end may still be followed by \n.
            held = "\r" * pending.endswith("\r")
            pending = pending.removesuffix(held).replace("\r\n", "\n").replace("\r", "\n") + held
    yield Passage(source, line, pending.removesuffix("\r") + "\n")
