"""The outline of one Python file: the names that it binds.

Only a missing name leads to a bound. So wherever a file may bind more than its text shows, the outline says so.
"""

import ast
import re
from dataclasses import dataclass, field

from envgen.releases.syntax import DEFINITIONS, NOT_PARSED, dotted, inner_statements, parse, source_of

_COLLECTIONS = (ast.Dict, ast.List, ast.Set, ast.Tuple)
# Ways to bind a name that is computed.
_COMPUTED = re.compile(
    r"(?<![\w.])(globals|locals|vars)\(\)(\[[^\n]*\] *=[^=]|\.update|\.setdefault| *[,)\n])|(?<![\w.])exec\("
    r"|modules(\[__name__\]|\.get\(__name__\))(?! *=[^=])|import_module\(__name__\)"
    r"|\._convert_?\(|@(enum\.)?global_enum"
)
_SIGNS_OF_COMPUTING = (
    "als()",
    "vars()",
    "exec(",
    "[__name__]",
    "get(__name__)",
    "module(__name__)",
    "._convert",
    "global_enum",
)
_CHANGES_PATH = re.compile(r"__path__ *(\+?=[^=]|\.(append|insert|extend))|declare_namespace")
_REGISTERS_MODULES = re.compile(r"modules(\[(?!__name__\])[^\n]*\] *=[^=]|\.setdefault|\.update)")


@dataclass
class Class:
    members: set[str]
    bases: list[str]  # Dotted names, as the file spells them.
    is_open: bool  # It may have members that its text does not show.


@dataclass
class Outline:
    defined: set[str] = field(default_factory=set)
    imported: dict[str, list[str]] = field(default_factory=dict)  # With the full dotted names that each may stand for.
    classes: dict[str, Class] = field(default_factory=dict)
    stars: list[str] = field(default_factory=list)  # The modules of `from ... import *`.
    exported: set[str] | None = None  # __all__, where it is written out in full.
    possible: set[str] = field(default_factory=set)  # Names that it may have or not.
    is_open: bool = False  # It may have any name.
    is_lazy: bool = False  # It imports names when they are asked for.
    uses_stub: bool = False  # Its lazy loader takes the names from the .pyi file.
    changes_path: bool = False  # It may have any submodule.
    adds_finder: bool = False  # An import statement may find any submodule.
    registers_modules: bool = False  # It may have submodules that are not files, among `possible`.


def outline_of(source: bytes, module: str, is_package: bool, is_stub: bool = False) -> Outline:
    """A file that this Python cannot parse may hold anything."""
    try:
        tree = parse(source)
        package = module if is_package else module.rpartition(".")[0]
        return _OutlineReader(source.decode(errors="replace"), tree, package, is_stub).read()
    except NOT_PARSED:
        return Outline(is_open=True, changes_path=True)


def defined_in(source: bytes) -> set[str]:
    """A quick reading, for the thousand files behind one lazy `import *`: its __all__, or else what it defines."""
    source = b"\n" + source
    start = source.find(b"\n__all__ = [")
    if start >= 0 and source.count(b"__all__") == 1:
        names = re.findall(rb"\w+", source[start : source.find(b"]", start)])
    else:
        names = re.findall(rb"\n(?:class |def |(?=\w+ *[:=]))(\w+)", source)
    return {name.decode() for name in names}


def keywords_of(source: bytes, path: list[str]) -> set[str] | None:
    """Those of a function, a method or a class's __init__, with "**" if it takes any. None if it is not found."""
    try:
        node: ast.Module | ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef = parse(source)
    except NOT_PARSED:
        return None
    for name in [*path, "__init__"]:
        if isinstance(node, (ast.Module, ast.ClassDef)):
            definitions = [inner for inner in node.body if isinstance(inner, DEFINITIONS) and inner.name == name]
            if not definitions:
                return None
            node = definitions[-1]  # Overloads come before it.
    if isinstance(node, (ast.Module, ast.ClassDef)):
        return None
    keywords = {argument.arg for argument in node.args.args + node.args.kwonlyargs}
    return keywords | {"**"} if node.args.kwarg else keywords


class _OutlineReader:
    def __init__(self, text: str, tree: ast.Module, package: str, is_stub: bool) -> None:
        self.text, self.tree, self.package, self.is_stub = text, tree, package, is_stub
        self.outline = Outline()
        self.tables: dict[str, ast.expr] = {}  # Variables that hold a dict, list, set or tuple that is written out.
        self.for_type_checkers = Outline()
        self.hooks: list[ast.stmt] = []  # The statements that make __getattr__, or that replace the module.
        self.is_all_computed = False

    def read(self) -> Outline:
        outline = self.outline
        for statement in self.tree.body:
            self._bind(statement, outline, is_certain=True)
        # A function may add to it too, as a decorator named `export` does.
        if self.is_all_computed or re.search(r"__all__\.\w+\(|@(\w+\.)*_?(export|public)\b", self.text):
            outline.exported = None
        for names in re.findall(r"\bglobal ([\w, ]+)", self.text):
            outline.possible.update(re.findall(r"\w+", names))
        for hook in self.hooks:
            self._read_hook(hook)
        self._read_computed_names()
        self._add_typed_names()
        outline.changes_path = bool(_CHANGES_PATH.search(self.text))
        outline.adds_finder = "meta_path" in self.text
        if outline.adds_finder or _REGISTERS_MODULES.search(self.text):
            outline.registers_modules = True
            outline.possible |= self._quoted_words()
        return outline

    # What the file binds.

    def _bind(self, node: ast.stmt, into: Outline, is_certain: bool = False) -> None:
        match node:
            case ast.FunctionDef(name="__getattr__") if into is self.outline:
                self.hooks.append(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                into.defined.add(node.name)
            case ast.ClassDef():
                is_second = node.name in into.defined
                into.defined.add(node.name)
                into.classes[node.name] = self._class(node)
                into.classes[node.name].is_open |= is_second
            case ast.Import():
                for alias in node.names:
                    top = alias.name.partition(".")[0]
                    into.imported.setdefault(alias.asname or top, []).append(alias.name if alias.asname else top)
            case ast.ImportFrom():
                source = source_of(node, self.package)
                for alias in node.names:
                    name = alias.asname or alias.name
                    if name == "*":
                        into.stars.append(source)
                    else:
                        into.imported.setdefault(name, []).append(f"{source}.{alias.name}")
                    into.is_open |= name == "__getattr__"
                    self.is_all_computed |= name == "__all__"
            case ast.Delete() if is_certain:
                for name in map(dotted, node.targets):
                    into.defined.discard(name)
                    into.imported.pop(name, None)
            case ast.If() if dotted(node.test).endswith("TYPE_CHECKING") and not self.is_stub:
                for statement in node.body:
                    self._bind(statement, self.for_type_checkers)
                for statement in node.orelse:
                    self._bind(statement, into)
            case ast.Try() if into is self.for_type_checkers:
                # The handlers hold stand-ins for a missing optional dependency, and may be out of date.
                for statement in node.body + node.orelse:
                    self._bind(statement, into)
            case ast.AnnAssign(value=None) if not self.is_stub:
                into.possible.add(dotted(node.target))
            case _:
                self._bind_variables(node, into)
                for statement in inner_statements(node):
                    self._bind(statement, into)

    def _bind_variables(self, node: ast.stmt, into: Outline) -> None:
        targets: list[ast.expr] = []
        match node:
            case ast.Assign():
                targets = node.targets
            case ast.AnnAssign() | ast.AugAssign() | ast.For():
                targets = [node.target]
            case ast.With():
                targets = [item.optional_vars for item in node.items if item.optional_vars]
            case _ if type(node).__name__ == "TypeAlias":
                targets = [node.name]  # type: ignore[attr-defined]
        value = getattr(node, "value", None)
        names = set()
        for target in targets:
            if isinstance(target, ast.Subscript) and ast.unparse(target).endswith("modules[__name__]"):
                self.hooks.append(node)
            for inner in ast.walk(target):
                if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                    names.add(inner.id)
        into.defined |= names
        if "__getattr__" in names:
            self.hooks.append(node)
        if isinstance(value, _COLLECTIONS):
            self.tables |= dict.fromkeys(names, value)
        if "__all__" in names:
            listed = getattr(value, "elts", None)
            if listed is not None and all(isinstance(item, ast.Constant) for item in listed):
                into.exported = (into.exported or set()) | {item.value for item in listed}
            else:
                self.is_all_computed = True

    def _class(self, node: ast.ClassDef) -> Class:
        body = Outline()
        for statement in node.body:
            if isinstance(statement, ast.AnnAssign):
                body.defined.add(dotted(statement.target))
            elif isinstance(statement, DEFINITIONS):
                body.defined.add(statement.name)
            else:
                for inner in ast.walk(statement):
                    if isinstance(inner, ast.Name) and isinstance(inner.ctx, ast.Store):
                        body.defined.add(inner.id)
                    elif isinstance(inner, (*DEFINITIONS, ast.alias)):
                        body.defined.add(getattr(inner, "asname", None) or inner.name)
        bases = [dotted(base.value if isinstance(base, ast.Subscript) else base) for base in node.bases]
        is_decorated = any("dataclass" not in ast.unparse(decorator) for decorator in node.decorator_list)
        has_hook = bool(body.defined & {"__getattr__", "__getattribute__", "__slots__"})
        return Class(body.defined, bases, is_open=is_decorated or has_hook or bool(node.keywords) or self.is_stub)

    # What it may bind besides.

    def _read_hook(self, hook: ast.stmt) -> None:
        """A __getattr__ or a lazy module either serves the names of a table in this file, or may serve any."""
        outline = self.outline
        outline.is_lazy = True
        if isinstance(hook, ast.FunctionDef):
            outline.possible |= self._quoted_words()
            outline.is_open |= (
                self.is_stub or not hook.args.args or not self._read_getattr(hook.body, hook.args.args[0].arg)
            )
            return
        call = getattr(hook, "value", None)
        if not isinstance(call, ast.Call):
            outline.is_open = True
        elif dotted(call.func).endswith("attach_stub"):
            outline.uses_stub = True
        elif "import_structure" in ast.unparse(call) or any(map(self._is_table, _arguments(call))):
            outline.defined |= self._names_in_tables()
        else:
            outline.is_open = True

    def _is_table(self, node: ast.expr) -> bool:
        return isinstance(node, _COLLECTIONS) or dotted(node) in self.tables

    def _read_getattr(self, statements: list[ast.stmt], parameter: str) -> bool:
        """Notes the names that a __getattr__ serves. Returns whether it serves only names that this file spells."""
        is_closed = True
        for position, statement in enumerate(statements):
            if isinstance(statement, ast.Return):
                return False
            inner = list(inner_statements(statement))
            if isinstance(statement, ast.If):
                accepted = self._compared_with(statement.test, parameter, (ast.Eq, ast.In))
                required = self._compared_with(statement.test, parameter, (ast.NotEq, ast.NotIn))
                if accepted is not None:
                    self._note_served(accepted, statement.body)
                    inner = statement.orelse
                elif required is not None and isinstance(statement.body[-1], ast.Raise):
                    self._note_served(required, statements[position + 1 :])
                    return self._read_getattr(statement.body, parameter) and is_closed
            is_closed &= self._read_getattr(inner, parameter)
        return is_closed

    def _compared_with(self, test: ast.expr, parameter: str, operators: tuple[type, ...]) -> set[str] | None:
        """The names of a test such as `name in ("a", "b")`. None for any other test."""
        match test:
            case ast.Compare(left=ast.Name(id=left), ops=[operator], comparators=[right]):
                if left != parameter or not isinstance(operator, operators):
                    return None
                right = self.tables.get(dotted(right), right)
                items = getattr(right, "keys", getattr(right, "elts", [right]))
                if all(isinstance(item, ast.Constant) for item in items):
                    return {str(item.value) for item in items}
            case ast.BoolOp(op=ast.Or()) if ast.Eq in operators:
                parts = [self._compared_with(value, parameter, operators) for value in test.values]
                if None not in parts:
                    return set().union(*filter(None, parts))
        return None

    def _note_served(self, names: set[str], branch: list[ast.stmt]) -> None:
        """A branch that may raise is often there only to explain that a name is gone."""
        kinds = {type(node) for statement in branch for node in ast.walk(statement)}
        if ast.Return in kinds and ast.Raise not in kinds:
            self.outline.defined |= names

    def _names_in_tables(self) -> set[str]:
        names: set[str] = set()
        for node in ast.walk(self.tree):
            items: list[ast.expr | None] = []
            match node:
                case ast.List() | ast.Set() | ast.Tuple():
                    items += node.elts
                case ast.Call(func=ast.Attribute(attr="append")):
                    items += node.args
                case ast.Subscript(ctx=ast.Store()):
                    items.append(node.slice)
                case ast.Dict():
                    items += [key for key, value in zip(node.keys, node.values, strict=True) if not _only_raises(value)]
            names.update(str(item.value) for item in items if isinstance(item, ast.Constant))
        return set(filter(str.isidentifier, names))

    def _read_computed_names(self) -> None:
        outline = self.outline
        if outline.classes:
            assigned = set(re.findall(r"\.(\w+)(?= *(?:,[\w., ]*|:[^=\n]+)?=[^=])", self.text))
            sets_any = "setattr(" in self.text or "__dict__" in self.text
            for defined in outline.classes.values():
                defined.members |= assigned
                defined.is_open |= sets_any
        if not any(word in self.text for word in _SIGNS_OF_COMPUTING):  # The pattern is slow.
            return
        harmless = [hook for hook in self.hooks if isinstance(hook, ast.FunctionDef)]  # They store what they serve.
        loops = [node for node in self.tree.body if isinstance(node, ast.For) and self._loops_over_own_names(node)]
        for match in _COMPUTED.finditer(self.text):
            line_start = self.text.rfind("\n", 0, match.start()) + 1
            line = self.text.count("\n", 0, line_start) + 1
            before = self.text[line_start : match.start()]
            if re.search(r"#|>>>|__import__\(| in $", before):
                continue
            if any(node.lineno <= line <= (node.end_lineno or 0) for node in harmless):
                continue
            # The loop may follow a line such as `module = sys.modules[__name__]`.
            if any(node.lineno - 1 <= line <= (node.end_lineno or 0) for node in loops):
                outline.possible |= set(re.findall(r"\w+", self.text))
            else:
                outline.is_open = True

    def _loops_over_own_names(self, loop: ast.For) -> bool:
        """Whether a loop binds only names that this file spells, such as the members of its enums."""
        items = getattr(loop.iter, "elts", [loop.iter])
        is_own = all(isinstance(item, ast.Constant) or dotted(item) in self.outline.classes for item in items)
        builds_names = any(isinstance(node, ast.JoinedStr | ast.BinOp) for node in ast.walk(loop))
        calls = {dotted(node.func) for node in ast.walk(loop) if isinstance(node, ast.Call)}
        return is_own and not builds_names and calls <= {"setattr", "getattr", "globals"}

    def _add_typed_names(self) -> None:
        """A lazy module serves what it shows to type checkers. In another module those names may not exist."""
        outline, typed = self.outline, self.for_type_checkers
        if outline.is_lazy:
            outline.stars += typed.stars
            outline.imported = typed.imported | outline.imported
        outline.possible |= typed.defined | typed.possible | typed.imported.keys()

    def _quoted_words(self) -> set[str]:
        return set(re.findall(r"""(?<=["'.])\w+(?=["'])""", self.text))


def _arguments(call: ast.Call) -> list[ast.expr]:
    return [*call.args, *(keyword.value for keyword in call.keywords)]


def _only_raises(entry: ast.expr) -> bool:
    """In a table of deprecations, `("message", None)` stands for a name that is gone."""
    match entry:
        case ast.Tuple(elts=[_, ast.Constant(value=None)]):
            return True
    return False
