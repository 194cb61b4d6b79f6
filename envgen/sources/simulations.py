"""What code asks of gym that no import shows: simulations by a name such as "HalfCheetah-v2", and their steps."""

import ast
import re
from collections.abc import Iterable
from dataclasses import field

from envgen.model.records import frozen
from envgen.sources.python_code import parse_python

_NAME = re.compile(r"(\w+/)?[A-Za-z][\w-]*-v\d+")
_END_OF_A_NAME = re.compile(r"-v\d+['\"]")
_UNPACKED_STEP = re.compile(r"(?P<targets>[\w.\s,]+)=\s*[\w.]*env\w*\.step\(", re.IGNORECASE)
_LONGEST_LINE = 500


@frozen()
class Simulations:
    """Strings that have the form of such a name. Only gym can tell which of them it knows."""

    asked_for: dict[str, int] = field(default_factory=dict)  # Each with a line.
    registered: set[str] = field(default_factory=set)  # The project brings these itself.


def simulations_in(source: str) -> Simulations:
    if not _END_OF_A_NAME.search(source):  # Few files have one, and the others are spared a second parse.
        return Simulations()
    try:
        nodes = list(ast.walk(parse_python(source)))
    except SyntaxError:
        return Simulations()
    only_tested: set[ast.AST] = set()  # As in `if name == "Hopper-v2"`, or in a table of settings by name.
    registered: set[str] = set()
    for node in nodes:
        if isinstance(node, ast.Compare):
            only_tested.update(ast.walk(node))
        elif isinstance(node, ast.Dict):
            only_tested.update(filter(None, node.keys))
        elif isinstance(node, ast.keyword) and node.arg == "choices":
            only_tested.update(ast.walk(node))
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith("register"):
            registered.update(_names_among(ast.walk(node)))
    return Simulations(_names_among(node for node in nodes if node not in only_tested), registered)


def steps_in(source: str) -> dict[int, int]:
    """For each number of values that a line takes, as in `state, reward, done, info = env.step(action)`, a line."""
    steps: dict[int, int] = {}
    if ".step(" in source:
        for number, line in enumerate(source.split("\n"), 1):
            if ".step(" in line and (step := _UNPACKED_STEP.match(line[:_LONGEST_LINE])):
                steps.setdefault(step["targets"].count(",") + 1, number)
    return steps


def _names_among(nodes: Iterable[ast.AST]) -> dict[str, int]:
    names: dict[str, int] = {}
    for node in nodes:
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and _NAME.fullmatch(node.value):
            names.setdefault(node.value, node.lineno)
    return names
