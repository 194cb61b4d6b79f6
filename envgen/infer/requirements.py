"""How to ask for one of a project's packages beside the stack that was chosen."""

import re

from packaging.specifiers import SpecifierSet

from envgen.facts.companions import is_companion
from envgen.infer.compatibility import compatibility
from envgen.infer.frameworks import CPU_BUILD, without_builds
from envgen.infer.origins import Origins
from envgen.infer.stack import Fit
from envgen.model.records import frozen
from envgen.model.specs import can_meet
from envgen.model.versions import matches, minor, short
from envgen.sources.known import known_packages
from envgen.sources.listing import Entry, Listing, joint_specifier
from envgen.sources.references import is_public, is_remote


@frozen()
class Requirement:
    """One --pip or --conda."""

    manager: str
    text: str


class RequirementWriter:
    """`moved` are the frameworks that are not in the release which the source was written for."""

    def __init__(self, listing: Listing, fit: Fit, moved: set[str], origins: Origins) -> None:
        self.listing, self.fit, self.moved, self.origins = listing, fit, moved, origins
        self.matrix, self.known = fit.matrix, known_packages()
        self.table = compatibility()
        self.is_export = listing.is_export
        self.has_same_python = not listing.python or minor(listing.python) == minor(fit.choice.python)

    def write(self, entries: list[Entry]) -> Requirement | None:
        """As much of what the lines say of one package as the rules allow. None where not even its name is."""
        from_pip = [entry for entry in entries if entry.manager == "pip"]
        if with_address := [entry for entry in entries if is_remote(entry.url)]:
            manager, attempts = "pip", self._by_address(with_address[0])
        elif with_channel := [entry for entry in entries if self._own_channel(entry)]:
            manager, attempts = "conda", self._for_conda(with_channel)
        else:
            if not can_meet(joint_specifier(entries)):
                entries = (from_pip or entries)[-1:]  # pip runs after conda, so its word counts.
            if self._is_better_from_conda(entries):
                manager, attempts = "conda", _as_built_by_conda(entries)
            elif from_pip or self._is_better_from_pip(entries[0].name):
                manager, attempts = "pip", self._for_pip(entries)
            else:
                manager, attempts = "conda", self._for_conda(entries)
        return next((Requirement(manager, text) for text in attempts if self.fit.allows(manager, text)), None)

    def _by_address(self, entry: Entry) -> list[str]:
        """The name alone follows only for a framework's own wheel, which may be for another release of it."""
        text = entry.text.replace(entry.url, self.origins.with_variables(entry.url, entry.evidence[0]))
        return [text, entry.name] if is_public(self.matrix, entry.url) else [text]

    def _for_pip(self, entries: list[Entry]) -> list[str]:
        """Best first, and last the bare name."""
        first = min(entries, key=lambda entry: (entry.manager != "pip", not entry.specifier))
        name = self.known.renamed.get(first.name, first.name)
        extras = sorted({extra for entry in entries for extra in entry.extras})
        start = f"{name}[{','.join(extras)}]" if extras else name
        end = f"; {first.marker}" if first.marker else ""
        bare = start + end
        if cpu_build := self._cpu_build(entries):
            return [cpu_build, bare]
        own = self._own_bounds(name, entries)
        bounds = self._adapted(name, own)
        is_as_written = len(entries) == 1 and first.manager == "pip" and name == first.name and not first.url
        if is_as_written and bounds == first.specifier:
            return [first.text, bare]
        return [f"{start}{bounds}{end}", bare]

    def _cpu_build(self, entries: list[Entry]) -> str:
        """The line that asks for the CPU build of a framework, or of its packages, beside the one on the card."""
        for facts in self.matrix.frameworks.values():
            names = (*self.matrix.packages.names[facts.name], *facts.bundled)
            for entry in entries:
                if entry.name in names and not self.fit.choice.build_of(facts.name) and CPU_BUILD.search(entry.text):
                    is_open = not (entry.specifier or entry.url or entry.marker)
                    return entry.text + (self._series_of_the_day(facts.name) if is_open else "")
        return ""

    def _series_of_the_day(self, framework: str) -> str:
        """Left open, a lock may fall back to an old release that sets no bounds, and does not import."""
        day = self.fit.request.as_of or ""
        existed = [build.version for build in self.matrix.builds(framework) if "" < build.date <= day]
        return f"=={short(max(existed))}.*" if existed else ""

    def _own_bounds(self, name: str, entries: list[Entry]) -> SpecifierSet:
        """What the lines say of its version, where that still counts."""
        if self.is_export and not self.has_same_python:
            return SpecifierSet()
        # The versions of a name that was given up, such as sklearn==0.0, are not those of the package.
        specifier = joint_specifier(entry for entry in entries if entry.name not in self.known.renamed)
        if self._is_tied_to_the_stack(name):
            # A lower limit alone lets a library follow its framework, so it can stay.
            is_follower = any(name in names for names in self.table.followers.values())
            is_open = all(clause.operator in (">=", ">") for clause in specifier)
            return specifier if is_follower and is_open else SpecifierSet()
        if "+" in str(specifier) and not self.listing.indexes:
            # Only its author's machine has a build such as 1.4.0.dev0+1953c76.
            specifier = SpecifierSet() if "dev" in str(specifier) else without_builds(specifier)
        exact = [clause for clause in specifier if clause.operator == "==" and "*" not in clause.version]
        return SpecifierSet(str(exact[0])) if exact and len(entries) > 1 else specifier

    def _adapted(self, name: str, own: SpecifierSet) -> SpecifierSet:
        """Moved, where it must be, to the releases that go with the framework and have a wheel for the Python."""
        if made_for := self.fit.made_for_the_stack(name):
            if not can_meet(own, made_for):
                return SpecifierSet(made_for)
            is_exact = any(clause.operator == "==" for clause in own)
            # A companion is narrowed when its line is written, and the project's own words can stand.
            return own if is_exact or (own and name in self.matrix.companions) else own & made_for
        if (floor := self.table.self_contained.get(name)) and can_meet(own, floor):
            return own & floor
        python = self.fit.choice.python
        if not self.known.has_wheel(name, own, python):
            return SpecifierSet(f"~={self.known.wheels.first_for(name, python)}")
        return own

    def _for_conda(self, entries: list[Entry]) -> list[str]:
        """Best first, and last the bare name."""
        first = min(entries, key=lambda entry: len(own_name(entry)))  # numpy, and not numpy-base.
        channel = self._own_channel(first)
        prefix = f"{self.origins.with_variables(channel, first.evidence[0])}::" if channel else ""
        name = prefix + own_name(first)
        if self.is_export:
            # Another channel has other patches and builds.
            is_python = "py" in first.build or first.name in self.known.distributions
            if first.version and is_python and self.has_same_python:
                return [f"{name}={short(first.version)}", name]
            return [name]
        if len(entries) > 1:
            return [f"{name}{joint_specifier(entries)}", name]
        return [prefix + first.text, name]

    def _own_channel(self, entry: Entry) -> str:
        """The channel that a line names, unless conda-forge has the same packages."""
        # `conda list` shows <unknown> for a channel that it has no record of.
        if entry.manager != "conda" or entry.channel in self.matrix.frameworks or entry.channel.startswith("<"):
            return ""
        return "" if is_public(self.matrix, entry.channel) else entry.channel

    def _is_better_from_conda(self, entries: list[Entry]) -> bool:
        name = entries[0].name
        has_own_index = any(name in address.packages for address in self.listing.addresses)
        return name in self.table.built_by_conda and not has_own_index and not any(one.marker for one in entries)

    def _is_better_from_pip(self, name: str) -> bool:
        """conda's add-ons bring conda's own framework. And conda dates its builds, where pip dates the releases."""
        if any(name in (*facts.bundled, *facts.required_by) for facts in self.matrix.frameworks.values()):
            return True
        if name in self.known.distributions:
            return bool(self.fit.request.as_of) or matches(name, self.table.add_ons)
        # A package of the project's own channel may be a stranger's on the index.
        has_own_channel = not all(is_public(self.matrix, channel) for channel in self.listing.channels)
        return matches(name, self.table.add_ons) and not has_own_channel

    def _is_tied_to_the_stack(self, name: str) -> bool:
        """Whether its release follows from a framework's, so that the source's version does not count."""
        for build in self.fit.choice.builds:
            if name in self.matrix.frameworks[build.framework].bundled:
                return True
            follows = is_companion(self.matrix, name, build) or name in self.table.followers.get(build.framework, ())
            if follows and build.framework in self.moved:
                return True
        return False


def _as_built_by_conda(entries: list[Entry]) -> list[str]:
    """Best first. conda-forge does not have every patch."""
    name = entries[0].name
    version = next((entry.version for entry in entries if entry.version), None)
    return [f"{name}={short(version)}" if version else f"{name}{joint_specifier(entries)}", name]


def own_name(entry: Entry) -> str:
    """As its manager calls it."""
    return re.split(r"[^\w.+-]", entry.text)[0] if entry.manager == "conda" else entry.name
