"""Finds the compilers for this environment's CUDA code, and names them in variables."""

import ctypes
import glob
import os
import re
import shutil
import subprocess
from typing import Any, Dict, List, Optional, Tuple

Settings = Dict[str, Any]  # See make/build_files.py.

MEMORY_FOR_A_JOB = 4 * 2**30  # nvcc takes up to this much for a file that includes PyTorch's headers.
USUAL_TOOLKITS = ("/usr/local/cuda*", "/opt/cuda*", "C:/Program Files/NVIDIA GPU Computing Toolkit/CUDA/v*")


def variables_for(settings: Settings, prefix: str, site: str) -> Dict[str, str]:
    """They beat the user's own, which may name another CUDA or a gcc that this nvcc rejects."""
    base = os.path.join(prefix, "Library") if os.name == "nt" else prefix
    toolkit = base if settings["locked"] else find_toolkit(settings["cuda"])
    if not toolkit:
        return {}
    programs = [os.path.join(base, "bin"), os.path.join(toolkit, "bin")]
    variables = {"CUDA_HOME": toolkit, "CUDA_PATH": toolkit, "PATH": _before("PATH", programs)}
    if os.name == "nt":
        variables.update(_msvc_variables(settings, variables["PATH"]))
        # PyTorch looks for libraries only in lib/x64.
        variables["LIB"] = os.pathsep.join([os.path.join(toolkit, "lib"), variables.get("LIB", "")])
        return variables

    if os.path.exists(os.path.join(base, "bin", "g++")):
        variables["CC"] = os.path.join(base, "bin", "gcc")
        variables["CXX"] = variables["CUDAHOSTCXX"] = os.path.join(base, "bin", "g++")
    variables["CUDACXX"] = os.path.join(toolkit, "bin", "nvcc")
    targets = os.path.join(glob.escape(toolkit), "targets", "*")
    headers = [*glob.glob(targets + "/include"), *glob.glob(targets + "/include/cccl")]
    headers += sorted(glob.glob(os.path.join(glob.escape(site), "nvidia", "*", "include")))
    variables["CPATH"] = _before("CPATH", headers)
    # The stubs let a build link to the driver on a machine that has none.
    libraries = [*glob.glob(targets + "/lib"), *glob.glob(targets + "/lib/stubs")]
    variables["LIBRARY_PATH"] = _before("LIBRARY_PATH", libraries)
    return variables


def _before(name: str, folders: List[str]) -> str:
    others = [folder for folder in os.environ.get(name, "").split(os.pathsep) if folder and folder not in folders]
    return os.pathsep.join(folders + others)


def find_toolkit(cuda: str) -> str:
    """The folder of a toolkit on this machine that has the same major version, the nearest one. Or else empty."""
    places = [os.environ.get("CUDA_HOME", ""), os.environ.get("CUDA_PATH", "")]
    on_path = shutil.which("nvcc")
    if on_path:
        places.append(os.path.dirname(os.path.dirname(os.path.realpath(on_path))))
    for pattern in USUAL_TOOLKITS:
        places += sorted(glob.glob(pattern))

    major, minor = (int(number) for number in cuda.split(".")[:2])
    fitting: List[Tuple[bool, int, int, str]] = []
    for place in filter(None, places):
        version = nvcc_version(place)
        if version and version[0] == major:
            # An older one may not know the card.
            fitting.append((version[1] < minor, abs(version[1] - minor), len(fitting), place))
    return min(fitting)[-1] if fitting else ""


def nvcc_version(toolkit: str) -> Optional[Tuple[int, int]]:
    match = re.search(r"release (\d+)\.(\d+)", _output_of([os.path.join(toolkit, "bin", "nvcc"), "--version"]))
    return (int(match.group(1)), int(match.group(2))) if match else None


def find_msvc() -> Dict[int, str]:
    """The C++ toolsets of every Visual Studio. For each _MSC_VER, the script that sets it up."""
    installer = os.path.join(os.environ.get("PROGRAMFILES(X86)", ""), "Microsoft Visual Studio", "Installer")
    command = [os.path.join(installer, "vswhere.exe"), "-products", "*", "-utf8", "-property", "installationPath"]
    toolsets = {}
    for studio in _output_of(command).splitlines():
        for toolset in glob.glob(os.path.join(glob.escape(studio), "VC", "Tools", "MSVC", "14.*")):
            if os.path.exists(os.path.join(toolset, "bin", "Hostx64", "x64", "cl.exe")):
                version = 1900 + int(os.path.basename(toolset).split(".")[1])
                toolsets[version] = os.path.join(studio, "VC", "Auxiliary", "Build", "vcvars64.bat")
    return toolsets


def _msvc_variables(settings: Settings, path: str) -> Dict[str, str]:
    """Those of the newest toolset that nvcc accepts, as in its developer prompt."""
    lowest, highest = settings["msvc"]
    toolsets = find_msvc()
    version = max((version for version in toolsets if lowest <= version <= highest), default=0)
    if not version:
        return {}
    command = 'cmd /d /u /s /c ""{}" -vcvars_ver=14.{} >nul && set"'.format(toolsets[version], version - 1900)
    variables = {"DISTUTILS_USE_SDK": "1"}
    for line in _output_of(command, "utf-16-le", dict(os.environ, PATH=path)).splitlines():
        name, _, value = line.partition("=")
        if name and value != os.environ.get(name):
            variables[name.upper()] = value
    return variables


def _output_of(command: Any, encoding: str = "utf-8", variables: Optional[Dict[str, str]] = None) -> str:
    try:
        output = subprocess.check_output(command, stdin=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env=variables)
    except (OSError, subprocess.CalledProcessError):
        return ""
    return str(output.decode(encoding, "replace"))


def most_jobs() -> int:
    """One for each core, as far as the free memory goes."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return max(1, min(cores, _free_memory() // MEMORY_FOR_A_JOB))


def _free_memory() -> int:
    if os.name == "nt":
        status = (ctypes.c_ulonglong * 8)(64)  # MEMORYSTATUSEX starts with its own size.
        ctypes.windll.kernel32.GlobalMemoryStatusEx(status)  # type: ignore[attr-defined]
        return int(status[2])
    limits = [1024 * int(text) for text in re.findall(r"MemAvailable: *(\d+)", _text_of("/proc/meminfo"))]
    # A container or a cluster's job has a limit of its own, in its control group or in one above.
    for group in re.findall(r"^\d+:(?:memory)?:(.*)", _text_of("/proc/self/cgroup"), re.MULTILINE):
        parts = group.split("/")
        for depth in range(1, len(parts) + 1):
            for file in ("/sys/fs/cgroup{}/memory.max", "/sys/fs/cgroup/memory{}/memory.limit_in_bytes"):
                limits += map(int, re.findall(r"\d+", _text_of(file.format("/".join(parts[:depth])))))
    return min(limits, default=0)


def _text_of(path: str) -> str:
    try:
        with open(path, encoding="utf-8", errors="replace") as file:
            return file.read()
    except OSError:
        return ""
