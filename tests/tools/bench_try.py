"""`envgen try`, against the commands that it stands for. The caches are warm."""

import shlex
import shutil

from tests.proof.harness import workspace
from tests.tools.timing import ENVGEN, Job, compare

ROUNDS = 3
MACHINE = "--gpu none --as-of 2022-12-01"


def main() -> None:
    envgen = shlex.quote(str(ENVGEN))
    with workspace() as folder:
        project = folder / "project"
        project.mkdir()
        (project / "requirements.txt").write_text("tensorflow==2.10.1\ntqdm\n")
        (project / "train.py").write_text("import tensorflow, tqdm\n")
        (project / "quick.py").write_text("import sys\nif not sys.argv:\n    import tensorflow, tqdm\n")

        def start_afresh() -> None:
            for path in (project / "generated", folder / "env"):
                shutil.rmtree(path, ignore_errors=True)

        def job(title: str, script: str, *, is_first: bool = False) -> Job:
            return Job(title, ["sh", "-c", script], project, start_afresh if is_first else lambda: None)

        by_hand = f"{envgen} make --from . {MACHINE} && {envgen} install --prefix ../env && ../env/bin/python train.py"
        envgen_try = f"{envgen} try {MACHINE} --prefix ../env -- python"
        compare(
            ROUNDS,
            job("`make --from`, `install` and the command", by_hand, is_first=True),
            job("a first `try`", f"{envgen_try} train.py", is_first=True),
        )
        compare(
            ROUNDS * 3,
            job("`run`, with a script that does nothing", f"{envgen} run --prefix ../env python quick.py"),
            job("a repeated `try`, with that script", f"{envgen_try} quick.py"),
        )


if __name__ == "__main__":
    main()
