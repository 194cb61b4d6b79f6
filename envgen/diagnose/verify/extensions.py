"""Judges the packages that carry CUDA code of their own, such as flash-attn: check 8 of `envgen verify`."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from packaging.version import Version

from envgen.diagnose.verify.context import Context
from envgen.diagnose.verify.environment import Environment, is_library
from envgen.diagnose.verify.results import CheckResult, not_run
from envgen.facts.matrix import Matrix
from envgen.install.fatbin import Fatbin, fatbins_in
from envgen.model.codes import VerifyCode
from envgen.model.findings import Finding, Severity, errors_in
from envgen.model.text import listed
from envgen.model.versions import matches, short, sm_name
from envgen.resolve.toolchain import has_kernels
from envgen.rules.toolchain import LET_ENVGEN_BUILD
from envgen.sources.tree import walk

# A wheel may carry a copy of one of NVIDIA's libraries, whose many kernels would outnumber its own.
_OF_NVIDIA = re.compile(r"(lib)?(cublas|cudnn|cufft|cupti|curand|cusolver|cusparse|nccl|npp|nvjpeg)")
# As libbitsandbytes_cuda126.so is.
_FOR_ONE_CUDA = re.compile(r"cuda\d{3}")


def judge_extensions(context: Context, cuda: Version | None) -> CheckResult | None:
    """None where no package has CUDA code, or none needs any. `cuda` is the environment's."""
    if context.target.cpu_only:
        return None
    matrix, cards = context.matrix, context.target.capabilities
    packages = _with_cuda_code([*_packages(matrix, context.environment), *_built_in(context.project)], cuda)
    unfit = [name for name in _expected_to_have_cuda_code(context.environment) if name not in packages]
    if not packages and not unfit:
        return None
    if not cards:
        return not_run(f"add --no-gpu --gpu NAME to check {listed([*packages, *unfit])}")
    fit, findings = [], [_no_kernels(name, cards[0]) for name in unfit]
    for name, fatbins in packages.items():
        found = [finding for card in cards for finding in judge_package(matrix, name, fatbins, card)]
        if found:
            unfit.append(name)
            findings.append((errors_in(found) or found)[0])
        else:
            native = min(_native_parts(fatbins, card) for card in cards)
            fit.append(name if native == len(fatbins) else f"{name} ({native} of {len(fatbins)} parts)")
    details = []
    if fit:
        details.append(f"native code in {listed(fit)}")
    if unfit:
        details.append(f"native code lacking in {listed(unfit)}")
    return CheckResult("; ".join(details), findings)


def _expected_to_have_cuda_code(environment: Environment) -> Iterator[str]:
    """Most compiled packages never had CUDA code, so only those are judged that are known to have it."""
    for distribution in environment.by_name.values():
        name, version = distribution.name, distribution.version
        if version and has_kernels(name, f"=={version.public}") and distribution.libraries():
            yield str(distribution)


def _no_kernels(name: str, card: Version) -> Finding:
    message = f"{name} was built without its CUDA code. Its own operations will fail on the GPU."
    fix = (
        f"Build it again with nvcc on PATH, FORCE_CUDA=1 and TORCH_CUDA_ARCH_LIST={short(card)}.\nOr {LET_ENVGEN_BUILD}"
    )
    return Finding(VerifyCode.EXTENSION_LACKS_CODE, "error", message, fix)


def _native_parts(fatbins: list[Fatbin], card: Version) -> int:
    return sum(any(image.serves(card) and not image.is_ptx for image in fatbin) for fatbin in fatbins)


def judge_package(matrix: Matrix, name: str, fatbins: list[Fatbin], card: Version) -> Iterator[Finding]:
    """A package may keep a few kernels for one architecture and choose among them, so most of its code must run."""
    if _native_parts(fatbins, card) * 2 >= len(fatbins):
        return
    running = sum(any(image.serves(card) for image in fatbin) for fatbin in fatbins)
    holds = listed(sorted({image for fatbin in fatbins for image in fatbin}))
    title, code = matrix.card_title(card), VerifyCode.EXTENSION_LACKS_CODE
    severity: Severity = "warning"
    if not running:
        severity = "error"
        message = f"{name} holds no code that runs on {title}, only {holds}. It will fail with 'no kernel image'."
    elif running * 2 < len(fatbins):
        message = f"Only {running} of the {len(fatbins)} CUDA parts of {name} can run on {title}. The others will fail."
    else:
        code = VerifyCode.EXTENSION_NEEDS_JIT
        message = f"{name} has only PTX for {title}, which the driver compiles at its first use. It holds {holds}."
    fix = (
        "Take a release that has code for this card, or build it from source. "
        f"nvcc needs -arch={sm_name(card)}, and PyTorch's extensions need TORCH_CUDA_ARCH_LIST={short(card)}."
    )
    yield Finding(code, severity, message, fix)


def _packages(matrix: Matrix, environment: Environment) -> Iterator[tuple[str, list[Path]]]:
    """Each with its compiled files. The rules judge the frameworks and NVIDIA's own libraries."""

    def is_judged_by_rules(name: str) -> bool:
        is_nvidias = name.startswith("nvidia-") or matches(name, matrix.foreign.gpu_stack)
        is_plugin = any(name.startswith((f"{framework}-cuda", f"lib{framework}")) for framework in matrix.frameworks)
        return is_nvidias or is_plugin or bool(matrix.framework_of(name))

    for distribution in environment.by_name.values():
        if not is_judged_by_rules(distribution.name):
            yield str(distribution), distribution.libraries()
    if environment.prefix == environment.base:
        for package in environment.conda.values():
            if not is_judged_by_rules(matrix.pip_name(package.name)):
                libraries = [environment.base / path for path in package.files if is_library(path)]
                yield f"{package.name} {package.version}", libraries


def _built_in(project: Path | None) -> Iterator[tuple[str, list[Path]]]:
    """A project's own custom operations."""
    modules = walk(project).modules if project and project.is_dir() else {}
    for paths in modules.values():
        yield from ((str(path), [path]) for path in paths if is_library(path.name))


def _with_cuda_code(packages: list[tuple[str, list[Path]]], cuda: Version | None) -> dict[str, list[Fatbin]]:
    """A file that several list, or that has several names, counts once."""
    found: dict[str, list[Fatbin]] = {}
    seen: set[Path] = set()
    for name, paths in packages:
        for path in sorted({path.resolve() for path in _own_and_used(paths, cuda)} - seen):
            seen.add(path)
            with contextlib.suppress(FileNotFoundError, IsADirectoryError):
                if fatbins := fatbins_in(path):
                    found.setdefault(name, []).extend(fatbins)
    return found


def _own_and_used(paths: list[Path], cuda: Version | None) -> list[Path]:
    """Where a package has a library for each CUDA, it loads the one for the environment's."""
    own = [path for path in paths if not _OF_NVIDIA.match(path.name)]
    chosen = [path for path in own if cuda and f"cuda{cuda.major}{cuda.minor}" in path.name]
    if not chosen:
        return own
    return [path for path in own if path in chosen or not _FOR_ONE_CUDA.search(path.name)]
