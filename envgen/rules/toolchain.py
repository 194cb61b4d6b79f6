"""What must agree when a CUDA extension is compiled: nvcc, PyTorch's CUDA, the host compiler and the card.

These take single versions, and not a stack, because a file or a log seldom shows more than two of them.
"""

from collections.abc import Iterator

from packaging.version import Version

from envgen.facts.extensions import extension_facts
from envgen.facts.matrix import Matrix
from envgen.model.codes import InstallCode
from envgen.model.findings import Finding
from envgen.model.text import command_line
from envgen.model.versions import minor, short, sm_name

LET_ENVGEN_BUILD = "envgen locks a matching nvcc and g++, and builds the extension: envgen make --from ."


def can_lock_nvcc(cuda: Version) -> bool:
    return cuda >= extension_facts().first_lockable


def nvcc_matches_torch(nvcc: Version, torch_cuda: Version) -> Iterator[Finding]:
    """PyTorch refuses an nvcc of another major, and warns of another minor."""
    if minor(nvcc) == minor(torch_cuda):
        return
    message = f"nvcc is from CUDA {short(nvcc)}, but PyTorch was built with CUDA {short(torch_cuda)}."
    fix = f"Use the nvcc of CUDA {short(torch_cuda)}, and set CUDA_HOME to its folder.\nOr {LET_ENVGEN_BUILD}"
    if nvcc.major != torch_cuda.major:
        yield Finding(InstallCode.NVCC_MISMATCH, "error", f"{message} PyTorch will not build extensions with it.", fix)
    else:
        yield Finding(InstallCode.NVCC_MISMATCH, "warning", f"{message} Most extensions still build.", fix)


def nvcc_accepts_gcc(nvcc: Version, gcc: Version) -> Iterator[Finding]:
    compilers = extension_facts().compilers_for(nvcc)
    if gcc.major > compilers.gcc:
        message = f"The nvcc of CUDA {short(nvcc)} accepts gcc up to {compilers.gcc}, and this is gcc {gcc}."
        fix = f"Install g++ {compilers.gcc} or older, and set CC and CXX to it.\nOr {LET_ENVGEN_BUILD}"
        yield Finding(InstallCode.COMPILER_MISMATCH, "error", message, fix)


def nvcc_accepts_msvc(nvcc: Version, msvc: int) -> Iterator[Finding]:
    """`msvc` is _MSC_VER: 1940 for cl.exe 19.40, which is in the toolset 14.40."""
    facts = extension_facts()
    lowest, highest = facts.compilers_for(nvcc).msvc
    if not lowest <= msvc <= highest:
        message = (
            f"The nvcc of CUDA {short(nvcc)} accepts MSVC {lowest / 100:.2f} to {highest / 100:.2f}, "
            f"and this is MSVC {msvc / 100:.2f}."
        )
        yield Finding(InstallCode.COMPILER_MISMATCH, "error", message, f"Install {facts.build_tools_for(nvcc)}.")


def nvcc_knows_the_card(matrix: Matrix, nvcc: Version, capability: Version) -> Iterator[Finding]:
    """For a build that asks for that very architecture."""
    if capability in matrix.architecture_of and nvcc < (first := matrix.first_toolkit_naming(capability)):
        message = f"The nvcc of CUDA {short(nvcc)} cannot compile for {sm_name(capability)}. That needs CUDA {first}."
        fix = f"Use CUDA {first} or later, with a PyTorch that was built for it.\nOr {LET_ENVGEN_BUILD}"
        yield Finding(InstallCode.NVCC_TOO_OLD, "error", message, fix)


def kernels_run_on_the_card(matrix: Matrix, name: str, specifier: str, capability: Version) -> Iterator[Finding]:
    """`name` is pip's, and `specifier` what is asked of it, which may be empty."""
    from envgen.model.specs import can_meet

    package = extension_facts().packages.get(name)
    if not (package and package.first_card and capability < package.first_card):
        return
    # With no upper limit, an installer takes a recent release.
    if package.since and not can_meet(specifier, f">={package.since}"):
        return
    message = (
        f"{name} {package.since} and later cannot run on {matrix.card_title(capability)}. "
        f"Its kernels need compute capability {package.first_card} or higher."
    )
    fix = f"Leave {name} out, and turn it off in the code's settings. Or use a newer card."
    yield Finding(InstallCode.EXTENSION_NOT_FOR_CARD, "error", message, fix, about=(name,))


def build_needs_torch(name: str) -> Finding:
    """For a package whose setup.py imports torch, which pip hides from it. See `extension_facts().packages`."""
    message = f"{name} imports PyTorch while it is built, but pip builds it in an empty environment that has none."
    command = command_line("python", "-m", "pip", "install", "--no-build-isolation", name)
    fix = f"Install PyTorch first. Then run: {command}\nOr {LET_ENVGEN_BUILD}"
    return Finding(InstallCode.BUILD_ISOLATION, "error", message, fix, about=(name,))
