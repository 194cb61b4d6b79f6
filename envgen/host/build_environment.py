"""The environment variables that a package's build code may see.

A setup.py is a stranger's program, and people keep their tokens in variables. So it gets a list of what compilers and
builds are known to need, and nothing else.
"""

import os
import re
from collections.abc import Mapping

from envgen.model.credentials import without_login

# The user's own additions: names, with spaces or commas between them. These are passed on whatever they hold.
ADDITIONS = "ENVGEN_BUILD_VARIABLES"

_SYSTEM = """
    PATH HOME USER LOGNAME SHELL TERM TZ LANG LANGUAGE LC_* TMP TEMP TMPDIR XDG_*_HOME XDG_*_DIRS SOURCE_DATE_EPOCH
    PYTHONUTF8 PYTHONIOENCODING CONDA_PREFIX CONDA_DEFAULT_ENV CONDA_BUILD_SYSROOT
"""
_WINDOWS = """
    SYSTEMROOT SYSTEMDRIVE WINDIR COMSPEC PATHEXT OS USERNAME USERPROFILE HOMEDRIVE HOMEPATH APPDATA LOCALAPPDATA
    ALLUSERSPROFILE PROGRAMDATA PROGRAMFILES* PROGRAMW6432 COMMONPROGRAM* PROCESSOR_* NUMBER_OF_PROCESSORS
    INCLUDE EXTERNAL_INCLUDE LIB LIBPATH CL _CL_ LINK _LINK_ PLATFORM DISTUTILS_USE_SDK MSSDK VSCMD_* VSINSTALLDIR
    VS*COMNTOOLS VCINSTALLDIR VCTOOLS* VISUALSTUDIOVERSION WINDOWSSDK* WINDOWSLIBPATH UCRTVERSION UNIVERSALCRTSDKDIR
"""
_CERTIFICATES = "SSL_CERT_FILE SSL_CERT_DIR REQUESTS_CA_BUNDLE CURL_CA_BUNDLE GIT_SSL_CAINFO GIT_SSL_CAPATH NO_PROXY"
_COMPILERS = """
    CC CXX CPP FC F77 F90 AR AS LD NM RANLIB STRIP LDSHARED *FLAGS CPATH *_INCLUDE_PATH LIBRARY_PATH LD_LIBRARY_PATH
    LD_RUN_PATH DYLD_*_PATH PKG_CONFIG* CMAKE_* SKBUILD_* MAX_JOBS CCACHE_* CARGO_HOME RUSTUP_HOME RUSTUP_TOOLCHAIN
    SDKROOT DEVELOPER_DIR MACOSX_DEPLOYMENT_TARGET SETUPTOOLS_* JAVA_HOME MPICC MPI_HOME HDF5_* BLAS LAPACK MKLROOT
"""
_GPU = """
    CUDA_* CUDACXX CUDAHOSTCXX CUDAARCHS CUDATOOLKIT_* CUDNN_* CUB_HOME NCCL_* NVCC NVCC_* NVIDIA_VISIBLE_DEVICES
    *_CUDA_ARCH* *_CUDA TF_CUDA_* FORCE_* WITH_* *_WITH_* *_WITHOUT_* USE_* BUILD_WITH_* DS_BUILD_* *_FORCE_BUILD
    HOROVOD_* SKLEARN_ALLOW_*
"""
# On a login node that limits threads, a framework may not even import without these.
_THREADS = "OMP_* KMP_AFFINITY MKL_* OPENBLAS_*"
_PATTERNS = f"{_SYSTEM} {_WINDOWS} {_CERTIFICATES} {_COMPILERS} {_GPU} {_THREADS}".split()
_ALLOWED = "|".join(_PATTERNS).replace("*", ".*")  # Compiled when it is used, for that is slow.
# A pattern above may take in a name such as CUDA_LICENSE_KEY.
_SECRET_NAME = re.compile(r"TOKEN|SECRET|PASS|CREDENTIAL|AUTH|PRIVATE|COOKIE|KEY|(^|_)(PAT|PW|PWD)($|_)")
PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")


def build_environment(variables: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Those of the variables that a program may get if it can run a package's build code."""
    added = variables.get(ADDITIONS, "").replace(",", " ").split()
    allowed = {}
    for name, value in variables.items():
        if name in added:
            allowed[name] = value
        elif name.upper() in PROXIES:
            allowed[name] = proxy_without_login(value)
        elif _is_allowed(name.upper()) and without_login(value) == value:
            allowed[name] = value
    return allowed


def proxy_without_login(proxy: str) -> str:
    """A proxy's address may lack its scheme."""
    return re.sub(r"^(\w+://)?.*@", r"\1", proxy)


def _is_allowed(name: str) -> bool:
    return not _SECRET_NAME.search(name) and bool(re.fullmatch(_ALLOWED, name))
