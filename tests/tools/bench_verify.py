"""What reading an environment's compiled extensions costs. It installs a large one, unless it is given a prefix."""

import sys
from pathlib import Path

from tests.proof.harness import make_and_install, workspace
from tests.tools.timing import Job, compare, envgen_job

PACKAGES = ("torchvision", "xformers==0.0.28.post1", "cupy-cuda12x")
EXTENSIONS_ALONE = """
import sys
from pathlib import Path
from envgen.diagnose.verify.extensions import judge_extensions
from envgen.diagnose.verify.context import Options, context_of
from envgen.facts.matrix import load_matrix
from envgen.resolve.request import Request

options = Options(no_gpu=True, machine=Request(gpus=("a100",)))
assert judge_extensions(context_of(load_matrix(), Path(sys.argv[1]), options, print), None)
"""


def main() -> None:
    with workspace() as folder:
        if sys.argv[1:]:
            prefix = Path(sys.argv[1]).resolve()
        else:
            prefix = make_and_install(folder, "--gpu", "a100", "--torch", "2.4", *(f"--pip={p}" for p in PACKAGES))[1]
        python, options = prefix / "bin" / "python", ("--no-gpu", "--gpu", "a100")
        compare(
            3,
            Job("`import torch`", [python, "-c", "import torch"], folder),
            Job("the extensions alone", [sys.executable, "-c", EXTENSIONS_ALONE, python], folder),
            envgen_job(folder, "verify", "--prefix", prefix, *options, title="`verify --no-gpu --gpu a100`"),
        )


if __name__ == "__main__":
    main()
