"""Looks up in the environment what a project's code imports and names: `envgen verify --from`."""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from envgen.diagnose.verify.advice import Advice
from envgen.diagnose.verify.context import Context
from envgen.diagnose.verify.import_time import Import, Outline, fatal_imports, imports_in, outline_of
from envgen.diagnose.verify.missing import Miss, findings_for, longer_steps, unmade_simulations
from envgen.diagnose.verify.own_code import OwnCode, uninstalled_packages
from envgen.diagnose.verify.probe_imports import ProbeImports
from envgen.diagnose.verify.probing import Step
from envgen.diagnose.verify.results import CheckResult, faulty
from envgen.diagnose.verify.submodules import TopLevel, lines_that_run, not_imported
from envgen.facts.matrix import Matrix
from envgen.model.codes import SourceCode, VerifyCode
from envgen.model.findings import Evidence, Finding, Severity, errors_in
from envgen.model.records import frozen
from envgen.sources.code import ScannedCode, Use, read_code
from envgen.sources.known import standard_library
from envgen.sources.python_code import parse_python
from envgen.sources.tree import Tree, walk

# What these have depends on the operating system, and code asks for that in more ways than can be followed.
_OF_ONE_SYSTEM = ("ctypes", "msvcrt", "os", "signal", "socket", "subprocess", "sys", "winreg")
_NOT_IN_THE_PROJECT: Step = {"error": "", "kinds": ["ModuleNotFoundError", "ImportError", "Exception", "BaseException"]}


@frozen()
class ReadProject:
    path: Path
    root: Path
    tree: Tree
    code: ScannedCode


def read_project(matrix: Matrix, path: Path) -> ReadProject:
    """A single file stands with the modules beside it that it imports."""
    root = path if path.is_dir() else path.parent
    tree = walk(root)
    if not path.is_dir():
        tree.code = [path] if path.suffix in (".py", ".ipynb") else []
    return ReadProject(path, root, tree, read_code(matrix, root, tree, with_standard_library=True))


def judge_names(context: Context, read: ReadProject) -> CheckResult:
    project, root, tree, code = read.path, read.root, read.tree, read.code
    if not tree.code:
        return faulty("no code", SourceCode.BAD_FILE, f"{project} holds no Python code, so nothing was looked up.")
    tried = ProbeImports(context.probe)
    imports = _ImportsAtTheTop(OwnCode(root, tree))
    for item in imports.of_others:
        tried.add_import(item)
    for use in code.uses:
        tried.add_use(use)
    tried.run([path for path in tree.code if path.suffix == ".py"])

    misses = [*imports.misses(tried), *_misses_among(code.uses, tried)]
    # A file that does not compile is told of once. What Python 2 imports would only add noise.
    misses = [miss for miss in misses if miss.evidence.file not in tried.syntax_errors]
    advice = Advice(context, project)
    findings = [*_uncompiled(context, tried.syntax_errors), *unmade_simulations(code, tried, advice)]
    findings += longer_steps(code, advice)
    findings += findings_for(advice, misses, tried)
    findings += uninstalled_packages(context.probe, imports.own, imports.of_its_own)
    found = [use for use in code.uses if not tried.failure_of_use(use)]
    findings += not_imported(context.probe, found, imports.files, set(imports.of_others))
    findings += _unread(code.findings, tried.syntax_errors)
    detail = f"{tried.count} looked up for {len(tree.code)} file{'s' * (len(tree.code) > 1)}"
    return CheckResult(detail if errors_in(findings) else f"{detail}, and none that it needs is missing", findings)


class _ImportsAtTheTop:
    """These decide whether a module can be imported, so each is tried just as it is written."""

    def __init__(self, own: OwnCode) -> None:
        self.own = own
        self.outlines: list[Outline] = []
        self.files: dict[str, TopLevel] = {}
        self.of_others: list[Import] = []
        self.of_its_own: list[Import] = []
        self.not_in_the_project: set[Import] = set()
        for path in own.tree.code:  # It grows meanwhile.
            statements = self._statements(path)
            self.outlines.append(outline_of(path, statements))
            imports = list(imports_in(self.outlines[-1]))
            self.files[str(path)] = TopLevel(lines_that_run(statements), imports)
            for item in imports:
                self._sort(path, item)

    def _statements(self, path: Path) -> list[ast.stmt]:
        try:
            return parse_python(self.own.text_of(path)).body if path.suffix == ".py" else []
        except (SyntaxError, RecursionError):
            return []  # The environment's Python has the last word on its syntax.

    def _sort(self, path: Path, item: Import) -> None:
        module = item.module.lstrip(".")
        levels = len(item.module) - len(module)
        homes = list(path.resolve().parents[levels - 1 : levels]) if levels else self.own.homes(item.dotted, path)
        having = [home for home in homes if self.own.has(home, module, item.name.strip("*"))]
        if having:
            self.of_its_own.append(item)
        elif not levels and all(self.own.may_be_a_namesake(item.dotted, home) for home in homes):
            self.of_others.append(item)
        else:
            self.not_in_the_project.add(item)

    def misses(self, tried: ProbeImports) -> Iterator[Miss]:
        of_others = set(self.of_others)

        def failure_of(item: Import) -> Step | None:
            if item in self.not_in_the_project:
                return _NOT_IN_THE_PROJECT
            return tried.failure_of_import(item) if item in of_others else None

        for outline in self.outlines:
            fatal = fatal_imports(outline, failure_of)
            for item in imports_in(outline):
                if failure := failure_of(item):
                    severity: Severity = "error" if item in fatal else "note"
                    yield Miss(item.dotted, item.evidence, failure, severity, is_own=item not in of_others)


def _misses_among(uses: list[Use], tried: ProbeImports) -> Iterator[Miss]:
    """All other imports, as in functions and notebooks, and all attributes."""
    for use in uses:
        failure = tried.failure_of_use(use)
        if not failure:
            continue
        severity: Severity = "error"
        if use.guarded or use.module in _OF_ONE_SYSTEM:
            is_optional = use.is_import or use.module in standard_library() or tried.failure_of_module(use.module)
            severity = "note" if is_optional else "warning"
        for evidence in use.evidence:
            yield Miss(use.name, evidence, failure, severity)


def _uncompiled(context: Context, errors: dict[str, Step]) -> Iterator[Finding]:
    by_cause: dict[bool, list[Evidence]] = defaultdict(list)
    for file, error in errors.items():
        by_cause[_is_python_3(Path(file))].append(Evidence(file, error["line"], error["error"]))
    for is_python_3, places in by_cause.items():
        message = f"Python {context.environment.python} cannot compile {len(places)} of the project's files."
        fix = "They need a later Python: add --python VERSION to `envgen make`."
        if not is_python_3:
            fix = "They hold Python 2, or a mistake. Convert or fix them, or delete them if nothing needs them."
        yield Finding(VerifyCode.SYNTAX_UNSUPPORTED, "error", message, fix, tuple(places[:10]))


def _is_python_3(path: Path) -> bool:
    try:
        parse_python(path.read_text(encoding="utf-8-sig"))
    except (SyntaxError, OSError, UnicodeDecodeError):
        return False
    return True


def _unread(findings: list[Finding], told: dict[str, Step]) -> Iterator[Finding]:
    """Such as a broken notebook."""
    for finding in findings:
        if places := tuple(evidence for evidence in finding.evidence if evidence.file not in told):
            message = f"{len(places)} file(s) cannot be parsed, so not all of their names were looked up."
            yield replace(finding, message=message, evidence=places)
