"""Measures `make --from` on other people's repositories: `make repositories FOLDER=...`.

Each checkout in the folder is locked, installed, shown the simulated card, imported with no network, and verified.
Results are appended to a file of JSON lines, and what stands there already is not measured again. This runs the
repositories' code, as you, so choose them with care. It needs Linux, gcc and `unshare`.
"""

import argparse
import json
import shlex
import shutil
import sys
import time
from collections.abc import Collection
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from envgen.facts.matrix import load_matrix
from envgen.frameworks import FRAMEWORKS
from envgen.host.uv import uv_command
from envgen.model.codes import VerifyCode
from envgen.sources.files import read_file
from envgen.sources.imports import distributions_for
from envgen.sources.source import names_used
from envgen.sources.tree import walk
from tests.proof.harness import HERE, ProofFailed, envgen, results_in, run, simulated_driver, workspace

CARD = "rtx3080"
# Of that card, and of those that a refusal may offer.
CAPABILITIES = {CARD: "8.6", "turing": "7.5", "volta": "7.0", "pascal": "6.1"}
NO_NETWORK = ("unshare", "--map-root-user", "--net")
# A baseline is judged by what its code misses, and not by its CUDA.
OF_THE_CODE = (VerifyCode.NAME_MISSING, VerifyCode.MODULE_MISSING, VerifyCode.MODULE_BROKEN)
NO_INDEX = "http://127.0.0.1:9/pytorch"
INSIDE = HERE / "inside_repository.py"


@dataclass
class Result:
    name: str
    commit: str
    gpu: str = CARD  # Another one is the way forward that a refusal offered.
    refusal: str = ""
    elsewhere: list[str] = field(default_factory=list)  # Other indexes, channels and addresses that it needs.
    stack: str = ""
    as_of: str | None = None
    failed: list[str] = field(default_factory=list)  # Of make, install, gpu, imports and verify.
    details: list[str] = field(default_factory=list)
    seconds: int = 0

    def note(self, made: dict[str, Any]) -> None:
        self.stack = ", ".join(f"{name} {made[name]}" for name in (*FRAMEWORKS, "python") if made[name])
        self.as_of = made["as_of"]

    def fail(self, step: str, *details: str) -> None:
        if step not in self.failed:
            self.failed.append(step)
        self.details += details

    def row(self) -> str:
        verdict = f"fails: {', '.join(self.failed)}" if self.failed else "works"
        if self.elsewhere:
            verdict = "not measured: it needs another index, channel or address"
        if self.refusal:
            verdict = f"refused; with `--gpu {self.gpu}` it {verdict}"
        if "imports" in self.failed and "verify" not in self.failed and self.stack:
            verdict += ", **unwarned**"
        return f"| {self.name} | {self.commit} | {self.as_of or ''} | {self.stack} | {verdict} |"


def measure(checkout: Path, folder: Path, result: Result) -> None:
    """What a user would type, and then whether the code runs."""
    made = _make(checkout, result)
    if not made:
        return
    result.note(made)  # The lock may have moved it.
    frameworks = [name for name in FRAMEWORKS if made[name]]
    prefix = folder / "env"
    if errors := _errors(envgen("install", made["directory"], "--prefix", prefix, cwd=checkout, status=None)):
        result.fail("install", *errors)
        return
    if result.gpu in CAPABILITIES:
        driver = simulated_driver(folder, CAPABILITIES[result.gpu], preload=frameworks != ["tensorflow"])
        _list_gpus(prefix, frameworks, driver, result)
    _verify(checkout, prefix, result)
    _import_everything(checkout, prefix, result)


def measure_baseline(checkout: Path, folder: Path, result: Result) -> None:
    """Without envgen: today's packages for its requirements.txt or, as pipreqs would have it, for its imports."""
    wanted = ["-r", "requirements.txt"]
    if not (checkout / "requirements.txt").is_file():
        uses = names_used(load_matrix(), checkout).uses
        wanted = sorted({name for use in uses if not use.guarded for name in distributions_for(use)})
    prefix, settings = folder / "env", {"UV_SYSTEM_CERTS": "true"}
    run(*uv_command("venv", "--python", sys.executable, prefix), **settings)
    installed = run(*uv_command("pip", "install", "--python", prefix, *wanted), cwd=checkout, status=None, **settings)
    if installed.returncode:
        result.fail("install", installed.stderr[-1000:])
        return
    _verify(checkout, prefix, result, only=OF_THE_CODE)
    _import_everything(checkout, prefix, result)


def _make(checkout: Path, result: Result) -> dict[str, Any] | None:
    """After a refusal that names another machine, for that one. Only the default channel and index are asked."""
    # A lock may fall back to PyTorch's index, which must not be asked either.
    (checkout / "envgen.toml").write_text(f'[matrix.frameworks.torch]\nindex = "{NO_INDEX}"\n')
    options = ["--from", ".", "--gpu", CARD]
    report = envgen("make", *options, "--no-lock", cwd=checkout, status=None)
    refusal = next((finding for finding in report["findings"] if finding["code"] == "name-gone"), None)
    if refusal and refusal["severity"] == "error":
        options = shlex.split(refusal["fix"].splitlines()[0].partition("envgen make ")[2])
        result.refusal, result.gpu = refusal["message"], options[options.index("--gpu") + 1]
        report = envgen("make", *options, "--no-lock", cwd=checkout, status=None)
    if not _errors(report):
        made = report["environments"][0]
        result.note(made)
        result.elsewhere = _other_places(checkout / made["directory"] / "environment.yml")
        if result.elsewhere:
            return None
        report = envgen("make", *options, cwd=checkout, status=None)
    if any(NO_INDEX in error for error in _errors(report)):
        result.elsewhere = [NO_INDEX]
        return None
    if errors := _errors(report):
        result.fail("make", *errors)
        return None
    return dict(report["environments"][0])


def _other_places(environment: Path) -> list[str]:
    matrix = load_matrix()
    listing, _ = read_file(matrix, environment, None)
    places = [address.value for address in listing.addresses] + [entry.channel for entry in listing.entries]
    return sorted(set(places) - {"", matrix.defaults.channel, "nodefaults"})


def _list_gpus(prefix: Path, frameworks: list[str], driver: dict[str, str], result: Result) -> None:
    for framework in frameworks:
        finished = run(prefix / "bin" / "python", INSIDE, "gpus", framework, status=None, **driver)
        if results_in(finished.stdout).get("gpus") != {framework: 1}:
            result.fail("gpu", finished.stderr[-1000:])


def _verify(checkout: Path, prefix: Path, result: Result, only: Collection[str] = ()) -> None:
    """With --no-gpu, for the simulated driver runs no kernel. `only` are the codes that count, if not all do."""
    command = [sys.executable, "-m", "envgen", "verify", "--no-gpu", "--prefix", str(prefix), "--from", ".", "--json"]
    report = json.loads(run(*NO_NETWORK, *command, cwd=checkout, status=None).stdout)
    for finding in report["findings"]:
        if finding["severity"] == "error" and (not only or finding["code"] in only):
            places = [f"{line['file']}:{line['line']}" for line in finding["evidence"]]
            result.fail("verify", " ".join([finding["message"], *places]))


def _import_everything(checkout: Path, prefix: Path, result: Result) -> None:
    """Each file of Python, and each package that a file or a notebook cannot do without."""
    uses = names_used(load_matrix(), checkout).uses
    plan = {
        "root": str(checkout),
        "packages": sorted({use.module for use in uses if use.is_import and not use.guarded}),
        "files": [str(path.relative_to(checkout)) for path in walk(checkout).code if path.suffix == ".py"],
    }
    plan_file = prefix.with_name("plan.json")
    plan_file.write_text(json.dumps(plan))
    settings = {"MPLBACKEND": "Agg", "JAX_PLATFORMS": "cpu", "HOME": str(prefix.parent), "CONDA_PREFIX": str(prefix)}
    finished = run(*NO_NETWORK, prefix / "bin" / "python", INSIDE, "imports", plan_file, status=None, **settings)
    failures = results_in(finished.stdout).get("imports", {"all": finished.stderr[-1000:]})
    if failures:
        result.fail("imports", *(f"{name}: {error}" for name, error in failures.items()))


def _errors(report: dict[str, Any]) -> list[str]:
    return [finding["message"] for finding in report["findings"] if finding["severity"] == "error"]


def _measured(original: Path, *, baseline: bool) -> Result:
    """On a copy, for the code may write where it stands."""
    commit = run("git", "rev-parse", "--short=7", "HEAD", cwd=original, status=None).stdout.strip()
    result, start = Result(original.name, commit), time.monotonic()
    with workspace() as folder:
        checkout = shutil.copytree(original, folder / "checkout" / original.name, symlinks=True)
        try:
            (measure_baseline if baseline else measure)(checkout, folder, result)
        except (ProofFailed, json.JSONDecodeError) as error:
            result.fail("crash", str(error))
    result.seconds = round(time.monotonic() - start)
    return result


def _recorded(file: Path) -> dict[str, Result]:
    lines = file.read_text().splitlines() if file.exists() else []
    return {result.name: result for result in (Result(**json.loads(line)) for line in lines)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="It holds one checkout in each directory.")
    parser.add_argument("names", nargs="*", help="Measure only these, and again where they have a result.")
    parser.add_argument("--baseline", action="store_true", help="Install today's packages, without envgen.")
    options = parser.parse_args()
    file = options.folder / ("baseline.jsonl" if options.baseline else "results.jsonl")
    for original in sorted(path for path in options.folder.resolve().iterdir() if path.is_dir()):
        is_due = original.name in options.names if options.names else original.name not in _recorded(file)
        if is_due:
            result = _measured(original, baseline=options.baseline)
            with file.open("a") as output:
                print(json.dumps(asdict(result)), file=output)
            print(result.row(), *result.details, *result.elsewhere, sep="\n  ", file=sys.stderr, flush=True)
    print("| Repository | Commit | As of | Stack | Result |\n|---|---|---|---|---|")
    for result in _recorded(file).values():
        print(result.row())


if __name__ == "__main__":
    main()
