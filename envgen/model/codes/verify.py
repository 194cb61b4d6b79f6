"""Codes of findings: installed environments."""

from envgen.model.codes.base import Code


class VerifyCode(Code):
    """Installed environments"""

    NO_ENVIRONMENT = "no-environment", "There is no environment at that place, or none is active"
    PYTHON_BROKEN = "python-broken", "The environment's Python does not start, or is older than 3.6"
    IMPORT_FAILED = "import-failed", "The framework cannot be imported"
    LIBRARY_RENAMED = "library-renamed", "A library has another version's name"
    PTXAS_MISSING = "ptxas-missing", "XLA finds no assembler"
    PTXAS_TOO_OLD = "ptxas-too-old", "The assembler does not know the card"
    PTXAS_TOO_NEW = "ptxas-too-new", "The assembler is from a later CUDA, whose driver its output needs"
    PTXAS_BUGGY = "ptxas-buggy", "XLA refuses this version of the assembler"
    LIBDEVICE_MISSING = "libdevice-missing", "XLA does not find libdevice, so whatever it compiles fails"
    GPU_OPERATION_FAILED = "gpu-operation-failed", "An operation on the GPU crashed or hung"
    SLOW_START = "slow-start", "The first operation was slow, though the stack has native code for the card"
    COMPILE_FAILED = "compile-failed", "A training step fails once XLA or torch.compile compiles it"
    NOT_ON_GPU = "not-on-gpu", "An operation ran on another device"
    NAN_RESULT = "nan-result", "The GPU's result is not finite, or a network does not learn"
    WRONG_RESULT = "wrong-result", "The GPU's result differs from the CPU's"
    GPU_SLOWER_THAN_CPU = "gpu-slower-than-cpu", "The GPU trains more slowly than the CPU"
    TENSOR_CORES = "tensor-cores", "How to make use of the card's Tensor Cores"
    EXTENSION_LACKS_CODE = "extension-lacks-code", "A package's own CUDA code is not built for the card, or not at all"
    EXTENSION_NEEDS_JIT = "extension-needs-jit", "A package has only PTX for the card, which the driver must compile"
    MODULE_MISSING = "module-missing", "The project imports a module that is not installed"
    MODULE_BROKEN = "module-broken", "The project imports a module that is installed, and fails to import"
    NAME_MISSING = "name-missing", "The project uses a name that the installed release does not have"
    SIMULATION_MISSING = "simulation-missing", "gym cannot run a simulation as the project asks for it"
    ALL_CHANGES = "all-changes", "One command for all the packages that the other findings name"
    OWN_MODULE_MISSING = "own-module-missing", "The project imports a module or name of its own that it will not find"
    SYNTAX_UNSUPPORTED = "syntax-unsupported", "The environment's Python cannot compile a file of the project"
