"""What most often lies behind Python's common errors, where neither the log nor the index proves a cause."""

import re
from collections.abc import Callable

from envgen.diagnose.doctor.failure import Failure, package_of
from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.diagnose.doctor.remedy import PACKAGES_OF_THEIR_TIME
from envgen.diagnose.doctor.signatures import Role
from envgen.model.codes import LogCode
from envgen.model.findings import Finding
from envgen.model.text import command_line
from envgen.model.versions import short
from envgen.sources.known import known_packages, standard_library

_LACKING_MODULE = re.compile(
    r"""module\ '(\w+)[\w.]*'\ (?:from\ '[^']*'\ )?has\ no\ attribute
      | cannot\ import\ name\ '\w+'\ from\ (?:partially\ initialized\ module\ )?'(\w+)
      | No\ module\ named\ '(\w+)\.""",
    re.VERBOSE,
)
_IS_HIDDEN = re.compile(r"\(unknown location\)|is not a package|consider renaming")
_WRONG_CALL = re.compile(r"TypeError: \S+\(\) (?:got an unexpected|got multiple values|missing \d+ required|takes )")
_NO_MEMBER = re.compile(r"AttributeError: (?:type object '\w+'|'_?[A-Z]\w+' object) has no attribute")
_OF_NONE = re.compile(r"(?:Attribute|Type)Error: .*'NoneType'")
_IS_LOOKUP = re.compile(r"in _*getattr(?:ibute)?_*\b|in _(?:wrapped_)?call_impl\b")
_NOT_LOADED = re.compile(r"DLL load failed while importing (\w+)")

_Advice = tuple[str, str]


def likely_cause(facts: LogFacts, failure: Failure) -> Finding | None:
    """None where the error is of no common kind."""
    kinds: tuple[Callable[[LogFacts, Failure], _Advice | None], ...] = (_lacking_name, _none, _other_version, _dll)
    for kind in kinds:
        if advice := kind(facts, failure):
            return Finding(LogCode.UNDETERMINED, "error", *advice, (failure.evidence,))
    return None


def _lacking_name(facts: LogFacts, failure: Failure) -> _Advice | None:
    error = failure.lines[0]
    found = _LACKING_MODULE.search(error)
    module = next(filter(None, found.groups())) if found else ""
    if not module or module in standard_library():
        return None
    show = command_line("python", "-c", f"import {module}; print({module})")
    files = re.findall(r"[('\"]([^()'\"]+\.py)[)'\"]", error)
    is_published = module in known_packages().modules or facts.signatures.package_of(module).framework
    if _IS_HIDDEN.search(error) or (is_published and files and not package_of(files[0])):
        message = f"Python most likely imported a file or a folder named {module} in place of the real package."
        return message, f"Rename or move it, or run from another folder. If there is none, reinstall {module}.\n{show}"
    if is_published or module in map(package_of, [*files, *(frame.path for frame in failure.frames)]):
        message = (
            f"The {module} that Python found lacks this name. Either the code was written for another version of it, "
            f"or a file or a folder named {module} hides the package."
        )
        return message, f"See which one is loaded: {show}\n{_other_version_of(facts, module)}"
    message = (
        f"Python found {module}, but it lacks this name. Most likely the code that asks for it, such as a plug-in, "
        f"was written for another version of {module}."
    )
    fix = (
        f"If {module} is a part of the program, update the program and its plug-ins: git pull --recurse-submodules\n"
        "If it is an installed package, install the version that the project's requirements or README name."
    )
    return message, fix


def _none(facts: LogFacts, failure: Failure) -> _Advice | None:
    if not _OF_NONE.match(failure.lines[0]):
        return None
    message = "A value is None where the code expects an object. Most often a file, a model or a setting was not found."
    return message, "Look for an earlier warning, and check the paths and the options that you gave."


def _other_version(facts: LogFacts, failure: Failure) -> _Advice | None:
    if _WRONG_CALL.match(failure.lines[0]):
        problem = "A function is called with other arguments than it takes."
    elif _NO_MEMBER.match(failure.lines[0]):
        problem = "An object lacks an attribute that the code expects."
    else:
        return None
    if package := _innermost_library(facts, failure):
        message = f"{problem} Most likely the code was written for another version of {package}, usually an older one."
        return message, _other_version_of(facts, package)
    message = f"{problem} If it comes from a package, the code was most likely written for another version of that."
    fix = "If it is the project's own, this is a bug in the project: correct that line, or update the project."
    return (
        message,
        f"Install the versions that the project's requirements or README name.\n{PACKAGES_OF_THEIR_TIME}\n{fix}",
    )


def _innermost_library(facts: LogFacts, failure: Failure) -> str:
    """Outer frames are mostly those of a launcher or a server, which only pass the error on."""
    frames = [frame for frame in failure.frames if not _IS_LOOKUP.search(frame.line)]
    for frame in reversed(frames[-2:]):
        package = frame.package or facts.signatures.library_of_its_code(frame.path)
        if facts.signatures.package_of(package).role not in (Role.USER, Role.FRAMEWORK):
            return package
    return ""


def _other_version_of(facts: LogFacts, module: str) -> str:
    name = known_packages().modules.get(module, [module])[0]
    lines = [f"Install the version of {name} that the project's requirements or README name."]
    if (version := facts.version_of(name)) and not facts.package_on_the_index(name).framework:
        lines.append(f"Or go back a step: {command_line('python', '-m', 'pip', 'install', f'{name}<{short(version)}')}")
    return "\n".join([*lines, PACKAGES_OF_THEIR_TIME])


def _dll(facts: LogFacts, failure: Failure) -> _Advice | None:
    if "WinError 127" in failure.lines[0] and any("load_library" in frame.line for frame in failure.frames):
        message = "An extension of PyTorch, such as torchaudio, was most likely built for another version of PyTorch."
        return message, "Install PyTorch, torchvision and torchaudio with one command, from one index."
    found = _NOT_LOADED.search(failure.lines[0])
    if not found:
        return None
    package = failure.raiser or "its package"
    message = (
        f"Windows could not load {found[1]}, and does not say which DLL it lacks. Most often Microsoft's C++ runtime "
        f"is missing or old, or {package} was built for other versions than those beside it."
    )
    otherwise = f"If that does not help, reinstall {package}, or take an earlier version of it."
    return message, f"Install the newest Visual C++ Redistributable for x64.\n{otherwise}"
