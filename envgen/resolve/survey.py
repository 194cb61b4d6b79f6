"""Every build of a framework against one machine: the stack that it would get, or why it gets none."""

from collections.abc import Iterator

from envgen.model.build import Build
from envgen.model.codes import StackCode
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.model.stack import Choice
from envgen.resolve.causes import unknown_pins
from envgen.resolve.resolver import Resolver
from envgen.resolve.wishes import Wish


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
