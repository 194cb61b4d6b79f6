"""Reading repositories: a scan against `ast.parse` of the same files, and how soon a file past a limit is refused.

The files are envgen's own modules, copied until there are enough of them.
"""

import itertools
import shutil
import sys
import tempfile
from pathlib import Path

import envgen
from tests.tools.timing import Job, bare_imports, compare, envgen_job

FILES = 5000
MAKE = ("make", "--gpu", "rtx3080", "--no-lock", "--from")
PARSE = """
import ast, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    ast.parse(path.read_bytes())
"""


def repository(folder: Path, count: int) -> Path:
    originals = sorted(Path(envgen.__file__).parent.rglob("*.py"))
    for number, original in enumerate(itertools.islice(itertools.cycle(originals), count)):
        package = folder / f"package{number // len(originals)}"
        package.mkdir(parents=True, exist_ok=True)
        shutil.copy(original, package / f"module{number}.py")
    (folder / "train.py").write_text("import torch\n")
    return folder


def scans(folder: Path) -> None:
    whole, half = repository(folder / "whole", FILES), repository(folder / "half", FILES // 2)
    compare(
        3,
        Job(f"`ast.parse` of {FILES} files", [sys.executable, "-c", PARSE, whole], folder),
        envgen_job(folder, *MAKE, whole, title=f"`make --from` on {FILES} files", fresh=True),
        envgen_job(folder, *MAKE, half, title=f"`make --from` on {FILES // 2} files", fresh=True),
    )


def refusals(folder: Path) -> None:
    (folder / "large.yml").write_text("dependencies:\n" + "- a\n" * 950_000)
    (folder / "bounds.txt").write_text("tensorflow\n" + "".join(f"numpy!=1.{number}\n" for number in range(3000)))
    (folder / "setup.py").write_text("setup(install_requires=[" + "a," * 1_900_000 + "])")
    compare(
        5,
        bare_imports(folder),
        envgen_job(folder, *MAKE, "large.yml", title="Refusing 3.8 MB of YAML", status=1),
        envgen_job(folder, *MAKE, "bounds.txt", title="Refusing 3000 `numpy!=` lines", status=1),
        envgen_job(folder, *MAKE, "setup.py", title="Refusing a list of 3.8 MB in setup.py", status=1),
    )


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        scans(Path(folder))
        refusals(Path(folder))


if __name__ == "__main__":
    main()
