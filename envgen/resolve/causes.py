"""Why a request gets no stack."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.model.build import Build, Supplier
from envgen.model.codes import RequestCode, StackCode
from envgen.model.findings import Finding, errors_in
from envgen.model.records import frozen
from envgen.model.stack import Choice
from envgen.model.text import listed
from envgen.model.versions import minor, short, starts_with
from envgen.resolve.resolver import Resolver
from envgen.resolve.toolkits import pinned
from envgen.resolve.wishes import Wish


def causes(resolver: Resolver) -> list[Finding]:
    """For a request that is refused. There is at least one."""
    if unknown := list(unknown_pins(resolver)):
        return unknown
    if choice := resolver.with_added_frameworks:
        return errors_in(resolver.conflicts(choice))
    settled = resolver.without_extras
    if settled:
        options = resolver.options_beside(settled)
    else:
        options = {wish: resolver.candidates(wish) for wish in resolver.wishes if not wish.is_added}

    best_alone = []
    for wish, builds in options.items():
        alone = next(resolver.choices({wish: builds}), None)
        if not alone:
            return _in_the_name_of(wish, _why_none_fits(resolver, builds))
        best_alone.append(alone.builds[0])
    # The first explains the rest, but not where it is the Python, which another release would mend.
    obstacles = resolver.obstacles(tuple(best_alone))
    deeper = [finding for finding in obstacles if finding.code != StackCode.PYTHON_UNSUPPORTED]
    return _in_the_name_of(list(options)[-1], (deeper or obstacles)[:1])


def _why_none_fits(resolver: Resolver, builds: list[Build]) -> list[Finding]:
    # The newest patch stands for its series.
    standing = list({(minor(build.version), build.label): build for build in reversed(builds)}.values())
    standing = [build for build in builds if build in standing]
    # Those with code for the card, and then those for the platform, explain best why nothing fits.
    capabilities, platform = resolver.target.capabilities, resolver.request.platform
    standing = [b for b in standing if b.gpu and all(map(b.gpu.is_native, capabilities))] or standing
    standing = [build for build in standing if platform in build.pythons] or standing
    return min((resolver.obstacles((build,)) for build in standing), key=len)


def _in_the_name_of(wish: Wish, findings: list[Finding]) -> list[Finding]:
    if not wish.is_added:
        return findings
    return [replace(finding, message=f"{listed(wish.extras)}: {finding.message}") for finding in findings]


def unknown_pins(resolver: Resolver) -> Iterator[Finding]:
    """An error for each version that the matrix does not have."""
    matrix, request = resolver.matrix, resolver.request
    builds: list[Build] = []
    for wish in resolver.wishes:
        own = resolver.candidates(wish)
        builds += own
        if not own:
            yield _no_build(resolver, wish)
    brought = [build.gpu for build in builds if build.gpu and build.gpu.supplier != Supplier.CONDA]
    source = f" from {matrix.defaults.channel}"

    cuda, cudnn = request.pin("cuda"), request.pin("cudnn")
    if cuda and not pinned(matrix.cuda.values(), cuda):
        yield _unknown(f"CUDA {cuda}{source}", cuda, (toolkit.version for toolkit in matrix.cuda.values()))
    if cudnn and not pinned(matrix.cudnn.values(), cudnn) and not any(starts_with(cudnn, g.cudnn) for g in brought):
        yield _unknown(f"cuDNN {cudnn}{source}", cudnn, (package.versions[-1] for package in matrix.cudnn.values()))


def _no_build(resolver: Resolver, wish: Wish) -> Finding:
    builds = resolver.matrix.builds(wish.framework)
    title, kind = builds[0].title, "for the CPU" if resolver.target.cpu_only else "with GPU code"
    if not wish.pin:
        message = f"{listed(wish.extras)}: envgen knows no such build of {title} {kind}."
        return Finding(StackCode.PACKAGE_CONFLICT, "error", message)
    if any(starts_with(build.version, wish.pin) for build in builds):
        return Finding(StackCode.CPU_BUILD, "error", f"{title} {wish.pin} has no build {kind} that envgen can get.")
    if len(wish.pin.release) > 1 and minor(wish.pin) > minor(builds[0].version):
        return Finding(RequestCode.UNKNOWN_VERSION, "error", how_to_go_on(resolver.matrix, wish.framework, wish.pin))
    return _unknown(f"{title} {wish.pin}", wish.pin, (build.version for build in builds))


def how_to_go_on(matrix: Matrix, framework: str, version: Version) -> str:
    """For a release of a later series than the matrix has."""
    newest = matrix.builds(framework)[0]
    return (
        f"{newest.title} {version} is newer than this envgen, which ends with {newest.version}. So it does not know "
        "which CUDA that needs, or which cards it runs on. Update envgen, or describe the series under "
        f'[matrix.{framework}."{short(version)}"] in envgen.toml.'
    )


def _unknown(what: str, pin: Version, known: Iterable[Version]) -> Finding:
    known = sorted(known)
    below = [version for version in known if version < pin]
    above = [version for version in known if version > pin]
    nearest = listed([*below[-1:], *above[:1]])
    return Finding(RequestCode.UNKNOWN_VERSION, "error", f"envgen knows no {what}. Nearest: {nearest}.")


# Every build of a framework against one machine: the stack that it would get, or why it gets none.


@frozen()
class Verdict:
    build: Build
    choice: Choice | None
    obstacles: tuple[Finding, ...] = ()

    @property
    def status(self) -> str:
        if self.choice:
            return "jit" if self.choice.allow_jit else "native"
        only_slow = all(obstacle.code == StackCode.JIT_SLOW_START for obstacle in self.obstacles)
        return "needs --allow-jit" if only_slow else "impossible"


def survey(resolver: Resolver, wish: Wish) -> Iterator[Verdict]:
    """The newest release first. Each build is tried beside the request's other frameworks."""
    if any(unknown_pins(resolver)):
        return
    options = {other: resolver.candidates(other) for other in resolver.wishes}
    for build in _worth_showing(resolver, options[wish]):
        if choice := next(resolver.choices(options | {wish: [build]}), None):
            yield Verdict(build, choice)
        elif not resolver.choose((build,)):
            yield Verdict(build, None, tuple(resolver.obstacles((build,))))
        else:
            # It fits the machine, and not the others. Those that are chosen, or else the newest, show why.
            chosen = resolver.best.builds if resolver.best else [builds[0] for builds in options.values()]
            together = tuple(build if other.framework == build.framework else other for other in chosen)
            yield Verdict(build, None, tuple(resolver.obstacles(together)))


def _worth_showing(resolver: Resolver, builds: list[Build]) -> list[Build]:
    """Of a release's builds for other platforms, one is enough, and only where it has none for this one."""
    here = [build for build in builds if resolver.request.platform in build.pythons]
    in_order = [build for build in resolver.matrix.builds(builds[0].framework) if build in builds]
    shown: list[Build] = []
    for build in in_order:
        if build in here or not any(other.version == build.version for other in (*here, *shown)):
            shown.append(build)
    return shown
