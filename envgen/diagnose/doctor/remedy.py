"""A suspected cause, and the `envgen make` that fixes it. Each command is one that the resolver has accepted."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.diagnose.doctor.signatures import Package, Role
from envgen.facts.cards import NO_CARD
from envgen.facts.companions import companion_names
from envgen.model.codes import LogCode, StackCode
from envgen.model.findings import Finding
from envgen.model.text import command_line, listed
from envgen.model.versions import minor, requirement_name, short, specifier_of
from envgen.resolve.candidates import builds_for, nearest_first
from envgen.resolve.hints import alternatives, under_wsl
from envgen.resolve.request import LATEST, Request
from envgen.resolve.resolver import Resolver
from envgen.sources.known import known_packages


@dataclass(frozen=True, kw_only=True)
class Remedy:
    """What a new environment must have. With nothing set, any that suits the machine will do."""

    releases: tuple[SpecifierSet, ...] = ()  # Of the framework. Any one of them suffices.
    pip: tuple[str, ...] = ()
    caps: tuple[str, ...] = ()  # Requirements of the framework's own, which envgen's environments have unasked.
    module: str = ""  # One that is missing, and whose distribution is not known.
    conda: tuple[str, ...] = ()
    variables: tuple[tuple[str, str], ...] = ()
    python: Version | None = None  # The newest that will do.
    oldest_python: Version | None = None
    switch: str = ""
    beside: tuple[tuple[str, str], ...] = ()  # Other frameworks, each with its release.


ANY_ENVIRONMENT = Remedy()


@dataclass(frozen=True)
class Suspect:
    """A fault that may be the cause, the framework that it concerns, and what would fix it."""

    finding: Finding
    framework: str
    remedy: Remedy | None = ANY_ENVIRONMENT  # None where no environment fixes it.
    others: tuple[Remedy, ...] = ()  # What would fix it too, less well.


def own_commands(facts: LogFacts, remedy: Remedy) -> list[str]:
    """What fixes the environment that the user has."""
    lines = []
    requirements = remedy.pip + remedy.caps
    is_of_the_stack = any(facts.package_on_the_index(requirement_name(text)).framework for text in requirements)
    if requirements and not (remedy.releases or is_of_the_stack) and (not facts.python or _suits(facts.python, remedy)):
        lines.append(command_line("python", "-m", "pip", "install", *requirements))
    if remedy.conda:
        lines.append(command_line("conda", "install", "-c", "conda-forge", *remedy.conda))
    for name, value in remedy.variables:
        lines.append(f"Set the environment variable {name}={value}")
    return lines


def commands(facts: LogFacts, suspect: Suspect, remedy: Remedy) -> list[str]:
    """What fixes the user's own environment, and then the command that makes a new one."""
    lines = own_commands(facts, remedy)
    is_whole = not (remedy.variables or remedy.module or suspect.finding.code == LogCode.SYSTEM_PACKAGE_MISSING)
    is_one_package = lines and suspect.finding.code == LogCode.MODULE_MISSING and not remedy.python
    if is_whole and not is_one_package:
        lines.append(make_command(facts, suspect, remedy))
    return lines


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


def make_command(facts: LogFacts, suspect: Suspect, remedy: Remedy) -> str:
    """For that very card and platform, and on the log's own release where the card and the remedy allow."""
    resolver = Resolver(facts.matrix, _request(facts, suspect, remedy))
    working = next(_working(resolver, suspect.framework, remedy), None)
    if not working:
        return _why_none(facts, suspect.framework, remedy)
    lines = [working.command()]
    if facts.card[0] and not working.gpus:
        return f"Give doctor the driver's version with --driver, or on the GPU machine run: {working.command()}"
    if working.driver != resolver.request.driver:
        lines.insert(0, f"No environment runs on this driver. Once it is updated to {working.driver} or later:")
    if working.platform != resolver.request.platform:
        lines.append("Use that inside WSL2: no such build runs on Windows itself.")
    if not working.gpus:
        lines.append("Run that on the GPU machine, where it detects the card and the driver.")
    if not suspect.framework:
        lines.append("The log shows no framework, so add the option for yours: see envgen make --help.")
    return "\n".join(lines)


def _request(facts: LogFacts, suspect: Suspect, remedy: Remedy) -> Request:
    card = NO_CARD if facts.target.cpu_only else facts.card[0]
    if suspect.finding.code == StackCode.DRIVER_TOO_OLD and not facts.target.driver:
        card = ""  # With --gpu, make would not look at the driver, and could choose the same CUDA again.
    request = replace(Request.for_target(facts.target, (card,) if card else ()), pip=remedy.pip, conda=remedy.conda)
    request = request.having(dict(remedy.beside))
    if facts.target.glibc and facts.target.glibc < facts.matrix.defaults.glibc:
        request = replace(request, glibc=str(facts.target.glibc))
    if remedy.switch:
        return request.having({remedy.switch: True})
    framework = suspect.framework
    if not framework:
        return request
    release = _release_to_keep(facts, framework)
    # Beside another framework, the default one is left out unless it is named.
    return request.having({framework: release or (LATEST if remedy.beside else None)})


def _release_to_keep(facts: LogFacts, framework: str) -> str | None:
    """None leaves the choice to make."""
    installed = facts.installed(framework)
    if installed and installed.major == 0:
        return installed.base_version  # Before 1.0, a patch is a release of its own, and removes names as one does.
    series, default = facts.series(framework), facts.matrix.defaults.releases.get(framework)
    may_be_the_default = default and len(series) > 1 and short(default) in series
    if series and not may_be_the_default:
        return series[-1]
    return None if framework == facts.matrix.defaults.framework else LATEST


def _working(resolver: Resolver, framework: str, remedy: Remedy) -> Iterator[Request]:
    """Requests that resolve to a stack with the remedy in it, the nearest first."""
    for machine in filter(None, [resolver.request, under_wsl(resolver)]):
        # Where the log shows no framework, the command must not name a release of one.
        others = _on_other_releases(resolver.on(machine), framework, remedy) if framework else ()
        for request in (machine, *others):
            request = _on_a_python_that_suits(resolver.on(request), remedy)
            choice = resolver.on(request).best
            builds = [build for build in choice.builds if build.framework == framework] if choice else []
            if choice and all(_is_among(build.version, remedy.releases) for build in builds):
                yield request
    if replace(remedy, caps=()) == ANY_ENVIRONMENT:
        yield from alternatives(resolver)  # With a newer driver, or with every kernel compiled at the start.


def _on_other_releases(resolver: Resolver, framework: str, remedy: Remedy) -> Iterator[Request]:
    known = list({build.version for build in builds_for(resolver.matrix, framework, resolver.target)})
    if not known:
        return
    wanted = resolver.request.pin(framework) or resolver.matrix.defaults.releases.get(framework) or max(known)
    tried = set()
    for version in nearest_first(known, wanted):
        if _is_among(version, remedy.releases) and minor(version) not in tried:
            tried.add(minor(version))
            # A series stands for its newest patch, which may be past the remedy's range.
            is_newest = version == max(other for other in known if minor(other) == minor(version))
            yield resolver.request.having({framework: short(version) if is_newest else str(version)})


def _on_a_python_that_suits(resolver: Resolver, remedy: Remedy) -> Request:
    """An old NumPy or SciPy has no wheels for a new Python, which the resolver cannot know."""
    choice = resolver.best
    remedy = replace(remedy, caps=())  # A later release of the framework may not need them.
    if not choice or _suits(choice.python, remedy):
        return resolver.request
    suiting = [python for python in resolver.matrix.pythons if python < choice.python and _suits(python, remedy)]
    # Where none suits, the oldest is asked for, and has the best chance.
    return replace(resolver.request, python=str(max(suiting, default=min(resolver.matrix.pythons))))


def _suits(python: Version, remedy: Remedy) -> bool:
    if remedy.python and minor(python) > minor(remedy.python):
        return False
    if remedy.oldest_python and python < remedy.oldest_python:
        return False
    has_wheel = known_packages().has_wheel
    return all(
        has_wheel(requirement_name(text), SpecifierSet(specifier_of(text)), python) for text in remedy.pip + remedy.caps
    )


def _is_among(version: Version, releases: tuple[SpecifierSet, ...]) -> bool:
    return not releases or any(version in specifiers for specifiers in releases)


def _why_none(facts: LogFacts, framework: str, remedy: Remedy) -> str:
    if replace(remedy, caps=()) == ANY_ENVIRONMENT:
        return f"No release of {facts.title(framework)} runs on this card. Use another card, or the CPU: --gpu none."
    if not framework:
        return "For a whole environment, give doctor a log that also shows the framework."
    needs = [f"{framework}{specifiers}" for specifiers in remedy.releases[-1:]] + list(remedy.pip)
    needs += [f"Python {remedy.python}"] if remedy.python else []
    return f"envgen has no environment with {listed(needs or [f'--{remedy.switch}'])} for this machine."
