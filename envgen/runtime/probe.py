"""`probe.py RESULTS SETTINGS` runs inside the environment that `envgen verify` examines.

It only observes. Each step appends a JSON line to RESULTS before and after it runs, so that the parent can tell
which step crashed or hung.
"""

import ctypes
import glob
import json
import os
import platform
import shutil
import sys
import time
import traceback
from typing import Any, Dict, Optional

Observation = Dict[str, Any]


def inventory(settings: Observation) -> Observation:
    distributions = []
    for folder in dict.fromkeys(os.path.realpath(entry) for entry in sys.path[1:]):
        for path in sorted(glob.glob(os.path.join(glob.escape(folder), "*-*.*-info"))):
            name, version = os.path.splitext(os.path.basename(path))[0].split("-")[:2]
            distributions.append({"name": name, "version": version, "path": path})
    return {"python": platform.python_version(), "prefix": sys.base_prefix, "distributions": distributions}


def load(settings: Observation) -> Observation:
    import tensorflow as tf

    return {"version": tf.__version__, "cuda_build": bool(tf.test.is_built_with_cuda()), "file": tf.__file__}


def libraries(settings: Observation) -> Observation:
    import tensorflow as tf
    from probe_libraries import describe

    found: Observation = {}
    for name in settings["libraries"]:
        try:
            # Through TensorFlow's own loader: Python's searches other places.
            tf.load_op_library(name)
        except Exception as error:
            found[name] = {"error": str(error)}
        else:
            found[name] = describe(name)
    return found


def xla(settings: Observation) -> Observation:
    return {"flags": os.environ.get("XLA_FLAGS", ""), "ptxas_on_path": shutil.which("ptxas")}


def driver(settings: Observation) -> Observation:
    cuda = ctypes.CDLL("nvcuda.dll" if os.name == "nt" else "libcuda.so.1")
    status = cuda.cuInit(0)
    if status:
        return {"status": status}
    major, minor, name = ctypes.c_int(), ctypes.c_int(), ctypes.create_string_buffer(256)
    cuda.cuDeviceComputeCapability(ctypes.byref(major), ctypes.byref(minor), 0)
    cuda.cuDeviceGetName(name, len(name), 0)
    return {
        "status": 0,
        "name": name.value.decode(errors="replace"),
        "capability": "{}.{}".format(major.value, minor.value),
    }


def register(settings: Observation) -> Observation:
    import tensorflow as tf

    return {"gpus": len(tf.config.experimental.list_physical_devices("GPU"))}


def run_step(name: str, settings: Observation) -> Observation:
    if name in globals():
        step = globals()[name]
    else:
        import probe_compute

        step = getattr(probe_compute, name)
    return dict(step(settings))


def main(results: str, settings: Observation) -> None:
    def write(name: str, value: Optional[Observation]) -> None:
        with open(results, "a", encoding="utf-8") as file:
            file.write(json.dumps({"step": name, "value": value}) + "\n")

    for name in settings["steps"]:
        write(name, None)
        start = time.monotonic()
        try:
            value = run_step(name, settings)
        except Exception as error:
            traceback.print_exc()
            value = {"failure": "".join(traceback.format_exception_only(type(error), error)).strip()}
        write(name, dict(value, seconds=time.monotonic() - start))
        if ("failure" in value and name != "driver") or (value.get("gpus") == 0 and "GPU" in settings["device"]):
            break
    sys.stderr.flush()
    os._exit(0)  # A broken driver can hang TensorFlow's clean-up.


if __name__ == "__main__":
    main(sys.argv[1], json.loads(sys.argv[2]))
