"""From machines to requests: one for each architecture and platform, on the same releases where that can be."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from packaging.version import Version

from envgen.facts.cards import NO_CARD, capabilities_of, is_no_card
from envgen.facts.matrix import Matrix
from envgen.model.build import Build
from envgen.model.records import frozen
from envgen.model.stack import Choice
from envgen.model.versions import Driver, minor, short
from envgen.resolve.request import LATEST, Request
from envgen.resolve.resolver import Resolver


@frozen()
class Fleet:
    resolvers: list[Resolver]
    is_mixed: bool = False  # No one release suits all the cards.


@frozen(kw_only=True)
class Hold:
    """Machines for which a team's release is the last, while the others could move on."""

    holders: list[Request]
    release: Build
    newer: Build  # The newest that all the others can have.


def every_architecture(matrix: Matrix) -> tuple[str, ...]:
    return tuple(name for name, arch in matrix.architectures.items() if matrix.served_capabilities(arch))


def by_architecture(matrix: Matrix, requests: Iterable[Request]) -> list[Request]:
    """Machines that share a folder share a request: for all their cards and packages, and their oldest driver."""
    groups: dict[tuple[str, str], list[Request]] = {}
    for request in requests:
        for gpu in request.gpus:
            own = without_cuda(request) if is_no_card(gpu) else replace(request, gpus=(gpu,))
            groups.setdefault(folder_key(matrix, own), []).append(own)
    return [_merged(matrix, group) for group in groups.values()]


def folder_key(matrix: Matrix, request: Request) -> tuple[str, str]:
    """Requests for one card each share a folder where this is the same."""
    capabilities = capabilities_of(matrix, request.gpus[0])
    return matrix.architecture_of[capabilities[0]].name if capabilities else NO_CARD, request.platform


def without_cuda(request: Request) -> Request:
    """For a machine without a card. A team's pins on CUDA are for its other machines."""
    return replace(request, gpus=(NO_CARD,), driver=None, wsl=False, cuda=None, cudnn=None, allow_jit=False)


def _merged(matrix: Matrix, group: list[Request]) -> Request:
    with_driver = sorted((request for request in group if request.driver), key=lambda r: Driver(r.driver or ""))
    merged = replace(
        with_driver[0] if with_driver else group[0],
        gpus=tuple(dict.fromkeys(request.gpus[0] for request in group)),
        conda=tuple(dict.fromkeys(text for request in group for text in request.conda)),
        pip=tuple(dict.fromkeys(text for request in group for text in request.pip)),
        glibc=min((request.glibc for request in group if request.glibc), key=Version, default=None),
    )
    if len({request.driver for request in with_driver}) < 2 or not Resolver(matrix, merged).best:
        return merged
    # The oldest driver decides the stack, but the newest may have dropped the cards.
    return merged if Resolver(matrix, with_driver[-1]).best else with_driver[-1]


def on_the_same_releases(matrix: Matrix, requests: list[Request]) -> Fleet:
    """Pins the machines that would otherwise differ from the rest. Those with cards decide, and the others follow."""
    resolvers = [Resolver(matrix, request) for request in requests]
    working = [resolver for resolver in resolvers if resolver.best]
    deciding = [resolver for resolver in working if not resolver.target.cpu_only] or working[:1]
    if not deciding:
        return Fleet(resolvers)
    shared = _shared_releases(deciding)
    pins = shared or _releases_of(deciding[0], deciding[0].best)
    return Fleet(
        [_following(resolver, pins) if shared or resolver.target.cpu_only else resolver for resolver in resolvers],
        is_mixed=not shared,
    )


def holds(matrix: Matrix, requests: list[Request], fleet: Fleet) -> Iterator[Hold]:
    """For each framework that the team has not pinned. `fleet` is what `on_the_same_releases` made of `requests`."""
    choices = [resolver.best for resolver in fleet.resolvers]
    if len(requests) < 2 or fleet.is_mixed or None in choices or requests[0].as_of or requests[0].switches:
        return
    for framework in _releases_of(fleet.resolvers[0], choices[0]):
        if requests[0].pin(framework):
            continue
        holders, newer = [], []
        for request, choice in zip(requests, choices, strict=True):
            alone = Resolver(matrix, request.having({framework: LATEST}))
            now, newest = (stack.build_of(framework) if stack else None for stack in (choice, alone.best))
            if now and newest and minor(newest.version) > minor(now.version):
                newer.append(newest)
            elif now and not request.cpu_only:
                holders.append(request)
                release = now
        if holders and newer:
            yield Hold(holders=holders, release=release, newer=min(newer, key=lambda build: build.version))


def _shared_releases(resolvers: list[Resolver]) -> dict[str, str]:
    """The first machine's best series of each framework that are native on the others too. Empty if there are none."""
    first = resolvers[0]
    own = _releases_of(first, first.best)
    if all(_releases_of(resolver, resolver.best) == own for resolver in resolvers):
        return own
    tried = []
    for choice in first.choices({wish: first.candidates(wish) for wish in first.wishes if not wish.is_added}):
        pins = _releases_of(first, choice)
        if pins in tried:
            continue
        tried.append(pins)
        stacks = (_following(resolver, pins).best for resolver in resolvers)
        if all(stack and not stack.allow_jit for stack in stacks):
            return pins
    return {}


def _releases_of(resolver: Resolver, choice: Choice | None) -> dict[str, str]:
    named = [wish.framework for wish in resolver.wishes if not wish.is_added]
    return (
        {build.framework: short(build.version) for build in choice.builds if build.framework in named} if choice else {}
    )


def _following(resolver: Resolver, series: dict[str, str]) -> Resolver:
    """The machine on those series. A request that gets them anyway, or that pins them more closely, stays as it is."""
    if not resolver.best or _releases_of(resolver, resolver.best) == series:
        return resolver
    pins = {}
    for name, text in series.items():
        own = resolver.request.pin(name)
        if not (own and len(own.release) > 1 and minor(own) == minor(Version(text))):
            pins[name] = text
    return resolver.on(resolver.request.having(pins))
