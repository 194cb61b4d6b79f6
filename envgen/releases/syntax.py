"""Small steps on Python's syntax tree, for `outline` and `needs`."""

import ast
import threading
import warnings
from collections.abc import Iterator

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# What parsing, or walking the tree, raises for a file of another Python or one that is nested too deeply.
NOT_PARSED = (SyntaxError, ValueError, RecursionError, MemoryError)
_PARSING = threading.Lock()  # Neither the parser nor the filter of warnings is safe in threads.


def parse(source: bytes | str) -> ast.Module:
    with _PARSING, warnings.catch_warnings(action="ignore"):
        return ast.parse(source)


def dotted(node: object) -> str:
    """`a.b.c` as text. Empty for any other expression."""
    if isinstance(node, ast.Attribute) and (owner := dotted(node.value)):
        return f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def source_of(node: ast.ImportFrom, package: str) -> str:
    """The full name of the module that a `from` statement in that package names."""
    if not node.level:
        return node.module or ""
    parts = package.split(".")
    return ".".join(filter(None, [*parts[: len(parts) - node.level + 1], node.module]))


def inner_statements(node: ast.stmt) -> Iterator[ast.stmt]:
    """Those of all its branches."""
    for part in ("body", "handlers", "cases", "orelse", "finalbody"):
        for inner in getattr(node, part, []):
            if isinstance(inner, ast.stmt):
                yield inner
            else:
                yield from inner.body
