"""What --verbose and --json show, and that arguments reach a command as they were typed."""

import json
import os
import sys
from pathlib import Path

import click
import pytest
from click.testing import CliRunner

from envgen.cli import main
from envgen.cli.report import reporting
from envgen.model.codes import ProjectCode
from envgen.model.findings import Evidence, Finding


@click.command()
@click.argument("severity")
@click.option("--again", is_flag=True)
@reporting()
def remark(report, severity, again):
    finding = Finding(ProjectCode.FILE_ERROR, severity, "A remark.")
    report.detail("A step.")
    report.add([finding], as_detail=True)
    if again:
        report.add([finding, finding])


@pytest.mark.parametrize(
    ("arguments", "shown"),
    [
        ("note", ""),
        ("note --verbose", "A step.\nnote: A remark.\n"),
        ("note --again", "note: A remark.\n"),
        ("error", "error: A remark.\n"),
    ],
)
def test_details_are_left_out_by_default(arguments, shown):
    assert CliRunner().invoke(remark, arguments).output == shown


def test_json_has_each_detail_once():
    report = json.loads(CliRunner().invoke(remark, "note --again --json").stdout)
    assert [finding["message"] for finding in report["findings"]] == ["A remark."]


def test_click_is_told_not_to_expand_arguments(monkeypatch):
    monkeypatch.setattr(click.Group, "main", lambda self, **options: options)
    assert main.main()["windows_expand_args"] is False


def test_on_windows_wildcards_in_a_list_of_paths_still_match(tmp_path, monkeypatch):
    @click.command()
    @click.argument("paths", nargs=-1, type=Path)
    @reporting()
    def names(report, paths):
        report.result(" ".join(map(os.fspath, paths)))

    monkeypatch.chdir(tmp_path)
    for name in ("a.txt", "b.txt", "[a].txt"):
        Path(name).touch()
    monkeypatch.setattr("envgen.cli.report.sys", type("Windows", (), {"platform": "win32", "exit": sys.exit}))
    assert CliRunner().invoke(names, ["?.txt", "[a].txt", "*.yml"]).output == "a.txt b.txt [a].txt *.yml\n"


@pytest.mark.parametrize(("arguments", "lines"), [("warning", 4), ("warning --verbose", 6), ("error", 6)])
def test_a_remark_shows_only_its_first_evidence(arguments, lines):
    @click.command()
    @click.argument("severity")
    @reporting()
    def cite(report, severity):
        evidence = tuple(Evidence(file="a.py", line=line, text="import b") for line in range(5))
        report.tell(Finding(ProjectCode.FILE_ERROR, severity, "A remark.", evidence=evidence))

    output = CliRunner().invoke(cite, arguments).output
    assert (len(output.splitlines()), "and 3 more" in output) == (lines, lines == 4)
