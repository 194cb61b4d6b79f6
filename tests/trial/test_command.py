"""The command's input, output and signals, and what is said of the GPU."""

import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from envgen.trial.gpu_use import GpuUse, gpu_use_in, verdict, watching
from tests.trial.conftest import COUNTED, PROCESS, TRY, runs, write

WAITING = COUNTED + "import time\ntry:\n print('started'); time.sleep(60)\nexcept KeyboardInterrupt:\n time.sleep(0.2); print('saved')\n import fire_\n"  # fmt: skip
TORCH = """class cuda:
    _initialized, peak = False, 0
    is_available = lambda: {sees}
    is_initialized = lambda: cuda._initialized
    device_count = lambda: 1
    max_memory_allocated = lambda card: cuda.peak
def compute(peak=1):
    cuda._initialized, cuda.peak = True, peak
"""


def test_piped_input_reaches_every_round(index):
    write({"train.py": "import sys\ntext = sys.stdin.read()\nexec('import fire')\nprint(len(text))\n"})
    done = subprocess.run([*PROCESS, "python", "train.py"], input=b"x" * 200_000, capture_output=True, check=True)
    assert done.stdout == b"200000\n"


def test_output_is_live_and_a_signal_lets_the_command_save_and_is_not_retried(index):
    write({"train.py": WAITING})
    with subprocess.Popen([*PROCESS, "python", "train.py"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"started\n"
        child.send_signal(signal.SIGINT)
        output, errors = child.communicate(timeout=30)
    assert (child.returncode, output, runs()) == (1, b"saved\n", 1)
    assert errors.endswith(b"error: The command was stopped.\n")


def test_on_a_terminal_the_command_has_one_and_ctrl_c_reaches_it_once(index):
    write({"train.py": "import sys\nprint('terminal', sys.stdout.isatty(), sys.stderr.isatty())\n" + WAITING})
    ours, theirs = pty.openpty()
    seen = b""
    with subprocess.Popen(["setsid", "--ctty", *PROCESS, "python", "train.py"], stdin=theirs, stdout=theirs, stderr=theirs) as child:  # fmt: skip
        os.close(theirs)
        while b"started" not in seen:
            seen += os.read(ours, 4096)
        os.write(ours, b"\x03")
        while b"was stopped" not in seen:
            seen += os.read(ours, 4096)
    os.close(ours)
    assert (child.returncode, b"terminal True True" in seen, b"saved" in seen) == (1, True, True)


def test_a_run_on_the_cpu_beside_a_card_is_told_last_and_in_json(envgen, index, nvidia_smi):
    nvidia_smi(("NVIDIA GeForce RTX 3080", "550.54.14", "0x220610DE", "8.6"))
    write({"train.py": "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '-1'\nimport tensorflow\nprint('done')\n"})
    last = envgen("try", "python", "train.py").output.splitlines()[-1]
    assert last.startswith("warning: The command succeeded, but on the CPU")
    assert "CUDA_VISIBLE_DEVICES hides the card" in last
    report = envgen.json(*TRY, "python", "train.py")
    assert (report["gpu_used"], report["exit_status"], report["findings"][-1]["code"]) == (False, 0, "gpu-not-used")


@pytest.mark.parametrize(
    ("code", "sees", "said"),
    [
        ("import torch; torch.compute()", True, "it used the GPU"),
        ("import torch, multiprocessing as m; p = m.get_context('fork').Process(target=torch.compute); p.start()", True, "it used the GPU"),
        ("import torch; torch.compute(peak=0)", True, "the code chose the CPU"),
        ("import torch", True, "the code chose the CPU"),
        ("import torch", False, "run: envgen verify"),
        ("import torch; del torch.cuda", True, "cannot tell"),
        ("import os, torch; os._exit(0)", True, "cannot tell"),
        ("pass", True, "not seen to import a framework"),
    ],
)  # fmt: skip
def test_the_watcher_with_a_stand_in_for_pytorch(tmp_path, code, sees, said):
    (tmp_path / "torch.py").write_text(TORCH.format(sees=sees))
    (tmp_path / "sitecustomize.py").write_text("print('their own')")
    (tmp_path / "notes").mkdir()
    variables = watching({"PYTHONPATH": str(tmp_path)}, tmp_path / "notes")
    done = subprocess.run([sys.executable, "-u", "-c", code], env=variables, capture_output=True, check=True)
    assert (done.stdout, done.stderr) == (b"their own\n", b"")
    use = gpu_use_in(tmp_path / "notes")
    assert said in verdict(use, cards=["RTX 3080"], is_for_the_cpu=False, verify="envgen verify").message


def test_an_environment_without_cuda_beside_a_card_is_the_cause():
    finding = verdict(GpuUse(was_used=None), cards=["RTX 3080"], is_for_the_cpu=True, verify="")
    assert (finding.severity, "--gpu none" in finding.message) == ("warning", True)


def test_with_no_command_it_lists_the_readmes_and_runs_none(envgen):
    readme = "```\npip install -e .\npython setup.py develop\n$ python train.py \\\n  --epochs 1\nbash eval.sh\n```\nOr run `python -m lab`.\n"
    write({"README.md": readme, "train.py": COUNTED})
    assert [one["command"] for one in envgen.json("try")["commands"]] == ["python train.py --epochs 1", "bash eval.sh", "python -m lab"]  # fmt: skip
    assert (runs(), Path("generated").exists()) == (0, False)
