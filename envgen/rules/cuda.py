"""Rules on whether the builds can use the one CUDA and cuDNN of their environment."""

import re
from collections.abc import Iterator
from itertools import permutations

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.model.build import Build, BuildSource, GpuCode, Supplier
from envgen.model.codes import StackCode
from envgen.model.findings import Finding
from envgen.model.stack import Stack, Target
from envgen.model.text import listed
from envgen.model.versions import cuda_in_name, minor, newest_minor, requirement_name, shown

ON_THE_CPU = "It would start, skip the GPU and train on the CPU."


def builds_share_one_cuda(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    """Both may list the GPU with two copies of a library. Then whichever is imported second gets the wrong one."""
    for (one, its), (other, others) in permutations(stack.gpu_builds(), 2):
        start, about = f"{one} and {other} cannot share an environment:", (one.framework, other.framework)
        if its.cuda.major != others.cuda.major:
            message = f"{start} one needs CUDA {its.cuda.major} and the other CUDA {others.cuda.major}."
            yield Finding(StackCode.CUDA_VERSION_MISMATCH, "error", message, about=about)
            return
        if its.cudnn.major != others.cudnn.major:
            message = f"{start} one needs cuDNN {its.cudnn.major} and the other cuDNN {others.cudnn.major}."
            yield Finding(StackCode.CUDNN_VERSION_MISMATCH, "error", message, about=about)
            return
        linked_to_conda = one.source == BuildSource.CONDA and others.supplier != Supplier.CONDA
        if its.supplier == Supplier.ITSELF or linked_to_conda:
            message = f"{start} {one.title} keeps to its own copy of the CUDA libraries, so two would be loaded."
            yield Finding(StackCode.DUPLICATE_CUDA, "error", message, about=about)
            return


def cuda_has_the_libraries(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    for build, gpu in stack.gpu_builds():
        if stack.cuda and (cause := _why_not_this_cuda(matrix, build, gpu, stack.cuda, target)):
            message = f"{build} cannot use CUDA {shown(stack.cuda)}: {cause}"
            yield Finding(StackCode.CUDA_VERSION_MISMATCH, "error", message, about=(build.framework,))


def _why_not_this_cuda(matrix: Matrix, build: Build, gpu: GpuCode, cuda: Version, target: Target) -> str:
    if gpu.is_fixed:
        return "" if minor(cuda) == minor(gpu.cuda) else f"this build brings its own, CUDA {gpu.cuda}."
    platform = matrix.cuda_platform(target).name
    shipped = matrix.cuda_libraries(cuda, platform)
    for place, name in enumerate(matrix.cuda_libraries(gpu.cuda, platform)):
        if name not in shipped:
            instead = f"ships only {shipped[place]}" if place < len(shipped) else "does not ship it"
            return f"it opens {name}, from CUDA {gpu.cuda}, and CUDA {shown(cuda)} {instead}. {ON_THE_CPU}"
    if build.source == BuildSource.CONDA and newest_minor(cuda) < minor(gpu.cuda):
        return f"conda-forge's build requires {gpu.cuda} or later."
    return ""


def cudnn_is_accepted(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    cudnn = stack.cudnn
    if not cudnn:
        return
    for build, gpu in stack.gpu_builds():
        if cudnn.major != gpu.cudnn.major:
            library = matrix.cudnn_library(gpu.cudnn, matrix.cuda_platform(target).name)
            cause = f"it opens {library}, from cuDNN {gpu.cudnn.major}. {ON_THE_CPU}"
        elif newest_minor(cudnn) < minor(gpu.cudnn):
            cause = f"it was compiled with {gpu.cudnn} and accepts no older one. Its first convolution would fail."
        else:
            continue
        code = StackCode.CUDNN_TOO_OLD if cudnn < gpu.cudnn else StackCode.CUDNN_VERSION_MISMATCH
        yield Finding(code, "error", f"{build} cannot use cuDNN {shown(cudnn)}: {cause}", about=(build.framework,))


def packages_are_for_this_cuda(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    if not stack.cuda:
        return
    own_libraries = set()
    if stack.supplier == Supplier.WHEELS:
        own_libraries = {cuda_in_name(requirement_name(text))[0] for build in stack.builds for text in build.nvidia}
    for name in stack.packages:
        library, major = cuda_in_name(name)
        if not major or major == stack.cuda.major:
            continue
        message = f"{name} is made for CUDA {major}, and this environment has CUDA {shown(stack.cuda)}."
        if library in own_libraries:
            message += f" It would overwrite the files of the {library} that {listed(stack.builds)} needs."
            yield Finding(StackCode.DUPLICATE_CUDA, "error", message, about=(name,))
            continue
        message += " Its own GPU code runs only if it brings that CUDA along"
        driver = matrix.minimum_driver(Version(str(major)), matrix.driver_platform(target))
        message += f", and on driver {driver} or later." if driver else "."
        yield Finding(StackCode.CUDA_VERSION_MISMATCH, "warning", message, about=(name,))


def companions_are_for_this_cuda(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    """torchvision and torchaudio refuse to load beside a PyTorch for another CUDA."""
    for build, gpu in stack.gpu_builds():
        facts = matrix.frameworks[build.framework]
        for name in facts.bundled:
            pin = re.fullmatch(r"==(\d[\d.]*)(?:\+cu(\d+)(\d))?", stack.packages.get(name, ""))
            if not pin or build.source == BuildSource.CONDA:
                continue
            version, cuda = Version(pin[1]), None
            if pin[2]:
                cuda = Version(f"{pin[2]}.{pin[3]}")
            # Beside a build of PyTorch's own index, that index may still supply a labelled one.
            elif stack.installed or name in build.excludes or (build.source == BuildSource.PYPI and not build.local):
                cuda = _cuda_on_pypi(matrix, build, name, version, target)
            parts = 2 if version < facts.same_cuda_minor.get(name, version) else 1
            if cuda and cuda.release[:parts] != gpu.cuda.release[:parts]:
                message = (
                    f"{name} {version} is built for CUDA {cuda}, and {build} for {gpu.cuda}. It cannot be imported."
                )
                fix = f"Install {facts.name} and {name} with one command, from one index."
                yield Finding(StackCode.COMPANION_MISMATCH, "error", message, fix, about=(name, build.framework))


def _cuda_on_pypi(matrix: Matrix, build: Build, name: str, version: Version, target: Target) -> Version | None:
    """That of the first build which came with this release of the companion. None where PyPI's has no GPU code."""
    for wheel in reversed(matrix.gpu_wheels(build.framework)):
        if wheel.gpu and wheel.bundled.get(name) == str(version) and target.platform_name in wheel.pythons:
            return wheel.gpu.cuda
    return None
