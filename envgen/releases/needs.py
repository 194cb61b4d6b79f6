"""What one Python file needs of other modules when it is imported."""

import ast
import re
from collections.abc import Iterator

from envgen.releases.syntax import DEFINITIONS, NOT_PARSED, dotted, inner_statements, parse, source_of

_TEXT_OR_COMMENT = re.compile(
    r"""\#[^\n]*+
      | "{3}(?:[^"\\]++|\\.|"(?!""))*+"{3} | '{3}(?:[^'\\]++|\\.|'(?!''))*+'{3}
      | "(?:[^"\\\n]++|\\.)*+" | '(?:[^'\\\n]++|\\.)*+'""",
    re.VERBOSE | re.DOTALL,
)
_LINE_END_IN_TEXT = "\0"  # Keeps a text on one line for a while, so that indentation alone shows where a body ends.
_FUNCTION = re.compile(
    r"(?P<head>\n(?P<indent> {0,4})def (?s:.){1,4000}?: *)(?P<body>(?:\n(?P=indent) [^\n]*+|\n *(?=\n))++)"
)


def needs_of(source: bytes, package: str) -> dict[str, int]:
    """The names that importing a file in that package always reads, with their lines. Empty if it cannot be parsed.

    A colon follows the part that must be a module.
    """
    text = source.decode("utf-8-sig", errors="replace").replace("\r\n", "\n")
    try:
        try:
            tree = parse(_shortened(text))
        except SyntaxError:
            tree = parse(source)
        return _NeedsReader(
            package, annotations_run=not re.search(r"from __future__ import[^\n]*annotations", text)
        ).read(tree)
    except NOT_PARSED:
        return {}


def _shortened(text: str) -> str:
    """The same lines without texts and the bodies of functions. It takes a fraction of the time to parse."""

    def without_text(match: re.Match[str]) -> str:
        return "" if match[0][0] == "#" else "'''" + _LINE_END_IN_TEXT * match[0].count("\n") + "'''"

    def without_body(match: re.Match[str]) -> str:
        return match["head"] + " pass" + "\n" * (match["body"].count("\n") + match["body"].count(_LINE_END_IN_TEXT))

    return _FUNCTION.sub(without_body, _TEXT_OR_COMMENT.sub(without_text, text)).replace(_LINE_END_IN_TEXT, "\n")


class _NeedsReader:
    def __init__(self, package: str, *, annotations_run: bool) -> None:
        self.package, self.annotations_run = package, annotations_run
        self.needs: dict[str, int] = {}
        self.aliases: dict[str, str] = {}  # Names that certainly stand for what was imported.
        self.patched: set[str] = set()  # Attributes of other modules that this file sets.

    def read(self, tree: ast.Module) -> dict[str, int]:
        for statement in tree.body:
            self._note_needs(statement)
        return self.needs

    def _note_needs(self, node: ast.stmt) -> None:
        """Looks only at what always runs: nothing under `if`, `try` or `with`, and no function's body."""
        needs = self.needs
        match node:
            case ast.Import():
                for alias in node.names:
                    needs.setdefault(f"{alias.name}:", node.lineno)
                    top = alias.name.partition(".")[0]
                    self.aliases[alias.asname or top] = alias.name if alias.asname else top
                return
            case ast.ImportFrom():
                source = source_of(node, self.package)
                for alias in node.names:
                    needs.setdefault(f"{source}:{alias.name.strip('*')}", node.lineno)
                    self.aliases[alias.asname or alias.name] = f"{source}.{alias.name}"
                return
        for expression in self._evaluated(node):
            for name in _attributes_in(expression):
                first, _, rest = name.partition(".")
                if first in self.aliases and name not in self.patched:
                    needs.setdefault(f"{self.aliases[first]}.{rest}", expression.lineno)
        self._forget_rebound(node)

    def _forget_rebound(self, node: ast.stmt) -> None:
        if isinstance(node, DEFINITIONS):
            self.aliases.pop(node.name, None)
            return
        for target in [*getattr(node, "targets", []), *getattr(node, "names", [])]:
            name = (target.asname or target.name) if isinstance(target, ast.alias) else dotted(target)
            self.aliases.pop(name, None)
            self.patched.add(name)
        for statement in inner_statements(node):
            self._forget_rebound(statement)

    def _evaluated(self, node: ast.stmt) -> list[ast.expr]:
        found: list[ast.expr | None] = []
        annotations: list[ast.expr | None] = []
        match node:
            case ast.Assign() | ast.AugAssign() | ast.Expr():
                found = [node.value]
            case ast.AnnAssign():
                found, annotations = [node.value], [node.annotation]
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                found = [*node.decorator_list, *node.args.defaults, *node.args.kw_defaults]
                annotations = [node.returns, *(arg.annotation for arg in node.args.args + node.args.kwonlyargs)]
            case ast.ClassDef():
                found = [*node.decorator_list, *node.bases]
                for statement in node.body:
                    found += self._evaluated(statement)
        if self.annotations_run:
            found += annotations
        return [expression for expression in found if expression]


def _attributes_in(node: ast.AST) -> Iterator[str]:
    """The dotted names that evaluating an expression always reads."""
    if isinstance(node, ast.Attribute) and (name := dotted(node)):
        yield name
    elif not isinstance(node, ast.Constant | ast.Name | ast.Lambda | ast.IfExp | ast.BoolOp) and not hasattr(
        node, "generators"
    ):
        for child in ast.iter_child_nodes(node):
            yield from _attributes_in(child)
