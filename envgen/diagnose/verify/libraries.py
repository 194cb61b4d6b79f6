"""Judges the CUDA libraries that a framework has loaded: check 2 of `envgen verify`."""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from envgen.diagnose.verify.environment import Environment, is_library
from envgen.diagnose.verify.probing import Step
from envgen.diagnose.verify.results import CheckResult
from envgen.model.codes import StackCode, VerifyCode
from envgen.model.findings import Finding
from envgen.model.text import listed

# Each of these keeps state, or opens its parts by name, so two copies get mixed. The runtime is made to be copied.
_KEPT_SINGLE = re.compile(r"(?:lib)?(cudnn|cublas|cufft|curand|cusolver|cusparse(?!Lt))")


def judge_libraries(title: str, step: Step, environment: Environment) -> CheckResult:
    loaded: dict[str, Step] = step["libraries"]
    missing = {name: environment.libraries_like(name) for name, library in loaded.items() if "error" in library}
    findings = [*_renamed(loaded), *_why_missing(title, missing), *_copies(title, step["mapped"])]
    if not loaded:
        return CheckResult("it imports, and opens none that envgen knows by name", findings)
    detail = f"{len(loaded) - len(missing)} of {len(loaded)} load"
    if folders := _folders([library["path"] for library in loaded.values() if "path" in library]):
        detail += f", from {listed(folders)}"
    return CheckResult(detail, findings)


def _folders(paths: list[str]) -> list[str]:
    """NVIDIA's wheels have a folder each, which are named as one."""
    return list(
        dict.fromkeys(re.sub(r"(?<=[/\\]nvidia)[/\\]\w+[/\\]\w+$", "", str(Path(path).parent)) for path in paths)
    )


def _renamed(loaded: dict[str, Step]) -> Iterator[Finding]:
    for name, library in loaded.items():
        if library.get("built_as") and library["built_as"].lower() != name.lower():
            message = (
                f"{library['path']} is really {library['built_as']}, renamed or linked. It loads, but it is another "
                "version with another interface, so some operations may crash or give wrong results. Undo that."
            )
            yield Finding(VerifyCode.LIBRARY_RENAMED, "error", message)


def _why_missing(title: str, missing: dict[str, list[Path]]) -> Iterator[Finding]:
    """`missing` has the environment's files of each library, in any version."""
    unsearched = {name: path.parent for name, paths in missing.items() for path in paths if path.name == name}
    other_version = {name: paths[0].name for name, paths in missing.items() if paths and name not in unsearched}
    absent = [name for name, paths in missing.items() if not paths]
    if other_version:
        code = StackCode.CUDNN_VERSION_MISMATCH if _only_cudnn([*other_version]) else StackCode.CUDA_VERSION_MISMATCH
        message = f"{title} opens {listed(other_version)}, and this environment has {listed(other_version.values())}."
        yield Finding(code, "error", message)
    if unsearched:
        places = listed(dict.fromkeys(unsearched.values()))
        message = (
            f"{listed(unsearched)}: in {places}, where this {title} does not look. envgen's runtime wheel tells it to."
        )
        yield Finding(StackCode.CUDA_LIBRARIES_NOT_FOUND, "error", message)
    if absent:
        code = StackCode.CUDNN_MISSING if _only_cudnn(absent) else StackCode.CUDA_LIBRARIES_NOT_FOUND
        yield Finding(code, "error", f"{listed(absent)}: not in this environment, nor on the system's search path.")


def _only_cudnn(names: list[str]) -> bool:
    return all("cudnn" in name for name in names)


def _copies(title: str, mapped: list[str]) -> Iterator[Finding]:
    folders: dict[str, set[Path]] = defaultdict(set)
    for path in map(Path, mapped):
        if library := _KEPT_SINGLE.match(path.name):
            folders[library[1]].add(path.parent)
    if doubled := {name: places for name, places in folders.items() if len(places) > 1}:
        places = listed(_folders([str(place / name) for name in doubled for place in sorted(doubled[name])]))
        message = (
            f"With {title} imported, more than one copy of {listed(doubled)} is loaded, from {places}. "
            "Their parts get mixed, which ends in a crash or an undefined symbol."
        )
        yield Finding(StackCode.DUPLICATE_CUDA, "error", message)


def overwritten_libraries(environment: Environment) -> Iterator[Finding]:
    """NVIDIA's wheels for different CUDAs have different names, and some have the same files."""
    wheels = [one for one in environment.distributions if one.name.startswith("nvidia-")]
    for one, other in combinations(wheels, 2):
        shared = sorted(filter(is_library, one.files & other.files))
        if shared and one.site == other.site:
            message = f"{one} and {other} both install {shared[0]}, so one has overwritten the other."
            yield Finding(StackCode.DUPLICATE_CUDA, "error", message)
