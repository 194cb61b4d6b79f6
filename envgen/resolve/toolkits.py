"""The CUDA and cuDNN that a set of builds could run on, best first."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple, TypeVar

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.facts.schema import Cudnn, Toolkit
from envgen.model.build import Build, GpuCode, Supplier
from envgen.model.codes import StackCode
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.model.stack import Choice, Target
from envgen.model.text import listed
from envgen.model.versions import minor, starts_with
from envgen.resolve.request import Request

_Package = TypeVar("_Package", Toolkit, Cudnn)


@frozen()
class Attempt:
    """A whole stack to put to the rules. With an `obstacle` it cannot be installed, even where they pass."""

    stack: Choice
    obstacle: Finding | None = None


class _ToolkitRank(NamedTuple):
    """Lower is better, and an earlier field outweighs the later ones."""

    is_on_request: bool
    is_older_than_the_card: bool
    needs_a_newer_driver: bool  # For all its features.
    is_older_than_the_build: bool
    minors_away: int


def attempts(matrix: Matrix, request: Request, base: Choice, target: Target) -> Iterator[Attempt]:
    """`base` has the builds and the Python."""
    builds = list(base.gpu_builds())
    fixed = [(build, gpu) for build, gpu in builds if gpu.is_fixed]
    codes = [gpu for _, gpu in builds]
    if not builds:
        yield Attempt(base)
    elif fixed:
        yield _as_brought(request, base, *fixed[0])
    elif base.supplier == Supplier.WHEELS:
        yield _newest_wheels(matrix, request, base, codes, target)
    else:
        yield from _from_conda(matrix, request, base, codes, target)


def _as_brought(request: Request, base: Choice, build: Build, gpu: GpuCode) -> Attempt:
    stack = replace(base, cuda=gpu.cuda, cudnn=gpu.cudnn)
    for key, title, own, code in [
        ("cuda", "CUDA", gpu.cuda, StackCode.CUDA_VERSION_MISMATCH),
        ("cudnn", "cuDNN", gpu.cudnn, StackCode.CUDNN_VERSION_MISMATCH),
    ]:
        pin = request.pin(key)
        if pin and not (starts_with(own, pin) or starts_with(pin, own)):
            message = f"{build} cannot use {title} {pin}: this build brings its own, {title} {own}."
            return Attempt(stack, Finding(code, "error", message))
    return Attempt(stack)


def _newest_wheels(matrix: Matrix, request: Request, base: Choice, codes: list[GpuCode], target: Target) -> Attempt:
    cuda_pin, cudnn = request.pin("cuda"), request.pin("cudnn") or Version(str(codes[0].cudnn.major))
    if len(cudnn.release) == 1:
        # The newest has dropped some cards, which get the last one that has not.
        lasts = (matrix.architecture_of[capability].last_cudnn for capability in target.capabilities)
        cudnn = min((last for last in lasts if last and last.major == cudnn.major), default=cudnn)
    stack = replace(base, cuda=cuda_pin or Version(str(codes[0].cuda.major)), cudnn=cudnn)
    if cuda_pin and len(cuda_pin.release) > 1:
        floating = listed(build for build, gpu in base.gpu_builds() if gpu.floats)
        message = f"{floating} takes the newest of NVIDIA's wheels, so only CUDA's major version can be pinned."
        return Attempt(stack, Finding(StackCode.CUDA_VERSION_MISMATCH, "error", message))
    return Attempt(stack)


def _from_conda(
    matrix: Matrix, request: Request, base: Choice, codes: list[GpuCode], target: Target
) -> Iterator[Attempt]:
    cudnns = _cudnns(matrix, request, max(gpu.cudnn for gpu in codes), target)
    for toolkit in _toolkits(matrix, request, max(gpu.cuda for gpu in codes), target):
        for cudnn in cudnns:
            stack = replace(base, cuda=_as_pinned(request, "cuda", toolkit), cudnn=_as_pinned(request, "cudnn", cudnn))
            yield Attempt(stack, not_packaged(cudnn, toolkit))


def _toolkits(matrix: Matrix, request: Request, built_with: Version, target: Target) -> list[Toolkit]:
    """The one that the builds were made with, or the nearest that has the same library names."""
    toolkits = pinned(matrix.cuda.values(), request.pin("cuda"))
    libraries = matrix.library_set(built_with)
    same_libraries = [other for other in toolkits if matrix.library_set(other.name) == libraries]
    own = matrix.toolkit(built_with)
    aim = own.superseded_by if own and own.superseded_by else built_with
    names_the_card = max(map(matrix.first_toolkit_naming, target.capabilities), default=aim)
    driver, platform = target.driver, matrix.driver_platform(target)

    def rank(toolkit: Toolkit) -> _ToolkitRank:
        return _ToolkitRank(
            is_on_request=bool(toolkit.on_request),
            is_older_than_the_card=toolkit.name < names_the_card,
            needs_a_newer_driver=bool(driver and not driver.at_least(toolkit.driver[platform])),
            is_older_than_the_build=toolkit.name < aim,
            minors_away=abs(toolkit.name.minor - aim.minor),
        )

    return sorted(same_libraries or toolkits, key=rank)


def _cudnns(matrix: Matrix, request: Request, compiled: Version, target: Target) -> list[Cudnn]:
    """The one that the builds were compiled with, if NVIDIA lists the card for it. Then the newest of that major."""
    packages = pinned(matrix.cudnn.values(), request.pin("cudnn"))
    accepted = [other for other in packages if other.name.major == compiled.major and other.name >= compiled]
    listed_from = [matrix.architecture_of[capability].listed_cudnn for capability in target.capabilities]
    lists_the_cards = all(compiled >= first for first in listed_from if first)
    own = [other for other in accepted if minor(other.name) == minor(compiled) and lists_the_cards]
    return list(dict.fromkeys(own + sorted(accepted or packages, key=lambda other: other.name, reverse=True)))


def pinned(packages: Iterable[_Package], pin: Version | None) -> list[_Package]:
    """Those that a pin admits. Without one, all but those that are only for the asking."""
    if not pin:
        return [package for package in packages if not package.on_request]
    return [package for package in packages if any(starts_with(version, pin) for version in package.versions)]


def _as_pinned(request: Request, key: str, package: Toolkit | Cudnn) -> Version:
    pin = request.pin(key)
    return pin if pin and len(pin.release) > 2 else package.name


def not_packaged(cudnn: Cudnn, toolkit: Toolkit) -> Finding | None:
    """The error for a cuDNN that conda-forge has not built for that CUDA."""
    if any(starts_with(toolkit.version, prefix) for prefix in cudnn.cuda):
        return None
    message = f"cuDNN {cudnn.name} is packaged for CUDA {listed(cudnn.cuda)}, not for CUDA {toolkit.name}."
    return Finding(StackCode.CUDNN_VERSION_MISMATCH, "error", message)
