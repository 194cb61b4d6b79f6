"""`make prove-routes [ROWS=...]`: every other way to install a generated folder, and a team's folder."""

import json
import os
import re
import shutil
import sys
from functools import partial
from pathlib import Path

from envgen.project.folder import Folder
from tests.programs import micromamba, tool
from tests.proof.harness import (
    envgen,
    inside,
    make_and_install,
    require,
    require_working,
    run,
    run_proofs,
    simulated_driver,
)

CONDA_LOCK = Path(sys.executable).with_name("conda-lock")
CURRENT = ("--gpu", "rtx3080")
OLD = ("--gpu", "gtx1050ti", "--tensorflow", "2.2", "--python", "3.7")
TEAM = """
conda = ["pandas", "scikit-learn", "jupyterlab"]
pip = ["tensorflow-addons"]
machines = [{gpu = "gtx1080"}, {gpu = "rtx3090"}, {gpu = "rtx4090"}, {gpu = "a100"}]
"""


def made(folder: Path, *options: str) -> Path:
    return folder / envgen("make", *options, cwd=folder)["environments"][0]["directory"]


def create(program: Path, file: Path, prefix: Path) -> None:
    run(program, "env", "create", "--yes", "--file", file, "--prefix", prefix, cwd=Path("/"))


def from_file(folder: Path, spec: str, options: tuple[str, ...], file: str = "environment.yml") -> None:
    program, prefix = tool(spec), folder / "env"
    create(program, made(folder, *options) / file, prefix)
    require_working(
        prefix, simulated_driver(folder, "8.6" if options is CURRENT else "6.1"), needs_runtime=options is CURRENT
    )
    require_pins_hold(program, prefix, options, unpinned_too=True)


def newest_from_file(folder: Path) -> None:
    """Without the lock, only the limits in environment.yml keep out a release that breaks TensorFlow."""
    create(tool("conda"), made(folder, "--gpu", "h100") / "environment.yml", folder / "env")
    require_working(folder / "env", simulated_driver(folder, "9.0"), needs_runtime=False)


def require_pins_hold(program: Path, prefix: Path, options: tuple[str, ...], *, unpinned_too: bool) -> None:
    install = (
        program,
        "install",
        "--yes",
        "--dry-run",
        "--prefix",
        prefix,
        "--override-channels",
        "--channel",
        "conda-forge",
    )
    for package in ("tensorflow-probability", "cudatoolkit=11.8"):
        refusal = run(*install, package, status=None)
        output = refusal.stdout + refusal.stderr
        require(
            refusal.returncode and re.search(r"\bpin(s|ned)?\b", output),
            f"{program.name} refuses {package}, for a pin",
            output,
        )
    wanted = (
        "pandas" if options is CURRENT else "tqdm"
    )  # Python 3.7's pandas wants an older setuptools than a lock has.
    require(run(*install, wanted, "matplotlib"), f"{program.name} still takes {wanted} and matplotlib")
    if unpinned_too:  # From a lock, conda holds every package where it is, with the pins or without.
        _require_takes_tensorflow_without_pins(install, prefix)


def _require_takes_tensorflow_without_pins(install: tuple[str | Path, ...], prefix: Path) -> None:
    pinned = prefix / "conda-meta" / "pinned"
    pinned.rename(pinned.with_name("off"))
    require(run(*install, "tensorflow-base"), "without the pins it would take a second TensorFlow")


def with_conda_lock(folder: Path, options: tuple[str, ...]) -> None:
    generated, prefix = made(folder, *options), folder / "env"
    run(CONDA_LOCK, "install", "--conda", tool("conda"), "--prefix", prefix, cwd=generated)
    if options is OLD:
        run(
            prefix / "bin" / "python",
            "-m",
            "pip",
            "install",
            "--no-deps",
            generated / Folder(generated).header.wheel.file,
        )
    require_working(
        prefix, simulated_driver(folder, "8.6" if options is CURRENT else "6.1"), needs_runtime=options is CURRENT
    )
    require_pins_hold(tool("conda"), prefix, options, unpinned_too=False)


def plain_conda_lock(folder: Path) -> None:
    generated, names = made(folder, *CURRENT), folder / "names.json"
    names.write_text("{}")
    lock = (
        CONDA_LOCK,
        "lock",
        "--conda",
        micromamba(),
        "--pypi_to_conda_lookup_file",
        names,
        "-f",
        "environment.yml",
    )
    require(
        "already locked" in run(*lock, "--check-input-hash", cwd=generated).stderr, "conda-lock finds our lock current"
    )
    run(*lock, "--lockfile", folder / "plain-lock.yml", cwd=generated)
    require("tensorflow-gpu" in (folder / "plain-lock.yml").read_text(), "plain conda-lock locks our environment.yml")


def exported(folder: Path) -> None:
    generated, prefix = made(folder, *CURRENT), folder / "env"
    (folder / "pinned.yml").write_text(envgen("export", generated, cwd=folder)["environment"])
    create(tool("conda"), folder / "pinned.yml", prefix)
    require_working(prefix, simulated_driver(folder, "8.6"))
    installed = {
        path.name.lower() for path in [*prefix.glob("conda-meta/*"), *prefix.glob("lib/*/site-packages/*-info")]
    }
    locked = [
        f"{p.name}-{p.version}-{p.build}.json" if p.build else f"{p.name.replace('-', '_')}-{p.version}.dist-info"
        for p in Folder(generated).packages
    ]
    require(set(map(str.lower, locked)) <= installed, "every version is the lock's", set(locked) - installed)


def under_conda(folder: Path) -> None:
    """What envgen installs without conda is an ordinary environment to conda."""
    generated, prefix, conda = made(folder, *CURRENT), folder / "env", tool("conda")
    envgen("sync", generated, "--prefix", prefix, cwd=folder)
    listed = {package["name"] for package in json.loads(run(conda, "list", "--json", "--prefix", prefix).stdout)}
    require({"cudnn", "tensorflow-gpu"} <= listed, "conda lists both halves")
    script = 'eval "$("$0" shell.bash hook)" && conda activate "$1" && command -v python'
    require(run("bash", "-c", script, conda, prefix).stdout.strip() == f"{prefix}/bin/python", "conda activates it")
    require_pins_hold(conda, prefix, CURRENT, unpinned_too=False)
    run(conda, "install", "--yes", "--prefix", prefix, "--override-channels", "--channel", "conda-forge", "tqdm")
    report = envgen("sync", generated, "--prefix", prefix, cwd=folder)
    require("tqdm" in {package["name"] for package in report["added_by_hand"]}, "sync keeps what conda has added")
    require(inside(prefix, "gpus", **simulated_driver(folder, "8.6"))[0]["gpus"], "the GPU is still listed")


def offline(folder: Path, options: tuple[str, ...]) -> None:
    generated, prefix, home = made(folder, *options), folder / "env", folder / "home"
    envgen("install", generated, "--download-only", folder / "bundle", cwd=folder)
    home.mkdir()
    empty = {"HOME": str(home), "ENVGEN_CACHE_DIR": str(home / "envgen"), "UV_CACHE_DIR": str(home / "uv")}
    install = (sys.executable, "-m", "envgen", "install", generated, "--offline", folder / "bundle", "--prefix", prefix)
    user = () if os.geteuid() == 0 else ("--map-root-user",)
    run("unshare", *user, "--net", *install, **empty)
    require(
        inside(prefix, "gpus", **simulated_driver(folder, "6.1"))[0]["gpus"],
        "installed with no network and empty caches",
    )


def companions(folder: Path, version: str) -> None:
    extras = ("--pip", "tensorflow-text", "--pip", "tensorflow-probability")
    prefix = make_and_install(folder, *CURRENT, "--tensorflow", version, *extras)[1]
    use = (
        "import tensorflow_text as t, tensorflow_probability as p; t.WhitespaceTokenizer().tokenize('a b'); "
        "p.distributions.Normal(0., 1.).sample()"
    )
    require(run(prefix / "bin" / "python", "-c", use), "tensorflow-text and tensorflow-probability work")
    require(envgen("verify", "--prefix", prefix, "--no-gpu", cwd=folder), "there is one TensorFlow")


def team(folder: Path) -> None:
    (folder / "envgen.toml").write_text(TEAM)
    environments = envgen("make", cwd=folder)["environments"]
    require(
        [entry["tensorflow"] for entry in environments] == ["2.10.1"] * 3,
        "four cards give three locks on one TensorFlow",
    )
    generated, driver = folder / "generated" / "ampere-tf2.10", simulated_driver(folder, "8.6")
    for route in ("lock", "environment.yml"):
        prefix = folder / "env"
        if route == "lock":
            envgen("install", generated, "--prefix", prefix, cwd=folder)
        else:
            create(tool("conda"), generated / "environment.yml", prefix)
        run(prefix / "bin" / "python", "-c", "import pandas, sklearn, jupyterlab, tensorflow_addons")
        require(inside(prefix, "gpus", **driver)[0]["gpus"], f"from the {route} all import, and the GPU is listed")
        by_pip = {
            p.parent.name.split("-")[0].lower()
            for p in prefix.glob("lib/*/site-packages/*/INSTALLER")
            if "conda" not in p.read_text()
        }
        twice = by_pip & {path.name.rsplit("-", 2)[0].replace("-", "_") for path in prefix.glob("conda-meta/*.json")}
        require(
            not twice - {"tzdata"}, "pip installed nothing that conda supplies", twice
        )  # conda's tzdata is not pip's.
        shutil.rmtree(prefix)
    for version in ("2.5", "2.13"):
        require(
            made(folder, *CURRENT, "--tensorflow", version, "--conda", "jupyterlab"), f"{version} locks with jupyterlab"
        )


if __name__ == "__main__":
    run_proofs(
        {
            "conda": partial(from_file, spec="conda", options=CURRENT),
            "conda-newest": newest_from_file,
            "conda-25": partial(from_file, spec="conda=25", options=CURRENT),
            "micromamba": partial(from_file, spec="micromamba", options=CURRENT),
            "micromamba-lock": partial(from_file, spec="micromamba", options=CURRENT, file="conda-lock.yml"),
            "conda-lock": partial(with_conda_lock, options=CURRENT),
            "old-conda": partial(from_file, spec="conda", options=OLD),
            "old-conda-lock": partial(with_conda_lock, options=OLD),
            "plain-conda-lock": plain_conda_lock,
            "export": exported,
            "under-conda": under_conda,
            "offline": partial(offline, options=("--gpu", "gtx1080", "--tensorflow", "2.4")),
            "offline-old": partial(offline, options=OLD),
            "team": team,
            "companions": partial(companions, version="2.10"),
            "companions-newest": partial(companions, version="latest"),
        }
    )
