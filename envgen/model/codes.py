"""The codes of findings, by topic. `make docs` writes the manual's tables from them."""

from enum import StrEnum


class Code(StrEnum):
    """A finding's stable name, with its meaning for the manual. A subclass's docstring is its heading there."""

    meaning: str

    def __new__(cls, name: str, meaning: str) -> "Code":
        code = str.__new__(cls, name)
        code._value_ = name
        code.meaning = meaning
        return code


class MachineCode(Code):
    """The machine"""

    NO_GPU = (
        "no-gpu",
        "No card is visible. Check `nvidia-smi` and `CUDA_VISIBLE_DEVICES`, or ask for the CPU with `--gpu none`",
    )
    DRIVER_MISSING = "driver-missing", "There is no NVIDIA driver, or none that this process can see"
    DRIVER_LIBRARY_MISMATCH = (
        "driver-library-mismatch",
        "The driver was updated while its old kernel module stayed loaded. Reboot",
    )
    DRIVER_NOT_READY = "driver-not-ready", "The driver is installed but does not answer, as after a suspend"
    WSL_LIBCUDA_NOT_FOUND = (
        "wsl-libcuda-not-found",
        "Under WSL2 the driver's library is in a folder that is not searched",
    )
    MIG_ENABLED = "mig-enabled", "The card is split into slices, and a process sees one of them"
    VISIBLE_DEVICES = "visible-devices", "`CUDA_VISIBLE_DEVICES` leaves only some cards, or does not settle which"
    PLATFORM_ASSUMED = "platform-assumed", "This machine has no NVIDIA cards, so the folder is for another platform"
    UNSUPPORTED_PLATFORM = "unsupported-platform", "envgen makes no environment of that kind for this system"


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


class RequestCode(Code):
    """Requests"""

    BAD_OPTION = "bad-option", "An option's value has the wrong form"
    UNKNOWN_GPU = "unknown-gpu", "No card of the matrix has that name or capability"
    AMBIGUOUS_GPU = "ambiguous-gpu", "Cards of several architectures have that name"
    UNKNOWN_VERSION = "unknown-version", "The matrix has no such release"
    NEWER_RELEASE = "newer-release", "A newer release fits too"
    NEAREST_RELEASE = (
        "nearest-release",
        "The release that was asked for has no build for this machine, so it gets the nearest that has",
    )
    CHANNEL_LACKS = "channel-lacks", "The channel lacks conda's newest build, so the Python or the release is older"
    LEFT_OUT = "bundled-left-out", "conda's build of a framework comes without the packages that are released with it"
    KERAS_BACKEND = "keras-backend", "Keras must be told which of the environment's frameworks to run on"
    MIXED_FLEET = "mixed-fleet", "No one release suits all of a team's machines"
    HELD_BACK = "held-back", "A package, or one of a team's machines, keeps the framework from a newer release"
    NOT_JUDGED = "not-judged", "An extra package names a framework's build itself, so the rules cannot vouch for it"
    FRAMEWORK_ADDED = "framework-added", "An extra package brings a framework, and envgen chose its build"
    AFTER_THE_DATE = "after-the-date", "With `--as-of`, the card or the stack needs a release from after that day"


class ProjectCode(Code):
    """The manifest and generated folders"""

    BAD_MANIFEST = "bad-manifest", "envgen.toml has a mistake at the place that is named"
    BAD_EDITABLE = "bad-editable", "What `--editable` names is no package, or its requirements cannot be read"
    UNREAD_REQUIREMENTS = "unread-requirements", "An editable package computes requirements, which the lock then lacks"
    BAD_TEMPLATE = "bad-template", "One of the team's own templates has a mistake at the place that is named"
    NOT_LISTED = "not-listed", "`remove` was given a package that is not in that list of envgen.toml"
    STILL_LISTED = "still-listed", "A package that `remove` took out of one list of envgen.toml is in another too"
    FILE_MISSING = "file-missing", "A generated file is missing. Run `envgen make`"
    FILE_STALE = "file-stale", "A generated file no longer follows from its request. Run `envgen make`"
    STALE_LOCK = "stale-lock", "The lock was made for another environment.yml. Run `envgen make`"
    FILE_EDITED = (
        "file-edited",
        "It was edited, or envgen did not write it. Move the edit to the options or the manifest, then add `--force`",
    )
    MERGE_MENDED = "merge-mended", "A merge left conflict markers, and the folder was made from both sides' versions"
    PINS_LOST = "pins-lost", "Part or all of the earlier lock could not be read, so those versions were chosen afresh"
    OLDER_ENVGEN = "older-envgen", "The folder comes from another version of envgen and is kept. `--update` moves it on"
    NO_REVISION = "no-revision", "`diff` needs git, a repository and a revision that it has"
    NEEDS_MORE = "needs-more", "Since that revision, a folder needs a newer driver or serves fewer cards"
    HASH_CHANGED = "hash-changed", "Since that revision, a locked file has got other contents under the same name"
    NOT_EXPORTABLE = "not-exportable", "That format cannot hold this lock, or a part of it"
    NEEDS_SECRETS = "needs-secrets", "The exported file holds no login, so the tool that reads it must be given them"
    LIMIT_ADDED = "limit-added", "A package is kept at versions that have the names which another package imports"
    NOT_CHECKED = "not-checked", "The index could not tell whether some packages have what is imported from them"
    NOT_TRUSTED = "not-trusted", "The project's files name addresses, variables or paths that you have not allowed"
    MANIFEST_FOLDER = "manifest-folder", "The options would replace a folder that envgen.toml makes"
    FILE_ERROR = "file-error", "The system refused to read or write a file"


class LockCode(Code):
    """Locking"""

    LOCK_FAILED = (
        "lock-failed",
        "A channel or index cannot be reached, or a mirror lacks a package. `--no-lock` still writes environment.yml",
    )
    INSTALLED_TWICE = (
        "installed-twice",
        "The lock is right, but `conda env create` would let pip replace a package of conda's",
    )
    PINS_LOST = "pins-lost", "The earlier lock could not be read, so its versions were not kept"
    NOT_LOCKED = "not-locked", "`--update-package` names a package that no lock has"
    NOTHING_NEWER = "nothing-newer", "`--update-package` found no newer version that fits"
    VERSIONS_DIFFER = "versions-differ", "A team's machines have different versions of a package"
    UNBUILT_SOURCE = "unbuilt-source", "A source archive could not be built here, so the lock trusts its metadata"
    OLD_METADATA = "old-metadata", "A wheel states a version such as `>=1.8.*`, which only old installers accept"
    OLD_RELEASE = "old-release", "Only a release from years before the framework fits, of a package that you asked for"
    NO_WHEEL = "no-wheel", "A compiled package is locked as source, so installing it needs a compiler"
    UNSTATED_NEED = "unstated-need", "A locked package cannot be imported without another, which it does not require"
    NO_UPLOAD_DATES = (
        "no-upload-dates",
        "An index gives no upload dates. That is an error with `--as-of`; otherwise the newest versions are used",
    )
    INDEXES_DISAGREE = (
        "indexes-disagree",
        "Two indexes have different files under one name, or a locked package's index is not in use",
    )
    BUILD_FAILED = "build-failed", "A package that comes only as source could not be built"
    CONDA_NOT_FOUND = "conda-not-found", "`ENVGEN_CONDA` names no program"
    CREDENTIAL_MISSING = "credential-missing", "A `${VARIABLE}` in an address is not set"
    BAD_SETTINGS = "bad-settings", "pip's or conda's settings cannot be read"


class InstallCode(Code):
    """Installing"""

    NOT_GENERATED = "not-generated", "The folder was not written by `envgen make`"
    WRONG_PLATFORM = "wrong-platform", "The folder or file is for another platform"
    NO_FOLDER = "no-folder", "No generated folder suits this machine"
    SEVERAL_FOLDERS = "several-folders", "More than one generated folder suits this machine. Name one"
    ENVIRONMENT_EXISTS = "environment-exists", "There is an environment at that place. `--force` replaces it"
    PREFIX_IN_USE = "prefix-in-use", "The place holds something that envgen never replaces"
    TOOL_FAILED = "tool-failed", "A program that envgen runs failed, and the end of its output follows"
    DOWNLOAD_FAILED = "download-failed", "A package could not be downloaded"
    HASH_MISMATCH = "hash-mismatch", "A file does not have the hash that the lock records"
    BUNDLE_INCOMPLETE = "bundle-incomplete", "An offline bundle lacks a file, or has a damaged one"
    NOT_DOWNLOADABLE = "not-downloadable", "A package cannot go into an offline bundle"
    MACOS_TOO_OLD = "macos-too-old", "This macOS is older than the one that the folder was locked for"
    BAD_PACKAGE = "bad-package", "A package has the right hash, but cannot be unpacked"
    PACKAGE_MESSAGE = "package-message", "A conda package printed a message when it was installed"
    OUT_OF_SYNC = "out-of-sync", "The environment differs from its lock. `envgen sync` fixes it"
    SYNC_UNFINISHED = "sync-unfinished", "An install or sync was interrupted. `envgen sync` finishes it"
    NOT_COMPARED = "not-compared", "The folder that the environment was installed from is gone or cannot be trusted"
    ADDED_BY_HAND = "added-by-hand", "The environment has packages that are not in its lock. They stay"
    PACKAGE_OVERWRITTEN = "package-overwritten", "A package that was added by hand wrote over a locked one"
    LEFT_BY_OLD_PYTHON = "left-by-old-python", "Packages that were added by hand belong to the Python that was replaced"
    FILES_REMOVED = "files-removed", "`--force` or `clean` removes something that the lock does not bring back"
    FILES_KEPT = "files-kept", "Your own files in an environment were kept, in their places or in its envgen-kept"
    FRAMEWORK_BROKEN = "framework-broken", "The lock was installed, but its framework cannot be imported"
    IMPORT_NOT_CHECKED = "import-not-checked", "This machine cannot tell whether the framework imports"
    ENVIRONMENT_OPEN = "environment-open", "A program is using the environment, so it was not changed"
    NAME_TAKEN = "name-taken", "Another project has the environment's usual name, so it gets another"
    FOLDER_CHOSEN = "folder-chosen", "Several folders suit this machine, and the one made or named last was taken"
    NOT_CONFIRMED = "not-confirmed", "`clean` got no answer to its question. `--yes` gives one"
    LEFTOVER = "leftover", "A directory from an interrupted run was kept, because it may hold your files"
    READ_ONLY = "read-only", "The environment needs a change, and cannot be written to from here"
    UNKNOWN_GROUP = "unknown-group", "The lock has no group of that name"
    COMMAND_NOT_FOUND = "command-not-found", "`envgen run` could not start the command"
    FOREIGN_PYTHON = "foreign-python", "The command of `envgen run` belongs to a Python outside the environment"
    NO_KERNEL = "no-kernel", "The environment has no ipykernel, or no Jupyter kernel is registered for it"
    NO_NVCC = "no-nvcc", "CUDA code must be compiled, and no matching nvcc can be locked or found"
    NO_MSVC = "no-msvc", "CUDA code must be compiled on Windows, which takes Microsoft's C++ compiler"
    NVCC_MISMATCH = "nvcc-mismatch", "nvcc is from another CUDA than the one that PyTorch was built with"
    NVCC_TOO_OLD = "nvcc-too-old", "nvcc does not know the card's architecture"
    COMPILER_MISMATCH = "compiler-mismatch", "nvcc does not accept this version of gcc or MSVC"
    BUILD_ISOLATION = "build-isolation", "A package needs PyTorch to be built, and pip hides it from the build"
    EXTENSION_NOT_FOR_CARD = "extension-not-for-card", "An extension's kernels cannot run on the card"
    EXTENSION_FAILED = "extension-failed", "A CUDA extension could not be built, or has no kernels for the card"
    EXTENSION_BUILT = "extension-built", "How a CUDA extension is obtained, and what was changed to compile it"
    EXTENSION_NOT_BUILT = "extension-not-built", "The project has a CUDA extension that envgen does not build"
    EMPTY_SUBMODULE = "empty-submodule", "A git submodule that a build needs has not been fetched"


class SourceCode(Code):
    """Reading files and repositories"""

    BAD_FILE = "bad-file", "The file is in no format that envgen reads, or has a mistake at the place that is named"
    FILE_TOO_LARGE = "file-too-large", "The file is past the limit of size or entries"
    FILE_TOO_DEEP = "file-too-deep", "The file is past the limit of nesting, aliases or includes"
    INCLUDE_MISSING = "include-missing", "A file that `-r` or `-c` names is not there"
    INCLUDE_CYCLE = "include-cycle", "A file includes itself"
    NOT_READ = "not-read", "Some lines were not followed or not understood, and are listed"
    CHANGED = "changed", "What `make --from` took in another version than the source names"
    LEFT_OUT = "left-out", "What `make --from` did not carry over, and why"
    NOT_NEEDED = "not-needed", "The whole list of what `make --from` did not use, with files that it did not read"
    TAKEN = "taken", "What `make --from` concluded, and the line that each conclusion rests on"
    DATED = "dated", "The date whose packages `make --from` takes, and why; or that it found none"
    CONTRADICTION = "contradiction", "Two files, or a file and the code, ask for versions that exclude each other"
    UNKNOWN_IMPORT = "unknown-import", "The code imports a module that no list names and envgen's table does not have"
    OTHER_SOURCES = "other-sources", "The indexes, channels and addresses that a repository brings in"
    SET_UP = "set-up", "A step of the project's set-up that envgen does, such as setting a variable"
    BY_HAND = "by-hand", "The project needs a program, a variable, data or a licence that you must supply"
    PYTHON_2 = "python-2", "Some of the code is Python 2, which does not run in the environment"
    NAME_GONE = "name-gone", "The code uses a name that the version for this machine does not have"
    NO_FRAMEWORK = "no-framework", "A directory or a script names and imports no framework that envgen serves"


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


class LogCode(Code):
    """Logs"""

    UNDETERMINED = "undetermined", "The evidence does not show the cause, and the finding says what is missing"
    HEALTHY = "healthy", "The log shows a GPU in use, and no fault"
    HARMLESS = "harmless", "Lines that look alarming and are not"
    GPU_MEMORY_EXHAUSTED = "gpu-memory-exhausted", "The card's memory is full"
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
    DRIVER_DAMAGED = "driver-damaged", "A library of the NVIDIA driver is an empty or damaged file"
    WRONG_ENCODING = "wrong-encoding", "On Windows, the code reads or writes text in another encoding than UTF-8"
    PATH_TOO_LONG = "path-too-long", "On Windows, a path has more than 260 characters"
    DISK_FULL = "disk-full", "The disk is full"
    BUILD_TOOLS_MISSING = "build-tools-missing", "A package is built from its source, and a compiler for it is missing"
    TENSORFLOW1_CODE = "tensorflow1-code", "The code was written for TensorFlow 1"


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


class TrialCode(Code):
    """Trying a project's command"""

    COMMAND_FAILED = "command-failed", "The command failed, and envgen has no fix for it that is left to try"
    COMMAND_STOPPED = "command-stopped", "You stopped the command"
    FIX_ADDED = "fix-added", "A failed run showed that the environment needs this constraint"
    FIX_REJECTED = "fix-rejected", "A constraint could not be used, for the reason that is given"
    RUN_AGAIN = "run-again", "The environment was changed. The command had run for long, so it was not started again"
    GPU_USED = "gpu-used", "The command computed on the GPU"
    GPU_NOT_USED = "gpu-not-used", "The command succeeded on the CPU"
    GPU_USE_UNKNOWN = "gpu-use-unknown", "The command succeeded, and envgen could not see where it computed"


TOPICS = tuple(Code.__subclasses__())
_BY_NAME = {code.value: code for topic in TOPICS for code in topic}


def code_named(name: str) -> Code:
    """The code that a data file names. Raises KeyError for one that is not registered."""
    return _BY_NAME[name]
