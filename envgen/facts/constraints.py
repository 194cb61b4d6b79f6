"""A constraint: a condition, a requirement, a reason and an origin. constraints.toml explains the keys of a row."""

import re
from collections.abc import Iterator
from dataclasses import field

from packaging.version import Version

from envgen.model.build import Build, BuildSource
from envgen.model.records import table
from envgen.model.tables import KEY
from envgen.model.versions import requirement_name, specifier_of


class Condition:
    """A range of one package's releases, such as wandb>=0.10,<0.12.17. Either end may be open."""

    def __init__(self, text: str) -> None:
        parts = re.fullmatch(r"([\w.-]+)(?:>=([\d.]+))?,?(?:<([\d.]+))?", text.replace(" ", ""))
        if not parts:
            raise ValueError(f"{text!r} is not a package with a range, such as torch>=2.1,<2.4")
        self.package = requirement_name(parts[1])
        self.first = Version(parts[2]) if parts[2] else None
        self.end = Version(parts[3]) if parts[3] else None

    def __contains__(self, version: Version) -> bool:
        return (not self.first or self.first <= version) and (not self.end or version < self.end)

    def outside(self) -> list[str]:
        """The specifiers of all the other releases, the later ones first."""
        specifiers = []
        if self.end:
            specifiers.append(f">={self.end}")
        if self.first:
            specifiers.append(f"<{self.first}")
        return specifiers


@table
class Constraint:
    origin: str = field(metadata=KEY)  # The name of its row.
    when: tuple[Condition, ...]
    uses: str = ""
    platforms: tuple[str, ...] = ()
    requirement: str
    reason: str
    code: str = "package-conflict"
    installs: bool = False
    partial: bool = False
    gives_way: bool = False
    stated: bool = False
    from_python: Version | None = None
    conda_builds: bool = False

    @property
    def package(self) -> str:
        return requirement_name(self.requirement)

    @property
    def specifier(self) -> str:
        """Without the extras, the marker or the address that a team's row may have."""
        return specifier_of(re.sub(r"\[.*?]|[;@].*", "", self.requirement)).strip()

    @property
    def too_new(self) -> str:
        """The specifier of the releases past its upper limit. Empty where it has none."""
        limit = re.search(r"<(=?)\s*([^,]+)", self.specifier)
        if not limit:
            return ""
        return f">{limit[2]}" if limit[1] else f">={limit[2]}"

    def holds_for(self, build: Build) -> bool:
        """Whether that build alone meets the whole condition."""
        return len(self.when) == 1 and not self.uses and self.is_about(self.when[0], build)

    def is_about(self, releases: Condition, build: Build) -> bool:
        """Whether a build meets one part of the condition."""
        if releases.package != build.framework or build.version not in releases:
            return False
        if self.platforms and not build.pythons.keys() <= set(self.platforms):
            return False
        # conda's builds are compiled against conda's packages, which spares them some limits.
        return build.source != BuildSource.CONDA or self.conda_builds or self.installs

    def ways_out(self) -> Iterator[str]:
        """Requirements of which each would fix it: its own, then those under which its condition does not hold."""
        yield self.requirement
        for releases in self.when:
            for specifier in releases.outside()[:1]:
                yield releases.package + specifier
