"""The user's extra packages against a stack: what can be known without an index."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from envgen.facts.companions import is_companion
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS, evaluate
from envgen.model.build import Build, BuildSource, Supplier
from envgen.model.codes import StackCode
from envgen.model.findings import Finding
from envgen.model.packages import Extra
from envgen.model.stack import Choice, Target
from envgen.model.versions import matches
from envgen.resolve.candidates import CUDA_EXTRA, meets
from envgen.resolve.wishes import is_users_own_build, pip_name_of

# As warnings, these leave the last word to the user.
_PASSABLE = (StackCode.COMPANION_MISMATCH, StackCode.CUDA_VERSION_MISMATCH, StackCode.PACKAGE_TOO_NEW)


def conflicts(matrix: Matrix, extras: Sequence[Extra], choice: Choice, target: Target) -> Iterator[Finding]:
    """An error for each extra that cannot stand beside the stack, and a warning for each that may not work there."""
    names = set()
    for extra in extras:
        if problem := _problem(matrix, extra, choice, target):
            yield Finding(StackCode.PACKAGE_CONFLICT, "error", f"{extra}: {problem}")
        else:
            names.add(pip_name_of(matrix, extra))
    if names:
        yield from _against_the_rules(matrix, [e for e in extras if pip_name_of(matrix, e) in names], choice, target)


def with_extras(matrix: Matrix, choice: Choice, extras: Iterable[Extra]) -> Choice:
    """The stack with what the extras ask of each package."""
    packages: dict[str, str] = {}
    for extra in extras:
        if "@" not in extra.text:  # An address says nothing of the version behind it.
            name = pip_name_of(matrix, extra)
            packages[name] = ",".join(filter(None, [packages.get(name), extra.specifier]))
    return replace(choice, packages=packages)


def _against_the_rules(matrix: Matrix, extras: Sequence[Extra], choice: Choice, target: Target) -> Iterator[Finding]:
    stack = with_extras(matrix, choice, extras)
    for finding in evaluate(matrix, stack, target):
        name = finding.about[0] if finding.about else ""
        if name not in stack.packages or matrix.framework_of(name):
            continue
        extra = next(extra for extra in extras if pip_name_of(matrix, extra) == name)
        message = f"{extra}: {finding.message}"
        # Where two extras do not go together, the lock finds out whether one of them may give way.
        is_between_extras = len(finding.about) > 1 and not any(map(matrix.framework_of, finding.about))
        if is_between_extras or (finding.severity == "warning" and finding.code in _PASSABLE):
            yield Finding(finding.code, "warning", message)
        else:
            # envgen writes the other caps into the environment, so even one that few features need cannot be passed.
            yield Finding(StackCode.PACKAGE_CONFLICT, "error", message)


def _problem(matrix: Matrix, extra: Extra, choice: Choice, target: Target) -> str:
    name = pip_name_of(matrix, extra)
    options = {"python": "python", "cudnn": "cudnn"} | {family.pin: "cuda" for family in matrix.families.values()}
    if name in options:
        return f"envgen chooses this package. Pin it with --{options[name]}."
    if name in matrix.foreign.uninspected:
        return (
            "envgen could not inspect this package, so it cannot tell which cards it runs on. To try it, install it "
            "with pip in an environment of its own, and run `envgen verify` there."
        )
    brings_cuda = choice.supplier in (Supplier.WHEELS, Supplier.ITSELF)
    if brings_cuda and extra.manager == "conda" and matches(name, matrix.foreign.cuda):
        return "this environment's CUDA comes with its framework, and conda's would be a second one."
    for build in choice.builds:
        if matrix.framework_of(name) == build.framework:
            return _second_framework(matrix, extra, build, target)
        if extra.manager == "conda" and build.source != BuildSource.CONDA and is_companion(matrix, name, build):
            return f"conda's package brings a second {build.title}. Use --pip {name}."
        if objection := FRAMEWORKS[build.framework].objection_to(matrix, build, name):
            return objection
    return ""


def _second_framework(matrix: Matrix, extra: Extra, build: Build, target: Target) -> str:
    """An extra may name the framework that is there, if it means that very build."""
    second = f"it would put a second {build.title} over {build}."
    if extra.manager == "conda" and build.source != BuildSource.CONDA:
        advice = "Ask for it with --pip." if extra.brought_by else f"Choose the release with --{build.framework}."
        return f"{second} {advice}"
    if extra.is_own and "@" not in extra.text:  # Any of the framework's names will do, since nothing installs it.
        return "" if meets(matrix, build, extra) else f"this environment has {build}."
    if extra.brought_by and not extra.specifier:
        return ""
    own_names = (*build.distributions, *build.bundled, *matrix.packages.other_halves)
    # A team's machines share their extras, so the one without a card takes any of the names for its own.
    aliases = matrix.frameworks[build.framework].aliases
    if target.cpu_only or build.source == BuildSource.CONDA:
        own_names += (build.framework, *aliases)
    is_own_name = extra.manager == "conda" or extra.name in own_names
    takes_other_cuda = "[" in extra.text and bool(build.gpu) and not (build.extra or CUDA_EXTRA.search(extra.text))
    if not is_own_name or takes_other_cuda or (is_users_own_build(matrix, extra) and build.gpu) or "@" in extra.text:
        return f"{second} Choose the release with --{build.framework}."
    return "" if meets(matrix, build, extra) else f"this environment has {build}."
