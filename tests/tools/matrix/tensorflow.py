"""TensorFlow's wheels state their CUDA in the headers that they ship for building custom operations."""

import re
import zipfile
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.model.platform import Platform
from tests.tools.matrix.index import Index, Wheel, member, named_facts, requirements
from tests.tools.matrix.reading import Reading, ReleaseReading, capabilities, specifiers

DISTRIBUTIONS = ("tensorflow-gpu", "tensorflow")
CPU_DISTRIBUTIONS = ("tensorflow-cpu", "tensorflow-macos")  # For where the plain name has GPU code, or no wheel.
LIBRARIES = ("cudart", "cublas", "cufft", "curand", "cusparse", "cusolver", "cudnn")


def read(index: Index, version: Version) -> ReleaseReading:
    builds = []
    for platform in index.matrix.platforms.values():
        with_gpu = [build for name in DISTRIBUTIONS if (build := _gpu_build(index, name, version, platform))]
        builds += with_gpu
        taken = {build.distribution for build in with_gpu}
        for name in ("tensorflow", *CPU_DISTRIBUTIONS):
            if name not in taken and (wheels := _installable(index, index.wheels(name, version, platform))):
                builds.append(Reading(distribution=name, platform=platform, has_gpu=False, facts=named_facts(wheels)))
                break
    wheels = index.wheels("tensorflow", version) or index.wheels("tensorflow-gpu", version)
    return ReleaseReading(version=version, date=min(wheel.date for wheel in wheels), builds=builds)


def _installable(index: Index, wheels: list[Wheel]) -> list[Wheel]:
    """On some platforms the wheel is a shell that requires another distribution, which may lack a Python."""
    if not wheels:
        return []
    last = wheels[-1]
    with index.open(last) as archive:
        inner = [name for name in requirements(archive, last) if index.matrix.framework_of(name) == "tensorflow"]
    for name in inner:
        pythons = {wheel.python for wheel in index.wheels(name, last.version, last.platform)}
        wheels = [wheel for wheel in wheels if wheel.python in pythons]
    return wheels


def _gpu_build(index: Index, distribution: str, version: Version, platform: Platform) -> Reading | None:
    wheels = index.wheels(distribution, version, platform)
    if not (wheels and platform.has_cuda) or platform.cuda_like:
        return None
    with index.open(wheels[-1]) as archive:
        build_info = member(archive, "python/platform/build_info.py").decode()
        if not re.search(r"is_cuda_build\W+True", build_info):
            return None
        facts = named_facts(wheels) | _built_with(archive, build_info, platform)
        facts["nvidia"] = specifiers(requirements(archive, wheels[-1], ["and-cuda"]), ("nvidia-",))
        newest_bounds = _bounds(index, archive, wheels[-1])
    with index.open(wheels[0]) as archive:
        facts["bounds"] = {wheels[0].python: _bounds(index, archive, wheels[0]), wheels[-1].python: newest_bounds}
    return Reading(distribution=distribution, platform=platform, has_gpu=True, facts=facts)


def _built_with(archive: zipfile.ZipFile, build_info: str, platform: Platform) -> dict[str, Any]:
    config = member(archive, "local_config_cuda/cuda/cuda/cuda_config.h").decode()
    defines = {key: value.strip('"') for key, value in re.findall(r"#define TF_(\w+) (.*\S)", config)}
    facts: dict[str, Any] = {}
    if cuda := re.fullmatch(r"(?:64_)?(\d\d)\.?(\d)(\.\d+)?", defines.get("CUDA_VERSION", "")):
        facts["cuda"] = Version(f"{cuda[1]}.{cuda[2]}")
        facts["libraries"] = [_library(name, defines, platform) for name in LIBRARIES]
    header = member(archive, "include/cudnn_version.h").decode()
    if cudnn := re.search(r"CUDNN_MAJOR (\d+)\s+#define CUDNN_MINOR (\d+)", header):
        facts["cudnn"] = Version(f"{cudnn[1]}.{cudnn[2]}")
    listed = defines.get("CUDA_COMPUTE_CAPABILITIES") or defines.get("CUDA_CAPABILITIES") or ""
    if sass := re.findall(r"\d+", listed.replace(".", "")) or re.findall(r"(?:sm|compute)_(\d+)", build_info):
        facts["sass"] = capabilities(sass)
    if ptx := re.findall(r"compute_(\d+)", build_info):
        facts["ptx"] = capabilities(ptx)
    return facts


def _library(name: str, defines: dict[str, str], platform: Platform) -> str:
    """The file that TensorFlow opens. Old headers give one version for all but the runtime, or one for all."""
    shared = "CUDA_VERSION" if name == "cudart" else "CUDA_LIB_VERSION"
    suffix = defines.get(f"{name.upper()}_VERSION") or defines.get(shared) or defines["CUDA_VERSION"]
    if platform.cudnn_library.endswith(".dll"):
        return f"{name}{suffix}.dll"
    return f"lib{name}.so.{suffix}"


def _bounds(index: Index, archive: zipfile.ZipFile, wheel: Wheel) -> dict[str, SpecifierSet]:
    """The requirements that have an upper limit, and those of the packages that caps name."""
    capped = {
        row.package
        for row in index.matrix.constraints.values()
        if row.when[0].package == "tensorflow" and not row.installs
    }
    bounds = {}
    for name, requirement in requirements(archive, wheel).items():
        clauses = [clause for clause in requirement.specifier if clause.operator != "!="]
        has_ceiling = any(clause.operator in ("<", "<=", "==", "~=") for clause in clauses)
        if clauses and (has_ceiling or name in capped):
            # Some Windows wheels call the estimator tensorflow-gpu-estimator.
            bounds[name.replace("-gpu-", "-")] = SpecifierSet(clauses)
    return bounds
