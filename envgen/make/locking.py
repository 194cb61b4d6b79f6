"""From a plan to the text of its lock."""

from collections.abc import Callable, Iterator
from dataclasses import field, replace

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.host.addresses import expanded
from envgen.host.uv import uv_access
from envgen.lock.dating import solve_despite_missing_dates
from envgen.lock.index_choice import IndexChoice
from envgen.lock.job import Alias, GroupSpecs, LockJob, Pins, Solution, StackUnavailable
from envgen.lock.locker import solve
from envgen.lock.lockfile import Locked
from envgen.lock.secrets import keeping_secret, without_settings_tokens
from envgen.lock.wheel_tags import glibc_for
from envgen.make.compiling import kernels_in
from envgen.make.learning import indirect_requirements, raised_limits, shortage_behind
from envgen.make.pins import lock_records
from envgen.make.plan import Plan
from envgen.model import seal, wheel
from envgen.model.build import Build, BuildSource
from envgen.model.codes import LockCode, RequestCode, StackCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.packages import Extra
from envgen.model.records import frozen
from envgen.model.text import first_of, listed
from envgen.model.versions import requirement_name
from envgen.project.templating import render
from envgen.resolve.wishes import extras_of, pip_name_of
from envgen.rules.constraints import limits_of


@frozen(kw_only=True)
class Lock:
    """With `learned` it has no text: the folder must be planned again with those, and then locked."""

    text: str = ""
    packages: list[Locked] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    learned: list[Extra] = field(default_factory=list)
    # The address of each package that environment.yml must name, or pip might take another from another index.
    pip_files: dict[str, str] = field(default_factory=dict)


def lock_plan(matrix: Matrix, plan: Plan, pins: Pins, progress: Callable[[str], None]) -> Lock:
    """Locks a plan, keeping as many of the pins as it can."""
    job = job_for(matrix, plan)
    try:
        solution, pip_files = _solved(job, plan.choice.python, pins, progress)
    except StackUnavailable as unserved:
        if shortage := shortage_behind(unserved, plan):
            return Lock(learned=[shortage])
        raise
    except EnvgenError as error:
        # Many networks do not reach PyTorch's index. A release that was only inferred may then give way.
        unreached = [name for name, index in job.own_indexes.items() if f"{index}/" in error.finding.message]
        if unreached and not error.finding.about:
            raise EnvgenError.of(replace(error.finding, about=tuple(unreached))) from None
        raise
    if learned := indirect_requirements(plan, solution.packages) or raised_limits(plan, solution.packages):
        return Lock(learned=learned)
    if learned := kernels_in(plan, solution.packages):
        return Lock(learned=learned)
    findings = [*_later(plan, solution), *_untested(job, solution)]
    findings += [
        *_dateless(plan, solution),
        *_unbuilt(plan, solution),
        *_missed_wheels(plan, solution),
        *_unlocked_route(plan, solution),
    ]
    packages = solution.packages + _runtime_entry(matrix, plan, solution.packages)
    header = render("conda-lock-header.j2", records=seal.record_lines(lock_records(plan)))
    from envgen.lock.conda_lock_api import lock_text  # The solve has imported it meanwhile.

    body = lock_text(plan.environment, job.platform.name, packages)
    return Lock(text=seal.sealed(header + body), packages=packages, findings=findings, pip_files=pip_files)


def _solved(
    job: LockJob, python: Version, pins: Pins, progress: Callable[[str], None]
) -> tuple[Solution, dict[str, str]]:
    """The solution with each package from the right index, and the files that environment.yml must name."""

    def solve_one(job: LockJob) -> Solution:
        return solve(job, pins, progress)

    with keeping_secret([*job.indexes, *job.pip_addresses]):
        with uv_access(map(expanded, job.pip_addresses)) as access:
            access.require_git_servers()
        choice = IndexChoice(job, pins)
        solution = choice.solve(python, lambda job: solve_despite_missing_dates(job, python, solve_one))
        # An address may have come over from a lock that an older envgen wrote with a token in it.
        packages = [replace(package, url=without_settings_tokens(package.url)) for package in solution.packages]
        return replace(solution, packages=packages), choice.files_for_pip(packages)


def job_for(matrix: Matrix, plan: Plan) -> LockJob:
    choice, contents = plan.choice, plan.contents
    toolkit = matrix.toolkit(choice.cuda) if choice.cuda else None
    return LockJob(
        title=str(choice),
        platform=matrix.platforms[plan.request.platform],
        glibc=plan.glibc,
        cuda=toolkit.version if toolkit else choice.cuda,
        conda=[line.text for line in contents.required.conda],
        pip=[line.text for line in contents.required.pip],
        tested=contents.tested,
        channels=contents.channels,
        indexes=plan.request.indexes,
        own_indexes=contents.own_indexes,
        makers={name: (name, *facts.bundled) for name, facts in matrix.frameworks.items() if facts.index},
        extras=[extra for extra in extras_of(plan.request) if not _is_part_of_a_conda_build(matrix, plan, extra)],
        limits=limits_of(matrix, choice),
        aliases={name: alias for build in choice.builds for name, alias in _aliases(matrix, plan, build).items()},
        wheels_only=matrix.packages.wheels_only,
        pip_name=matrix.pip_name,
        as_of=plan.request.as_of,
        date_is_typed=plan.order.date_is_typed,
        undated=contents.chosen,
        stack_day=max(build.date for build in choice.builds),
        groups={
            name: GroupSpecs(conda=[line.text for line in lines.conda], pip=[line.text for line in lines.pip])
            for name, lines in contents.groups.items()
        },
    )


def _is_part_of_a_conda_build(matrix: Matrix, plan: Plan, extra: Extra) -> bool:
    """Its spec is then envgen's own, so a channel that lacks it is to blame, and not the user."""
    name = pip_name_of(matrix, extra)
    builds = (build for build in plan.choice.builds if build.source == BuildSource.CONDA)
    return any(build.framework == matrix.framework_of(name) or name in build.bundled for build in builds)


def _aliases(matrix: Matrix, plan: Plan, build: Build) -> dict[str, Alias]:
    """The names of a framework that its build is not installed under."""
    installed = {requirement_name(line.text) for line in plan.contents.pip}
    names = matrix.frameworks[build.framework].aliases
    installed_as = next((name for name in [*names, *build.distributions] if name in installed), build.framework)
    return {name: Alias(installed_as, str(build.version)) for name in names if name not in installed}


def _later(plan: Plan, solution: Solution) -> Iterator[Finding]:
    asked = {extra.name for extra in extras_of(plan.request)}
    if later := sorted(solution.later, key=lambda package: package.name not in asked):
        names = first_of([f"{package.name} {package.version}" for package in later], 6)
        message = f"Nothing from {plan.request.as_of} or before fits these, so they are newer: {names}."
        yield Finding(RequestCode.AFTER_THE_DATE, "note", message)


def _dateless(plan: Plan, solution: Solution) -> Iterator[Finding]:
    day = plan.request.as_of
    if solution.is_dateless:
        message = (
            f"Your package index gives no upload dates, so the packages are not those of {day}. The lock has the "
            f"newest that fit Python {plan.choice.python}, the framework and the project's requirements."
        )
        fix = (
            'If the project fails with one, limit it, as in --pip "NAME<VERSION". Or lock on an index that gives dates.'
        )
        yield Finding(LockCode.NO_UPLOAD_DATES, "warning", message, fix)
    elif solution.dateless:
        names = listed(f"{package.name} {package.version}" for package in solution.dateless)
        message = (
            f"The index gives no upload dates for these, so they are the newest that fit, not those of {day}: {names}."
        )
        yield Finding(LockCode.NO_UPLOAD_DATES, "warning", message)


def _untested(job: LockJob, solution: Solution) -> Iterator[Finding]:
    for name, package in solution.untested.items():
        requirement = name + job.tested[name]
        message = (
            f"{name} {package.version} is untested with {job.title}, which was tested with {requirement}. "
            "Your request or another package needs the newer version."
        )
        fix = f'If the framework fails, ask for "{requirement}", and for older versions of the packages that need it.'
        yield Finding(StackCode.UNPROVEN, "warning", message, fix)


def _unbuilt(plan: Plan, solution: Solution) -> Iterator[Finding]:
    with_kernels = plan.contents.toolchain.packages if plan.contents.toolchain else ()  # Their compiler is locked.
    if misspelt := [package for package in solution.unbuilt if not package.is_source]:
        names = listed(f"{package.name} {package.version}" for package in misspelt)
        message = f"Today's pip refuses how the requirements of {names} are written, so `conda env create` may fail."
        yield Finding(LockCode.OLD_METADATA, "warning", message, "Use envgen install, which corrects them.")
    if unbuilt := [package for package in solution.unbuilt if package.is_source and package.name not in with_kernels]:
        names = listed(f"{package.name} {package.version}" for package in unbuilt)
        message = (
            f"The Python that runs envgen could not build {names}, so the lock follows the requirements in the source "
            "archive. The install builds it with the environment's own Python, and may need a compiler."
        )
        yield Finding(LockCode.UNBUILT_SOURCE, "note", message)


def _missed_wheels(plan: Plan, solution: Solution) -> Iterator[Finding]:
    for package in solution.packages:
        other = solution.missed_wheels.get(package.name)
        if not package.is_source or not other:
            continue
        glibc = glibc_for(other.file)
        if glibc > plan.glibc:
            machine = f"glibc {plan.glibc}"
            fix = f"If `ldd --version` shows {glibc} or later on your machines, add --glibc {glibc} to get its wheel."
        else:
            machine = f"Python {plan.choice.python} on {plan.request.platform}"
            fix = f"Allow {other.exact_spec}, which has one, or choose an older --python."
        yield no_wheel(package.name, package.version, machine, fix)


def no_wheel(name: str, version: str, machine: str, fix: str) -> Finding:
    message = f"{name} {version} has no wheel for {machine}. The install must compile it, which may fail."
    return Finding(LockCode.NO_WHEEL, "warning", message, fix, about=(name,))


def _runtime_entry(matrix: Matrix, plan: Plan, packages: list[Locked]) -> list[Locked]:
    pip = next(Version(package.version) for package in packages if package.name == "pip")
    if pip < matrix.defaults.pip_for_relative_wheels:
        return []
    file, version = plan.wheel.file, wheel.version_of(plan.wheel.file)
    return [
        Locked(manager="pip", name=wheel.DISTRIBUTION, version=version, url=f"file:{file}", sha256=plan.wheel.sha256)
    ]


def _unlocked_route(plan: Plan, solution: Solution) -> Iterator[Finding]:
    """environment.yml is written without an index, so it cannot know what only the solve found out."""
    matrix, request = plan.order.resolver.matrix, plan.request
    start = "The lock is right, but `conda env create -f environment.yml` would"
    toolchain = plan.contents.toolchain
    build_tools = {requirement_name(line.text) for line in toolchain.pip} if toolchain else set()  # Any version builds.
    if twice := [spec for spec in solution.replaced_by_pip if spec not in build_tools]:
        fix = replace(request, conda=(*request.conda, *twice)).command()
        yield Finding(LockCode.INSTALLED_TWICE, "warning", f"{start} let pip replace conda's {listed(twice)}.", fix)
    for build in plan.choice.builds:
        used = [name for name in solution.aliases_used if matrix.framework_of(name) == build.framework]
        if not used or build.source == BuildSource.CONDA:
            continue
        message = f"{start} add a second {build.title}, because an extra package requires {listed(used)}."
        fix = "envgen install"
        if len(used) == 1 and used[0] in build.distributions:
            fix = replace(request, pip=(*request.pip, *used)).command()
        yield Finding(FRAMEWORKS[build.framework].duplicate_code, "warning", message, fix)
