"""Refusals: the cause, then the nearest requests that the resolver does accept."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

from packaging.version import Version

from envgen.facts.cards import NO_CARD
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.frameworks.base import Move
from envgen.model.findings import EnvgenError
from envgen.model.stack import Choice
from envgen.model.versions import short, without_patch
from envgen.resolve.candidates import builds_for, is_patch_beside, nearest_first
from envgen.resolve.causes import causes
from envgen.resolve.request import LATEST, STACK_PINS, Request
from envgen.resolve.resolver import Resolver
from envgen.resolve.wishes import Wish
from envgen.rules.driver import driver_for_all_features, driver_needs

MAX_HINTS = 3


def resolve(resolver: Resolver, flags: Sequence[str] = ()) -> Choice:
    """The stack for a request, or a refusal whose commands end in `flags`."""
    if resolver.best:
        return resolver.best
    *others, last = causes(resolver)
    message, nearest, apart = last.message, alternatives(resolver), separate_environments(resolver)
    if nearest:
        message = " ".join([message, *(move.remark for move in _moves(resolver.request, nearest[0]))])
    if len(apart) > 1:
        message += f" The last {len(apart)} commands below make an environment for each instead."
    if any(other.platform != resolver.request.platform for other in nearest):
        message += " To get WSL2, run `wsl --install`. Then install envgen inside it, and use it there."
        # A user who has named no framework may be just as happy with one that fits this system.
        has_named_none = all(wish.is_default and not wish.extras for wish in resolver.wishes)
        native = _other_frameworks(resolver) if has_named_none and not resolver.request.switches else []
        message += "".join(f" {resolver.on(other).best} works without WSL2." for other in native)
        nearest = [*native, *nearest]
    if not nearest and _has_no_build_here(resolver):
        nearest = _other_frameworks(resolver)
    commands = list(dict.fromkeys(other.command(*flags) for other in (*nearest, *apart)))
    if not commands:
        on_the_cpu = Request(
            gpus=(NO_CARD,), platform=resolver.request.platform, frameworks=resolver.request.frameworks
        )
        commands = [finding.fix for finding in (*others, last) if finding.fix]
        commands += [on_the_cpu.command(*flags)] if resolver.on(on_the_cpu).best else []
    raise EnvgenError(last.code, message, "\n".join(commands), after=[replace(cause, fix="") for cause in others])


def _has_no_build_here(resolver: Resolver) -> bool:
    """Whether no release of the one framework that is asked for uses a card on the platform."""
    builds = builds_for(resolver.matrix, resolver.wishes[0].framework, resolver.target)
    return len(resolver.wishes) == 1 and not any(resolver.request.platform in build.pythons for build in builds)


def _other_frameworks(resolver: Resolver) -> list[Request]:
    bare = replace(resolver.request, frameworks=(), switches=())
    requests = [bare.having({name: LATEST}) for name in FRAMEWORKS]
    return [request for request in requests if resolver.on(request).best]


def nearest_command(matrix: Matrix, request: Request) -> str:
    """A `make` command that works, for the commands that diagnose. Empty when no release suits the card."""
    resolver = Resolver(matrix, request)
    nearest = [resolver.request] if resolver.best else alternatives(resolver)
    if not nearest:
        return ""
    if not request.gpus:
        return f"{nearest[0].command()}\nRun that on the GPU machine, or add --gpu NAME."
    return nearest[0].command()


def alternatives(resolver: Resolver) -> list[Request]:
    """Requests that work and differ in one option, or failing that in as few as possible."""
    request = resolver.request
    named = [wish.framework for wish in resolver.wishes if not wish.is_added]
    changes = [other_values(resolver, key) for key in (*reversed(STACK_PINS), *named)]
    if in_wsl := under_wsl(resolver):
        changes.append([in_wsl])
    # Compiling at start-up is a gamble already, and is not offered on a build that nobody has tried.
    architectures = [resolver.matrix.architecture_of[capability] for capability in resolver.target.capabilities]
    is_known_to_fail = any(architecture.jit_warning for architecture in architectures)
    if not is_known_to_fail and _is_proven(resolver.on(compiling := replace(request, allow_jit=True))):
        changes.append([compiling])
    found = [other for requests in changes for other in _nearest_working(resolver, requests)]
    found.sort(key=lambda other: not _is_proven(resolver.on(other)))
    return [_for_the_same_code(request, other) for other in found[:MAX_HINTS] or _loosened(resolver)]


def _nearest_working(resolver: Resolver, requests: Iterable[Request]) -> list[Request]:
    """The first that works. If its stack is unproven, then also the first whose stack is proven."""
    nearest: list[Request] = []
    for request in requests:
        other = resolver.on(request)
        if _is_proven(other):
            return [*nearest, request]
        if other.best and not nearest:
            nearest.append(request)
    return nearest


def _is_proven(resolver: Resolver) -> bool:
    return resolver.best is not None and not any(build.unproven for build in resolver.best.builds)


def _for_the_same_code(request: Request, offered: Request) -> Request:
    """With the switches under which code for the release that was asked for runs on the one that is offered."""
    for move in _moves(request, offered):
        offered = offered.having(dict.fromkeys(move.switches, True))
    return offered


def under_wsl(resolver: Resolver) -> Request | None:
    """The same request for the Linux inside a Windows machine."""
    request, platform = resolver.request, resolver.target.platform
    if not (platform and platform.wsl_guest):
        return None
    return replace(request, platform=platform.wsl_guest, wsl=bool(request.driver))


def other_values(resolver: Resolver, key: str) -> list[Request]:
    """The same request with each known value of one pin: nearest first, and the newer of two that are as near."""
    wanted = resolver.request.pin(key)
    if not wanted and key in FRAMEWORKS and resolver.without_extras:
        blocked_by_extras = resolver.without_extras.build_of(key)
        wanted = blocked_by_extras.version if blocked_by_extras else None
    if not wanted:
        return []
    # Of two spellings of one version, such as 12 and 12.0, the rules may accept only one.
    return [resolver.request.having({key: text}) for text in dict.fromkeys(_spellings(resolver, key, wanted))]


def _spellings(resolver: Resolver, key: str, wanted: Version) -> Iterator[str]:
    matrix = resolver.matrix
    if key in FRAMEWORKS:
        versions = {build.version for build in builds_for(matrix, key, resolver.target)}
        nearest = nearest_first(list(versions), wanted)
        # Some frameworks change their interface from patch to patch, so who names a patch is offered the next one.
        if resolver.request.pin(key):
            yield from (str(version) for version in nearest if is_patch_beside(version, wanted))
        # A series stands for its newest patch that fits. An extra may need one that is older.
        for version in nearest:
            yield short(version)
            if resolver.extras:
                yield str(version)
        return
    if key == "python":
        known = set(matrix.pythons)
    else:
        packages = matrix.cuda if key == "cuda" else matrix.cudnn
        known = {name for name, package in packages.items() if not package.on_request}
        builds = [build for wish in resolver.wishes for build in resolver.candidates(wish)]
        known |= {getattr(build.gpu, key) for build in builds if build.gpu and build.gpu.is_fixed}
        if any(build.gpu and build.gpu.floats for build in builds):
            yield str(wanted.major)
        if key == "cudnn" and without_patch(wanted) not in known:
            # Code for one cuDNN runs on each later one of its major, and the last has the most mended.
            yield from map(str, sorted((other for other in known if other.major == wanted.major), reverse=True)[:1])
    yield from map(str, nearest_first(list(known), without_patch(wanted)))


def separate_environments(resolver: Resolver) -> list[Request]:
    """Where the frameworks fit the machine but not each other, a request for each alone."""
    if len(resolver.wishes) < 2 or resolver.with_added_frameworks:
        return []
    # Nobody asked for a default that only stands in the way.
    wishes = [wish for wish in resolver.wishes if not wish.is_default or wish.extras or resolver.request.switches]
    alone = [_alone(resolver, wish) for wish in wishes]
    return alone if all(Resolver(resolver.matrix, request).best for request in alone) else []


def _alone(resolver: Resolver, wish: Wish) -> Request:
    """Without the other frameworks, and without the extras that bring them."""
    request = resolver.request
    theirs = [extra for other in resolver.wishes if other is not wish for extra in other.extras]
    dropped = {extra.brought_by or str(extra) for extra in theirs}
    kept = [extra for extra in resolver.extras if not extra.brought_by and str(extra) not in dropped]
    own = next(resolver.choices({wish: resolver.candidates(wish)}), None)
    version = str(own.builds[0].version) if own and any(extra.specifier for extra in wish.extras) else LATEST
    return replace(
        request,
        frameworks=((wish.framework, request.text_of(wish.framework) or version),),
        switches=tuple(name for name in request.switches if name in FRAMEWORKS[wish.framework].switches),
        conda=tuple(extra.text for extra in kept if extra.manager == "conda"),
        pip=tuple(extra.text for extra in kept if extra.manager == "pip"),
    )


def _loosened(resolver: Resolver) -> list[Request]:
    """The request with as few of its options taken away as make it work."""
    request = resolver.request
    looser: dict[str, Any] = {key: None for key in reversed(STACK_PINS) if request.text_of(key)}
    looser |= {name: LATEST for name, _ in request.frameworks if request.pin(name)}
    if request.driver:
        looser["driver"] = None
    if in_wsl := under_wsl(resolver):
        looser["platform"] = in_wsl.platform
    looser |= {key: () for key in ("pip", "conda") if getattr(request, key)}
    if request.editable and not request.groups:  # What a group's directories need cannot be told apart here.
        looser["editable"] = ()
    for size in range(1, len(looser) + 1):
        for keys in combinations(looser, size):
            loose = request.having({key: looser[key] for key in keys})
            other = resolver.on(replace(loose, own_packages=()) if "editable" in keys else loose)
            if not other.best:
                continue
            for name in FRAMEWORKS.keys() & keys:
                pinned_again = other.on(other.request.having({name: request.text_of(name)}))
                other = other.on(_first_working(other, other_values(pinned_again, name)) or other.request)
            return [_with_enough_driver(other) if "driver" in keys else other.request]
    return []


def _first_working(resolver: Resolver, requests: Iterable[Request]) -> Request | None:
    return next((request for request in requests if resolver.on(request).best), None)


def _with_enough_driver(resolver: Resolver) -> Request:
    """Names a driver in place of the one that failed, so that the command says what to install."""
    matrix, target, choice = resolver.matrix, resolver.target, resolver.best
    if not choice:
        return resolver.request
    needed = [need.driver for need in driver_needs(matrix, choice, target)]
    full = driver_for_all_features(matrix, choice, target)
    drivers = [max([*needed, full] if full else needed)]
    drivers += [last for capability in target.capabilities if (last := matrix.architecture_of[capability].last_driver)]
    with_driver = (replace(resolver.request, driver=str(driver)) for driver in drivers)
    return _first_working(resolver, with_driver) or resolver.request


def _moves(request: Request, offered: Request) -> Iterator[Move]:
    for name, framework in FRAMEWORKS.items():
        wanted, instead = request.pin(name), offered.pin(name)
        if wanted and instead and (move := framework.on_moving(wanted, instead)):
            yield move
