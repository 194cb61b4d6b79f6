"""Asks the user's index which releases have a name that a log misses.

The index learns only the names of packages. A module that may be the user's own is never asked for.
"""

import re
from pathlib import PureWindowsPath

from packaging.version import Version

from envgen.diagnose.doctor.failure import Failure, package_of
from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.model.records import frozen
from envgen.model.versions import requirement_name
from envgen.releases.lookup import Span, Versions
from envgen.releases.release import Answer
from envgen.sources.known import is_named_after, known_packages, standard_library


@frozen(kw_only=True)
class Located:
    """The releases that have a missing name."""

    name: str
    versions: Versions
    span: Span  # The one to move to.
    is_gone: bool  # The installed release is later than that span, and not earlier.
    is_certain: bool  # The releases beside the span certainly lack the name, and do not just hide it.
    installed: Version | None

    @property
    def requirement(self) -> str:
        """pip takes the newest version that is allowed, so one limit is enough."""
        limit = f"<{self.span.below}" if self.is_gone else str(self.span)
        return self.versions.package + limit


class ReleaseSearch:
    def __init__(self, facts: LogFacts, failure: Failure, error: str) -> None:
        self.facts, self.failure, self.error = facts, failure, error

    def locate(self, dotted: str, asker: str) -> Located | None:
        """None where no release was seen to have the name, or where the version cannot be why it is missing."""
        for package in self._packages_of(dotted, asker):
            for name in self._spellings(dotted):
                if located := self._in_package(package, name):
                    return located
        return None

    def _packages_of(self, dotted: str, asker: str) -> list[str]:
        known = known_packages()
        module = known.module_of(dotted)
        if module in standard_library() or module in known.provided or self._is_the_users(module):
            return []
        if module in known.modules:
            listed = [name for name in known.modules[module] if self.facts.version_of(name)]
            return (listed or known.modules[module])[:1]
        if not self._is_installed(module):
            return []
        packages = [requirement_name(module)]
        if asker and asker != module:  # Its requirements tell that `slugify` is python-slugify.
            for release in self.facts.lookup.releases(known.modules.get(asker, [asker])[0])[-1:]:
                required = map(requirement_name, self.facts.lookup.requirements(release) or [])
                packages += [name for name in required if is_named_after(name, module)]
        return list(dict.fromkeys(packages))[:3]

    def _paths(self) -> list[str]:
        return [*re.findall(r"\(([^()]+\.(?:py|so|pyd))\)", self.error), *(frame.path for frame in self.failure.frames)]

    def _is_the_users(self, module: str) -> bool:
        """Python's error names the module's file. Outside site-packages, that is no published release."""
        file = re.search(r"\(([^()]+\.py)\)", self.error)
        return bool(file and not package_of(file[1])) or "is not a package" in self.error

    def _is_installed(self, module: str) -> bool:
        if module in map(package_of, self._paths()) or self.facts.version_of(module):
            return True
        if any(module in PureWindowsPath(path).with_suffix("").parts for path in self._paths() if path.endswith(".py")):
            return False
        # What an installed package spells out is no module of the user's. What it unpickles may be.
        return bool(self.failure.raiser and re.search(rf"(?<![\w.]){module}[. ]", self.failure.statement))

    def _spellings(self, dotted: str) -> list[str]:
        """Of `from a.b import c`, the error names only a.b. The release must have c too."""
        if "No module named" not in self.error:
            return [dotted]
        statement = rf"(?:from|import) ({re.escape(dotted)}\b[\w.]*)(?: import (\w+))?"
        quoted = re.search(statement, self.failure.statement)
        fuller = [f"{quoted[1]}:{quoted[2] or ''}"] if quoted else []
        return list(dict.fromkeys([*fuller, f"{dotted}:"]))

    def _in_package(self, package: str, name: str) -> Located | None:
        lookup, installed = self.facts.lookup, self.facts.version_of(package)
        if ":" in name and "." not in name and not installed:  # A whole module, which is most often just not installed.
            newest = lookup.releases(package)[-1:]
            if not newest or lookup.has(newest[0], name) != Answer.NO:
                return None
        versions = lookup.versions_with(package, name, near=installed, only_certain=True)
        if not versions or (installed and installed in versions):
            return None
        earlier = [span for span in versions.spans if span.below and (not installed or span.last.version < installed)]
        span = earlier[-1] if earlier else versions.spans[0]
        if not earlier and not (span.at_least and self._may_be_too_old(span, name, installed)):
            return None
        releases = [release for release in lookup.releases(package) if release.version not in versions]
        if earlier:
            beside = [release for release in releases if release.version > span.last.version][:1]
        else:
            beside = [release for release in releases if release.version < span.first.version][-1:]
        return Located(
            name=name.replace(":", ".").rstrip("."),
            versions=versions,
            span=span,
            is_gone=bool(earlier),
            is_certain=all(lookup.has(release, name) == Answer.NO for release in beside),
            installed=installed,
        )

    def _may_be_too_old(self, span: Span, name: str, installed: Version | None) -> bool:
        """The newest release has the name. An attribute that is a submodule may just not have been imported."""
        if installed or "has no attribute" not in self.error:
            return True
        return self.facts.lookup.has(span.last, f"{name}:") != Answer.YES


def newest_python_of(span: Span) -> Version | None:
    """The newest Python for which its last release has a wheel. None if that is no limit."""
    tags = [re.fullmatch(r"(?:cp|pp)(\d)(\d+)", tag) for tag in span.last.python_tags]
    if not tags or not all(tags):
        return None
    return max(Version(f"{tag[1]}.{tag[2]}") for tag in tags if tag)
