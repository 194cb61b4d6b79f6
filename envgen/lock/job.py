"""What the locker is asked, and what it answers. It knows packages, and nothing of frameworks or folders."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import field

from packaging.version import Version

from envgen.host.indexes import Indexes
from envgen.host.process import last_words
from envgen.lock.lockfile import Locked
from envgen.model.codes import LockCode, StackCode
from envgen.model.findings import EnvgenError
from envgen.model.packages import Extra, Limit
from envgen.model.platform import Platform
from envgen.model.records import frozen
from envgen.model.specs import parse_pip
from envgen.model.versions import requirement_name

SETUPTOOLS = "setuptools"


@frozen(kw_only=True)
class GroupSpecs:
    """Packages that are solved with the rest, and installed only on request."""

    conda: Sequence[str] = ()
    pip: Sequence[str] = ()


@frozen()
class Alias:
    """Another name under which packages require a framework that is installed."""

    installed_as: str
    version: str


@frozen(kw_only=True)
class Pins:
    """The versions that a solve keeps wherever they fit."""

    own: Sequence[Locked] = ()  # Of the folder's earlier lock. After a merge, a package may stand twice.
    # Whether the conda packages of `own` are one solution, from the job's channels and for its platform.
    are_a_solution: bool = False
    # Of other machines, by pip's names. They may be of other platforms, and yield to `own`.
    team: Mapping[str, Locked] = field(default_factory=dict)
    freed: Collection[str] = ()  # Names among `own` that move as far as they can, whatever else that moves.


@frozen()
class SearchPlaces:
    """Where uv looks for packages. These addresses hold their credentials. A page lists the files of one package."""

    indexes: Indexes = field(repr=False)
    first_pages: Sequence[str] = field(default=(), repr=False)  # Used instead of the indexes.
    more_pages: Sequence[str] = field(default=(), repr=False)  # Used beside them.


@frozen(kw_only=True)
class LockJob:
    """One environment to solve. Python packages go by pip's names, unless a field says otherwise."""

    title: str  # The stack in words, for messages.
    platform: Platform
    glibc: Version
    cuda: Version | None  # What conda may take the driver to support. None on a machine without a card.
    conda: Sequence[str]
    pip: Sequence[str]
    channels: Sequence[str]
    indexes: Sequence[str]
    # Packages that must come from one index, which then supplies nothing else: its address, by package.
    own_indexes: Mapping[str, str] = field(default_factory=dict)
    # For each framework whose maker has an index, the packages that are the maker's own.
    makers: Mapping[str, Sequence[str]] = field(default_factory=dict)
    search: SearchPlaces | None = None  # IndexChoice works it out from the three above and the user's settings.
    extras: Sequence[Extra]  # Those of `conda` and `pip` that the user asked for.
    limits: Mapping[str, Limit]  # They hold for whichever half supplies the package.
    # Upper limits such as "<2.6", up to which the stack was tested. They give way to what needs a newer version.
    tested: Mapping[str, str] = field(default_factory=dict)
    aliases: Mapping[str, Alias]  # By the other name.
    wheels_only: Sequence[str]
    pip_name: Callable[[str], str]  # pip's name for a conda package.
    as_of: str | None = None  # A day, YYYY-MM-DD. Packages come from no later one.
    undated: Sequence[str] = ()  # The packages that envgen itself chose, to which `as_of` does not apply.
    date_is_typed: bool = True  # Then an index with no upload dates is an error.
    dateless: Sequence[str] = ()  # The packages for which the index gives no dates.
    stack_day: str = ""  # The day on which the newest of the frameworks' builds came out.
    groups: Mapping[str, GroupSpecs] = field(default_factory=dict)  # By name, which becomes a category of the lock.

    @property
    def all_conda(self) -> list[str]:
        """Those of the groups too."""
        return [*self.conda, *(text for group in self.groups.values() for text in group.conda)]

    @property
    def all_pip(self) -> list[str]:
        """Those of the groups too."""
        return [*self.pip, *(text for group in self.groups.values() for text in group.pip)]

    @property
    def pip_addresses(self) -> list[str]:
        """Those of the requirements that are given as NAME @ ADDRESS."""
        return [address for text in self.all_pip if (address := parse_pip(text).url)]


@frozen(kw_only=True)
class Solution:
    packages: list[Locked]
    # Specs of conda's packages that pip would replace, were environment.yml installed without the lock.
    replaced_by_pip: list[str]
    aliases_used: list[str]  # The aliases that some package requires.
    # What had to come from after `as_of`, though it is not among the `undated`.
    later: list[Locked] = field(default_factory=list)
    # Taken at their word: source archives that could not be built here, and wheels that uv cannot read.
    unbuilt: list[Locked] = field(default_factory=list)
    # For a compiled package that is locked as source: its wheel for a newer glibc. Or else, if it was asked for, its
    # next release that has a wheel.
    missed_wheels: dict[str, Locked] = field(default_factory=dict)
    dateless: list[Locked] = field(default_factory=list)  # What could not be chosen by date, for lack of dates.
    is_dateless: bool = False  # Nothing could.
    # What had to go above its `tested` limit, by pip's name.
    untested: dict[str, Locked] = field(default_factory=dict)


# The failures that are answered by trying something else.


class Conflict(EnvgenError):
    """A solver found that nothing fits. `said` is its whole explanation."""

    def __init__(self, manager: str, said: str) -> None:
        super().__init__(StackCode.PACKAGE_CONFLICT, last_words(said))
        self.manager, self.said = manager, said

    def mentions(self, names: Iterable[str]) -> list[str]:
        """Those of the packages that the explanation speaks of."""
        words = {requirement_name(word.rstrip(".")) for word in re.findall(r"[\w.-]+", self.said)}
        return [name for name in names if requirement_name(name) in words]


class StackUnavailable(EnvgenError):
    """The stack itself cannot be had, whatever the user's packages."""

    def __init__(self, message: str, fix: str, *, lacking: Iterable[str], python: str) -> None:
        self.lacking = frozenset(lacking)  # The packages that are to blame, by pip's names.
        super().__init__(LockCode.LOCK_FAILED, message, fix, about=self.lacking)
        self.python = python  # Another one, for which they can be had. Empty where there is none.
