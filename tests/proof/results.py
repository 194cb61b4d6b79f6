"""What the proofs have shown, and whether it still holds for what envgen writes today."""

import ast
import json
import tempfile
import zipfile
from contextlib import chdir
from datetime import date
from pathlib import Path
from typing import Any

from click.testing import CliRunner
from ruamel.yaml import YAML

from envgen.cli import main
from envgen.frameworks import FRAMEWORKS
from envgen.model.codes import StackCode
from envgen.model.seal import digest
from tests.proof.harness import HERE
from tests.proof.rows import Row
from tests.proof.unlimited import without_tested_limits

RESULTS = HERE / "results.json"
WINDOWS = Row("windows", "rtx3080", "--platform win-64")


def planned(row: Row) -> dict[str, Any]:
    """A row's stack, and a digest of what it asks for.

    The limits of tested.json are left out: they come from the proofs, and exclude only later versions than those ran.
    """
    with tempfile.TemporaryDirectory() as folder, chdir(folder), without_tested_limits():
        if row.manifest:
            Path("envgen.toml").write_text(row.manifest)
        arguments = f"make --gpu {row.gpu} --platform linux-64 {row.options} --no-lock --json"
        report = json.loads(CliRunner().invoke(main, arguments, catch_exceptions=False).stdout)
        (made,) = report["environments"]
        inputs = inputs_of(Path(made["directory"]))
    stack = {key: made[key] for key in (*FRAMEWORKS, "python", "cuda", "cudnn") if made[key]}
    for finding in report["findings"]:
        if finding["code"] == StackCode.UNPROVEN:
            stack["unproven"] = finding["message"].partition("is not proven: ")[2]
    return {"gpu": row.gpu, **stack, "inputs": inputs}


def inputs_of(folder: Path) -> str:
    """A digest of a generated folder's channels, its packages and its runtime wheel. Comments are no part of it."""
    environment = YAML(typ="safe").load(folder / "environment.yml")
    *conda, pip_section = environment["dependencies"]
    (wheel,) = folder.glob("*.whl")
    # The wheel's version, which also stands in its paths and metadata, is a digest of its text with the comments.
    pip = [line for line in pip_section["pip"] if wheel.name not in line]
    files = {}
    with zipfile.ZipFile(wheel) as archive:
        for path in archive.namelist():
            if ".dist-info/" not in path:
                text = archive.read(path).decode()
                files[Path(path).name] = code_of(text) if path.endswith(".py") else text
    return digest([environment["channels"], conda, pip, files])[:16]


def code_of(source: str) -> str:
    """Python source without its comments, docstrings and layout."""
    tree = ast.parse(source)
    for node in ast.walk(tree):
        may_have_docstring = isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef)
        if may_have_docstring and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)


def is_stale(row: Row, result: dict[str, Any]) -> bool:
    return result.get("inputs") != planned(row)["inputs"]


def recorded() -> dict[str, dict[str, Any]]:
    return json.loads(RESULTS.read_text())


def record(name: str, result: dict[str, Any]) -> None:
    results = recorded() | {name: result | {"date": str(date.today())}}
    RESULTS.write_text(json.dumps(results, indent=1, sort_keys=True) + "\n")
