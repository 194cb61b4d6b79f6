"""The commands for a remedy: for the environment that the user has, and then `envgen make` for a new one.

Each build that they name is one that the resolver has accepted for the log's card.
"""

from collections.abc import Iterator
from dataclasses import replace

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.diagnose.doctor.remedy import Fault, Remedy
from envgen.facts.cards import NO_CARD
from envgen.model.build import BuildSource, Supplier
from envgen.model.codes import LogCode, StackCode
from envgen.model.stack import Choice
from envgen.model.text import command_line, listed
from envgen.model.versions import minor, requirement_name, short, specifier_of
from envgen.resolve.candidates import builds_for, nearest_first
from envgen.resolve.hints import alternatives, under_wsl
from envgen.resolve.request import LATEST, Request
from envgen.resolve.resolver import Resolver
from envgen.rules.constraints import caps_of
from envgen.sources.known import known_packages

PIP = ("python", "-m", "pip")
CONDA_INSTALL = ("conda", "install", "-c", "conda-forge")


def commands(facts: LogFacts, fault: Fault, remedy: Remedy) -> list[str]:
    lines = _own_commands(facts, remedy)
    if not remedy.make:
        return lines
    resolver = Resolver(facts.matrix, _request(facts, fault, remedy))
    working = next(_working(resolver, fault.framework, remedy), None)
    if not working:
        return [*lines, _why_none(facts, fault.framework, remedy)]
    if facts.card[0] and not working.gpus:
        return [f"Give doctor the driver's version with --driver, or on the GPU machine run: {working.command()}"]

    if not fault.framework and working.platform != resolver.request.platform:
        working = resolver.request  # Only the default framework needs WSL2, and the log may be of another.
    if working.driver != resolver.request.driver:
        lines.append(f"No environment runs on this driver. Once it is updated to {working.driver} or later:")
    elif working.platform != resolver.request.platform:
        lines.append("No such build runs on Windows itself. Run this inside WSL2:")
    else:
        lines = lines or _reinstall_framework(facts, fault, remedy, resolver.on(working))
        if lines or fault.finding.fix[-1:] not in ("", ":"):
            lines.append("Or make a new environment:")
    if not facts.platform and working.platform == resolver.request.platform:
        working = replace(working, platform="")  # The log may be from Windows, and make sees that by itself.
    lines.append(working.command())
    if not working.gpus:
        lines.append("Run that on the GPU machine, where it detects the card and the driver.")
        if len(lines) == 2 and _is_fixed_by_a_build(facts, fault, remedy):
            lines.append("For a pip command that fixes the environment you have, give doctor --gpu and --platform.")
    if not fault.framework:
        lines.append("The log shows no framework, so add the option for yours: see envgen make --help.")
    return lines


# The environment that the user has.


def _own_commands(facts: LogFacts, remedy: Remedy) -> list[str]:
    """All but those for a framework and its companions, where pip alone might replace a build for the card."""
    lines = []
    requirements = remedy.pip + remedy.caps
    is_of_a_framework = any(facts.package_on_the_index(requirement_name(text)).framework for text in requirements)
    has_wheels = not facts.python or _suits(facts.python, remedy)
    if requirements and has_wheels and not (remedy.releases or is_of_a_framework):
        lines.append(command_line(*PIP, "install", *requirements))
        if remedy.upgrade:
            lines.append("If pip says that this is already satisfied, add --upgrade.")
    if remedy.conda:
        lines.append(command_line(*CONDA_INSTALL, *remedy.conda))
    for name, value in remedy.variables:
        lines.append(f"Set the environment variable {name}={value}")
    return lines


def _is_fixed_by_a_build(facts: LogFacts, fault: Fault, remedy: Remedy) -> bool:
    if not fault.framework or remedy.switch or remedy.python or remedy.beside:
        return False
    return bool(remedy.releases) or fault.finding.code in facts.signatures.common.fixed_by_a_build


def _reinstall_framework(facts: LogFacts, fault: Fault, remedy: Remedy, resolver: Resolver) -> list[str]:
    """Empty where that is not the fix, or where the log does not show enough to choose the build."""
    if not (_is_fixed_by_a_build(facts, fault, remedy) and facts.platform and resolver.request.gpus):
        return []
    if facts.python:
        resolver = resolver.on(replace(resolver.request, python=short(facts.python)))
    elif not resolver.request.pin(fault.framework):  # The default release may be too old for the user's Python.
        resolver = resolver.on(resolver.request.having({fault.framework: LATEST}))
    choice = resolver.best
    return _install_commands(facts, fault, remedy, choice) if choice else []


def _install_commands(facts: LogFacts, fault: Fault, remedy: Remedy, choice: Choice) -> list[str]:
    build = choice.build_of(fault.framework)
    if not build or build.source == BuildSource.CONDA:
        return []
    if any(requirement_name(text) not in build.bundled for text in remedy.pip):
        return []  # Their versions are known only after a lock.

    lines, extra, beside = [], build.extra, []
    if choice.cuda and choice.cudnn and choice.supplier == Supplier.CONDA:
        extras = facts.signatures.framework_logs[fault.framework].cuda_extras
        extra = next((name for name, releases in extras.items() if build.version in SpecifierSet(releases)), "")
        if extra:  # It may take the newest cuDNN, which has dropped older cards.
            beside = [f"nvidia-cudnn-cu{choice.cuda.major}<{choice.cudnn.major}.{choice.cudnn.minor + 1}"]
        elif choice.cuda.major < 12:
            lines.append(command_line(*CONDA_INSTALL, f"cudatoolkit={choice.cuda}", f"cudnn={short(choice.cudnn)}"))
        else:
            return []
    bundled = {name: version for name, version in build.bundled.items() if name not in build.without}
    # pip keeps a build of the same version, even if it is the one for the CPU.
    if bundled or fault.finding.code == LogCode.INSTALLATION_MIXED:
        lines.append(command_line(*PIP, "uninstall", "-y", fault.framework, *bundled))

    name = f"{fault.framework}[{extra}]" if extra else fault.framework
    arguments = [f"{name}=={build.version}", *(f"{other}=={version}" for other, version in bundled.items()), *beside]
    arguments += dict.fromkeys(cap.requirement for cap in caps_of(facts.matrix, build) if not cap.partial)
    if build.source == BuildSource.INDEX:
        arguments += ["--index-url", f"{facts.matrix.frameworks[fault.framework].index}/{build.local}"]
    lines.append(command_line(*PIP, "install", *arguments))
    driver = choice.cuda and facts.matrix.minimum_driver(choice.cuda, facts.matrix.driver_platform(facts.target))
    if driver and not facts.target.driver:
        lines.append(f"That build needs driver {driver} or later. If yours is older, give it to doctor with --driver.")
    return lines


# A new environment.


def _request(facts: LogFacts, fault: Fault, remedy: Remedy) -> Request:
    card = NO_CARD if facts.target.cpu_only else facts.card[0]
    if fault.finding.code == StackCode.DRIVER_TOO_OLD and not facts.target.driver:
        card = ""  # With --gpu, make would not look at the driver, and could choose the same CUDA again.
    request = replace(Request.for_target(facts.target, (card,) if card else ()), pip=remedy.pip)
    request = request.having(dict(remedy.beside))
    if facts.target.glibc and facts.target.glibc < facts.matrix.defaults.glibc:
        request = replace(request, glibc=str(facts.target.glibc))
    if remedy.switch:
        return request.having({remedy.switch: True})
    framework = fault.framework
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
    if remedy.is_any_environment:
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
    if remedy.is_any_environment:
        return f"No release of {facts.title(framework)} runs on this card. Use another card, or the CPU: --gpu none."
    if not framework:
        return "For a whole environment, give doctor a log that also shows the framework."
    needs = [f"{framework}{specifiers}" for specifiers in remedy.releases[-1:]] + list(remedy.pip)
    needs += [f"Python {remedy.python}"] if remedy.python else []
    return f"envgen has no environment with {listed(needs or [f'--{remedy.switch}'])} for this machine."
