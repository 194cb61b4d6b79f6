"""Rules on the operating system and the Python."""

from collections.abc import Iterator

from envgen.facts.matrix import Matrix
from envgen.model.build import Build, Supplier
from envgen.model.codes import MachineCode, StackCode
from envgen.model.findings import Finding
from envgen.model.platform import Platform
from envgen.model.stack import Stack, Target
from envgen.model.text import listed
from envgen.model.versions import minor


def platform_has_the_card(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    arm = matrix.arm
    for capability in target.capabilities:
        if capability in arm.capabilities and target.platform_name not in (None, arm.platform):
            message = (
                f"Cards of compute capability {capability} exist only on {arm.platform}, not on {target.platform}."
            )
            yield Finding(MachineCode.UNSUPPORTED_PLATFORM, "error", message, f"Use --platform {arm.platform}.")
            return


def platform_has_build(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    platform = target.platform
    for build in stack.builds:
        if not platform or platform.name in build.pythons:
            continue
        if build.gpu and platform.wsl_guest in build.pythons:
            message = _only_under_wsl(matrix, build, platform)
            yield Finding(StackCode.WINDOWS_NATIVE_CPU_ONLY, "error", message, about=(build.framework,))
        elif build.gpu and platform.has_cuda and not _gpu_builds_on(matrix, build, platform):
            message = (
                f"{build.title} has no build with GPU code for {platform}, on PyPI or on {matrix.defaults.channel}. "
                f"NVIDIA's own container of {build.title} has one."
            )
            yield Finding(StackCode.NO_WHEEL_FOR_PLATFORM, "error", message, about=(build.framework,))
        else:
            message = f"{build} has no such build for {platform}, only for {listed(build.pythons)}."
            yield Finding(StackCode.NO_WHEEL_FOR_PLATFORM, "error", message, about=(build.framework,))


def _gpu_builds_on(matrix: Matrix, build: Build, platform: Platform) -> list[Build]:
    return [other for other in matrix.builds(build.framework) if other.gpu and platform.name in other.pythons]


def _only_under_wsl(matrix: Matrix, build: Build, platform: Platform) -> str:
    in_wsl = f"the GPU inside WSL2, which is the platform {platform.wsl_guest}."
    native = _gpu_builds_on(matrix, build, platform)
    if native and native[0].version < build.version:
        return (
            f"{build} has no GPU support on native Windows, where it ends with {native[0].version}. "
            f"Later releases use {in_wsl}"
        )
    return f"This build of {build} has no GPU support on native Windows. It uses {in_wsl}"


def python_has_build(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    for build in stack.builds:
        pythons = build.pythons_on(target.platform_name)
        if stack.python and pythons and minor(stack.python) not in map(minor, pythons):
            message = f"{build} is built for Python {listed(pythons)}, not for {stack.python}."
            yield Finding(StackCode.PYTHON_UNSUPPORTED, "error", message, about=("python", build.framework))


def glibc_is_new_enough(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    if not (target.glibc and target.platform and target.platform.has_glibc):
        return
    needs = {str(build): build.glibc for build in stack.builds}
    # The tables of toolkits and cuDNN say what conda's packages need.
    if stack.supplier in (Supplier.CONDA, None):
        if stack.cuda and (toolkit := matrix.toolkit(stack.cuda)):
            needs[f"CUDA {stack.cuda}"] = toolkit.glibc
        if stack.cudnn and (cudnn := matrix.cudnn_package(stack.cudnn)):
            needs[f"cuDNN {stack.cudnn}"] = cudnn.glibc
    for name, glibc in needs.items():
        if glibc and target.glibc < glibc:
            message = f"{name} needs glibc {glibc}, and this system has {target.glibc}."
            yield Finding(StackCode.GLIBC_TOO_OLD, "error", message)
            return
