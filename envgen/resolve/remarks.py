"""What the user should know about a stack that was accepted."""

from collections.abc import Iterator

from packaging.version import Version

from envgen.facts.cards import NO_CARD
from envgen.frameworks import evaluate
from envgen.model.build import Build, BuildSource, Supplier
from envgen.model.codes import RequestCode, StackCode
from envgen.model.findings import Finding
from envgen.model.stack import Choice
from envgen.model.text import listed
from envgen.model.versions import Driver, cuda_in_name, minor, short
from envgen.resolve.candidates import is_admitted
from envgen.resolve.hints import under_wsl
from envgen.resolve.own_packages import unread_warnings
from envgen.resolve.request import LATEST
from envgen.resolve.resolver import Resolver
from envgen.resolve.wishes import Wish, is_users_own_build, pip_name_of
from envgen.rules.driver import driver_for_all_features, driver_needs

KERAS_BACKEND = "KERAS_BACKEND"


def remarks(resolver: Resolver, choice: Choice, *, mention_newer: bool) -> list[Finding]:
    """Warnings and notes. `mention_newer` also tells of a release that is newer than the default."""
    return [
        *evaluate(resolver.matrix, choice, resolver.target),
        *resolver.conflicts(choice),
        *unread_warnings(resolver.request),
        *_on_the_builds(resolver, choice),
        *_on_shortages(resolver, choice),
        *_on_bundled_packages(resolver, choice),
        *_on_keras(resolver, choice),
        *_on_pinned_toolkits(resolver, choice),
        *_on_added_frameworks(resolver, choice),
        *_on_newer_releases(resolver, choice, mention_default=mention_newer),
    ]


def _on_the_builds(resolver: Resolver, choice: Choice) -> Iterator[Finding]:
    platform = resolver.target.platform
    if choice.cuda and platform and platform.cards_unproven:
        yield Finding(StackCode.UNPROVEN, "warning", f"{choice} is not proven: {platform.cards_unproven}.")
    for wish, build in zip(resolver.wishes, choice.builds, strict=True):
        if build.unproven:
            subject = choice if len(choice.builds) == 1 else f"{build}, from {_source_of(resolver, build)},"
            yield Finding(StackCode.UNPROVEN, "warning", f"{subject} is not proven: {build.unproven}.")
        as_of = resolver.request.as_of
        if as_of and build.date > as_of and not (wish.pin and len(wish.pin.release) > 1):
            yield _after_the_date(resolver, wish, build, as_of)
        if not is_admitted(build, wish.pin):
            yield Finding(
                RequestCode.NEAREST_RELEASE,
                "warning",
                f"{build.title} {wish.pin} has no build for --gpu {NO_CARD} on {resolver.request.platform}, so that "
                f"machine gets the nearest release that has, {build.version}.",
            )


def _after_the_date(resolver: Resolver, wish: Wish, build: Build, day: str) -> Finding:
    earlier = (other for other in resolver.candidates(wish) if other.unproven and other.date <= day)
    if unproven := next((other for other in earlier if resolver.choose((other,))), None):
        message = (
            f"No proven {build.title} from {day} or before fits here, so this is {build}, of {build.date}. "
            f"An unproven one does: use --{wish.framework} {unproven.version}."
        )
    else:
        message = f"No {build.title} from {day} or before fits here. {build}, of {build.date}, is the first that does."
    return Finding(RequestCode.AFTER_THE_DATE, "warning", message)


def _on_shortages(resolver: Resolver, choice: Choice) -> Iterator[Finding]:
    matrix, shortages = resolver.matrix, resolver.shortages
    channel = f"{matrix.defaults.channel}, as it was reached for the lock,"
    for wish, build in zip(resolver.wishes, choice.builds, strict=True):
        lacking = dict.fromkeys(str(other) for other in matrix.builds(wish.framework) if shortages.lacks(other))
        if lacking and not wish.pin:
            message = f"{channel} lacks {listed(lacking)} or a package that goes with it, so this is {build}."
            yield Finding(RequestCode.CHANNEL_LACKS, "note", message)
    from_conda = [build for build in choice.builds if build.source == BuildSource.CONDA]
    if from_conda and choice.python == shortages.newest_python and not resolver.request.pin("python"):
        message = f"{channel} has {listed(from_conda)} for no Python after {choice.python}."
        yield Finding(RequestCode.CHANNEL_LACKS, "note", message)


def _on_bundled_packages(resolver: Resolver, choice: Choice) -> Iterator[Finding]:
    asked = {pip_name_of(resolver.matrix, extra) for extra in resolver.extras}
    for build in choice.builds:
        if build.source == BuildSource.CONDA and build.bundled and not asked & build.bundled.keys():
            options = listed((f"--pip {name}" for name in build.bundled), "or")
            message = f"This build of {build} comes without {listed(build.bundled)}. If you need one, add {options}."
            yield Finding(RequestCode.LEFT_OUT, "note", message)


def _on_keras(resolver: Resolver, choice: Choice) -> Iterator[Finding]:
    """Keras runs on any of the frameworks, but looks for the default one unless it is told otherwise."""
    is_asked_for = any(extra.name == "keras" for extra in resolver.extras)
    is_told = KERAS_BACKEND in dict(resolver.request.variables)
    if is_asked_for and not is_told and not choice.build_of(resolver.matrix.defaults.framework):
        yield Finding(
            RequestCode.KERAS_BACKEND,
            "warning",
            f"`import keras` fails here unless {KERAS_BACKEND} is {choice.builds[0].framework}.",
            "Set that variable before you import it, or under [variables] in envgen.toml.",
        )


def _on_pinned_toolkits(resolver: Resolver, choice: Choice) -> Iterator[Finding]:
    if not (choice.supplier == Supplier.CONDA and choice.cuda and choice.cudnn):
        return
    packages = {"CUDA": resolver.matrix.toolkit(choice.cuda), "cuDNN": resolver.matrix.cudnn_package(choice.cudnn)}
    for title, package in packages.items():
        if package and package.on_request:
            message = f"envgen would not choose {title} {package.name} by itself, because {package.on_request}."
            yield Finding(StackCode.UNPROVEN, "warning", message)


def _on_added_frameworks(resolver: Resolver, choice: Choice) -> Iterator[Finding]:
    for wish, build in zip(resolver.wishes, choice.builds, strict=True):
        if not wish.is_added:
            continue
        others = listed(other for other in choice.builds if other is not build)
        message = f"For {listed(wish.extras)}, envgen chose {build}, which suits this machine beside {others}."
        if any(other.is_default for other in resolver.wishes):
            release = build.version if any(extra.specifier for extra in wish.extras) else LATEST
            message += f" For {build.title} alone, add --{build.framework} {release}."
        yield Finding(RequestCode.FRAMEWORK_ADDED, "note", message)
    for extra in resolver.extras:
        if is_users_own_build(resolver.matrix, extra) and not resolver.target.cpu_only:
            message = f"{extra} is installed as you ask. envgen has not chosen it for the card, so it may not use it."
            yield Finding(RequestCode.NOT_JUDGED, "warning", message)


def _on_newer_releases(resolver: Resolver, choice: Choice, *, mention_default: bool) -> Iterator[Finding]:
    request = resolver.request
    if request.as_of or request.switches:
        return
    for wish, build in zip(resolver.wishes, choice.builds, strict=True):
        if wish.is_default and mention_default:
            newest = resolver.on(request.having({wish.framework: LATEST})).best
            if newest and (newer := newest.build_of(wish.framework)) and newer.version > build.version:
                message = f"{_why_this_default(resolver, build)} {newer} fits too: add --{wish.framework} {LATEST}."
                yield Finding(RequestCode.NEWER_RELEASE, "note", message)
        if request.text_of(wish.framework) != LATEST:
            continue
        in_wsl = under_wsl(resolver) if build.gpu else None
        newest = resolver.on(in_wsl).best if in_wsl else None
        if in_wsl and newest and (newer := newest.build_of(wish.framework)) and newer.version > build.version:
            message = f"GPU support on native Windows ends here. {newer} runs inside WSL2."
            yield Finding(RequestCode.NEWER_RELEASE, "note", message, in_wsl.command())
        elif len(choice.builds) == 1:
            yield from _from_another_source(resolver, wish, build)


def _why_this_default(resolver: Resolver, build: Build) -> str:
    on_windows = [
        other.version
        for other in resolver.matrix.builds(build.framework)
        if other.gpu and any(resolver.matrix.platforms[name].wsl_guest for name in other.pythons)
    ]
    if minor(build.version) == minor(max(on_windows, default=Version("0"))):
        return f"{short(build.version)} is the default, as the last version that uses a GPU on both Linux and Windows."
    return f"{short(build.version)} is the default here, or the nearest version to it that fits."


def _from_another_source(resolver: Resolver, wish: Wish, build: Build) -> Iterator[Finding]:
    """`latest` keeps to the first source that has a release that fits. Another may have a newer one."""
    later = [other for other in resolver.candidates(wish) if minor(other.version) > minor(build.version)]
    for series in dict.fromkeys(short(other.version) for other in later):
        if pinned := resolver.on(resolver.request.having({wish.framework: series})).best:
            newer = pinned.builds[0]
            if short(newer.version) == series:  # A machine without a card may get a neighbour instead.
                message = f"{newer} fits too, from {_source_of(resolver, newer)}: use --{wish.framework} {series}."
                yield Finding(RequestCode.NEWER_RELEASE, "note", message)
                return


def _source_of(resolver: Resolver, build: Build) -> str:
    names = {BuildSource.PYPI: "PyPI", BuildSource.CONDA: resolver.matrix.defaults.channel}
    return names.get(build.source, f"{build.title}'s own index")


# The drivers that an environment promises to run on.


def minimum_driver(resolver: Resolver, choice: Choice) -> Driver | None:
    """The highest that the cards, the builds or any extra package needs. None without a card."""
    matrix, target = resolver.matrix, resolver.target
    if not choice.cuda:
        return None
    drivers = [need.driver for need in driver_needs(matrix, choice, target)]
    for extra in resolver.extras:
        major = cuda_in_name(extra.name)[1]
        if major and (driver := matrix.minimum_driver(Version(str(major)), matrix.driver_platform(target))):
            drivers.append(driver)
    return max(drivers, default=None)


def driver_range(resolver: Resolver, choice: Choice) -> str | None:
    """In words, such as "450.80.02 or later (460.32.03 for all features), up to branch 470"."""
    matrix, target = resolver.matrix, resolver.target
    minimum = minimum_driver(resolver, choice)
    if not minimum:
        return None
    text = f"{minimum} or later"
    full = driver_for_all_features(matrix, choice, target)
    if full and not minimum.at_least(full):
        text += f" ({full} for all features)"
    if last := matrix.architecture_of[target.capabilities[0]].last_driver:
        text += f", up to branch {last}"
    return text
