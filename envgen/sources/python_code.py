"""The dotted names that Python code uses, followed through its import aliases. The code is parsed, never run."""

import ast
import re
import warnings
from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, NamedTuple

MAX_TOKENS = 300_000
# A condition that mentions one of these chooses between versions or systems, so neither branch is sure to run.
_CHOOSING = re.compile(
    r"version|TYPE_CHECKING|hasattr|find_spec|available|installed|platform|\bPY[23]|\b(has|is)_(tf|torch|jax)"
    r"|colab|^False$|^0$",
    re.IGNORECASE,
)
_CAUGHT = re.compile(r"ImportError|ModuleNotFoundError|AttributeError|\b(Base)?Exception")
# The Python that brought each kind of syntax. envgen's own may be too old to parse type parameters.
_SYNTAX = {ast.NamedExpr: "3.8", ast.Match: "3.10"}
_TYPE_PARAMETERS = re.compile(r"(?:class|def) \w+\[\*{0,2}\w.{0,200}\][(:]")
_TYPE_PARAMETERS_PYTHON = "3.12"
_LEAF_FIELDS = {"ctx", "op", "ops", "id", "attr", "arg", "name", "kind", "type_comment", "conversion", "is_async"}


class Mention(NamedTuple):
    """One dotted name in one file. A tuple, for there are many."""

    name: str
    line: int
    is_import: bool
    guarded: bool  # The code goes on without it: it is in a `try`, or behind a test of the version.
    fallback: bool  # It is imported where another import has failed.


class _Alias(NamedTuple):
    target: str
    guarded: bool


@dataclass
class _Function:
    node: Any
    aliases: dict[str, _Alias]
    guarded: bool


def has_too_many_tokens(source: str) -> bool:
    """Whether parsing it would take too much memory: up to a kilobyte for each word."""
    return len(source) > MAX_TOKENS and any(islice(re.finditer(r"\w+|\S", source), MAX_TOKENS, None))


def parse_python(source: str) -> ast.Module:
    """Raises SyntaxError for whatever cannot be parsed."""
    if has_too_many_tokens(source):
        raise SyntaxError(f"it has more than the limit of {MAX_TOKENS} words and signs")
    with warnings.catch_warnings(action="ignore"):  # Old code is full of "\d".
        try:
            return ast.parse(source)
        except (ValueError, RecursionError, MemoryError) as error:
            raise SyntaxError(str(error) or "it is nested too deeply") from None


@dataclass
class Scanner:
    """Scans one file, or the cells of one notebook in their order."""

    mentions: dict[tuple[str, bool, bool], Mention] = field(default_factory=dict)  # The first of each.
    assigned: set[str] = field(default_factory=set)  # Names that the code sets itself: `np.bool = bool`.
    pythons: dict[str, int] = field(default_factory=dict)  # Each that its syntax needs, and the line.
    imported: set[str] = field(default_factory=set)  # Each part of each name that it imports, relative ones too.
    imported_at_once: set[str] = field(default_factory=set)  # Those that it needs in order to be imported itself.
    _aliases: dict[str, _Alias] = field(default_factory=dict)
    _functions: list[_Function] = field(default_factory=list)
    _lines: list[int] | None = None
    _guarded: bool = False
    _fallback: bool = False
    _in_function: bool = False
    _annotations_run: bool = True

    def scan(self, source: str, lines: list[int] | None = None) -> SyntaxError | None:
        """`lines` numbers the source's lines in its file. Where it cannot be parsed, single lines are read."""
        self._lines = lines
        try:
            self._scan_tree(parse_python(source))
        except SyntaxError as error:
            self._scan_lines(source)
            if not _TYPE_PARAMETERS.search(error.text or ""):
                return error
            self.pythons.setdefault(_TYPE_PARAMETERS_PYTHON, self.line_in_file(error.lineno or 1))
        except RecursionError:
            return SyntaxError("it is nested too deeply")
        return None

    def _scan_tree(self, tree: ast.Module) -> None:
        module = self._aliases
        try:
            self._visit_all(tree.body)
            # A function's body runs later, when all that stands around it has been imported.
            self._in_function = True
            while self._functions:
                function = self._functions.pop(0)
                self._aliases, self._guarded = dict(function.aliases), function.guarded
                for argument in _parameters(function.node):
                    self._aliases.pop(argument.arg, None)
                body = function.node.body
                self._visit_all(body if isinstance(body, list) else [body])
        finally:
            self._aliases, self._guarded, self._in_function = module, False, False

    def _scan_lines(self, source: str) -> None:
        """Python 2 differs in few statements, so its imports and names can still be told line by line."""
        without_prose = re.sub(r'(?s)""".*?"""|\'\'\'.*?\'\'\'', lambda text: "\n" * text[0].count("\n"), source)
        previous = ""
        for number, line in enumerate(without_prose.split("\n"), 1):
            code = re.sub(r"\"[^\"]*\"|'[^']*'|#.*", "", line[:2000]).strip()
            self._guarded = previous.startswith(("try", "except"))
            if not code.startswith(("import ", "from ")):
                previous = code or previous
                for dotted in re.findall(r"(?<![\w.])[A-Za-z_]\w*(?:\.\w+)+", code):
                    first, _, rest = dotted.partition(".")
                    if alias := self._aliases.get(first):
                        self._mention(f"{alias.target}.{rest}", number, guarded=alias.guarded)
                continue
            try:
                tree = parse_python(code.replace("(", "").replace(")", "").rstrip(",\\ "))
            except SyntaxError:
                continue
            self._visit_all(ast.increment_lineno(tree, number - 1).body)
        self._guarded = False

    def _mention(self, name: str, line: int, *, is_import: bool = False, guarded: bool = False) -> None:
        guarded = guarded or self._guarded
        if (name, is_import, guarded) not in self.mentions:
            line = self.line_in_file(line)
            self.mentions[name, is_import, guarded] = Mention(name, line, is_import, guarded, self._fallback)

    def line_in_file(self, line: int) -> int:
        return self._lines[min(line, len(self._lines)) - 1] if self._lines else line

    def _new_syntax(self, node: Any) -> None:
        self.pythons.setdefault(_SYNTAX[type(node)], self.line_in_file(node.lineno))
        self._visit_children(node)

    def _note_type_parameters(self, node: Any) -> None:
        if getattr(node, "type_params", None):
            self.pythons.setdefault(_TYPE_PARAMETERS_PYTHON, self.line_in_file(node.lineno))

    def _visit_all(self, nodes: Iterable[Any]) -> None:
        # This loop meets every node, so it is written for speed: ast.NodeVisitor would double the time of a scan.
        for node in nodes:
            kind = type(node)
            if kind is ast.Constant:
                continue
            if kind is ast.Name:
                if node.id in self._aliases and type(node.ctx) is not ast.Load:
                    del self._aliases[node.id]
            elif visit := _VISITORS.get(kind):
                visit(self, node)
            else:
                self._visit_children(node)

    def _visit_children(self, node: Any) -> None:
        for name in _CHILD_FIELDS.get(type(node), ()):
            if child := getattr(node, name):
                self._visit_all(child if type(child) is list else (child,))

    def _visit_guarded(self, nodes: Iterable[Any], *, guarded: bool, fallback: bool = False) -> None:
        before = self._guarded, self._fallback
        self._fallback = fallback and not self._guarded
        self._guarded = self._guarded or guarded
        self._visit_all(nodes)
        self._guarded, self._fallback = before

    def _resolve(self, node: Any) -> _Alias | None:
        """What `a.b.c` stands for, where `a` was imported."""
        rest = ""
        while type(node) is ast.Attribute:
            rest = f".{node.attr}{rest}"
            node = node.value
        if type(node) is not ast.Name:
            self._visit_all((node,))
            return None
        alias = self._aliases.get(node.id)
        return alias and _Alias(alias.target + rest, alias.guarded)

    def _attribute(self, node: ast.Attribute) -> None:
        if alias := self._resolve(node):
            if type(node.ctx) is ast.Load:
                self._mention(alias.target, node.lineno, guarded=alias.guarded)
            else:
                self.assigned.add(alias.target)

    def _assign(self, node: ast.Assign) -> None:
        self._visit_all((node.value,))
        target = node.targets[0]
        # `tf = tensorflow.compat.v1` makes an alias, as an import does.
        alias = self._resolve(node.value) if type(node.value) is ast.Attribute else None
        self._visit_all(node.targets)
        if alias and type(target) is ast.Name:
            self._aliases[target.id] = _Alias(alias.target, alias.guarded or self._guarded)

    def _annotated_assign(self, node: ast.AnnAssign) -> None:
        is_evaluated = self._annotations_run and not self._in_function
        self._visit_all(filter(None, [node.value, is_evaluated and node.annotation, node.target]))

    def _import(self, node: ast.Import) -> None:
        for item in node.names:
            self._mention(item.name, node.lineno, is_import=True)
            self._note_import(item.name.split("."))
            top = item.name.partition(".")[0]
            self._aliases[item.asname or top] = _Alias(item.name if item.asname else top, self._guarded)

    def _import_from(self, node: ast.ImportFrom) -> None:
        for item in node.names:
            self._note_import([*(node.module or "").split("."), item.name])
            if (node.module, item.name) == ("__future__", "annotations"):
                self._annotations_run = False
            if node.level or not node.module:
                self._aliases.pop(item.asname or item.name, None)
            elif item.name == "*":
                self._mention(node.module, node.lineno, is_import=True)
            else:
                self._mention(f"{node.module}.{item.name}", node.lineno, is_import=True)
                self._aliases[item.asname or item.name] = _Alias(f"{node.module}.{item.name}", self._guarded)

    def _note_import(self, parts: list[str]) -> None:
        self.imported.update(parts)
        if not (self._in_function or self._guarded):
            self.imported_at_once.update(parts)

    def _function(self, node: Any) -> None:
        self._note_type_parameters(node)
        self._visit_all([*node.args.defaults, *node.args.kw_defaults, *getattr(node, "decorator_list", ())])
        if self._annotations_run and type(node) is not ast.Lambda:
            self._visit_all(filter(None, [node.returns, *(argument.annotation for argument in _parameters(node))]))
        self._functions.append(_Function(node, self._aliases, self._guarded))
        self._aliases.pop(getattr(node, "name", ""), None)

    def _class(self, node: ast.ClassDef) -> None:
        self._note_type_parameters(node)
        self._visit_all([*node.decorator_list, *node.bases, *node.keywords])
        outer, waiting = self._aliases, len(self._functions)
        self._aliases = dict(outer)
        self._visit_all(node.body)
        for method in self._functions[waiting:]:
            method.aliases = outer  # A method does not see the names of its class's body.
        self._aliases = outer
        outer.pop(node.name, None)

    def _comprehension(self, node: Any) -> None:
        outer = self._aliases
        self._aliases = dict(outer)
        for generator in node.generators:
            self._visit_all([generator.iter, generator.target, *generator.ifs])
        self._visit_all([node.key, node.value] if type(node) is ast.DictComp else [node.elt])
        self._aliases = outer

    def _try(self, node: ast.Try) -> None:
        recovers = any(map(_recovers, node.handlers))
        self._visit_guarded(node.body, guarded=recovers)
        self._visit_guarded(node.orelse, guarded=recovers)
        for handler in node.handlers:
            self._visit_guarded(handler.body, guarded=True, fallback=True)
        self._visit_all(node.finalbody)

    def _with(self, node: ast.With) -> None:
        self._visit_all(node.items)
        call = node.items[0].context_expr
        suppresses = type(call) is ast.Call and "suppress" in _words(call.func) and _CAUGHT.search(_words(call))
        self._visit_guarded(node.body, guarded=bool(suppresses))

    def _if(self, node: Any) -> None:
        self._visit_all((node.test,))
        branches = [*node.body, *node.orelse] if type(node) is ast.If else [node.body, node.orelse]
        before, waiting = len(self.mentions), len(self._functions)
        self._visit_all(branches)
        # Reading the condition is slow, and matters only where the branches have named something new.
        is_new = len(self.mentions) > before or len(self._functions) > waiting
        if not is_new or self._guarded or not _CHOOSING.search(_words(node.test)):
            return
        del self._functions[waiting:]
        while len(self.mentions) > before:
            self.mentions.popitem()
        self._visit_guarded(branches, guarded=True)


def _parameters(function: Any) -> list[ast.arg]:
    arguments = function.args
    starred = filter(None, [arguments.vararg, arguments.kwarg])
    return [*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs, *starred]


def _recovers(handler: ast.ExceptHandler) -> bool:
    """Whether the code goes on after a missing module or name."""
    if handler.type and not _CAUGHT.search(_words(handler.type)):
        return False
    last = handler.body[-1]
    exits = type(last) is ast.Expr and type(last.value) is ast.Call and _words(last.value.func).startswith("exit")
    return type(last) is not ast.Raise and not exits


def _words(expression: ast.AST) -> str:
    """The names and constants in an expression."""
    words = []
    for node in ast.walk(expression):
        if isinstance(node, ast.Name):
            words.append(node.id)
        elif isinstance(node, ast.Attribute):
            words.append(node.attr)
        elif isinstance(node, ast.Constant) and not isinstance(node.value, int | bytes):
            words.append(str(node.value))
        elif isinstance(node, ast.Constant) and not node.value:
            words.append("False")
    return " ".join(words)


def _child_fields() -> dict[type, tuple[str, ...]]:
    """For each kind of node, the fields that hold other nodes."""
    kinds = [kind for kind in vars(ast).values() if isinstance(kind, type) and issubclass(kind, ast.AST)]
    return {kind: tuple(name for name in kind._fields if name not in _LEAF_FIELDS) for kind in kinds}


_CHILD_FIELDS = _child_fields()
_VISITORS: dict[type, Any] = {
    ast.Attribute: Scanner._attribute,
    ast.Assign: Scanner._assign,
    ast.AnnAssign: Scanner._annotated_assign,
    ast.Import: Scanner._import,
    ast.ImportFrom: Scanner._import_from,
    ast.ClassDef: Scanner._class,
    ast.Try: Scanner._try,
    ast.With: Scanner._with,
    **dict.fromkeys(_SYNTAX, Scanner._new_syntax),
    **dict.fromkeys([ast.If, ast.IfExp], Scanner._if),
    **dict.fromkeys([ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda], Scanner._function),
    **dict.fromkeys([ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp], Scanner._comprehension),
}
