"""Builds the runtime wheel. Equal inputs give equal bytes on any machine."""

import json

from packaging.version import Version

from envgen import resources
from envgen.facts.extensions import extension_facts
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.model.build import Supplier
from envgen.model.packages import BUILDER
from envgen.model.platform import Platform
from envgen.model.seal import digest
from envgen.model.stack import Choice
from envgen.model.wheel import DISTRIBUTION, Wheel, build_wheel
from envgen.resolve.cuda_packages import uses_xla
from envgen.resolve.request import Request
from envgen.resolve.toolchain import Toolchain

RUNTIME_VERSION = 1
LARGEST_KERNEL_CACHE = 4 * 2**30
LOADED_LATER = {"tf1": "contrib"}  # The package that a module imports when it needs it.


def runtime_wheel(
    matrix: Matrix, request: Request, choice: Choice, pins: tuple[str, ...], more_files: dict[str, str]
) -> Wheel:
    """It prepares the process as each framework is imported, and holds `pins` as conda's file of pinned packages."""
    watched = ", ".join(repr(build.framework) for build in choice.builds)
    start = [f"import _envgen_runtime_hook; _envgen_runtime_hook.watch({watched})\n"]
    files = {f"_envgen_runtime_{name}.py": _source(name) for name in ("hook", "setup")}
    if matrix.platforms[request.platform].markers["os_name"] == "nt":
        # The hook runs the module named "setup". On Windows that is a wrapper around the one for all platforms.
        files["_envgen_runtime_common.py"] = _source("setup")
        files["_envgen_runtime_setup.py"] = _source("windows_setup")
        files["_envgen_runtime_windows.py"] = _source("windows_start")
        start.insert(0, "import _envgen_runtime_windows\n")
    for build in choice.builds:
        for name in FRAMEWORKS[build.framework].runtime_modules(build, request.switches):
            files[f"_envgen_runtime_{name}.py"] = _source(name)
            start.append(f"import _envgen_runtime_{name}\n")
            if name in LOADED_LATER:
                files |= _package(LOADED_LATER[name])
    files |= more_files
    files["envgen_runtime.pth"] = "".join(start)
    files["_envgen_runtime.json"] = json.dumps(_settings(matrix, request, choice), indent=1) + "\n"
    # No index can serve a local version, so this name can never be taken for someone else's package.
    version = f"{RUNTIME_VERSION}+r{digest([files, pins])[:9]}"
    files[f"envgen_runtime-{version}.data/data/conda-meta/pinned"] = "".join(f"{pin}\n" for pin in pins)
    return build_wheel(DISTRIBUTION, version, files)


def _source(module: str) -> str:
    return (resources.PACKAGE / "runtime" / f"{module}.py").read_text(encoding="utf-8")


def _package(name: str) -> dict[str, str]:
    modules = sorted(path.stem for path in (resources.PACKAGE / "runtime" / name).glob("*.py"))
    return {f"_envgen_runtime_{name}/{module}.py": _source(f"{name}/{module}") for module in modules}


def _settings(matrix: Matrix, request: Request, choice: Choice) -> dict[str, object]:
    """What runtime/setup.py reads, and what `verify` asks of an installed environment."""
    variables: dict[str, str] = {}
    for build in choice.builds:
        variables |= FRAMEWORKS[build.framework].variables(build, choice, request.switches)
    if choice.allow_jit:
        variables["CUDA_CACHE_MAXSIZE"] = str(LARGEST_KERNEL_CACHE)
    settings: dict[str, object] = {"defaults": variables}
    settings |= {"cpu_only": request.cpu_only, "allow_jit": choice.allow_jit, "as_of": request.as_of}
    # A build that brings one fixed CUDA finds it by itself.
    if not (choice.cuda and choice.cudnn) or all(gpu.is_fixed for _, gpu in choice.gpu_builds()):
        return settings

    family, from_wheels = matrix.families[choice.cuda.major], choice.supplier == Supplier.WHEELS
    settings["from_wheels"] = from_wheels
    if uses_xla(choice):
        settings["xla"] = family.wheel_xla if from_wheels else family.xla
    platform = matrix.platforms[request.platform]
    if platform.cudnn_part:  # Elsewhere libraries are found through PATH.
        cudnn = matrix.cudnn_library(choice.cudnn, platform.name)
        settings["preload"] = [*family.preload, *matrix.cuda_libraries(choice.cuda, platform.name), cudnn]
        settings["cudnn_parts"] = _cudnn_parts(matrix, platform, choice.cudnn)
    return settings


def _cudnn_parts(matrix: Matrix, platform: Platform, cudnn: Version) -> list[str]:
    return [
        platform.cudnn_part.format(part=part, major=cudnn.major) for part in matrix.cudnn_parts.get(cudnn.major, ())
    ]


# A folder that compiles CUDA code also gets the builder, and its settings.


def build_files(choice: Choice, toolchain: Toolchain | None) -> dict[str, str]:
    """The text of each, by its name in the wheel."""
    if not toolchain:
        return {}
    modules = sorted((resources.PACKAGE / "runtime").glob("build*.py"))
    files = {f"_envgen_runtime_{module.name}": module.read_text(encoding="utf-8") for module in modules}
    files[f"{BUILDER}.json"] = json.dumps(_builder_settings(choice, toolchain), indent=1) + "\n"
    files["envgen_runtime_build.pth"] = f"import {BUILDER}_hook\n"
    return files


def _builder_settings(choice: Choice, toolchain: Toolchain) -> dict[str, object]:
    facts = extension_facts()
    torch = choice.build_of(facts.framework)
    bridges = []
    for bridge in facts.bridges if torch else ():
        if (
            torch
            and torch.version >= (bridge.torch or torch.version)
            and toolchain.cuda >= (bridge.cuda or toolchain.cuda)
        ):
            bridges.append({key: value for key, value in vars(bridge).items() if key not in ("torch", "cuda")})
    numbers = ";".join(f"{architecture.major}{architecture.minor}" for architecture in toolchain.architectures)
    variables = {"NVCC_THREADS": "1"}  # The number of jobs already suits the memory.
    for name in filter(facts.packages.__contains__, toolchain.packages):
        variables |= {key: value.format(architectures=numbers) for key, value in facts.packages[name].variables.items()}
    return {
        "cuda": str(toolchain.cuda),
        "locked": toolchain.is_locked,
        "msvc": facts.compilers_for(toolchain.cuda).msvc,
        "architectures": list(map(str, toolchain.architectures)),
        "variables": variables,
        "bridges": bridges,
    }
