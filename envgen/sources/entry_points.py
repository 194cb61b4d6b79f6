"""Which of a project's code a command runs: through scripts, `-m`, launchers and the project's own programs."""

import ast
import os
import re
import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path
from string import Template

from envgen.host.files import text_or_nothing
from envgen.sources.document import logical_lines
from envgen.sources.known import known_packages, standard_library
from envgen.sources.python_code import parse_python
from envgen.sources.references import PACKAGE_FILES, is_inside
from envgen.sources.tree import CODE_SUFFIXES, Tree

MOST_SCRIPTS = 50
LONGEST_WORD = 250
SCRIPT_SUFFIXES = (".sh", ".bash", ".bat", ".cmd", ".ps1", ".slurm", ".sbatch")
SETTINGS_SUFFIXES = (".yaml", ".yml", ".gin")  # They may name classes, which the code then imports.
_SHELLS = ("sh", "bash", "zsh", "cmd", "powershell", "pwsh")
_IMPORTS_BY_NAME = re.compile(r"\b(import_module|__import__|iter_modules|walk_packages)\(")
_DOTTED_NAME = re.compile(r"\b[A-Za-z_]\w*(?:\.\w+)+")
_IMPORT_LINE = re.compile(r"^[\s\"]*(?:from +([\w.]+) +import +\(?([\w, ]+)|import +([\w.]+))", re.MULTILINE)


def entry_files(root: Path, words: Sequence[str], directory: Path) -> list[Path]:
    """The project's files that a command in `directory` runs or is configured by. Empty where that cannot be told."""
    finder = _Finder(root)
    finder.read_words(words, [directory])
    files = list(dict.fromkeys(finder.files))
    return files if any(file.suffix not in SETTINGS_SUFFIXES for file in files) else []


def module_files(module: str, base: Path) -> list[Path]:
    """What importing a dotted name runs, if `base` is on the path: each package's __init__.py, and the module."""
    files = []
    for part in module.split("."):
        if not part.isidentifier() or len(part) > LONGEST_WORD:
            break
        base = base / part
        if (base / "__init__.py").is_file():
            files.append(base / "__init__.py")
        elif base.with_suffix(".py").is_file():
            return [*files, base.with_suffix(".py")]
        elif not base.is_dir():
            break
    return files


class _Finder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.files: list[Path] = []
        self.scripts: set[Path] = set()

    def read_words(self, words: Sequence[str], directories: list[Path]) -> None:
        """`directories` are those in which the command may run, the likeliest first."""
        for before, word in zip(["", *words], words, strict=False):
            if before.lower() in ("-c", "/c", "-command") and Path(words[0]).stem.lower() in _SHELLS:
                self._read_lines(word, directories)
            elif len(word) > LONGEST_WORD or not word.isprintable():
                continue
            elif before in ("-m", "--module"):
                self._add_module(word, directories)
            elif file := self._find(word.rpartition("=")[2], directories):
                self._add_file(file, directories, is_program=not before)
            elif not before:
                self._add_module(self._module_of_program(word), directories)

    def _find(self, word: str, directories: list[Path]) -> Path | None:
        # A script may start a path with a variable for its own directory, as in $DIR/train.py.
        name = re.sub(r"^.*[$%)][^/]*/", "", word.replace("\\", "/"))
        for directory in directories:
            path = directory / name
            if is_inside(path, self.root) and path.is_file():
                return path
        return None

    def _add_file(self, file: Path, directories: list[Path], *, is_program: bool) -> None:
        suffix = file.suffix.lower()
        first_line = text_or_nothing(file).partition("\n")[0] if is_program and not suffix else ""
        if suffix in (*CODE_SUFFIXES, *SETTINGS_SUFFIXES) or "python" in first_line:
            self.files.append(file)
        elif suffix in SCRIPT_SUFFIXES or first_line.startswith("#!"):
            self._read_script(file, directories)

    def _read_script(self, script: Path, directories: list[Path]) -> None:
        if script.resolve() not in self.scripts and len(self.scripts) < MOST_SCRIPTS:
            self.scripts.add(script.resolve())
            self._read_lines(text_or_nothing(script), [*directories, script.parent, self.root])

    def _read_lines(self, text: str, directories: list[Path]) -> None:
        variables: dict[str, str] = {}
        for _, line in logical_lines(text):
            for command in re.split(r"&&|\|\||[;|]", Template(line).safe_substitute(variables)):
                words = _split(command)
                if words[:1] == ["cd"] and len(words) == 2 and len(words[1]) <= LONGEST_WORD:
                    directories = [directories[0] / words[1], *directories]
                elif assignment := re.fullmatch(r"\s*(?:export +)?(\w+)=[\"']?([\w./-]{1,200})[\"']?\s*", command):
                    variables[assignment[1]] = assignment[2]
                elif words[:1] != ["echo"]:
                    self.read_words(words, directories)

    def _add_module(self, module: str, directories: list[Path]) -> None:
        for base in [*directories, self.root, self.root / "src"]:
            files = [file for file in module_files(f"{module}.__main__", base) if is_inside(file, self.root)]
            if files:
                self.files.append(files[-1])
                return

    def _module_of_program(self, program: str) -> str:
        """That of a command which installing the project's own package provides."""
        declaration = rf"(?<![\w-]){re.escape(program)}[\"']? *= *[\"']?([\w.]+):\w"
        for name in PACKAGE_FILES:
            if found := re.search(declaration, text_or_nothing(self.root / name)):
                return found[1]
        return ""


def _split(command: str) -> list[str]:
    try:
        return shlex.split(command.replace("\\", "/"))
    except ValueError:
        return command.split()


# From there, imports lead to all the code that it can reach.


def reached_files(root: Path, tree: Tree, starts: Sequence[Path]) -> list[Path]:
    """The Python files and notebooks that the starts lead to, with those among the starts."""
    follower = _Follower(root, tree, starts)
    reached: dict[Path, None] = {}
    waiting = list(starts)
    while waiting:
        file = Path(os.path.normpath(waiting.pop(0)))
        if file not in reached and is_inside(file, root) and file.is_file():
            reached[file] = None
            waiting += follower.imported_by(file)
    return sorted(file for file in reached if file.suffix not in SETTINGS_SUFFIXES)


class _Follower:
    def __init__(self, root: Path, tree: Tree, starts: Sequence[Path]) -> None:
        self.tree = tree
        self.path = list(dict.fromkeys([*(start.parent for start in starts), root, root / "src"]))

    def imported_by(self, file: Path) -> list[Path]:
        text = text_or_nothing(file)
        if file.suffix in SETTINGS_SUFFIXES:
            return [found for name in set(_DOTTED_NAME.findall(text)) for found in self._on_the_path(name)]
        files = []
        if (file.parent / "__init__.py").is_file() and file.parent not in self.path:
            files.append(file.parent / "__init__.py")
        for name in _imports_in(text):
            files += self._relative(name, file) if name.startswith(".") else self._absolute(name, file)
        if _IMPORTS_BY_NAME.search(text):
            files += self._named_in_strings(text, file)
        return files

    def _on_the_path(self, name: str) -> list[Path]:
        for base in self.path:
            if files := module_files(name, base):
                return files
        return []

    def _absolute(self, name: str, importer: Path) -> list[Path]:
        top = name.partition(".")[0]
        if files := self._on_the_path(name):
            return files
        if top in known_packages().modules or top in standard_library():
            return []
        # Scripts extend sys.path in too many ways to follow, so the nearest module of that name is taken.
        places = [place.parent for place in self.tree.modules.get(top, []) if not place.is_absolute()]
        places.sort(key=lambda place: len(Path(os.path.relpath(place, importer.parent)).parts))
        return module_files(name, places[0]) if places else []

    def _relative(self, name: str, importer: Path) -> list[Path]:
        module = name.lstrip(".")
        package = importer.parent.joinpath(*[os.pardir] * (len(name) - len(module) - 1))
        return [package / "__init__.py", *module_files(module, package)]

    def _named_in_strings(self, text: str, file: Path) -> Iterator[Path]:
        """Code such as import_module("models." + name) may import any module of that package."""
        for name in re.findall(r"[\"']([A-Za-z_][\w.]{0,200})[\"'{%]", text):
            yield from self._on_the_path(name) if "." in name else []
            for base in self.path if name.endswith(".") else []:
                yield from sorted(base.joinpath(*name.split(".")).glob("*.py"))


def _imports_in(text: str) -> Iterator[str]:
    """Dotted names. A relative one starts with its dots."""
    try:
        nodes = list(ast.walk(parse_python(text)))
    except SyntaxError:
        nodes = []
    if not nodes or text.lstrip().startswith("{"):  # It is Python 2, or a notebook.
        for module, names, plain in _IMPORT_LINE.findall(text):
            yield from [plain] if plain else (f"{module}.{name.strip()}" for name in names.split(","))
    for node in nodes:
        if isinstance(node, ast.Import):
            yield from (item.name for item in node.names)
        elif isinstance(node, ast.ImportFrom):
            package = "." * node.level + (f"{node.module}." if node.module else "")
            yield from (package + item.name for item in node.names)
