"""A build by `envgen sync`, against the same build by hand, and against one that the cache has."""

import os
import shutil
import uuid

from tests.proof.harness import envgen, workspace
from tests.proof.kernels import MAKE, PROJECT, TORCH
from tests.tools.timing import ENVGEN, Job, compare

ROUNDS = 1  # Each takes minutes.


def main() -> None:
    with workspace() as folder:
        project, prefix = shutil.copytree(PROJECT, folder / "project"), folder / "env"
        kernel = project / "ops" / "double.cu"
        source = kernel.read_text()
        envgen(*MAKE, *TORCH, "--from", ".", "--as-of", "none", cwd=project)
        envgen("install", "--prefix", prefix, cwd=project)

        def edit_by_hand() -> None:
            """What envgen spares its user."""
            shutil.rmtree(folder / "by-hand", ignore_errors=True)
            copy = shutil.copytree(PROJECT / "ops", folder / "by-hand")
            (copy / "double.cu").write_text(source.replace("input.type()", "input.scalar_type()"))
            (copy / "setup.py").write_text((copy / "setup.py").read_text().replace("torch.cuda.is_available()", "True"))

        pip = [prefix / "bin" / "python", "-m", "pip", "install", "--no-deps", "--no-build-isolation", "--no-index"]
        pip += ["--upgrade", "--target", folder / "site", folder / "by-hand"]
        sync = [ENVGEN, "sync", "--prefix", prefix]
        compare(
            ROUNDS,
            Job("`pip install`, by hand", [*pip], folder, edit_by_hand, env={"MAX_JOBS": str(os.cpu_count())}),
            Job(
                "`envgen sync`, a new source", [*sync], project, lambda: kernel.write_text(f"{source}// {uuid.uuid4()}")
            ),
            Job("`envgen sync`, a source that was built before", [*sync], project, lambda: kernel.write_text(source)),
        )


if __name__ == "__main__":
    main()
