"""The shape of the project: its imports, its distribution, its proofs and its generated files."""

import ast
import re
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace

import pytest

from envgen.facts.overrides import matrix_with
from tests.conftest import ROOT
from tests.proof import results
from tests.proof.rows import rows
from tests.tools import compatibility, docs


def test_the_runtime_is_python_36_and_imports_nothing_of_envgen():
    for path in (ROOT / "envgen" / "runtime").rglob("*.py"):
        ast.parse(path.read_text(), feature_version=(3, 6))
        assert not re.search(r"(from|import) envgen\b", path.read_text()), path


@pytest.mark.parametrize("command", ["--help", "explain --gpu t4", "make --gpu t4 --no-lock", "doctor"])
def test_quick_commands_import_nothing_slow(tmp_path, command):
    arguments = [sys.executable, "-X", "importtime", "-m", "envgen", *command.split()]
    result = subprocess.run(arguments, cwd=tmp_path, input="", capture_output=True, text=True, check=True)
    assert not {"conda_lock", "rattler", "requests", "pydantic"} & set(re.findall(r"\| +(\w+)", result.stderr))


def test_the_wheel_built_from_the_sdist_works_alone(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, ROOT], capture_output=True, check=True
    )
    with zipfile.ZipFile(next(tmp_path.glob("*.whl"))) as wheel:
        wheel.extractall(tmp_path)
    code = "import envgen.cli, os, sys; assert envgen.__file__.startswith(os.getcwd()); envgen.cli.main()"
    shutil.copytree(ROOT / "generated" / "ampere-tf2.10", tmp_path / "generated" / "ampere-tf2.10")
    for command in ("make --gpu rtx3080 --no-lock --update", "doctor", "init"):
        subprocess.run(
            [sys.executable, "-c", code, *command.split()], cwd=tmp_path, input=b"", capture_output=True, check=True
        )
    made = "generated/ampere-tf2.10/environment.yml"
    assert (tmp_path / made).read_bytes() == (ROOT / made).read_bytes()


def test_the_matrix_passes_the_checks_that_a_teams_entries_get():
    assert len(matrix_with({"cards": {}}).cards) > 10


def test_no_proof_is_missing_or_stale_and_one_that_failed_is_warned_of(matrix):
    recorded = results.recorded()
    for row in [*rows(matrix), results.WINDOWS]:
        planned, result = results.planned(row), recorded.get(row.name, {})
        assert result.get("inputs") == planned["inputs"], f"run: make prove ROWS={row.name}"
        assert result["proven"] or "unproven" in planned, row.name


def test_a_proof_with_other_inputs_shows_as_stale(matrix):
    row = rows(matrix)[0]
    result = results.planned(row) | {"proven": True, "passed": ["installs"]}
    assert compatibility.outcome(row, result) == "installs"
    assert "Stale" in compatibility.outcome(replace(row, options=f"{row.options} --pip six"), result)


def test_the_pages_that_are_made_from_data_are_current():
    for path, text in docs.pages().items():
        assert path.read_text(encoding="utf-8") == text, "run: make docs"


def test_the_generated_folders_are_current(envgen):
    envgen("make", "--all", "--platform", "linux-64", "--no-lock", "--check", "--output", ROOT / "generated")
