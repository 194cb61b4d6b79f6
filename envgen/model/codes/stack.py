"""Codes of findings: the stack."""

from envgen.model.codes.base import Code


class StackCode(Code):
    """The stack"""

    DRIVER_TOO_OLD = "driver-too-old", "The driver is older than the card or this CUDA needs"
    DRIVER_PARTIAL_SUPPORT = (
        "driver-partial-support",
        "The driver runs this CUDA's native code, but cannot compile its PTX",
    )
    DRIVER_TOO_NEW = "driver-too-new", "The driver has dropped the card"
    GPU_TOO_NEW = (
        "gpu-too-new",
        "The framework, CUDA or cuDNN is older than the card. That can mean minutes of silence, then NaN",
    )
    GPU_TOO_OLD = "gpu-too-old", "The framework, CUDA or cuDNN has dropped the card"
    JIT_SLOW_START = "jit-slow-start", "Every kernel is compiled at first start, which can take half an hour"
    CUDA_VERSION_MISMATCH = (
        "cuda-version-mismatch",
        "The CUDA is another than the framework opens, or two frameworks need different ones",
    )
    CUDNN_TOO_OLD = "cudnn-too-old", "cuDNN is older than the framework accepts"
    CUDNN_VERSION_MISMATCH = "cudnn-version-mismatch", "cuDNN is of another major version, or for another CUDA"
    CUDA_LIBRARIES_NOT_FOUND = "cuda-libraries-not-found", "CUDA is not installed, or not where the framework looks"
    CUDNN_MISSING = "cudnn-missing", "cuDNN is not installed, or not where the framework looks"
    CPU_BUILD = "cpu-build", "This build has no GPU code"
    WINDOWS_NATIVE_CPU_ONLY = (
        "windows-native-cpu-only",
        "This release uses the GPU under WSL2, but not on native Windows",
    )
    NO_WHEEL_FOR_PLATFORM = "no-wheel-for-platform", "The release has no build for this operating system or processor"
    PYTHON_UNSUPPORTED = "python-unsupported", "The release has no build for this Python"
    GLIBC_TOO_OLD = "glibc-too-old", "This Linux is older than a package needs"
    NUMPY_TOO_NEW = "numpy-too-new", "NumPy is newer than the framework or the code can use"
    SCIPY_TOO_NEW = "scipy-too-new", "SciPy is newer than the framework or the code can use"
    PROTOBUF_TOO_NEW = "protobuf-too-new", "protobuf is newer than the framework can use"
    H5PY_TOO_NEW = "h5py-too-new", "h5py is newer than the framework can use"
    MKL_TOO_NEW = "mkl-too-new", "MKL is newer than the framework can use"
    PACKAGE_TOO_NEW = "package-too-new", "A package is newer than one of the framework's features can use"
    KERAS_MISMATCH = "keras-mismatch", "Keras belongs to another release of the framework"
    ESTIMATOR_MISMATCH = "estimator-mismatch", "tensorflow-estimator belongs to another release of the framework"
    JAXLIB_MISMATCH = "jaxlib-mismatch", "jax and jaxlib are of different releases"
    COMPANION_MISMATCH = (
        "companion-mismatch",
        "A package that is made for one release of a framework stands beside another",
    )
    PACKAGE_CONFLICT = (
        "package-conflict",
        "Two packages, or a package and the stack, ask for versions that cannot both be",
    )
    DUPLICATE_TENSORFLOW = "duplicate-tensorflow", "Two distributions of TensorFlow overwrite each other's files"
    DUPLICATE_FRAMEWORK = "duplicate-framework", "Two distributions of PyTorch or of JAX overwrite each other's files"
    DUPLICATE_CUDA = "duplicate-cuda", "Two frameworks would each load their own copy of the CUDA libraries"
    UNPROVEN = (
        "unproven",
        "The stack follows the rules, but envgen's proofs have never installed it, or only with older packages",
    )
