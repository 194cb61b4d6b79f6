"""Where a command starts in a project's code: through scripts, `-m`, launchers and the project's own programs."""

import re
import shlex
from collections.abc import Sequence
from pathlib import Path
from string import Template

from envgen.host.reading import text_or_nothing
from envgen.sources.document import logical_lines
from envgen.sources.references import PACKAGE_FILES, is_inside
from envgen.sources.tree import CODE_SUFFIXES

MOST_SCRIPTS = 50
LONGEST_WORD = 250
SCRIPT_SUFFIXES = (".sh", ".bash", ".bat", ".cmd", ".ps1", ".slurm", ".sbatch")
SETTINGS_SUFFIXES = (".yaml", ".yml", ".gin")  # They may name classes, which the code then imports.
_SHELLS = ("sh", "bash", "zsh", "cmd", "powershell", "pwsh")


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
