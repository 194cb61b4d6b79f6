"""The tables of signatures.toml, which explains them, and of each framework's log.toml."""

import functools
import re
from dataclasses import field
from enum import StrEnum
from pathlib import Path
from typing import Any

from packaging.version import Version

from envgen import frameworks
from envgen.diagnose.doctor.log_scan import ENDING, Pattern
from envgen.model.records import frozen, table
from envgen.model.tables import KEY, convert, read_toml
from envgen.model.versions import matches

# After a package's name in pip's and conda's output, a wheel's file name, or a report of versions.
_VERSION_AFTER_NAME = r"(?:\[[\w-]+\])?(?:==|-|=|:? +)v?(\d+\.\d+\.\d+(?:\.post\d)?(?:\+\w+)?)(?![.\d]*\.tar)\b"


class Role(StrEnum):
    """What a package is to a framework."""

    FRAMEWORK = "framework"
    HALF = "half"  # Released apart, but of no use apart.
    COMPANION = "companion"
    LIBRARY = "library"
    USER = "user"


@table
class OtherFix:
    pip: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)


@table
class Cause:
    name: str = field(metadata=KEY)
    code: str
    patterns: tuple[str, ...]
    message: str
    fix: str = ""
    is_warning: bool = False
    raised_by: tuple[Role, ...] = ()
    frame: str = ""
    traceback: str = ""
    only_with: str = ""
    anywhere: bool = False
    inside: str = ""
    cap: str = ""
    pip: tuple[str, ...] = ()
    conda: tuple[str, ...] = ()
    variables: dict[str, str] = field(default_factory=dict)
    releases: str = ""
    python: Version | None = None
    oldest_python: Version | None = None
    switch: str = ""
    otherwise: OtherFix | None = None
    make: bool = True
    unless_gpu: bool = False
    beside_torch: bool = False


@table
class Symptom:
    name: str = field(metadata=KEY)
    patterns: tuple[str, ...]
    message: str
    fix: str = ""
    causes: tuple[str, ...] = ()
    is_failure: bool = False
    follows_its_reason: bool = False
    only_on_gpu: bool = False


@table
class Endings:
    exception: tuple[str, ...]
    abort: tuple[str, ...]
    shell: tuple[str, ...]
    installer: tuple[str, ...]
    reports: tuple[str, ...]
    not_failures: tuple[str, ...]
    reported: dict[str, tuple[str, ...]]


@table
class OldCode:
    before: Version
    code: str
    switch: str
    lost: tuple[str, ...]


@table
class _Lines:
    packages: tuple[str, ...] = ()
    facts: dict[str, tuple[str, ...]] = field(default_factory=dict)
    causes: dict[str, Cause] = field(default_factory=dict)
    noise: dict[str, tuple[str, ...]] = field(default_factory=dict)
    lent_as: str = ""


@table
class FrameworkLog(_Lines):
    """One framework's log.toml."""

    modules: tuple[str, ...]
    halves: dict[str, str] = field(default_factory=dict)
    companions: tuple[str, ...] = ()
    brings: tuple[str, ...] = ()
    symbols: str
    probe: str
    cuda_extras: dict[str, str] = field(default_factory=dict)
    rebuilding: dict[str, str] = field(default_factory=dict)
    version_settles_build: bool = False
    renames: dict[str, str] = field(default_factory=dict)
    old_code: OldCode | None = None


@table
class Common(_Lines):
    """signatures.toml."""

    endings: Endings
    stages: dict[str, tuple[str, ...]]
    blame: dict[str, tuple[str, ...]]
    refuted_by_gpu: tuple[str, ...]
    fixed_by_a_build: tuple[str, ...]
    classes: dict[str, str]
    downloaded_code: dict[str, str]
    platforms: dict[str, tuple[str, ...]]
    symptoms: dict[str, Symptom]


@frozen()
class Package:
    """A package that a failure involves."""

    module: str  # Its top module. Empty for the user's code.
    role: Role
    framework: str = ""

    def __str__(self) -> str:
        return self.module or "your code"


@frozen()
class Signatures:
    common: Common
    framework_logs: dict[str, FrameworkLog]  # By framework.

    @functools.cached_property
    def tables(self) -> dict[str, _Lines]:
        """A framework's own before the common ones, which belong to none."""
        return {**self.framework_logs, "": self.common}

    @functools.cached_property
    def patterns(self) -> list[Pattern]:
        endings = self.common.endings
        patterns = [Pattern(ENDING, text) for text in (*endings.exception, *endings.abort, *endings.shell)]
        patterns += [Pattern(ENDING, text) for text in endings.installer]
        patterns += [Pattern(ENDING, text) for texts in endings.reported.values() for text in texts]
        named = self.common.platforms | {name: symptom.patterns for name, symptom in self.common.symptoms.items()}
        patterns += [Pattern(name, text) for name, texts in named.items() for text in texts]
        for framework, lines in self.tables.items():
            named = lines.facts | lines.noise
            patterns += [
                Pattern(name, text, framework, lines.lent_as) for name, texts in named.items() for text in texts
            ]
            for name, cause in lines.causes.items():
                # Words that count only in the framework's own frames could be anyone's.
                writer = "" if cause.raised_by else framework
                patterns += [Pattern(name, text, writer, lines.lent_as) for text in cause.patterns]
            patterns += [Pattern(version_key(name), _version_pattern(name)) for name in lines.packages]
        return patterns

    def package_of(self, package: str) -> Package:
        for framework, framework_log in self.framework_logs.items():
            if package in framework_log.modules:
                return Package(package, Role.FRAMEWORK, framework)
            if package in framework_log.halves:
                return Package(package, Role.HALF, framework)
            if matches(package, framework_log.companions):
                return Package(package, Role.COMPANION, framework)
        return Package(package, Role.LIBRARY if package else Role.USER)

    def library_of_its_code(self, path: str) -> str:
        """The library that has downloaded this file, and runs it. Empty for any other file."""
        return next((library for folder, library in self.common.downloaded_code.items() if folder in path), "")

    def codes_of(self, stages_or_codes: tuple[str, ...]) -> list[str]:
        return [code for name in stages_or_codes for code in self.common.stages.get(name, (name,))]

    def order_of(self, code: str) -> int:
        """What goes wrong earlier in a run explains what goes wrong later."""
        stages = list(self.common.stages.values())
        return next((place for place, codes in enumerate(stages) if code in codes), len(stages))


def filled(template: str, **values: object) -> str:
    """A message with its blanks filled in. A package's name keeps its case at the start, and a phrase does not."""
    return re.sub(r"^(?:the|your|a) ", lambda article: article[0].capitalize(), template.format(**values))


def version_key(package: str) -> str:
    return f"version of {package}"


def _version_pattern(package: str) -> str:
    name = re.escape(package).replace(r"\-", "[-_]")
    return rf"{name}(?<![\w-]{name}){_VERSION_AFTER_NAME}"


@functools.cache
def load_signatures() -> Signatures:
    folder = Path(frameworks.__file__).parent
    framework_logs = {
        name: convert(read_toml(folder / name / "log.toml"), FrameworkLog) for name in frameworks.FRAMEWORKS
    }
    common: dict[str, Any] = read_toml(Path(__file__).with_suffix(".toml")) | {"causes": {}}
    for path in sorted(Path(__file__).with_name("causes").glob("*.toml")):
        common["causes"] |= read_toml(path)["causes"]
    return Signatures(convert(common, Common), framework_logs)
