"""A stack that suits a source, and which releases of other libraries can stand beside it."""

from dataclasses import dataclass

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts import names
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.model.findings import errors_in
from envgen.model.specs import can_meet
from envgen.model.stack import Choice
from envgen.project.from_source.used_names import UsedName, bounding_names, ranges_with
from envgen.resolve.extras import conflicts
from envgen.resolve.request import Request
from envgen.resolve.values import clean_value
from envgen.resolve.wishes import extras_of
from envgen.sources.known import known_packages
from envgen.sources.source import Source


@dataclass(frozen=True)
class Fit:
    """A request that names its releases, and the stack that it gets."""

    matrix: Matrix
    request: Request
    choice: Choice

    def version_of(self, framework: str) -> Version:
        return next(build.version for build in self.choice.builds if build.framework == framework)

    def allows(self, manager: str, text: str) -> bool:
        """Whether the rules let one package stand beside the stack."""
        try:
            alone = Request().having({manager: (clean_value(self.matrix, manager, text),)})
        except ValueError:
            return False
        return not errors_in(conflicts(self.matrix, extras_of(alone), self.choice, self.request.target(self.matrix)))

    def made_for_the_stack(self, name: str) -> list[str]:
        """The releases of a package that go with this stack, newest first, where packages.toml knows them."""
        releases = []
        for build in self.choice.builds:
            rows = known_packages().made_for.get(build.framework, {}).get(name, {})
            fitting = [own for own, framework in rows.items() if build.version in SpecifierSet(framework)]
            if len(fitting) < len(rows):  # Otherwise any release will do.
                releases += fitting
        return releases[::-1]

    def can_have(self, package: str, specifier: SpecifierSet) -> bool:
        """Whether one of those releases suits the stack, and has a wheel for its Python."""
        made_for = self.made_for_the_stack(package)
        if made_for and not any(can_meet(specifier, releases) for releases in made_for):
            return False
        for release, requirement in known_packages().floors.get(package, {}).items():
            if not self.allows("pip", requirement):
                specifier &= f"<{release}"
                break
        has_wheel = can_meet(specifier) and known_packages().runs_on(package, specifier, self.choice.python)
        return has_wheel and self.allows("pip", f"{package}{specifier}")

    def lost_in_libraries(self, source: Source) -> list[UsedName]:
        """The names of other libraries that no release beside this stack has."""
        lost = []
        for package in library_ranges(source):
            for used in bounding_names(source.uses, package):
                if not any(self.can_have(package, releases) for releases in used.name.ranges):
                    lost.append(used)
        return lost


def library_ranges(source: Source) -> dict[str, list[SpecifierSet]]:
    """For each library of which the code uses names that came or went, the releases that have them all."""
    ranges = {}
    for package in sorted(names.packages() - FRAMEWORKS.keys()):
        used = bounding_names(source.uses, package)
        if used and (with_all := ranges_with(used)):
            ranges[package] = with_all
    return ranges
