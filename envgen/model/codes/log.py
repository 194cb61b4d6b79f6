"""Codes of findings: logs."""

from envgen.model.codes.base import Code


class LogCode(Code):
    """Logs"""

    UNDETERMINED = "undetermined", "The evidence does not settle the cause, and the finding says what is missing"
    HEALTHY = "healthy", "The log shows a GPU in use, and no fault"
    HARMLESS = "harmless", "Lines that look alarming and are not"
    GPU_MEMORY_EXHAUSTED = "gpu-memory-exhausted", "The card's memory is taken"
    HOST_MEMORY_EXHAUSTED = "host-memory-exhausted", "The machine's main memory, or its paging file, is too small"
    ZLIBWAPI_MISSING = "zlibwapi-missing", "On Windows, cuDNN lacks zlibwapi.dll"
    LIBSTDCXX_TOO_OLD = "libstdcxx-too-old", "The C++ library that was loaded is older than a package needs"
    MSVC_RUNTIME_MISSING = "msvc-runtime-missing", "Microsoft's C++ runtime is not installed"
    CPU_LACKS_AVX = "cpu-lacks-avx", "The processor lacks instructions that the framework was compiled with"
    CONTAINER_TOOLKIT_TOO_OLD = "container-toolkit-too-old", "The container's runtime is too old for the driver"
    LIBRARY_SHADOWED = "library-shadowed", "Another version of a library is found before the environment's own"
    EXTENSION_ABI_MISMATCH = "extension-abi-mismatch", "An extension was compiled for another build of the framework"
    INSTALLATION_MIXED = "installation-mixed", "A package's files are left from two installations"
    MODULE_MISSING = "module-missing", "The Python that ran the code lacks a module"
    PACKAGE_NOT_FOUND = "package-not-found", "The index or channel that was searched lacks the package"
    PACKAGE_TOO_OLD = "package-too-old", "A package is older than the code that uses it"
    FRAMEWORK_TOO_NEW = "framework-too-new", "The code uses a name that the framework has removed"
    FRAMEWORK_TOO_OLD = "framework-too-old", "The code uses a name that only later releases of the framework have"
    PYTHON_TOO_NEW = "python-too-new", "The code uses a part of Python that has been removed"
    PYTHON_TOO_OLD = "python-too-old", "The code uses a part of Python that only later versions have"
    SYSTEM_PACKAGE_MISSING = "system-package-missing", "A library or a program that pip does not install is missing"
    CODE_ERROR = "code-error", "The fault is in the code or in its arguments, and not in the environment"
    INPUT_MISSING = "input-missing", "The code lacks a data file, weights, the network, a login or a display"
    DISK_FULL = "disk-full", "The disk is full"
    BUILD_TOOLS_MISSING = "build-tools-missing", "A package is built from its source, and a compiler for it is missing"
    TENSORFLOW1_CODE = "tensorflow1-code", "The code was written for TensorFlow 1"
