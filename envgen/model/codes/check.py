"""Codes of findings: checking files."""

from envgen.model.codes.base import Code


class CheckCode(Code):
    """Checking files"""

    NO_TENSORFLOW = "no-tensorflow", "The file or environment has none of TensorFlow, PyTorch and JAX"
    FOLDER_JUDGED = "folder-judged", "Which of a project's generated folders the verdict is about"
    NOT_LOOKED_UP = "not-looked-up", "The package index was not asked or did not answer, so some names were not checked"
    UNPINNED = "unpinned", "The result depends on the day of the solve"
    TENSORFLOW_GPU_STUB = (
        "tensorflow-gpu-stub",
        "pip takes the last tensorflow-gpu, an empty package that fails to install",
    )
    INDEX_MISSING = "index-missing", "The file asks for a build that none of its indexes has"
    AND_CUDA_UNRESOLVABLE = "and-cuda-unresolvable", "This tensorflow[and-cuda] pins packages that the index lacks"
    RUNTIME_WHEEL_UNINSTALLABLE = (
        "runtime-wheel-uninstallable",
        "An export names envgen's runtime wheel, which no index has",
    )
