"""The builds that could meet a wish, in the order in which they are tried."""

import re
from collections.abc import Sequence
from enum import IntEnum, auto

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.model.build import Build, BuildSource
from envgen.model.packages import Extra
from envgen.model.stack import Target
from envgen.model.versions import minor, starts_with
from envgen.resolve.request import Request
from envgen.resolve.wishes import Wish, pip_name_of

CUDA_EXTRA = re.compile(r"\[ *cuda(\d\d)?")  # Asks for GPU code, as in jax[cuda] or jax[cuda11_pip].


class Rank(IntEnum):
    """The resolver takes a build of a later rank only where no stack can be made of earlier ones."""

    USUAL = auto()
    CONDA = auto()
    OWN_INDEX = auto()
    UNPROVEN_CONDA = auto()
    LAST_RESORT = auto()


def builds_for(matrix: Matrix, framework: str, target: Target) -> list[Build]:
    """With GPU code for a machine that has a card, and without for one that has none. The newest first."""
    return [build for build in matrix.builds(framework) if bool(build.gpu) != target.cpu_only]


def is_admitted(build: Build, pin: Version | None) -> bool:
    """X.Y admits each of its patches, and X.Y.Z only itself."""
    if not pin:
        return True
    if len(pin.release) > 2 or pin.is_postrelease:
        return build.version == pin
    return starts_with(build.version, pin)


def candidates(matrix: Matrix, request: Request, wish: Wish, target: Target) -> list[Build]:
    """Best first, within each `rank`."""
    builds = builds_for(matrix, wish.framework, target)
    versions = _in_order(matrix, request, wish, sorted({build.version for build in builds}, reverse=True))
    admitted = [build for build in builds if is_admitted(build, wish.pin)]

    # Without a card there is nothing to get wrong, so a release that lacks the platform gives way to its neighbour.
    here = [build for build in builds if target.platform_name in build.pythons]
    is_a_release = any(is_admitted(build, wish.pin) for build in matrix.builds(wish.framework))
    if target.cpu_only and wish.pin and is_a_release and not set(here) & set(admitted):
        admitted, versions = here, nearest_first(versions, wish.pin)

    # Where none meets them, the conflict is told of the stack that the request would get otherwise.
    admitted = [build for build in admitted if all(meets(matrix, build, need) for need in wish.required)] or admitted
    meeting = [build for build in admitted if all(meets(matrix, build, extra) for extra in wish.extras)]
    # Extras choose among what a pin or `latest` admits, but never move the default release.
    if wish.is_added or (meeting and not wish.is_default):
        admitted = meeting
    place = {version: index for index, version in enumerate(versions)}
    return sorted(admitted, key=lambda build: (place[build.version], _preference(matrix, build, target)))


def rank(request: Request, wish: Wish, build: Build, *, is_alone: bool) -> Rank:
    """`is_alone` tells that there is no other framework in the stack."""
    if build.source == BuildSource.CONDA:
        if build.unproven:
            return Rank.UNPROVEN_CONDA
        # For old code, a release of its own time matters more than where it comes from.
        return Rank.USUAL if wish.wants_conda or request.as_of else Rank.CONDA
    if wish.wants_conda:
        return Rank.LAST_RESORT
    if build.source == BuildSource.INDEX:
        # The matrix does not know which of NVIDIA's wheels these pin, so only a lock can tell whether they can share.
        return Rank.OWN_INDEX if is_alone or not build.gpu else Rank.LAST_RESORT
    return Rank.USUAL


def meets(matrix: Matrix, build: Build, extra: Extra) -> bool:
    """Whether a build is one that an extra such as torch<2, torchvision==0.15.2 or jax[cuda13] asks for."""
    from envgen.model.specs import can_meet

    variant = CUDA_EXTRA.search(extra.text)
    if variant and variant[1] and build.gpu and int(variant[1]) != build.gpu.cuda.major:
        return False
    name = pip_name_of(matrix, extra)
    if name in build.excludes:
        return False
    version = build.bundled.get(name) or str(build.version)
    return can_meet(f"=={version}+{label_of_build(build)}", extra.specifier)


def label_of_build(build: Build) -> str:
    """What follows the + in a version on the framework's own index. The same build from elsewhere meets that too."""
    if build.local:
        return build.local
    return f"cu{build.gpu.cuda.major}{build.gpu.cuda.minor}" if build.gpu else "cpu"


def nearest_first(versions: Sequence[Version], wanted: Version) -> list[Version]:
    """By the number of series between, the newer of two that are as near, and the newest patch first.

    Where `wanted` names a patch, those of its own series go by their distance from that.
    """
    series = sorted({minor(version) for version in (*versions, wanted)})
    start = series.index(minor(wanted))

    def distance(version: Version) -> tuple[int, int]:
        patches = abs(version.micro - wanted.micro) if is_patch_beside(version, wanted) else 0
        return abs(series.index(minor(version)) - start), patches

    return sorted(sorted(versions, reverse=True), key=distance)


def is_patch_beside(version: Version, wanted: Version) -> bool:
    """Whether `wanted` names a patch, and the version is of its series."""
    return len(wanted.release) > 2 and minor(version) == minor(wanted)


def _in_order(matrix: Matrix, request: Request, wish: Wish, newest_first: list[Version]) -> list[Version]:
    if request.as_of:
        dates = {build.version: build.date for build in matrix.builds(wish.framework)}
        # What existed on that day, and then as little past it as the machine allows.
        existed = [version for version in newest_first if "" < dates[version] <= request.as_of]
        return existed + [version for version in reversed(newest_first) if version not in existed]
    default = matrix.defaults.releases.get(wish.framework)
    if not (wish.is_default and default):
        return newest_first
    if request.switches:  # They are for old code, which later releases serve less well.
        return nearest_first(newest_first, default)
    own_series = [version for version in newest_first if minor(version) == minor(default) and version != default]
    return list(dict.fromkeys([default, *own_series, *newest_first]))


def _preference(matrix: Matrix, build: Build, target: Target) -> tuple[bool, bool, bool, Version]:
    """Among the builds of one release: one that is proven, that names the card, and asks the least of the driver.

    conda's come after the maker's own, because the wheels of packages such as xformers are compiled against those.
    """
    is_unproven, is_condas = bool(build.unproven), build.source == BuildSource.CONDA
    if not build.gpu:
        return is_unproven, is_condas, False, Version("0")
    names_the_card = all(build.gpu.cuda >= matrix.first_toolkit_naming(cc) for cc in target.capabilities)
    return is_unproven, is_condas, not names_the_card, build.gpu.cuda
