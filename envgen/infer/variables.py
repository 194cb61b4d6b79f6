"""Gives the environment the variables that a README tells its reader to export, where their values can be known."""

import os
import re
from pathlib import Path

from envgen.host.files import text_or_nothing
from envgen.infer.notes import Notes
from envgen.model.codes import SourceCode
from envgen.model.findings import Evidence
from envgen.model.text import first_of
from envgen.model.tried import PROJECT_DIRECTORY
from envgen.model.versions import matches
from envgen.resolve.values import check_variable
from envgen.sources.instructions import Assignment
from envgen.sources.source import Source

SEARCH_PATH = "PYTHONPATH"
# These choose a card, a compiler, a library or a server. The machine and the user decide that, and no README.
_NOT_THE_PROJECTS = (
    "*path", "ld_*", "dyld_*", "cuda*", "cudnn*", "nccl_*", "*_cuda", "*_arch_list", "jax_platform*", "cc", "cxx",
    "*flags", "python*", "pip_*", "uv_*", "conda*", "envgen_*", "git_*", "ssl_*", "*_ca_bundle", "*proxy", "bash_env",
    "env", "home", "shell", "display", "kmp_duplicate_lib_ok", "torch_force_no_weights_only_load",
)  # fmt: skip
_OWN_PATH = re.compile(r"(?!LD_|DYLD_|PYTHON|CUDA|C_|CPLUS_|LIBRARY_|PKG_|CMAKE_)\w+_PATH")  # Such as DATA_PATH.
_SECRET = re.compile(r"TOKEN(?!IZ)|KEY|SECRET|PASS|CREDENTIAL|AUTH|USER|ENTITY", re.IGNORECASE)
_WORKING_DIRECTORY = re.compile(r"\$\(pwd\)|`pwd`|\$\{PWD}|\$PWD\b")
_SCRIPTS_DIRECTORY = re.compile(r"\$\(.*dirname.*(BASH_SOURCE|\$0).*\)")
_PLACEHOLDER = re.compile(r"[$`~<>\[\]{} ]|\.\.\.|://|^/|^\w:|path.to|your|xxx", re.IGNORECASE)


def variables_of(source: Source, separator: str, notes: Notes) -> dict[str, str]:
    """`separator` joins the parts of a search path. Warns of the variables that the user must set."""
    known: dict[str, str] = {}  # With those that a script sets for itself alone.
    taken: dict[str, str] = {}
    by_hand: dict[str, Evidence] = {}
    for assignment in source.instructions.assignments:
        name = assignment.name
        if name == SEARCH_PATH:
            value = joined(separator, taken.get(name, ""), *_search_path(assignment, known))
        elif name in taken:  # The first value is for the first example.
            continue
        elif matches(name.lower(), _NOT_THE_PROJECTS) and not _OWN_PATH.fullmatch(name):
            notes.leave_out("variables that are your own choice", name, is_package=False)
            continue
        else:
            value = _plain_value(assignment, known)
        if value:
            known[name] = value
        if value and assignment.is_exported:
            taken[name] = value
        elif assignment.is_exported and (name == SEARCH_PATH or _is_read_by_the_code(name, source)):
            by_hand.setdefault(name, _without_value(assignment) if _SECRET.search(name) else assignment.evidence)

    if taken:
        notes.say(f"The environment sets {first_of(list(taken), 5)}, as the README asks.")
    by_hand = {name: line for name, line in by_hand.items() if name not in taken}
    if by_hand:
        message = f"The README asks you to set {first_of(list(by_hand), 5)}. envgen cannot know the value."
        notes.warn(SourceCode.BY_HAND, message, by_hand.values(), "Set it in your shell before you run the project.")
    return taken


def in_every_clone(path: Path) -> str:
    """A path of the project, for the value of a variable."""
    return f"{PROJECT_DIRECTORY}/{Path(os.path.relpath(path)).as_posix()}".removesuffix("/.")


def joined(separator: str, *search_paths: str) -> str:
    parts = [part for search_path in search_paths for part in search_path.split(separator)]
    return separator.join(dict.fromkeys(filter(None, parts)))


def _expanded(assignment: Assignment, known: dict[str, str]) -> str:
    """Only the project's own variables are filled in. The user's are never read."""
    script_directory = in_every_clone(Path(assignment.evidence.file).parent)
    value = _SCRIPTS_DIRECTORY.sub(lambda _: script_directory, assignment.value)
    value = _WORKING_DIRECTORY.sub(lambda _: in_every_clone(assignment.directory), value)
    value = re.sub(r"\$\{\w+:-([^}]*)}", r"\1", re.sub("[\"']", "", value))
    return re.sub(r"\$\{(\w+)}|\$(\w+)", lambda use: known.get(use[1] or use[2], use[0]), value)


def _plain_value(assignment: Assignment, known: dict[str, str]) -> str:
    """Empty where the value is a secret or an example, or depends on the machine."""
    value = _expanded(assignment, known)
    if (
        _SECRET.search(assignment.name)
        or _PLACEHOLDER.search(value.replace(PROJECT_DIRECTORY, "."))
        or len(value) > 500
    ):
        return ""
    try:
        check_variable(assignment.name, value)
    except ValueError:
        return ""
    return value


def _search_path(assignment: Assignment, known: dict[str, str]) -> list[str]:
    """The project's directories among its parts."""
    directories = []
    for part in _expanded(assignment, {name: known[name] for name in known if name != SEARCH_PATH}).split(":"):
        if not part or SEARCH_PATH in part or len(part) > 250 or not part.isprintable():
            continue
        if part.startswith(PROJECT_DIRECTORY):
            candidates = [Path(part.replace(PROJECT_DIRECTORY, "."))]
        elif _PLACEHOLDER.search(part):  # Such as /path/to/clone/src, of which the end exists.
            names = [name for name in part.split("/") if name not in ("", "..")]
            candidates = [assignment.directory.joinpath(*names[start:]) for start in range(1, len(names) + 1)]
        else:
            candidates = [assignment.directory / part]
        directories += [in_every_clone(path) for path in candidates if path.is_dir()][:1]
    return directories


def _is_read_by_the_code(name: str, source: Source) -> bool:
    return any(name in text_or_nothing(file) for file in source.code_files)


def _without_value(assignment: Assignment) -> Evidence:
    return Evidence(assignment.evidence.file, assignment.evidence.line, f"export {assignment.name}=...")
