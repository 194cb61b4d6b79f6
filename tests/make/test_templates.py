import os
import shutil
import subprocess
from pathlib import Path

import pytest
import tomlkit
import yaml

from envgen.make.staleness import staleness
from envgen.project.folder import Folder
from tests.conftest import AMPERE, ROOT, edit, snapshot
from tests.project.test_manifest import MANIFEST

MACHINES = 'templates = "ours"\nmachines = [{gpu = "rtx3080"}, {gpu = "none"}]\n'
CPU = Path("generated/cpu-tf2.10")
JOB = """{% if cuda %}
#!/bin/sh
{% include "_site.j2" %}
echo {{ name }} {{ folder }} {{ project }} {{ architecture }} {{ frameworks.tensorflow }} {{ driver }}
{% endif %}
"""
EXTENDS = '{% extends "envgen/environment.yml.j2" %}\n'
MAKE = ("make", "--no-lock")


def templates(sources, manifest=MACHINES):
    MANIFEST.write_text(manifest)
    for name, text in sources.items():
        Path("ours", name).parent.mkdir(parents=True, exist_ok=True)
        Path("ours", name).write_text(text)


@pytest.fixture
def job(envgen):
    templates({"job.sh.j2": JOB, "_site.j2": "#SBATCH --partition=gpu"})
    envgen(*MAKE)
    return AMPERE / "job.sh"


def test_a_script_is_added_where_its_template_says_so(job):
    assert job.read_text().startswith("#!/bin/sh\n#SBATCH --partition=gpu\n")
    printed = subprocess.check_output([job], text=True)
    assert printed == "project-ampere-tf2.10 generated/ampere-tf2.10 ../.. ampere 2.10.1 455.23.04\n"
    assert {path.name for path in Path("generated").glob("*/*") if path.suffix != ".whl"} == {
        "environment.yml",
        "job.sh",
    }
    assert not (CPU / "job.sh").exists()


def test_a_changed_template_is_stale_but_stops_no_install(envgen, job):
    envgen(*MAKE, "--check")
    edit("ours/_site.j2", "gpu", "long")
    assert f"{job} is stale" in envgen(*MAKE, "--check", status=1).stderr
    assert staleness(Folder(AMPERE), Folder(AMPERE).header, Path()) == []
    envgen(*MAKE)
    assert "--partition=long" in job.read_text()
    job.unlink()
    assert envgen.codes(*MAKE, "--check", status=1) == ["file-missing"]
    envgen(*MAKE)
    assert job.exists()


def test_an_edited_script_is_never_lost(envgen, job):
    edit(job, "echo", "mine")
    assert envgen.codes(*MAKE, status=1) == ["file-edited"]
    Path("ours/job.sh.j2").unlink()
    envgen(*MAKE)
    assert "mine" in job.read_text()
    templates({"job.sh.j2": JOB})
    assert "was not written by envgen" in envgen(*MAKE, status=1).stderr
    envgen(*MAKE, "--force")
    assert "mine" not in job.read_text()


@pytest.mark.parametrize("gone", ['templates = "ours"', '{gpu = "rtx3080"}, '])
def test_a_script_goes_with_its_template_or_its_machine(envgen, job, gone):
    edit(MANIFEST, gone, "")
    envgen(*MAKE, "--check", status=1)
    envgen(*MAKE)
    assert not job.exists()
    envgen(*MAKE, "--check")


def test_a_clone_on_windows_passes_the_check(envgen, job, monkeypatch, tmp_path):
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "clone"))
    for path in [job, *Path("ours").iterdir()]:
        path.write_text(path.read_text(), encoding="utf-8-sig", newline="\r\n")
    envgen(*MAKE, "--check")
    MANIFEST.unlink()
    envgen(*MAKE, "--check")


def test_environment_yml_is_extended_and_its_lock_stays(envgen):
    templates({"_nothing.j2": ""})
    envgen(*MAKE)
    inputs = Folder(AMPERE).header.inputs
    blocks = "{% block header %}\n# Our lab's {{ name }}\n{% endblock %}\n{% block footer %}x-owner: lab{% endblock %}"
    templates({"environment.yml.j2": EXTENDS + blocks})
    envgen(*MAKE)
    folder = Folder(AMPERE)
    assert folder.environment.startswith("# Our lab's project-ampere-tf2.10\n")
    assert (yaml.safe_load(folder.environment)["x-owner"], folder.header.inputs) == ("lab", inputs)
    envgen(*MAKE, "--check")


def test_the_filters_keep_a_value_text(envgen):
    value = "{{ 1 }} $(id) a: b # 'ü\""
    sources = {"a.sh.j2": "printf %s {{ variables.V | shell }}", "a.yml.j2": "v: {{ variables.V | yaml }}"}
    templates(
        sources | {"a.toml.j2": "v = {{ variables.V | toml }}"}, MACHINES + tomlkit.dumps({"variables": {"V": value}})
    )
    envgen(*MAKE)
    assert subprocess.check_output(["sh", CPU / "a.sh"], text=True) == value
    assert yaml.safe_load((CPU / "a.yml").read_text()) == tomlkit.loads((CPU / "a.toml").read_text()) == {"v": value}


def test_the_manual_lists_just_the_variables_that_there_are(envgen):
    templates({"a.j2": "{{ qqq }}"})
    choices = envgen(*MAKE, status=1).stderr.partition("The choices are ")[2]
    table = (ROOT / "docs/templates.md").read_text().partition("## Variables")[2].partition("\n## ")[0]
    documented = [line.split("`")[1] for line in table.splitlines() if line.startswith("| `")]
    assert choices.replace(" and", ",").rstrip(".\n").split(", ") == documented


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.j2", "\n{{ nmae }}", "a.j2, line 2: 'nmae' is undefined. Did you mean 'name'?"),
        ("a.j2", "\n\n{% if %}", "a.j2, line 3: Expected an expression"),
        ("a.j2", "echo ${#x}", "{% raw %}"),
        ("a.j2", "\n{{ 1 / 0 }}", "a.j2, line 2: division by zero"),
        ("a.j2", "{{ frameworks.torch }}", "a.j2, line 1: 'dict object' has no attribute 'torch'"),
        ("a.j2", '{% include "_part.j2" %}', "_part.j2, line 3: 'oops' is undefined"),
        ("a.j2", '{% include "a.j2" %}', "a.j2, line 1: maximum recursion"),
        ("a.j2", '{% include "../envgen.toml" %}', "a.j2, line 1: there is no template '../envgen.toml'"),
        ("a.j2", "{{ name.__class__ }}", "a.j2, line 1: access to attribute '__class__'"),
        ("a.j2", "{{ [1, 2] | random }}", "a.j2, line 1: No filter named 'random'"),
        ("a.j2", "<<<<<<< HEAD\n", "conflict markers"),
        ("conda-lock.yml.j2", "x", "is envgen's own file"),
        ("Environment.yml.j2", "x", "is envgen's own file"),
        ("a b.j2", "x", "no plain name"),
        ("sub/a.j2", "x", "has no subfolders"),
        ("environment.yml.j2", "name: x", "line 1: it must start with"),
        ("environment.yml.j2", EXTENDS + "\n# Ours", "line 3: this is outside any block"),
        ("environment.yml.j2", EXTENDS + "{% block heder %}{% endblock %}", "line 2: there is no block 'heder'. Did you mean 'header'?"),
        ("environment.yml.j2", EXTENDS + "{% block footer %}  - win-64{% endblock %}", "it changes `platforms`"),
        ("environment.yml.j2", EXTENDS + "{% block footer %}variables: {A: b}{% endblock %}", "it changes `variables`"),
        ("environment.yml.j2", EXTENDS + "{% block footer %}dependencies: [a]{% endblock %}", "duplicate key"),
        ("environment.yml.j2", EXTENDS + "{% block header %}Ours{% endblock %}", "not valid YAML"),
        ("environment.yml.j2", EXTENDS + "{% block footer %}# envgen-format: 3{% endblock %}", "envgen's own"),
    ],
)  # fmt: skip
def test_a_mistake_gets_its_place_and_nothing_is_written(envgen, name, text, message):
    templates({name: text, "_part.j2": "\n\n{{ oops }}"})
    before = snapshot()
    assert message in envgen(*MAKE, status=1).stderr
    assert snapshot() == before


def test_a_file_that_is_no_template_is_mentioned(envgen):
    templates({"job.sh": "x", ".DS_Store": "", "job.sh.j2~": "", "_notes.md": ""})
    assert envgen.codes(*MAKE) == ["bad-template"]


@pytest.mark.parametrize(("folder", "message"), [("nowhere", "is not a folder"), (".", "a folder of their own")])
def test_a_folder_that_cannot_hold_templates(envgen, folder, message):
    templates({}, MACHINES.replace("ours", folder))
    assert message in envgen(*MAKE, status=1).stderr


def test_links_carry_nothing_in_or_out(envgen, job):
    outside = Path("outside.txt")
    outside.write_text("private")
    job.unlink()
    job.symlink_to(os.path.relpath(outside, AMPERE))
    envgen(*MAKE, "--force")
    assert (outside.read_text(), job.is_symlink()) == ("private", False)
    Path("ours/copy.j2").symlink_to("../outside.txt")
    assert "leads out of" in envgen(*MAKE, status=1).stderr
