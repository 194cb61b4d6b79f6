"""`envgen try` puts this folder on PYTHONPATH. Each Python of the command then notes, as it ends, if it used a GPU."""

import atexit
import ctypes
import importlib
import json
import os
import sys
from typing import Any, Dict

HERE = os.path.dirname(os.path.abspath(__file__))
NOTES = os.environ.get("ENVGEN_TRY_NOTES", "")


def _has_cuda_context() -> bool:
    """Asks the driver, if a framework has loaded it. Asking TensorFlow or JAX first would start them."""
    try:
        if sys.platform == "win32":
            driver = ctypes.CDLL("nvcuda.dll")
        else:
            driver = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD)
    except OSError:
        return False
    count, flags, is_active = ctypes.c_int(), ctypes.c_uint(), ctypes.c_int()
    driver.cuDeviceGetCount(ctypes.byref(count))
    for device in range(count.value):
        driver.cuDevicePrimaryCtxGetState(device, ctypes.byref(flags), ctypes.byref(is_active))
        if is_active.value:
            return True
    return False


def _of_torch(torch: Any) -> Dict[str, bool]:
    cuda = torch.cuda
    if cuda.is_initialized():
        return {"used": any(cuda.max_memory_allocated(card) for card in range(cuda.device_count())), "sees": True}
    return {"used": False, "sees": bool(cuda.is_available())}


def _of_tensorflow(tf: Any) -> Dict[str, bool]:
    if not _has_cuda_context():
        return {"used": False}
    config = tf.config.experimental
    if not hasattr(config, "get_memory_info") or not tf.executing_eagerly():
        return {"used": True, "sees": True}  # A session has opened the card, and puts all that it can there.
    cards = range(len(config.list_logical_devices("GPU")))
    return {"used": any(config.get_memory_info("GPU:{}".format(card))["peak"] for card in cards), "sees": bool(cards)}


def _of_jax(jax: Any) -> Dict[str, bool]:
    if not _has_cuda_context():
        return {"used": False}
    return {"used": jax.devices()[0].platform != "cpu", "sees": True}


ASK = {"torch": _of_torch, "tensorflow": _of_tensorflow, "jax": _of_jax}


def _write_note(frameworks: Any) -> None:
    answers = {}
    for name in frameworks:
        if name in sys.modules:
            try:
                answers[name] = ASK[name](sys.modules[name])
            except Exception:  # The command's result must not depend on this.
                answers[name] = {}
    note = {"frameworks": answers, "visible": os.environ.get("CUDA_VISIBLE_DEVICES")}
    try:
        with open(os.path.join(NOTES, "{}.json".format(os.getpid())), "w") as file:
            json.dump(note, file)
    except OSError:
        pass


def _exit_with_note(status: int, exit: Any = os._exit) -> None:
    """A worker of multiprocessing ends this way. Only PyTorch can be asked safely in a forked process."""
    if getattr(getattr(sys.modules.get("torch"), "cuda", None), "_initialized", False):
        _write_note(["torch"])
    exit(status)


def _import_the_hidden_one() -> None:
    """The project or the environment may have a sitecustomize of its own."""
    sys.path[:] = [folder for folder in sys.path if os.path.abspath(folder) != HERE]
    this = sys.modules.pop(__name__)
    try:
        importlib.import_module(__name__)
    except ImportError:
        sys.modules[__name__] = this


if NOTES:
    atexit.register(_write_note, ASK)
    os._exit = _exit_with_note  # type: ignore[assignment]
_import_the_hidden_one()
