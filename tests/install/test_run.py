"""run and kernel."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.install.conftest import names_in, process, running, site_packages

ACTIVATION = {
    "etc/conda/activate.d/tool.sh": 'echo noise; export TOOL_HOME="$CONDA_PREFIX/tool"',
    "etc/conda/env_vars.d/tool.json": '{"TOOL_MODE": "fast"}',
}
WITH_TOOL = ('conda = ["tool"]', 'pip = ["ipykernel"]', "[variables]\nDATA = '$HOME \"x\"'")


@pytest.fixture
def with_tool(make, mirror):
    mirror.conda("tool", "1.0", files=ACTIVATION)
    mirror.pip("ipykernel", "6.0")
    make(*WITH_TOOL)


def test_it_syncs_and_activates_with_no_conda(with_tool, prefix, tmp_path):
    script = 'printf "%s\\n" "$(command -v python)" "$TOOL_HOME" "$TOOL_MODE" "$DATA" "$@"; cat; exit 7'
    variables = os.environ | {"PATH": f"{tmp_path / 'bin'}:/usr/bin:/bin"}
    for _ in ("it creates the environment", "it has nothing to do"):
        result = process("run", "sh", "-c", script, "sh", "--json", "a b", input="typed", env=variables)
        expected = [f"{prefix}/bin/python", f"{prefix}/tool", "fast", '$HOME "x"', "--json", "a b", "typed"]
        assert (result.returncode, result.stdout.splitlines()) == (7, expected)
    assert result.stderr == ""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGUSR1])
def test_a_schedulers_signal_reaches_the_command(make, number):
    make()
    code = f"import signal, sys; signal.signal({number}, lambda *_: sys.exit(3)); print(flush=True); signal.pause()"
    with running("run", "--", "python", "-c", code) as job:
        job.stdout.readline()
        job.send_signal(number)
        assert job.wait() == 3


def test_many_jobs_at_once_install_once(make, mirror):
    make()
    with contextlib.ExitStack() as stack:
        jobs = [stack.enter_context(running("run", "python", "-c", "import gast_stub")) for _ in range(4)]
        told = [job.communicate()[1] for job in jobs]
    assert [job.returncode for job in jobs] == [0] * 4, told
    assert sum("installing 4 conda packages" in text for text in told) == 1


def test_on_a_read_only_node_with_no_network(envgen, make, mirror, tmp_path):
    def on_the_node():
        read_only = 'mount --bind "$0" "$0" && mount -o remount,bind,ro "$0" && cd "$PWD" && exec "$@"'
        command = ["unshare", "--map-root-user", "--mount", "--net", "sh", "-c", read_only, tmp_path]
        return subprocess.run(
            [*command, sys.executable, "-m", "envgen", "run", "echo", "ran"], capture_output=True, text=True
        )

    if (
        not shutil.which("unshare")
        or subprocess.run(["unshare", "--map-root-user", "--mount", "--net", "true"]).returncode
    ):
        pytest.skip("This machine gives no namespaces.")
    make()
    envgen("install")
    assert on_the_node().stdout == "ran\n"
    make('pip = ["rich"]')
    result = on_the_node()
    assert (result.returncode, result.stdout) == (1, "")
    assert "cannot be written to from here" in result.stderr


def test_it_keeps_the_groups_that_are_there(envgen, make, prefix):
    make('[groups.test]\npip = ["rich"]')
    assert process("run", "--group", "test", "python", "-c", "import rich_stub").returncode == 0
    assert process("run", "python", "-c", "import rich_stub").returncode == 0


def test_in_sync_it_imports_nothing_slow(make):
    make()
    process("run", "true")
    imported = process("run", "true", env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr.split()
    assert "envgen.cli.report" in imported
    assert not {"yaml", "rattler", "requests", "envgen.facts"} & set(imported)


def test_a_command_that_cannot_start_gets_a_shells_status(envgen, make):
    make()
    Path("train.py").write_text("print()")
    assert "envgen run python train.py" in envgen("run", "train.py", status=127).stderr
    assert process("run", "./train.py").returncode == 126


def test_a_tool_of_another_python_is_warned_of(make, tmp_path):
    make()
    (tmp_path / "bin" / "pytest").write_text(f"#!{sys.executable}\n")
    (tmp_path / "bin" / "pytest").chmod(0o755)
    assert "does not see the packages of" in process("run", "pytest").stderr


def test_a_kernel_starts_the_activated_environment_and_follows_it(envgen, with_tool, make, prefix):
    file = Path(envgen.json("kernel")["file"])
    assert file == Path.home() / ".local/share/jupyter/kernels" / prefix.name / "kernel.json"
    kernel = json.loads(file.read_text())
    assert kernel["argv"][:3] == [f"{prefix}/bin/python", "-m", "ipykernel_launcher"]
    assert (kernel["env"]["PATH"], kernel["env"]["TOOL_HOME"]) == (f"{prefix}/bin:${{PATH}}", f"{prefix}/tool")
    assert kernel["env"]["DATA"] == '$$HOME "x"'
    make('pip = ["ipykernel"]')
    envgen("sync")
    assert not {"TOOL_HOME", "DATA"} & json.loads(file.read_text())["env"].keys()
    shutil.rmtree(prefix)
    envgen("kernel", "--remove")
    assert not file.parent.exists()


def test_a_kernel_of_the_users_own_is_neither_replaced_nor_removed(envgen, with_tool, prefix):
    own = Path.home() / ".local/share/jupyter/kernels" / prefix.name / "kernel.json"
    own.parent.mkdir(parents=True)
    own.write_text("{}")
    assert envgen.codes("kernel", "--remove", status=1) == ["no-kernel"]
    assert envgen.json("kernel")["kernel"].startswith(f"{prefix.name}-")
    envgen("kernel", "--remove")
    assert own.read_text() == "{}"


def test_after_make_one_command_gives_a_kernel(envgen, make, mirror, prefix):
    mirror.pip("ipykernel", "6.0")
    envgen("make", "--gpu", "none", "--pip", "rich")
    assert envgen.json("kernel")["kernel"] == prefix.name
    assert {"ipykernel_stub.py", "rich_stub.py"} <= names_in(site_packages(prefix))
    envgen("sync", "--check")


def test_a_kernel_takes_the_group_that_has_ipykernel(envgen, make, mirror, prefix):
    mirror.pip("ipykernel", "6.0")
    make('[groups.notebook]\npip = ["ipykernel"]')
    manifest = Path("envgen.toml").read_text()
    assert envgen.json("kernel")["groups"] == ["notebook"]
    assert Path("envgen.toml").read_text() == manifest


def test_a_frozen_lock_gets_no_ipykernel(envgen, make):
    make()
    assert envgen.codes("kernel", "--frozen", status=1) == ["no-kernel"]
    assert "ipykernel" not in Path("envgen.toml").read_text()


@pytest.mark.parametrize("is_of_the_first_release", [False, True])
def test_edits_to_a_kernel_outlast_a_sync(envgen, with_tool, make, is_of_the_first_release):
    file = Path(envgen.json("kernel")["file"])
    kernel = json.loads(file.read_text())
    kernel["display_name"] = "Thèse"
    kernel["argv"].append("--matplotlib=inline")
    kernel["env"] |= {"CUDA_VISIBLE_DEVICES": "1", "TOOL_MODE": "slow"}
    if is_of_the_first_release:
        del kernel["metadata"]["envgen"]["env"]
    file.write_text(json.dumps(kernel, ensure_ascii=False), encoding="utf-8-sig")
    make('pip = ["ipykernel"]', '[variables]\nDATA = "new"')
    envgen("sync")
    envgen("kernel")
    after = json.loads(file.read_bytes())
    assert (after["display_name"], after["argv"]) == ("Thèse", kernel["argv"])
    del after["env"]["PATH"], after["env"]["CONDA_PREFIX"], after["env"]["CONDA_DEFAULT_ENV"]
    assert after["env"] == {"CUDA_VISIBLE_DEVICES": "1", "TOOL_MODE": "slow", "DATA": "new"}


def test_each_node_gets_the_environment_for_its_card(envgen, mirror, nvidia_smi):
    Path("envgen.toml").write_text('machines = [{gpu = "a100"}, {gpu = "v100"}]')
    for folder in envgen.json("make")["environments"]:
        envgen("sync", folder["directory"])
    assert "the folder that you made or named last" in process("run", "true").stderr
    for card, name in [
        (("NVIDIA A100-PCIE-40GB", "535.104.05", "0x20F110DE", "8.0"), "ampere-tf2.10"),
        (("Tesla V100-PCIE-16GB", "535.104.05", "0x1DB410DE", "7.0"), "volta-tf2.10"),
    ]:
        nvidia_smi(card)
        assert process("run", "printenv", "CONDA_DEFAULT_ENV").stdout == f"project-{name}\n"
