"""Follows imports from the files where a command starts, to all of the project's code that it can reach."""

import ast
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from envgen.host.reading import text_or_nothing
from envgen.sources.entry_points import SETTINGS_SUFFIXES, module_files
from envgen.sources.known import known_packages, standard_library
from envgen.sources.python_code import parse_python
from envgen.sources.references import is_inside
from envgen.sources.tree import Tree

_IMPORTS_BY_NAME = re.compile(r"\b(import_module|__import__|iter_modules|walk_packages)\(")
_DOTTED_NAME = re.compile(r"\b[A-Za-z_]\w*(?:\.\w+)+")
_IMPORT_LINE = re.compile(r"^[\s\"]*(?:from +([\w.]+) +import +\(?([\w, ]+)|import +([\w.]+))", re.MULTILINE)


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
