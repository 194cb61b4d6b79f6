"""setup.cfg, and setup.py, which is parsed and never run."""

import ast
import configparser
import re
from collections.abc import Sequence

from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.versions import requirement_name
from envgen.sources.document import Document, logical_lines, quoted
from envgen.sources.python_code import MAX_TOKENS, has_too_many_tokens, parse_python
from envgen.sources.readers.requirements import include, read_pip_line, read_pip_option


def read_setup_cfg(document: Document) -> None:
    parser = configparser.ConfigParser(interpolation=None)
    try:
        parser.read_string(document.text, source=document.path.name)
    except configparser.Error as error:
        raise document.mistake(f"not a valid setup.cfg: {quoted(' '.join(error.message.split()))}") from None
    document.listing.project_name = requirement_name(parser.get("metadata", "name", fallback=""))
    if python := parser.get("options", "python_requires", fallback=""):
        document.add_python(python, document.evidence_for("python_requires"))
    _read_cfg_list(document, parser.get("options", "install_requires", fallback=""), "install_requires", "")
    for link in parser.get("options", "dependency_links", fallback="").split():
        _read_dependency_link(document, link, document.line_at(document.locate(link)))
    if parser.has_section("options.extras_require"):
        for group, value in parser.items("options.extras_require"):
            _read_cfg_list(document, value, "[options.extras_require]", group)


def _read_cfg_list(document: Document, value: str, key: str, group: str) -> None:
    position = document.locate(key)
    for _, line in logical_lines(value):
        position = document.locate(line, position)
        evidence = document.evidence(document.line_at(position), line)
        if not line.startswith("file:"):
            read_pip_line(document, line, evidence, group)
        elif group:
            document.leave_out(f"optional, in `{group}`", line, evidence)
        else:
            for file in line.removeprefix("file:").split(","):
                include(document, file.strip(), evidence)


def read_setup_py(document: Document) -> None:
    if has_too_many_tokens(document.text):
        message = f"{document.path} has more than the limit of {MAX_TOKENS} words and signs."
        raise EnvgenError(SourceCode.FILE_TOO_LARGE, message)
    try:
        tree = parse_python(document.text)
    except SyntaxError as error:
        raise document.mistake(f"not valid Python 3: {error.msg}", error.lineno) from None
    script = _SetupScript(document, tree)
    arguments = script.arguments()
    for name in script.strings(arguments.get("name"))[:1]:
        document.listing.project_name = requirement_name(str(name.value))
    for python in script.strings(arguments.get("python_requires"))[:1]:
        document.add_python(str(python.value), document.evidence(python.lineno, str(python.value)))
    if required := arguments.get("install_requires"):
        script.read_requirements(required)
    for link in script.strings(arguments.get("dependency_links")):
        _read_dependency_link(document, str(link.value), link.lineno)
    for group, requirements in script.mapping(arguments.get("extras_require")).items():
        for string in script.strings(requirements):
            text = str(string.value)
            if group.startswith(":"):  # The old way to write a marker.
                document.add_pip(f"{text}; {group[1:]}", document.evidence(string.lineno, text))
            else:
                document.add_pip(text, document.evidence(string.lineno, text), group)


def _read_dependency_link(document: Document, link: str, line: int) -> None:
    """The old way to say where a requirement comes from: its own address, or a page of links."""
    if "#egg=" in link:
        document.add_pip(re.sub(r"-\d[\w.]*$", "", link), document.evidence(line, link))
    else:
        read_pip_option(document, "--find-links", link, document.evidence(line, link))


class _SetupScript:
    """Follows names, sums, tables and literals back from the call of setup(), and no further."""

    def __init__(self, document: Document, tree: ast.Module) -> None:
        self.document = document
        self.values: dict[str, list[ast.AST]] = {}
        self.calls: list[ast.Call] = []
        self.unknown: list[ast.AST] = []
        self.items: dict[str, dict[str, ast.AST]] = {}  # By the table's name, what `table["key"] = ...` has set.
        self.functions: set[str] = set()
        self.listed: dict[str, ast.Constant] = {}  # By a package's name, the first requirement in any literal list.
        for node in ast.walk(tree):
            self._note(node)

    def _note(self, node: ast.AST) -> None:
        match node:
            case ast.Assign(targets=[ast.Name(name)], value=value) | ast.AugAssign(target=ast.Name(name), value=value):
                self.values.setdefault(name, []).append(value)
            case ast.AnnAssign(target=ast.Name(name), value=ast.expr() as value):
                self.values.setdefault(name, []).append(value)
            case ast.Call(func=ast.Attribute(ast.Name(name), "append" | "extend"), args=[value]):
                self.values.setdefault(name, []).append(value)
            case ast.Call(func=ast.Name("setup") | ast.Attribute(attr="setup")):
                self.calls.append(node)
            case ast.Assign(targets=[ast.Subscript(ast.Name(name), ast.Constant(str(key)))], value=value):
                self.items.setdefault(name, {})[key] = value
            case ast.FunctionDef(name):
                self.functions.add(name)
            case ast.List(parts):
                for part in parts:
                    if isinstance(part, ast.Constant) and isinstance(part.value, str):
                        self.listed.setdefault(requirement_name(part.value), part)

    def arguments(self) -> dict[str, ast.AST]:
        arguments: dict[str, ast.AST] = {}
        for call in self.calls:
            arguments |= self.mapping(call)
        return arguments

    def mapping(self, node: ast.AST | None, depth: int = 0) -> dict[str, ast.AST]:
        found: dict[str, ast.AST] = {}
        match node:
            case ast.Name(name) if name in self.values and depth < 3:
                found = self.mapping(self.values[name][0], depth + 1) | self.items.get(name, {})
            case ast.Dict(keys, values):
                for key, value in zip(keys, values, strict=True):
                    if isinstance(key, ast.Constant):
                        found[str(key.value)] = value
            case ast.Call(keywords=keywords):
                for keyword in keywords:
                    found |= {keyword.arg: keyword.value} if keyword.arg else self.mapping(keyword.value, depth + 1)
        return found

    def strings(self, start: ast.AST | None) -> list[ast.Constant]:
        """The literal strings that a value is made of. What is computed goes to `unknown`."""
        found, pending, followed = [], [start] if start else [], set()
        while pending:
            node = pending.pop()
            if node in followed:
                continue
            followed.add(node)
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                found.append(node)
            elif (parts := self._parts(node)) is not None:
                pending += parts
            else:
                self.unknown.append(node)
        return sorted(found, key=lambda string: (string.lineno, string.col_offset))

    def _parts(self, node: ast.AST) -> Sequence[ast.AST] | None:
        """The values that a value is put together from. None where only running the script would tell."""
        match node:
            case ast.List(parts) | ast.Tuple(parts) | ast.Set(parts):
                return parts
            case ast.BinOp(left, ast.Add(), right) if not isinstance(left, ast.Constant):
                return [left, right]
            case ast.Starred(value):
                return [value]
            case ast.Name(name):
                return self.values.get(name)
            case ast.Subscript(ast.Name() as table, ast.Constant(str(key)) as constant):
                item = self.mapping(table).get(key)
                return [item] if item else self._looked_up([constant])
            case ast.Call(ast.Name(function), arguments) if arguments and function in self.functions:
                return self._looked_up(arguments)
        return None

    def _looked_up(self, keys: Sequence[ast.AST]) -> list[ast.Constant] | None:
        """Many scripts have one list of all requirements, and pick from it by `deps["torch"]` or `pick("torch")`."""
        found = []
        for key in keys:
            name = requirement_name(str(key.value)) if isinstance(key, ast.Constant) else ""
            if not name or name not in self.listed:
                return None
            found.append(self.listed[name])
        return found

    def read_requirements(self, node: ast.AST) -> None:
        document = self.document
        self.unknown = []
        for string in self.strings(node):
            for number, line in logical_lines(str(string.value)):
                read_pip_line(document, line, document.evidence(string.lineno + number - 1, line))
        if self.unknown and not self._read_named_file():
            lines = [document.evidence(getattr(part, "lineno", 1), ast.unparse(part)) for part in self.unknown[:20]]
            message = "setup.py computes these requirements, and envgen runs none of it. Add them with --pip."
            document.listing.findings.append(Finding(SourceCode.NOT_READ, "warning", message, evidence=tuple(lines)))

    def _read_named_file(self) -> bool:
        """Nearly every computed list is the lines of requirements.txt."""
        name = "requirements.txt"
        if name not in self.document.text or not (self.document.path.parent / name).is_file():
            return False
        if self.document.path.parent / name not in self.document.neighbours:
            include(self.document, name, self.document.evidence_for(name))
        return True
