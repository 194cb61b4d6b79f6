"""What the files of the project that failed add to its traceback. They are read, and never run."""

import ast
import contextlib
import warnings
from pathlib import Path

from envgen.diagnose.doctor.failure import Frame

MAX_DEPTH = 3  # Of the folders in which a missing module is looked for.


class ProjectFiles:
    def __init__(self, directory: Path) -> None:
        self.directory = directory.resolve()

    def path_of(self, frame: Frame) -> Path | None:
        """Relative to the project. None for a file that is not the project's."""
        with contextlib.suppress(OSError, ValueError):  # A log may hold any text as a path.
            path = (self.directory / frame.path).resolve()
            if not frame.package and path.is_file():
                return path.relative_to(self.directory)
        return None

    def imports_of(self, frame: Frame) -> dict[str, str]:
        """The dotted name behind each name that the frame's file imports. Empty if the file cannot be read."""
        if not frame.path.endswith(".py"):
            return {}
        try:
            with warnings.catch_warnings(action="ignore"):
                tree = ast.parse((self.directory / frame.path).read_bytes())
        except (OSError, SyntaxError, ValueError, RecursionError):
            return {}
        imports = {}
        for node in ast.walk(tree):
            if isinstance(node, ast.Import):
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    imports[alias.asname or top] = alias.name if alias.asname else top
            elif isinstance(node, ast.ImportFrom) and not node.level:
                for alias in node.names:
                    imports[alias.asname or alias.name] = f"{node.module}.{alias.name}"
        return imports

    def folder_with(self, module: str) -> str | None:
        """The folder that holds a top-level module, relative to the project. None if no single folder is nearest."""
        for depth in range(MAX_DEPTH):
            above = "[!.]*/" * depth
            # A folder with no __init__.py is a package too, but only at the top is that likely to be meant.
            inner = "__init__.py" if depth else "*.py"
            files = list(self.directory.glob(f"{above}{module}.py"))
            packages = [path.parent for path in self.directory.glob(f"{above}{module}/{inner}")]
            folders = {path.parent for path in files + packages}
            # On the search path, the inside of a package would hide installed modules of the same names.
            folders = {folder for folder in folders if not depth or not (folder / "__init__.py").exists()}
            if len(folders) == 1:
                return folders.pop().relative_to(self.directory).as_posix()
            if folders:
                return None
        return None
