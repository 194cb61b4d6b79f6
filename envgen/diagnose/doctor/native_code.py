"""Compiled code that does not load. The file that asks, and what it asks for, tell which side is off."""

import re
from pathlib import PurePosixPath

from envgen.diagnose.doctor.failure import Failure, package_of
from envgen.diagnose.doctor.log_facts import LogFacts, is_cuda_library
from envgen.diagnose.doctor.remedy import NO_ENVIRONMENT, Fault, Remedy, companion_remedy
from envgen.diagnose.doctor.signatures import Package, Role
from envgen.facts.extensions import extension_facts
from envgen.facts.system import system_packages
from envgen.model.codes import LogCode, StackCode
from envgen.model.findings import Finding
from envgen.model.text import listed
from envgen.model.versions import requirement_name
from envgen.sources.known import known_packages

_UNDEFINED = re.compile(
    r"(?P<file>[^\s:'\"]{1,500}): (?:undefined )?symbol:? (?P<symbol>\w+)(?:,? version (?P<library>[\w.]+\w))?"
)
_NOT_OPENED = re.compile(r"Error: (?:\S*/)?(?P<library>lib[\w.+-]+): cannot open shared object")
# Windows names neither the symbol nor the library.
_NOT_LOADED = re.compile(r"DLL load failed|WinError 12[67]|Could not find module '|Symbol not found: ")
# A framework opens an extension on behalf of the frame above.
_IS_LOADER = re.compile(r"in (?:\S+\.)?load_(?:op_)?library\b")
_IMPORTS_KERNELS = re.compile(r"import [\w.]*(?:_cuda|\b_C)\b")
_ANEW = "--force-reinstall --no-deps --no-cache-dir --no-build-isolation"
_NVIDIA_LIBRARY = re.compile(r"lib(cu|nv|nccl)")
_NVIDIA_SYMBOL = re.compile(r"_*(cu[A-Zdbfprs]|nccl|nv[A-Zrmt])")
_LIBRARY = re.compile(r"(lib[\w.+-]+): cannot open shared object")
_PROGRAM = re.compile(
    r"No such file or directory: '([\w-]+)'|([\w-]+): (?:command )?not found|'([\w-]+)' is not recognized"
)


def native_fault(facts: LogFacts, failure: Failure) -> Fault | None:
    """None where the failure is of another kind."""
    text = failure.message.text
    if undefined := _UNDEFINED.search(text):
        return _undefined_symbol(facts, failure, undefined)
    packages = [frame.package for frame in failure.frames if not _IS_LOADER.search(frame.line)]
    asker = facts.signatures.package_of(packages[-1] if packages else "")
    library = unopened["library"] if (unopened := _NOT_OPENED.search(text)) else ""
    if asker.role != Role.FRAMEWORK and (owner := _framework_of(facts, library)):
        asker = asker if asker.module else Package("An extension", Role.LIBRARY)
        return _built_for_another(facts, failure, asker, owner, f"it opens {library}, which this one lacks")
    if asker.role not in (Role.COMPANION, Role.LIBRARY):
        return None
    if is_cuda_library(library) and (facts.framework or _IMPORTS_KERNELS.search(failure.statement)):
        return _built_for_another(facts, failure, asker, facts.framework, _other_cuda(facts, library))
    if _NOT_LOADED.search(text) and (asker.role == Role.COMPANION or re.search(r"_cuda\b|\b_(C|ext)\b", text)):
        return _built_for_another(facts, failure, asker, asker.framework or facts.framework, "it does not load")
    return None


def _other_cuda(facts: LogFacts, library: str) -> str:
    version, runtime = facts.installed(facts.framework), re.match(r"libcudart\.so\.(\d+)", library)
    if runtime and version and version.local:
        return f"it is for CUDA {runtime[1]}, and {facts.framework} is the build {version.local}"
    return f"it opens {library}, of another CUDA"


def _undefined_symbol(facts: LogFacts, failure: Failure, undefined: re.Match[str]) -> Fault | None:
    file, symbol = PurePosixPath(undefined["file"]).name, undefined["symbol"]
    asker = facts.signatures.package_of(package_of(undefined["file"]))
    if asker.module == file.partition(".")[0] and failure.raiser:  # A lone file, which its package has imported.
        asker = facts.signatures.package_of(failure.raiser)
    owner = _framework_of(facts, symbol)
    if owner and asker.role != Role.FRAMEWORK:
        asker = asker if asker.module else Package(file.partition(".")[0], Role.LIBRARY)
        sign = f"{file} needs a symbol that this one lacks"
        if "__cxx11" in symbol or re.search(r"E(RK)?Ss\b|ESs", symbol):  # It takes a C++ string, which has two forms.
            sign += ". It may be for the same version with the other C++ ABI"
        return _built_for_another(facts, failure, asker, owner, sign)
    is_nvidias = _NVIDIA_LIBRARY.match(undefined["library"] or file) or _NVIDIA_SYMBOL.match(symbol)
    if not (is_nvidias or (asker.role == Role.FRAMEWORK and not re.match("_?Py", symbol))):
        return None
    library = (
        f"the {undefined['library']} that was loaded" if undefined["library"] else "the library that should have it"
    )
    message = f"{file} needs {symbol}, and {library} is of another version."
    fix = (
        "Another copy is found first. Take the system's CUDA and other environments off the search path: "
        "unset LD_LIBRARY_PATH\nIf that does not help, the environment itself holds two versions."
    )
    finding = Finding(LogCode.LIBRARY_SHADOWED, "error", message, fix, (failure.evidence,))
    return Fault(finding, asker.framework or facts.framework)


def _built_for_another(facts: LogFacts, failure: Failure, asker: Package, framework: str, sign: str) -> Fault:
    title = facts.matrix.frameworks[framework].title if framework else "the framework"
    message = f"{asker} was compiled for another build of {title} than the one that is installed: {sign}."
    remedy = companion_remedy(facts, asker)
    if remedy.pip:
        finding = Finding(StackCode.COMPANION_MISMATCH, "error", message, evidence=(failure.evidence,))
        return Fault(finding, framework, remedy)
    if asker.role == Role.COMPANION:
        fix = f"Install the release of {asker} that was made for this {title}, from the same source."
        return Fault(
            Finding(StackCode.COMPANION_MISMATCH, "error", message, fix, (failure.evidence,)), framework, NO_ENVIRONMENT
        )
    fix = how_to_rebuild(facts, asker.module, framework)
    return Fault(
        Finding(LogCode.EXTENSION_ABI_MISMATCH, "error", message, fix, (failure.evidence,)), framework, NO_ENVIRONMENT
    )


def how_to_rebuild(facts: LogFacts, module: str, framework: str) -> str:
    if framework and (advice := facts.signatures.framework_logs[framework].rebuilding.get(module)):
        return advice
    name = known_packages().modules.get(module, [requirement_name(module)])[0]
    package = extension_facts().packages.get(name)
    fix = "Install a wheel of it that was made for your version of the framework, its CUDA and your Python."
    if not (package and (package.wheel or package.page)):  # Only of those is the source known to be on the index.
        return f"{fix}\nOr delete its build folder, and install it again from its source with pip's options {_ANEW}"
    # Unless they are told to compile, some download the same wheel again.
    variables = [f"{variable}={value}" for variable, value in package.variables.items() if "{" not in value]
    setting = f", with {listed(variables)} set" if variables else ""
    return f"{fix}\nOr compile it here{setting}:\npython -m pip install {_ANEW} {name}"


def _framework_of(facts: LogFacts, symbol_or_library: str) -> str:
    for framework, framework_log in facts.signatures.framework_logs.items():
        if re.search(framework_log.symbols, symbol_or_library):
            return framework
    return ""


# A library or a program that pip does not install, and that the system lacks.


def missing_from_the_system(facts: LogFacts, failure: Failure) -> Fault | None:
    """None where the failure is of another kind, or no package is known to have what is missing."""
    text = failure.message.text
    name = package = ""
    if library := _LIBRARY.search(text):
        name = library[1]
        package = next((one for one, row in system_packages().items() if name.startswith(row.libraries)), "")
    elif program := _PROGRAM.search(text):
        name = program[1] or program[2] or program[3]
        package = next((one for one, row in system_packages().items() if name in row.programs), "")
    if not package:
        return None
    message = f"{name} is not installed, or not on the search path. pip does not install it."
    finding = Finding(LogCode.SYSTEM_PACKAGE_MISSING, "error", message, evidence=(failure.evidence,))
    return Fault(finding, facts.framework, Remedy(conda=(package,), make=False))
