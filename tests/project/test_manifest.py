import shutil
from pathlib import Path

import pytest

from tests.conftest import AMPERE, edit, snapshot

FLEET = """
conda = ["pandas"]

[[machines]]
gpu = "gtx1080"

[[machines]]
gpu = "rtx3090"
platform = "win-64"
driver = 461.40

[[machines]]
gpu = "a100"
"""
MANIFEST = Path("envgen.toml")


def made(envgen, text):
    MANIFEST.write_text(text)
    return {Path(entry["directory"]).name: entry for entry in envgen.json("make", "--no-lock")["environments"]}


def test_init_writes_a_manifest_that_makes(envgen, nvidia_smi):
    envgen(
        "init", "--gpu", "RTX 3080", "--gpu", "t4", "--pip", 'x; os_name == "nt"', "--python", "3.9", "--name", "lab"
    )
    assert list(made(envgen, MANIFEST.read_text())) == ["lab-ampere-tf2.10", "lab-turing-tf2.10"]
    assert envgen.codes("init", status=1) == ["file-edited"]
    assert envgen.codes("init", "--force") == ["no-gpu"]
    nvidia_smi(("Tesla V100-SXM2-16GB", "470.82.01", "0x1DB110DE"))
    envgen("init", "--force")
    assert 'gpu = "Tesla V100-SXM2-16GB"\nplatform = "linux-64"\ndriver = "470.82.01"' in MANIFEST.read_text()


@pytest.mark.parametrize(
    ("machines", "folders"),
    [
        ('{gpu = "gtx1080"}, {gpu = "h100"}', ["pascal-tf2.22", "hopper-tf2.22"]),
        ('{gpu = "gtx980"}, {gpu = "h100"}', ["maxwell-tf2.16", "hopper-tf2.16"]),
        ('{gpu = "t4", driver = "440.33"}, {gpu = "gtx1080"}', ["turing-tf2.3", "pascal-tf2.3"]),
        ('{gpu = "t4"}, {gpu = "rtx5090"}', ["turing-tf2.19", "blackwell-tf2.19"]),
        ('{gpu = "t4", driver = "535"}, {gpu = "rtx2080", driver = "440.33"}', ["turing-tf2.3"]),
        ('{gpu = "k80"}, {gpu = "h100"}', ["kepler-tf2.10", "hopper-tf2.22"]),
    ],
)
def test_one_tensorflow_for_the_fleet_where_there_is_one(envgen, machines, folders):
    assert list(made(envgen, f"machines = [{machines}]")) == folders
    assert ("mixed-fleet" in envgen.codes("make", "--no-lock")) == ("k80" in machines)


def test_named_environments_add_to_the_top_level(envgen):
    text = 'pip = "tqdm"\npython = 3.10\nmachines = [{gpu = "t4"}]\n[environments.new]\npip = ["rich"]\n'
    text += '[environments.old]\ntensorflow = 2.4\npython = "3.8"\nmachines = [{gpu = "a100"}]'
    assert {name: entry["python"] for name, entry in made(envgen, text).items()} == {
        "new-turing-tf2.10": "3.10",
        "old-ampere-tf2.4": "3.8",
    }
    assert "- tqdm\n      - rich\n" in Path("generated/new-turing-tf2.10/environment.yml").read_text()


def test_a_team_adds_a_card_and_a_release(envgen):
    text = 'tensorflow = "latest"\nmachines = [{gpu = "lab 9000"}]\n[matrix.cards."8.9"]\n"Lab 9000" = ""\n'
    assert made(envgen, text + '[matrix.tensorflow."2.22".releases."2.22.1"]')["ada-tf2.22"]["tensorflow"] == "2.22.1"
    assert envgen.json("list", "gpus", "lab 9")["gpus"][0]["architecture"] == "ada"
    MANIFEST.write_text(text)
    assert "file-stale" in envgen.codes("make", "--check", "--no-lock", status=1)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("conda =", "conad =", "line 2: conad: unknown key. Did you mean 'conda'?"),
        ('"win-64"', '"win64"', "line 9: machines[2].platform: 'win64' is not a platform that envgen supports. Did you mean 'win-64'?"),
        ('"a100"', '"rtx3008"', "line 13: machines[3].gpu: No card is called 'rtx3008'"),
        ("461.40", "true", "line 10: machines[2].driver: expected text"),
        ('gpu = "a100"', "", "line 12: machines[3]: the key 'gpu' is missing"),
        ('["pandas"]', '["pandas", "a b c d"]', "line 2: conda[2]:"),
        ('["pandas"]', '["pandas"', "not valid TOML"),
        ("conda =", "format = 2\nconda =", "Update envgen"),
        ('"a100"', '"a100"\n[matrix.tensorflow."2.10"]\ncudaa = "11.2"', "line 15: matrix.tensorflow.\"2.10\".cudaa: unknown key"),
        ('"a100"', '"a100"\n[matrix.tensorflow."2.10"]\ncuda = "14.0"', "not in matrix.cuda"),
        ('"a100"', '"a100"\n[matrix.cards."14.0"]\nX = ""', "add this capability"),
    ],
)  # fmt: skip
def test_a_mistake_gets_its_place(envgen, old, new, message):
    MANIFEST.write_text(FLEET.replace(old, new))
    assert message in envgen("make", "--no-lock", status=1).stderr


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_manifest_as_windows_saves_it(envgen, encoding):
    made(envgen, FLEET)
    MANIFEST.write_text(FLEET, encoding=encoding, newline="\r\n")
    envgen("make", "--check", "--no-lock")


def test_a_manifest_pasted_from_a_web_page(envgen):
    made(envgen, FLEET)
    MANIFEST.write_text("```toml" + FLEET.replace(" = ", "\xa0=\xa0") + "```\n")
    envgen("make", "--check", "--no-lock")


def test_pins_on_the_command_line_do_not_bend_the_manifest(envgen):
    MANIFEST.write_text(FLEET)
    assert "envgen.toml decides" in envgen("make", "--tensorflow", "2.9", status=2).stderr


def test_a_folder_that_is_no_longer_asked_for(envgen):
    made(envgen, FLEET)
    envgen("make", "--gpu", "t4", "--no-lock")
    shutil.copytree(AMPERE, "generated/backup")
    edit(MANIFEST, '[[machines]]\ngpu = "gtx1080"', "")
    assert envgen.codes("make", "--check", "--no-lock", status=1) == ["file-stale"]
    envgen("make", "--no-lock")
    assert sorted(path.name for path in Path("generated").iterdir()) == [
        "ampere-tf2.10",
        "ampere-tf2.10-win",
        "backup",
        "turing-tf2.10",
    ]


def test_check_in_a_clone(envgen, mirror, monkeypatch, tmp_path):
    MANIFEST.write_text(FLEET)
    envgen("make")
    monkeypatch.chdir(shutil.copytree(".", tmp_path / "clone"))
    for path in [MANIFEST, *Path().rglob("*.yml")]:
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    clean = snapshot()
    mirror.requests.clear()
    envgen("make", "--check")
    envgen("make")
    assert snapshot() == clean
    for change, shown in [
        (lambda: edit(MANIFEST, '"pandas"', '"pandas", "tqdm"'), "+  - tqdm"),
        (lambda: edit(AMPERE / "environment.yml", "cudnn=8.1", "cudnn=8.2"), "-  - cudnn=8.2"),
        (
            lambda: edit(AMPERE / "conda-lock.yml", "version: 2.10.1", "version: 2.9.0"),
            "- conda-lock.yml: tensorflow-gpu==2.9.0",
        ),
        (lambda: edit(AMPERE / "conda-lock.yml", "package:", "package: ["), "cannot be read"),
        ((AMPERE / "conda-lock.yml").unlink, "conda-lock.yml is missing"),
    ]:
        change()
        changed = snapshot()
        assert shown in envgen("make", "--check", status=1).output
        assert snapshot() == changed
        for path, data in clean.items():
            path.write_bytes(data)
    assert mirror.requests == []
