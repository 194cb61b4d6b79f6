"""Parses conda specs and pip requirements. Its libraries are slow to import, so import it only where there are some."""

import re
from functools import lru_cache

from packaging.markers import Marker, UndefinedComparison, UndefinedEnvironmentName
from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import InvalidSpecifier, SpecifierSet
from packaging.version import Version

from envgen.model.platform import Platform
from envgen.model.records import frozen
from envgen.model.versions import short

# A series such as 3.9 is installed in its last release, so `python_full_version >= "3.9.2"` holds.
_LATE_PATCH = 99


@frozen()
class CondaSpec:
    name: str
    version: str  # In conda's syntax; empty for any.
    build: str
    channel: str

    @property
    def specifier(self) -> SpecifierSet:
        """The version range as pip would write it, or any version where pip has no words for it."""
        clauses = [f"=={clause}" if clause[:1].isdigit() else clause for clause in self.version.split(",")]
        try:
            return SpecifierSet(",".join(clauses))
        except InvalidSpecifier:
            return SpecifierSet()

    def narrowed(self, limit: str) -> str:
        own = f"({self.version})" if "|" in self.version else self.version
        channel = f"{self.channel}::" if self.channel else ""
        return f"{channel}{self.name}{' ' if own else ''}{','.join(filter(None, [own, limit]))} {self.build}".strip()


@lru_cache(maxsize=4096)
def parse_conda(text: str) -> CondaSpec:
    if re.fullmatch(r"[a-z_][\w-]*", text, re.ASCII):  # Most are bare names, and rattler is slow to import.
        return CondaSpec(text.lower(), "", "", "")
    from rattler import MatchSpec
    from rattler.exceptions import InvalidMatchSpecError

    channel, _, rest = text.rpartition("::")
    rest = re.sub(r"""^([\w.-]+ *[=<>!~]+ *)(['"])([\w.*]+)\2$""", r"\1\3", rest)  # conda takes python='3.10' too.
    # The parser drops whatever follows a # or a ;, and accepts options and paths as names.
    if re.fullmatch(r"\w[\w.+-]*(( *[=<>!~\[]| +[\d*(])[^#;:/\\]*)?", rest, re.ASCII) and not re.search(
        r"[\s#]", channel
    ):
        try:
            spec = MatchSpec(rest)
        except InvalidMatchSpecError:
            pass
        else:
            version = "" if spec.version in (None, "*") else str(spec.version)
            return CondaSpec(spec.name.normalized, version, spec.build or "", channel)
    raise ValueError(f"{text!r} is not a conda package such as pandas or pandas>=1.5. Give each package by itself.")


@lru_cache(maxsize=4096)
def parse_pip(text: str) -> Requirement:
    try:
        requirement = Requirement(text)
    except InvalidRequirement:
        raise ValueError(
            f"{text!r} is not a pip requirement such as tqdm or tqdm>=4.60. Give each package by itself."
        ) from None
    if requirement.url and not re.match(r"(git\+\w+|https?)://", requirement.url):
        raise ValueError(f"{text!r} is a path of this machine, which a shared environment cannot install.")
    return requirement


def as_valid_requirement(text: str) -> str:
    """Old tools let versions such as ">=3." and ">=1.8.*" pass. Of anything worse, the name and the marker hold."""
    try:
        return str(Requirement(re.sub(r"([<>]=? *[\d.]*\d)\.\*?(?![\w*])", r"\1", text)))
    except InvalidRequirement:
        return re.sub(r"[<>=!~(][^;]*", "", text, count=1)


@lru_cache(maxsize=4096)
def can_meet(*specifiers: SpecifierSet | str) -> bool:
    """Whether some version satisfies them all."""
    return not SpecifierSet(",".join(map(str, specifiers))).is_unsatisfiable()


def marker_holds(marker: Marker | None, platform: Platform, python: Version, extra: str = "") -> bool:
    """For that platform and Python, never for those that envgen runs on. A marker that cannot be judged holds."""
    return not marker or _evaluated(marker, tuple(platform.markers.items()), python.release, extra)


@lru_cache(maxsize=1000)
def _evaluated(marker: Marker, system: tuple[tuple[str, str], ...], python: tuple[int, ...], extra: str) -> bool:
    full_version = ".".join(map(str, [*python, _LATE_PATCH][:3]))
    environment = {
        "python_version": short(Version(full_version)),
        "python_full_version": full_version,
        "implementation_version": full_version,
        "implementation_name": "cpython",
        "platform_python_implementation": "CPython",
        "platform_release": "",
        "platform_version": "",
        "extra": extra,
    }
    try:
        return marker.evaluate(environment | dict(system))
    except (UndefinedComparison, UndefinedEnvironmentName, KeyError, ValueError):
        return True
