"""`make prove-contrib [ROWS=ampere]`: compares tf.contrib under --tf1 with real TensorFlow 1.15, on the CPU."""

import shutil
from functools import partial
from pathlib import Path

from tests.proof.harness import HERE, WORK, make_and_install, require, results_in, run, run_proofs, workspace

INSIDE = HERE / "inside_contrib.py"
RECORDS = WORK / "contrib"  # Kept, so that each release is compared with the same ones. Delete it to record again.
CARDS = {
    "ampere-2.4": "--gpu rtx3080 --tensorflow 2.4",
    "ampere": "--gpu rtx3080",
    "hopper": "--gpu h100",
}


def record() -> None:
    with workspace() as folder:
        _, prefix = make_and_install(folder, "--gpu", "none", "--tensorflow", "1.15", "--pip", "scipy")
        (folder / "records").mkdir()
        report = results_in(run(prefix / "bin" / "python", INSIDE, "record", folder / "records").stdout)
        require(not report["faults"], "every case runs on TensorFlow 1.15", "\n".join(report["faults"]))
        shutil.move(folder / "records", RECORDS)


def compare(options: str, folder: Path) -> None:
    if not RECORDS.exists():
        record()
    made, prefix = make_and_install(folder, *options.split(), "--tf1", "--pip", "scipy")
    report = results_in(run(prefix / "bin" / "python", INSIDE, "compare", RECORDS).stdout)
    claim = (
        f"on TensorFlow {made['tensorflow']}, {report['cases']} cases with {report['names']} names load 1.15's "
        f"checkpoints and give its values. With no match there: {', '.join(report['skipped']) or 'none'}"
    )
    require(not report["faults"], claim, "\n".join(report["faults"]))


if __name__ == "__main__":
    run_proofs({name: partial(compare, options) for name, options in CARDS.items()})
