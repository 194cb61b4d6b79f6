"""Runs inside a generated environment, on Python 3.6 and later: `inside_checks.py CHECK...` prints a line for each.

It imports the frameworks that FRAMEWORKS names, in that order. A check holds if it does for each of them that has it.
It shares nothing with `envgen verify`, so that one can be tried against the other.
"""

import importlib
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile

PTX = ".version 6.0\n.target sm_35\n.address_size 64\n.visible .entry nothing() { ret; }\n"
CUDA_LIBRARY = r"/.*/lib(cudart|cublas|cublasLt|cufft|curand|cusolver|cusparse|cudnn)(?:[-.]\S*)?$"


def libdevice() -> bool:
    folder = re.search(r'--xla_gpu_cuda_data_dir=(?:"(.*?)"|(\S+))', os.environ["XLA_FLAGS"])
    return os.path.getsize(os.path.join(folder.group(1) or folder.group(2), "nvvm", "libdevice", "libdevice.10.bc")) > 0


def ptxas() -> bool:
    program = shutil.which("ptxas")
    assert os.path.realpath(program).startswith(os.path.realpath(sys.prefix)), program
    with tempfile.TemporaryDirectory() as folder:
        source, cubin = os.path.join(folder, "nothing.ptx"), os.path.join(folder, "nothing.cubin")
        with open(source, "w") as file:
            file.write(PTX)
        subprocess.check_call([program, "-arch=sm_" + os.environ["SIM_CC"].replace(".", ""), source, "-o", cubin])
        with open(cubin, "rb") as file:
            return file.read(4) == b"\x7fELF"


def libraries_are_own() -> bool:
    """Each CUDA library that is loaded is the environment's, and is loaded once."""
    with open("/proc/self/maps") as maps:
        names_by_path = {match.group(0): match.group(1) for match in re.finditer(CUDA_LIBRARY, maps.read(), re.M)}
    sys.stderr.write("".join(path + "\n" for path in names_by_path))
    # PyTorch up to 2.0 has a runtime under a name of its own, which is as private as one that is linked in.
    names = [name for path, name in names_by_path.items() if "libcudart-" not in path]
    are_inside = all(path.startswith(os.path.realpath(sys.prefix)) for path in names_by_path)
    expected = max(framework.FEWEST_LIBRARIES for framework in frameworks)
    return are_inside and expected <= len(names_by_path) and len(names) == len(set(names))


def outcome(check: str) -> object:
    if check in globals():
        return globals()[check]()
    return min(getattr(framework, check)() for framework in frameworks if hasattr(framework, check))


frameworks = [importlib.import_module("inside_" + name) for name in os.environ.get("FRAMEWORKS", "tensorflow").split()]
for check in sys.argv[1:]:
    print("\nRESULT " + json.dumps({check: outcome(check)}), flush=True)
