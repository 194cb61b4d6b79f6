"""Finds the files of a directory that are worth reading. It passes over data, environments and others' code."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError
from envgen.sources.formats import format_by_name

MAX_CODE_FILES = 20_000
MAX_NAMES = 500_000  # Of files and directories of any kind.
MAX_DEPTH = 30
CODE_SUFFIXES = (".py", ".ipynb")
_COMPILED_SUFFIXES = (".pyx", ".so", ".pyd", ".proto")
_GENERATED = re.compile(r"__pycache__|node_modules|(site|dist)-packages|.*\.egg-info|\..*")
VENDORED = (
    "third_party",
    "third-party",
    "thirdparty",
    "3rdparty",
    "vendor",
    "vendored",
    "_vendor",
    "extern",
    "external",
)
NOT_FOR_RUNNING = ("doc", "docs", "test", "tests")
# These hold data, unless there is code right in them.
_DATA = re.compile(r"data|datasets?|checkpoints?|logs?|runs|outputs?|results?|wandb|mlruns|weights|build|dist")
_TEST_FILE = re.compile(r"test_.*\.py|.*_test\.py|conftest\.py|noxfile\.py")


@dataclass
class Tree:
    code: list[Path] = field(default_factory=list)
    lists: list[Path] = field(default_factory=list)  # Files whose names are those of a format.
    # For the name of each module and package in the tree, where they are.
    modules: dict[str, list[Path]] = field(default_factory=dict)
    packages: list[Path] = field(default_factory=list)  # Subdirectories that pip could install.
    passed_over: dict[str, list[Path]] = field(default_factory=dict)  # By the reason.
    names_seen: int = 0

    def pass_over(self, reason: str, path: Path) -> None:
        self.passed_over.setdefault(reason, []).append(path)

    def add_module(self, path: Path) -> None:
        name = path.name.partition(".")[0]
        self.modules.setdefault(f"{name}_pb2" if path.suffix == ".proto" else name, []).append(path)


def walk(root: Path) -> Tree:
    tree = Tree()
    tree.add_module(root.resolve())  # A repository may be imported by the name of its own directory.
    _walk(tree, root, root, is_read=True)
    return tree


def _walk(tree: Tree, root: Path, directory: Path, *, is_read: bool) -> bool:
    """Tells whether there is code in it. Where it is not read, its modules still are the project's own."""
    entries = _entries(tree, root, directory)
    names = {entry.name for entry in entries}
    if directory != root:
        if "pyvenv.cfg" in names or "conda-meta" in names:
            tree.pass_over("environments", directory)
            return False
        if _DATA.fullmatch(directory.name.lower()) and not any(name.endswith(CODE_SUFFIXES) for name in names):
            return False
        if names.intersection(("setup.py", "pyproject.toml")) and "__init__.py" not in names:
            tree.packages.append(directory)
        if is_read and (reason := _reason_not_to_read(directory, names)):
            tree.pass_over(reason, directory)
            is_read = False
    has_code = False
    for entry in entries:
        if _GENERATED.fullmatch(entry.name):
            continue
        path = directory / entry.name
        if entry.is_symlink() and not _is_link_to_own_file(tree, root, path):
            continue
        if entry.is_dir():
            if _walk(tree, root, path, is_read=is_read):
                tree.add_module(path)
                has_code = True
        elif entry.is_file():
            has_code |= _note_file(tree, path, is_read=is_read)
    return has_code


def _entries(tree: Tree, root: Path, directory: Path) -> list[os.DirEntry[str]]:
    if len(directory.parts) - len(root.parts) > MAX_DEPTH:
        tree.pass_over(f"deeper than {MAX_DEPTH} levels", directory)
        return []
    entries = []
    try:
        with os.scandir(directory) as found:
            for entry in found:
                entries.append(entry)
                tree.names_seen += 1
                if len(entries) == 2000 and not any(one.name.endswith(CODE_SUFFIXES) for one in entries):
                    tree.pass_over("data", directory)
                    return []
    except OSError:
        if directory == root:
            raise
        tree.pass_over("cannot be opened", directory)
    if tree.names_seen > MAX_NAMES:
        raise _too_large(root, f"{MAX_NAMES} files")
    if len(tree.code) + sum(entry.name.endswith(CODE_SUFFIXES) for entry in entries) > MAX_CODE_FILES:
        raise _too_large(root, f"{MAX_CODE_FILES} files of code")
    return sorted(entries, key=lambda entry: entry.name)


def _too_large(root: Path, limit: str) -> EnvgenError:
    message = f"{root} has more than the limit of {limit}."
    return EnvgenError(SourceCode.FILE_TOO_LARGE, message, "Name the directory of one project, or one file.")


def _reason_not_to_read(directory: Path, names: set[str]) -> str:
    if directory.name.lower() in VENDORED or ".git" in names:
        return "other projects' code"
    if directory.name.lower() in NOT_FOR_RUNNING:
        return "tests and documentation"
    return ""


def _is_link_to_own_file(tree: Tree, root: Path, link: Path) -> bool:
    """A link to a directory inside adds nothing, for that is read where it stands."""
    target = Path(os.path.realpath(link))
    if not target.is_relative_to(root.resolve()):
        tree.pass_over("links that lead out", link)
        return False
    if target.is_dir():
        tree.add_module(link)
    return target.is_file()


def _note_file(tree: Tree, path: Path, *, is_read: bool) -> bool:
    is_code = path.name.lower().endswith(CODE_SUFFIXES)
    is_module = path.name.endswith((".py", *_COMPILED_SUFFIXES))
    if is_module:
        tree.add_module(path)
    if is_read and (path.name == "setup.py" or not is_code) and _is_list(path):
        tree.lists.append(path)
    elif is_read and is_code and not _is_a_test(path):
        tree.code.append(path)
    return is_code or is_module


def _is_list(path: Path) -> bool:
    if path.name == "setup.py":  # Inside a package, it is a module like any other.
        return b"setup(" in _start_of(path)
    return bool(format_by_name(path)) or (path.parent.name == "requirements" and path.suffix in (".txt", ".in"))


def _is_a_test(path: Path) -> bool:
    """In research code, test_model.py as often evaluates a model."""
    if not _TEST_FILE.fullmatch(path.name):
        return False
    return bool(re.search(rb"\b(pytest|unittest|absltest|nox|TestCase)\b|^def test_", _start_of(path), re.MULTILINE))


def _start_of(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            return file.read(100_000).replace(b"\0", b"")  # UTF-16 has a zero beside each of these letters.
    except OSError:
        return b""
