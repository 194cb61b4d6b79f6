"""`probe.py RESULTS SETTINGS` runs inside the environment that `envgen verify` examines. Both are files.

It only observes. Each step appends a JSON line to RESULTS before and after it runs, so that the parent can tell
which step crashed or hung. SETTINGS names one of the tasks at the end of this file.

Each framework has a module, probe_NAME, with the same functions:

    load()                           what it says of its own build
    open_libraries(names)            loads CUDA in its own way; returns the error of each library that fails
    compiler()                       the folder in which it tells XLA to look for ptxas, if any
    gpus(), cpu()                    the devices that its users get
    doubled_sum, matrix_product and convolution(device, *lists)
                                     the result as a list, and whether it was computed on that device
    training_step(device, ...)       a function that takes one step and returns the loss; None if it cannot compile
    fit(device)                      the losses of a tiny model, trained with the framework's usual optimizer
"""

import ctypes
import glob
import importlib
import json
import os
import platform
import re
import shutil
import sys
import time
import traceback
from typing import Any, Callable, Dict, List, Optional

import probe_compute
import probe_libraries
import probe_names

Observation = Dict[str, Any]


class Steps:
    """Runs steps, and records each."""

    def __init__(self, results: str) -> None:
        self.results = results

    def run(self, name: str, step: Callable[..., Observation], *arguments: Any) -> Observation:
        self._write(name, None)
        start = time.monotonic()
        try:
            value = step(*arguments)
        except Exception as error:
            traceback.print_exc()
            value = {"failure": "".join(traceback.format_exception_only(type(error), error)).strip()}
        self._write(name, dict(value, seconds=time.monotonic() - start))
        return value

    def _write(self, name: str, value: Optional[Observation]) -> None:
        with open(self.results, "a", encoding="utf-8") as file:
            file.write(json.dumps({"step": name, "value": value}) + "\n")


def inventory() -> Observation:
    """The installed distributions, in the order in which Python finds them."""
    records = []
    for folder in dict.fromkeys(os.path.realpath(entry) for entry in sys.path):
        for pattern in ("[!~]*.dist-info", "[!~]*.egg-info", "EGG-INFO"):
            records += sorted(glob.glob(os.path.join(glob.escape(folder), pattern)))
    return {"python": platform.python_version(), "prefix": sys.prefix, "base": sys.base_prefix, "records": records}


def driver() -> Observation:
    """The cards that the driver shows to this process, asked with no framework in between."""
    cuda = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    version, count = ctypes.c_int(), ctypes.c_int()
    cuda.cuDriverGetVersion(ctypes.byref(version))
    if cuda.cuInit(0) == 0:
        cuda.cuDeviceGetCount(ctypes.byref(count))
    cards = []
    for index in range(count.value):
        device, major, minor, name = ctypes.c_int(), ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
        cuda.cuDeviceGet(ctypes.byref(device), index)
        cuda.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), device)
        cuda.cuDeviceGetName(name, len(name), device)
        capability = "{}.{}".format(major.value, minor.value)
        cards.append({"name": name.value.decode(errors="replace"), "capability": capability})
    return {"cuda": "{}.{}".format(version.value // 1000, version.value % 1000 // 10), "cards": cards}


def module_of(framework: str) -> Any:
    return importlib.import_module("probe_" + framework)


def others(libraries: Dict[str, List[str]]) -> Observation:
    """The framework that comes last is the one that gets another's libraries, so the others load theirs first."""
    for framework, names in libraries.items():
        if module_of(framework).load()["has_gpu_code"] and names:
            module_of(framework).open_libraries(names)
    return {}


def libraries(framework: Any, names: List[str]) -> Observation:
    errors = framework.open_libraries(names)
    found = {name: {"error": error} for name, error in errors.items()}
    for name in names:
        if name not in errors and probe_libraries.is_loaded(name):
            found[name] = probe_libraries.describe(name)
    mapped = [path for path in probe_libraries.mapped() if re.match(r"(lib)?cu", os.path.basename(path))]
    return {"libraries": found, "mapped": mapped}


def xla(framework: Any) -> Observation:
    return {"flags": _xla_flags(), "ptxas_on_path": shutil.which("ptxas"), "own_folder": framework.compiler()}


def _xla_flags() -> str:
    """As XLA reads them. On Windows it takes the bytes of C's getenv for UTF-8, which garbles an accent."""
    if os.name != "nt":
        return os.environ.get("XLA_FLAGS", "")
    getenv = ctypes.cdll.ucrtbase.getenv
    getenv.restype = ctypes.c_char_p
    flags: bytes = getenv(b"XLA_FLAGS") or b""
    return flags.decode("utf-8", "replace")


def examine_framework(steps: Steps, settings: Observation) -> None:
    """`settings["device"]` is "gpu", "cpu", or empty for no computing."""
    if settings["others"] and "failure" in steps.run("others", others, settings["others"]):
        return
    loaded = steps.run("load", lambda: module_of(settings["framework"]).load())
    if "failure" in loaded:
        return
    framework = module_of(settings["framework"])
    if loaded["has_gpu_code"] and settings["device"] != "cpu":
        steps.run("libraries", libraries, framework, settings["libraries"])
        steps.run("xla", xla, framework)
    if settings["device"] == "cpu":
        compute(steps, framework, [framework.cpu()], settings)
    elif settings["device"] and steps.run("register", lambda: {"gpus": len(framework.gpus())}).get("gpus"):
        compute(steps, framework, framework.gpus(), settings)


def compute(steps: Steps, framework: Any, devices: List[Any], settings: Observation) -> None:
    """A step's name ends in the number of its card. A card that fails a step is spared the rest."""
    work: Dict[str, Callable[[Any], Observation]] = {
        "first_operation": lambda device: probe_compute.first_operation(framework, device),
        "agreement": lambda device: probe_compute.agreement(framework, device),
        "training": lambda device: probe_compute.training(framework, device, settings["mixed"]),
    }
    if settings["compile"]:  # Last, for a compiler is the likeliest to end the process.
        work["compiled"] = lambda device: probe_compute.compiled(framework, device)
    working = dict(enumerate(devices))
    for name, step in work.items():
        for number, device in list(working.items()):
            if "failure" in steps.run("{} {}".format(name, number), step, device):
                del working[number]


def examine_names(steps: Steps, settings: Observation) -> None:
    """All imports come first, since one of them may be what gives a package an attribute."""
    for module, imports in settings["imports"].items():
        steps.run("import " + module, probe_names.failed_imports, imports)
    for module, names in settings["attributes"].items():
        steps.run("attributes " + module, probe_names.missing_attributes, names)


def examine_simulations(steps: Steps, settings: Observation) -> None:
    examine_names(steps, dict(settings, attributes={}))
    steps.run("simulations", probe_names.unmade, settings["gyms"], settings["names"], settings["well_known"])


TASKS: Dict[str, Callable[[Steps, Observation], object]] = {
    "inventory": lambda steps, settings: steps.run("inventory", inventory),
    "driver": lambda steps, settings: steps.run("driver", driver),
    "framework": examine_framework,
    "syntax": lambda steps, settings: steps.run("syntax", probe_names.syntax_errors, settings["files"]),
    "names": examine_names,
    "simulations": examine_simulations,
    "absent": lambda steps, settings: steps.run("absent", probe_names.absent_modules, settings["modules"]),
}


def main(results: str, settings_file: str) -> None:
    with open(settings_file, encoding="utf-8") as file:
        settings = json.load(file)
    # From here on only the probe's own modules may come from this folder, and no package may see its arguments.
    sys.meta_path.insert(0, probe_names.Gate(os.path.dirname(os.path.abspath(__file__)), settings["project"]))
    del sys.path[0], sys.argv[1:]
    steps = Steps(results)
    TASKS[settings["task"]](steps, settings)
    steps.run("end", dict)
    sys.stderr.flush()
    os._exit(0)  # A broken driver can hang a framework's clean-up.


if __name__ == "__main__":
    main(*sys.argv[1:])
