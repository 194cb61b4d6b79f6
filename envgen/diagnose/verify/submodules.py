"""Submodules that a file uses without importing them, such as `scipy.integrate` after a plain `import scipy`.

The first look-up imports everything in one process, where another file's import hides that fault.
"""

import ast
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from envgen.diagnose.verify.import_time import Import
from envgen.diagnose.verify.probe_imports import ProbeImports
from envgen.diagnose.verify.probing import Probe
from envgen.model.codes import VerifyCode
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.sources.code import Use

_PLAIN_STATEMENTS = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr


@frozen()
class TopLevel:
    """What runs for certain when a file is imported."""

    lines: set[int]
    imports: list[Import]


@frozen()
class _Suspect:
    use: Use  # At one line.
    through: Import  # The import that gives the start of its name.
    earlier: list[Import]  # All of the file's imports before that line.


def lines_that_run(statements: list[ast.stmt]) -> set[int]:
    lines: set[int] = set()
    for node in statements:
        if isinstance(node, ast.ClassDef):
            lines |= {node.lineno, *lines_that_run(node.body)}
        elif isinstance(node, _PLAIN_STATEMENTS) and not any(isinstance(part, ast.Lambda) for part in ast.walk(node)):
            lines.update(range(node.lineno, (node.end_lineno or node.lineno) + 1))
    return lines


def not_imported(
    probe: Probe, uses: list[Use], files: dict[str, TopLevel], of_others: set[Import]
) -> Iterator[Finding]:
    """`uses` are those that the first look-up found."""
    by_import: dict[str, list[_Suspect]] = defaultdict(list)
    for suspect in _suspects(uses, files):
        # What one of the project's own modules brings in is not followed.
        if of_others.issuperset(suspect.earlier):
            by_import[suspect.through.statement].append(suspect)
    for suspects in by_import.values():
        # Most names come with their package, and one process clears them all.
        alone = _look_up(probe, [suspects[0].through], [suspect.use for suspect in suspects])
        for suspect in suspects:
            use = suspect.use
            if alone.failure_of_use(use) and _look_up(probe, suspect.earlier, [use]).failure_of_use(use):
                yield _finding(suspect)


def _suspects(uses: list[Use], files: dict[str, TopLevel]) -> Iterator[_Suspect]:
    for use in uses:
        if use.is_import or use.guarded:
            continue
        for evidence in use.evidence:
            file = files.get(evidence.file)
            if not file or evidence.line not in file.lines:
                continue
            earlier = [item for item in file.imports if item.evidence.line < evidence.line]
            starts = [item for item in earlier if use.name.startswith(f"{item.dotted}.")]
            through = max(starts, key=lambda item: len(item.dotted), default=None)
            if through and "." in use.name.removeprefix(f"{through.dotted}."):
                yield _Suspect(replace(use, evidence=(evidence,)), through, earlier)


def _look_up(probe: Probe, imports: list[Import], uses: list[Use]) -> ProbeImports:
    tried = ProbeImports(probe)
    for item in imports:
        tried.add_import(item)
    for use in uses:
        tried.add_use(use)
    tried.run([])
    return tried


def _finding(suspect: _Suspect) -> Finding:
    name = suspect.use.name
    submodule = name[: name.index(".", len(suspect.through.dotted) + 1)]
    message = f"The file uses {name}, which its own imports do not load, so it cannot be imported by itself."
    fix = f"Add `import {submodule}` to it."
    return Finding(VerifyCode.NAME_MISSING, "error", message, fix, suspect.use.evidence)
