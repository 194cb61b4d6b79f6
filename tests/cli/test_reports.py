"""list, explain and completion."""

import os
import subprocess
import sys


def test_list(envgen):
    assert [gpu["name"] for gpu in envgen.json("list", "gpus", "RTX", "3090")["gpus"]] == [
        "GeForce RTX 3090",
        "GeForce RTX 3090 Ti",
    ]
    assert {gpu["capability"] for gpu in envgen.json("list", "gpus", "volta")["gpus"]} == {"7.0"}
    releases = envgen.json("list", "tensorflow")["releases"]
    assert len({release["version"].rsplit(".", 1)[0] for release in releases if "post" not in release["version"]}) == 24
    assert [release["version"] for release in releases if not release["proven"]] == ["2.19.1"]
    assert "2.10.0, 2.10.1" in envgen("list", "tensorflow").stdout


def test_explain_gives_each_release_a_stack_or_a_reason(envgen, matrix):
    releases = {
        entry["tensorflow"]: entry for entry in envgen.json("explain", "--gpu", "h100", "--driver", "535")["releases"]
    }
    assert len(releases) == len(matrix.gpu_wheels("tensorflow"))
    assert [releases[version]["status"] for version in ("2.22.1", "2.15.1", "2.3.4")] == [
        "native",
        "needs --allow-jit",
        "impossible",
    ]
    assert (releases["2.22.1"]["cuda"], releases["2.22.1"]["default"], releases["2.3.4"]["code"]) == (
        "12.2",
        True,
        "gpu-too-new",
    )
    assert "*  2.10.1 " in envgen("explain", "--gpu", "rtx3080").stdout
    assert envgen.codes("explain", "--gpu", "gtx680", status=1) == ["gpu-too-old"]


def test_card_names_complete_in_the_shell():
    env = os.environ | {
        "_ENVGEN_COMPLETE": "bash_complete",
        "COMP_WORDS": "envgen make --gpu rtx308",
        "COMP_CWORD": "3",
    }
    output = subprocess.run(
        [sys.executable, "-m", "envgen"], env=env, capture_output=True, text=True, check=True
    ).stdout
    assert output.split() == ["plain,rtx3080", "plain,rtx3080ti"]
