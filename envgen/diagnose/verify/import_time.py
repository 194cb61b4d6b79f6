"""The imports that run when a file is imported, and which of them stop it if they fail.

A file is reduced to its imports and the `try` and `if` around them. That outline is then followed with the probe's
results, as Python would follow it.
"""

import ast
from collections.abc import Callable, Iterator
from pathlib import Path

from envgen.diagnose.verify.probing import Step
from envgen.model.findings import Evidence
from envgen.model.records import frozen

_EXITS = ("exit", "sys.exit", "quit")


@frozen()
class Import:
    """One name of one import statement."""

    module: str  # A relative one starts with its dots.
    name: str  # What `from` takes from it, or "*". Empty for a plain import.
    evidence: Evidence

    @property
    def dotted(self) -> str:
        if self.name in ("", "*"):
            return self.module
        return self.module + self.name if self.module.endswith(".") else f"{self.module}.{self.name}"

    @property
    def statement(self) -> str:
        return f"from {self.module} import {self.name}" if self.name else f"import {self.module}"


@frozen()
class Try:
    body: "Outline"
    handlers: "list[tuple[set[str], Outline]]"  # Each with the names of the exceptions that it catches.
    otherwise: "Outline"


@frozen()
class If:
    """An `if`, whose condition is the project's code and so is not evaluated."""

    branches: "tuple[Outline, Outline]"


class GiveUp:
    """A `raise`, or a call that ends the program."""


Outline = list[Import | Try | If | GiveUp]
FailureOf = Callable[[Import], Step | None]


def outline_of(path: Path, statements: list[ast.stmt]) -> Outline:
    outline: Outline = []
    for node in statements:
        if isinstance(node, ast.Import | ast.ImportFrom):
            outline += _imports(path, node)
        elif isinstance(node, ast.Try):
            handlers = [(_names_in(handler.type), outline_of(path, handler.body)) for handler in node.handlers]
            outline.append(Try(outline_of(path, node.body), handlers, outline_of(path, node.orelse)))
            outline += outline_of(path, node.finalbody)
        elif isinstance(node, ast.If):
            outline.append(If((outline_of(path, node.body), outline_of(path, node.orelse))))
        elif isinstance(node, ast.With) and "suppress" in _names_in(node.items[0].context_expr):
            outline.append(Try(outline_of(path, node.body), [(_names_in(node.items[0].context_expr), [])], []))
        elif isinstance(node, ast.With | ast.ClassDef):
            outline += outline_of(path, node.body)
        elif isinstance(node, ast.Raise) or _is_exit(node):
            outline.append(GiveUp())
    return outline


def _imports(path: Path, node: ast.Import | ast.ImportFrom) -> list[Import]:
    evidence = Evidence(str(path), node.lineno, ast.unparse(node))
    if isinstance(node, ast.Import):
        return [Import(item.name, "", evidence) for item in node.names]
    module = "." * node.level + (node.module or "")
    return [Import(module, item.name, evidence) for item in node.names if module != "__future__"]


def _names_in(expression: ast.expr | None) -> set[str]:
    if not expression:
        return {"BaseException"}
    return {node.id for node in ast.walk(expression) if isinstance(node, ast.Name)}


def _is_exit(node: ast.stmt) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Call) and ast.unparse(node.value.func) in _EXITS


def imports_in(outline: Outline) -> Iterator[Import]:
    for step in outline:
        if isinstance(step, Import):
            yield step
        elif isinstance(step, Try):
            for part in (step.body, *(handler for _, handler in step.handlers), step.otherwise):
                yield from imports_in(part)
        elif isinstance(step, If):
            for branch in step.branches:
                yield from imports_in(branch)


def fatal_imports(outline: Outline, failure_of: FailureOf) -> list[Import]:
    """Those that the file cannot get past: the first, and those that would follow once that is fixed."""
    fatal = []
    for step in outline:
        if isinstance(step, Import) and failure_of(step):
            fatal.append(step)
        elif isinstance(step, Try):
            fatal += _fatal_in_try(step, failure_of)
        elif isinstance(step, If):
            in_each = [fatal_imports(branch, failure_of) for branch in step.branches]
            fatal += [item for failed in in_each for item in failed] if all(in_each) else []
    return fatal


def _fatal_in_try(attempt: Try, failure_of: FailureOf) -> list[Import]:
    failed = fatal_imports(attempt.body, failure_of)
    if not failed:
        return fatal_imports(attempt.otherwise, failure_of)
    raised = set((failure_of(failed[0]) or {})["kinds"])
    handler = next((handler for caught, handler in attempt.handlers if caught & raised), None)
    if handler is None or any(isinstance(step, GiveUp) for step in handler):
        return failed
    fallbacks = fatal_imports(handler, failure_of)
    return [*failed, *fallbacks] if fallbacks else []
