"""What conda and pip would make of a listing today, as stacks for the rules. Nothing here judges one."""

from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from envgen.diagnose.check.identify import requested_frameworks
from envgen.diagnose.check.packages import OtherPackages, packages_beside, said_of_packages
from envgen.diagnose.check.requested import RequestedFramework, first_named, packaging_of
from envgen.facts.matrix import Matrix
from envgen.model.build import Build, BuildSource, Supplier
from envgen.model.records import frozen
from envgen.model.specs import can_meet
from envgen.model.stack import Stack, Target
from envgen.model.versions import cuda_in_name, minor, requirement_name, specifier_of, starts_with
from envgen.sources.listing import Entry, Listing


@frozen(kw_only=True)
class Resolution:
    frameworks: list[RequestedFramework]
    stacks: list[Stack]  # One for each CUDA and cuDNN that the listing allows, the newest first.
    packages: OtherPackages
    cuda: Entry | None
    cudnn: Entry | None
    python_is_open: bool  # The stacks' Python is conda's newest, because no line pins it.

    @property
    def stack(self) -> Stack:
        return self.stacks[0]


def predict_resolution(matrix: Matrix, listing: Listing, target: Target, uses: frozenset[str]) -> Resolution:
    """`uses` are the names in the project's code."""
    frameworks = requested_frameworks(matrix, listing, target)
    said = said_of_packages(listing)
    newest_python = _python_of_conda(matrix, listing, frameworks)
    builds = _resolved(matrix, frameworks, said, listing.python or newest_python, target)
    if target.cpu_only:  # Without a card, every build runs as one for the CPU.
        builds = [replace(build, gpu=None) for build in builds]
    python = listing.python or newest_python or _python_outside(matrix, said.get("python"), builds, target)
    packages = packages_beside(matrix, listing, said, builds, python, uses)
    is_installed = listing.kind in ("installed", "lock")
    base = Stack(
        builds=tuple(builds),
        python=python,
        packages=packages.specifiers,
        installed=is_installed,
        lists_all=True,
        uses=uses,
    )

    selectors = [packaging_of(matrix, requested.framework).cuda_selector for requested in frameworks]
    cuda = _for_these_builds(listing, (*selectors, *matrix.foreign.cuda), base)
    cudnn = _for_these_builds(listing, matrix.foreign.cudnn, base)
    pairs = [(None, None)] if target.cpu_only else _toolkits(matrix, base, frameworks, cuda, cudnn)
    return Resolution(
        frameworks=frameworks,
        stacks=[replace(base, cuda=toolkit, cudnn=library) for toolkit, library in pairs],
        packages=packages,
        cuda=cuda,
        cudnn=cudnn,
        python_is_open=bool(newest_python),
    )


# Python.


def _python_of_conda(matrix: Matrix, listing: Listing, frameworks: list[RequestedFramework]) -> Version | None:
    """conda solves before pip runs, so only a framework from conda holds an open Python back."""
    if listing.kind != "environment" or listing.python or any(one.entry.manager == "conda" for one in frameworks):
        return None
    entry = listing.effective("python")
    admitted = [python for python in matrix.pythons if not entry or _admits_series(entry, python)]
    settled = [python for python in admitted if python <= matrix.defaults.newest_python]
    return max(settled or admitted, default=None)


def _python_outside(matrix: Matrix, entry: Entry | None, builds: list[Build], target: Target) -> Version | None:
    """Where a range admits no Python that all the builds have, one that it does admit. Else None."""
    admitted = [python for python in matrix.pythons if entry and _admits_series(entry, python)]
    for python in admitted:
        if all(_has_python(build, python, target) for build in builds):
            return None
    return min(admitted, default=None)


def _admits_series(entry: Entry, python: Version) -> bool:
    return can_meet(entry.specifier, f"=={python}.*")


def _has_python(build: Build, python: Version, target: Target) -> bool:
    pythons = build.pythons_on(target.platform_name)
    return not pythons or minor(python) in map(minor, pythons)


# The builds.


def _resolved(
    matrix: Matrix, frameworks: list[RequestedFramework], said: dict[str, Entry], python: Version | None, target: Target
) -> list[Build]:
    """A resolver goes back until the stated requirements are met. Where they never are, the rules get the newest."""
    options = []
    for requested in frameworks:
        builds = requested.builds
        builds = [build for build in builds if not python or _has_python(build, python, target)] or builds
        builds = [build for build in builds if _accepts(build, said, python)] or builds
        if builds:
            options.append(builds)
    return next(_agreeing([], options, python), [builds[0] for builds in options])


def _accepts(build: Build, said: dict[str, Entry], python: Version | None) -> bool:
    """A package that conda has installed is no obstacle, because pip replaces it."""
    wanted = _requirements(build, python) | {name: f"=={version}" for name, version in build.bundled.items()}
    for name, specifier in wanted.items():
        entry = said.get(name)
        if entry and entry.manager == "pip" and not can_meet(str(entry.specifier).partition("+")[0], specifier):
            return False
    return True


def _agreeing(chosen: list[Build], remaining: list[list[Build]], python: Version | None) -> Iterator[list[Build]]:
    if not remaining:
        yield chosen
        return
    settled = [_requirements(build, python) for build in chosen]
    for build in remaining[0]:
        own = _requirements(build, python)
        if all(can_meet(own[name], other[name]) for other in settled for name in own.keys() & other.keys()):
            yield from _agreeing([*chosen, build], remaining[1:], python)


def _requirements(build: Build, python: Version | None) -> dict[str, str]:
    """What its metadata says, and so what a resolver sees. The caps are not among it."""
    return build.bounds(python) | {requirement_name(text): specifier_of(text) for text in build.nvidia}


# CUDA and cuDNN.

_Pair = tuple[Version | None, Version | None]


def _for_these_builds(listing: Listing, names: tuple[str, ...], stack: Stack) -> Entry | None:
    """Of NVIDIA's wheels for several CUDAs, the one that the builds open."""
    majors = {gpu.cuda.major for _, gpu in stack.gpu_builds()}
    there = [entry.name for name in names for entry in listing.find([name])]
    fitting = [name for name in there if cuda_in_name(name)[1] in (None, *majors)]
    return first_named(listing, dict.fromkeys(fitting or there))


def _toolkits(
    matrix: Matrix, stack: Stack, frameworks: list[RequestedFramework], cuda: Entry | None, cudnn: Entry | None
) -> list[_Pair]:
    codes = [gpu for _, gpu in stack.gpu_builds()]
    opens_condas = any(
        build.source != BuildSource.CONDA and gpu.supplier == Supplier.CONDA for build, gpu in stack.gpu_builds()
    )
    if opens_condas and cuda and cuda.manager == "conda":
        return _allowed(matrix, cuda, cudnn)
    for requested in frameworks:
        if requested.cuda:
            return [(requested.cuda, requested.cudnn)]
    # pip may put another cuDNN than a build asks for in the place where that build looks.
    cuda_wheel, cudnn_wheel = (entry.version if entry and entry.manager == "pip" else None for entry in (cuda, cudnn))
    for gpu in codes:
        if gpu.is_fixed:
            return [(gpu.cuda, cudnn_wheel if cudnn_wheel and gpu.supplier == Supplier.WHEELS else gpu.cudnn)]
    for gpu in codes:
        if gpu.floats:
            return [
                (cuda_wheel or Version(str(gpu.cuda.major)), cudnn_wheel or _newest_within(matrix, cudnn, gpu.cudnn))
            ]
    if codes or any(not requested.builds and not requested.cpu_cause for requested in frameworks):
        return _allowed(matrix, cuda, cudnn)
    return [(None, None)]


def _newest_within(matrix: Matrix, entry: Entry | None, compiled: Version) -> Version:
    """The cuDNN wheel that pip takes. A bare major stands for its newest."""
    major = Version(str(compiled.major))
    if not entry or entry.manager != "pip" or can_meet(entry.specifier, f">={compiled.major}.999"):
        return major
    lasts = [architecture.last_cudnn for architecture in matrix.architectures.values() if architecture.last_cudnn]
    known = [*matrix.cudnn, *lasts]
    return max((one for one in known if can_meet(entry.specifier, f"=={one}.*")), default=major)


def _allowed(matrix: Matrix, cuda: Entry | None, cudnn: Entry | None) -> list[_Pair]:
    """Every pair that the two lines admit and conda has packaged, the newest first."""
    families = [major for major, family in matrix.families.items() if cuda and family.pin == cuda.name]
    if cuda and (major := cuda_in_name(cuda.name)[1]):
        families = [major]
    toolkits = [one.version for one in matrix.cuda.values() if not families or one.name.major in families]
    libraries = [package.versions[-1] for package in matrix.cudnn.values()]
    pairs = [(one, other) for one in _versions(cuda, toolkits) for other in _versions(cudnn, libraries)]
    return [pair for pair in pairs if _go_together(matrix, *pair)] or pairs


def _versions(entry: Entry | None, known: list[Version]) -> list[Version | None]:
    if not entry:
        return [None]
    if entry.version:
        return [entry.version]
    return [*sorted(filter(entry.admits, known), reverse=True)] or [None]


def _go_together(matrix: Matrix, cuda: Version | None, cudnn: Version | None) -> bool:
    package = matrix.cudnn_package(cudnn) if cudnn else None
    return not (package and cuda) or any(starts_with(cuda, prefix) for prefix in package.cuda)
