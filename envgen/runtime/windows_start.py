"""Makes conda's DLLs work in any python.exe of this environment, also in an IDE. ENVGEN_RUNTIME=0 turns it off.

Only wheels for Windows carry it. It is imported at every start of Python, because any package may be the first to need
a DLL: conda's NumPy does, and on Python 3.7 even `ssl`. So it imports nothing that Python has not loaded already.
"""

import os
import sys

SITE = os.path.dirname(os.path.abspath(__file__))
LIBRARY = os.path.join(sys.base_prefix, "Library")
CONDA_DLLS = os.path.join(LIBRARY, "bin")
# The folders of DLLs that `conda activate` puts on PATH, in its order.
DLL_FOLDERS = (os.path.join(LIBRARY, "mingw-w64", "bin"), os.path.join(LIBRARY, "usr", "bin"), CONDA_DLLS)
INTEL_OPENMP = "libiomp5md.dll"
LLVM_OPENMP = "libomp.dll"


def add_dll_folders() -> None:
    """Puts those that PATH lacks at its front. Those that it has stay where the user put them."""
    path = os.environ.get("PATH", os.defpath)
    present = {_normalised(entry) for entry in path.split(os.pathsep)}
    missing = []
    for folder in DLL_FOLDERS:
        if os.path.isdir(folder) and _normalised(folder) not in present:
            missing.append(folder)
    if missing:
        # os.add_dll_directory is not enough: MKL and TensorFlow open their DLLs later, by a search of PATH.
        os.environ["PATH"] = os.pathsep.join([*missing, path])


def keep_to_one_openmp() -> None:
    """Has conda's MKL run its threads without OpenMP, where PyTorch brings an OpenMP of its own.

    A second one would end the process with "OMP: Error #15". The variable does not reach PyTorch's built-in MKL.
    """
    torch_has_one = os.path.exists(os.path.join(SITE, "torch", "lib", INTEL_OPENMP))
    if not (torch_has_one and _conda_has(INTEL_OPENMP)):
        return
    if _conda_has("tbb12.dll") or _conda_has("tbb.dll"):
        os.environ.setdefault("MKL_THREADING_LAYER", "TBB")
    else:
        os.environ.setdefault("MKL_THREADING_LAYER", "SEQUENTIAL")


class OpenMPLoader:
    """An import finder that finds nothing. It opens conda's OpenMP by its full path when NumPy is about to load.

    MKL opens libiomp5md.dll, which in conda-forge only forwards to libomp.dll. Wine looks for that one on the PATH that
    the process started with, and the first matrix product crashes. Windows does not document where it looks.
    """

    def find_spec(self, name: str, path: object = None, target: object = None) -> None:
        if name != "numpy" or not _conda_has(LLVM_OPENMP):
            return
        if os.environ.get("MKL_THREADING_LAYER", "INTEL").upper() != "INTEL":
            return
        try:
            import ctypes

            ctypes.CDLL(os.path.join(CONDA_DLLS, LLVM_OPENMP))
        except (ImportError, OSError) as error:
            sys.stderr.write("envgen: could not load {}: {}\n".format(LLVM_OPENMP, error))


def _conda_has(dll: str) -> bool:
    return os.path.exists(os.path.join(CONDA_DLLS, dll))


def _normalised(folder: str) -> str:
    return os.path.normcase(os.path.normpath(folder))


if os.environ.get("ENVGEN_RUNTIME", "").strip().lower() not in ("0", "off", "false", "no"):
    add_dll_folders()
    keep_to_one_openmp()
    sys.meta_path.insert(0, OpenMPLoader())
