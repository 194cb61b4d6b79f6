"""A published release, and how a question about it can end."""

from dataclasses import field
from datetime import date
from enum import StrEnum
from typing import NamedTuple

from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from envgen.model.records import frozen


class NotFetched(Exception):
    """Something could not be had now, and may be had another time. The text says why, and holds no address."""


class TooLarge(Exception):
    """An archive, or a file in it, is beyond a limit, so it will never be read. The text says which."""


@frozen(kw_only=True)
class Release:
    package: str
    version: Version
    date: date | None  # Of its first file. Some indexes give none.
    requires_python: str
    python_tags: tuple[str, ...]  # Of its wheels, such as cp310, abi3 or py3. Empty if it has only a source archive.
    yanked: bool
    # The one file that is read for it.
    url: str = field(repr=False)
    sha256: str = field(repr=False)
    size: int | None = field(repr=False)

    def __str__(self) -> str:
        return f"{self.package} {self.version}"

    def supports(self, python: Version) -> bool:
        """Whether the release allows this Python. It may still have to be built for it."""
        try:
            return SpecifierSet(self.requires_python).contains(python)
        except InvalidSpecifier:
            return True


class Answer(StrEnum):
    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


class Found(NamedTuple):
    answer: Answer
    depth: int  # So many parts of the dotted name certainly exist.
