"""A fault that a log shows, and what would fix it."""

from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.diagnose.doctor.signatures import Package, Role
from envgen.facts.companions import companion_names
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.model.versions import requirement_name


@frozen(kw_only=True)
class Remedy:
    """What the environment must have. With nothing set, any that suits the machine will do."""

    releases: tuple[SpecifierSet, ...] = ()  # Of the framework. Any one of them suffices.
    pip: tuple[str, ...] = ()
    upgrade: bool = False  # The installed version may meet `pip` already, and still lack what is needed.
    caps: tuple[str, ...] = ()  # Requirements of the framework's own, which envgen's environments have unasked.
    module: str = ""  # One that is missing, and whose distribution is not known.
    conda: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    python: Version | None = None  # The newest that will do.
    oldest_python: Version | None = None
    switch: str = ""
    beside: tuple[tuple[str, str], ...] = ()  # Other frameworks, each with its release.
    make: bool = True  # False where a new environment is more than it takes, or would not help.

    @property
    def is_any_environment(self) -> bool:
        """Whether all of envgen's environments have it."""
        return replace(self, caps=(), conda=()) == Remedy()


ANY_ENVIRONMENT = Remedy()
NO_ENVIRONMENT = Remedy(make=False)
PACKAGES_OF_THEIR_TIME = "For a project's packages as they were when it was written: envgen make --from DIR"


@frozen()
class Fault:
    """A fault that may be the cause, the framework that it concerns, and what would fix it."""

    finding: Finding
    framework: str
    remedy: Remedy = ANY_ENVIRONMENT
    others: tuple[Remedy, ...] = ()  # What would fix it too, less well.


def requiring(requirement: str, asker: Package) -> Remedy:
    """envgen's environments have what their frameworks need. What other code needs must be asked for."""
    if asker.role in (Role.FRAMEWORK, Role.HALF):
        return Remedy(caps=(requirement,))
    return Remedy(pip=(requirement,))


def companion_remedy(facts: LogFacts, package: Package) -> Remedy:
    """envgen chooses the release of a companion that it knows. Of another it can only bring the framework."""
    distribution = requirement_name(package.module)
    if package.framework and distribution in companion_names(facts.matrix, package.framework):
        return Remedy(pip=(distribution,))
    return ANY_ENVIRONMENT
