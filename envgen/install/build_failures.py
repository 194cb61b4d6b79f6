"""What stops a build of CUDA code, before it starts or in its log, and what to do then."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envgen.facts.extensions import extension_facts
from envgen.install.extensions import ExtensionBuild
from envgen.install.fatbin import Image
from envgen.install.wanted import Wanted
from envgen.model.codes import InstallCode
from envgen.model.credentials import without_credentials
from envgen.model.findings import EnvgenError, Finding
from envgen.model.text import command_line, listed, shortened, variable_command, without_colours
from envgen.model.versions import requirement_name, sm_name
from envgen.project.header import ToolchainRecord
from envgen.resolve.values import directory_and_extras
from envgen.rules.toolchain import nvcc_accepts_msvc
from envgen.runtime import build_toolchain
from envgen.sources.extensions import empty_submodules
from envgen.sources.known import known_packages

LONGEST_LINE = 400
# As gcc, nvcc, MSVC and the linker write them. What Python says afterwards is only that they failed.
_COMPILER_ERROR = re.compile(
    r"^.*(?:[\d)] ?: (?:fatal |catastrophic )?error\b|(?:nvcc|ptxas) (?:fatal|error) *:|: cannot find -l"
    r"|Killed signal|No space left on device|: (?:fatal )?error LNK).*|^Killed$",
    re.MULTILINE,
)
_OTHER_ERROR = re.compile(r"^(?:[\w.]*(?:Error|Exception)\b|error:|envgen: setup).*", re.MULTILINE)


def missing_tools(toolchain: ToolchainRecord, *, is_windows: bool = os.name == "nt") -> Iterator[Finding]:
    """The errors about what no lock can bring: an nvcc before CUDA 12, and Microsoft's compiler."""
    cuda = toolchain.cuda
    if not toolchain.locked and not build_toolchain.find_toolkit(str(cuda)):
        message = f"This folder compiles CUDA code, and this machine has no nvcc of CUDA {cuda.major}."
        fix = f"Install or load NVIDIA's CUDA Toolkit {cuda}, and set CUDA_HOME to its folder."
        yield Finding(InstallCode.NO_NVCC, "error", message, fix)
    if not is_windows:
        return
    objections = [list(nvcc_accepts_msvc(cuda, version)) for version in sorted(build_toolchain.find_msvc())]
    if not objections:
        message = "This folder compiles CUDA code. On Windows that takes Microsoft's C++ compiler, and none was found."
        yield Finding(InstallCode.NO_MSVC, "error", message, f"Install {extension_facts().build_tools_for(cuda)}.")
    elif all(objections):
        yield objections[-1][0]


def require_submodules(directory: Path) -> None:
    if empty := empty_submodules(directory):
        message = f"{directory} cannot be built, because git has not fetched {listed(empty)}."
        fix = command_line("git", "-C", str(directory), "submodule", "update", "--init", "--recursive")
        raise EnvgenError(InstallCode.EMPTY_SUBMODULE, message, fix)


def failure(wanted: Wanted, extension: ExtensionBuild, log: Path, status: int) -> EnvgenError:
    text = without_colours(without_credentials(log.read_text(encoding="utf-8", errors="replace")))
    if copy := re.search(r"^envgen: building in (.*)", text, re.MULTILINE):
        text = text.replace(copy[1].strip(), str(extension.directory or extension.title))
    errors = _COMPILER_ERROR.findall(text)[:1] or _OTHER_ERROR.findall(text)[-1:] or text.strip().splitlines()[-1:]
    error = "Killed" if status == -9 else "".join(errors).strip()
    cause, step = _cause_of(error, wanted)
    message = f"{extension.title} could not be built. {cause}\n{shortened(error, LONGEST_LINE)}\nThe whole log is {log}"
    return EnvgenError(InstallCode.EXTENSION_FAILED, message, f"{step}\n{_without(wanted, extension)}".strip())


def no_kernels(
    wanted: Wanted, extension: ExtensionBuild, log: Path, card: Version, images: Collection[Image]
) -> EnvgenError:
    held = f"It has only {listed(sorted(images))}." if images else "Its setup.py compiled no CUDA code."
    message = f"{extension.title} was built, but has no kernel for {sm_name(card)}. {held}\nThe whole log is {log}"
    step = "See in its setup.py what turns that code on. A variable goes under [variables] in envgen.toml."
    return EnvgenError(InstallCode.EXTENSION_FAILED, message, f"{step}\n{_without(wanted, extension)}".strip())


def _cause_of(error: str, wanted: Wanted) -> tuple[str, str]:
    """A sentence, and the next step."""
    if re.search(r"Killed|out of memory|Cannot allocate|out of heap", error, re.IGNORECASE):
        return "The compiler ran out of memory.", f"Build one file at a time: {variable_command('MAX_JOBS', '1')}"
    if "No space left" in error:
        return "The disk is full.", "Free some space, or set TMPDIR to a folder on a larger disk."
    if module := re.search(r"No module named '(\w+)", error):
        package = known_packages().modules.get(module[1], ["PACKAGE"])[0]
        return f"Its setup.py imports {module[1]}, which the lock does not have.", f"Add it with --pip {package}."
    if "tries to download" in error:
        return "Its setup.py downloads a file that is not in the lock.", "Put that file where setup.py expects it."
    if re.search(r"No such file or directory|Cannot open include file|cannot find -l", error):
        step = "If it is part of a library, add that with --conda. If it is in a git submodule, fetch that."
        return "A file that it needs is missing.", step
    framework = extension_facts().framework
    if "cannot be loaded" in error:
        return "It calls a function that no source file or library has.", "Check the list of sources in its setup.py."
    if _COMPILER_ERROR.search(error):
        version = wanted.stack.builds.get(framework)
        step = f"Fix that line and run this again, or make the folder with an older --{framework}."
        return f"Its code does not compile with PyTorch {version} and CUDA {wanted.stack.cuda}.", step
    return "Its setup.py stopped.", "Fix what it says, and run this again."


def _without(wanted: Wanted, extension: ExtensionBuild) -> str:
    """The way to an environment without it. Empty where another package brings it."""
    header, request = wanted.header, wanted.header.request
    if header.manifest:
        return f"To go on without {extension.title}, take it out of envgen.toml and run: envgen make"

    def others(texts: tuple[str, ...]) -> tuple[str, ...]:
        base = header.base_of(wanted.folder)
        return tuple(text for text in texts if (base / directory_and_extras(text)[0]).resolve() != extension.directory)

    pip = tuple(text for text in request.pip if extension.directory or requirement_name(text) != extension.title)
    rest = replace(
        request, editable=others(request.editable), editable_no_deps=others(request.editable_no_deps), pip=pip
    )
    if rest == request:
        return ""
    return f"To go on without {extension.title}: {rest.command('--output', str(wanted.folder.parent))}"
