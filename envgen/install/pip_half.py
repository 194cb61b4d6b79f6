"""Installs pip packages into a prefix, with uv."""

import contextlib
import json
import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path

from envgen.host.network import SILENT_SECONDS
from envgen.host.process import Child, last_words, python_of, started
from envgen.host.uv import uv_command, uv_environment
from envgen.install.activation import activated
from envgen.install.inventory import Inventory, PipPackage, pip_name
from envgen.install.progress import Activity, Progress
from envgen.lock.lockfile import Locked
from envgen.lock.secrets import login_variables
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError

FAILURE = "uv could not install the pip packages."
POLL_SECONDS = 0.01
# uv's own settings would wait for two minutes on a server that has stalled.
PATIENCE = {"UV_HTTP_TIMEOUT": str(SILENT_SECONDS), "UV_HTTP_RETRIES": "1"}


def is_wheel(package: Locked) -> bool:
    return package.file.endswith(".whl")


class _Uv:
    """One run of uv."""

    def __init__(self, child: Child, log: Path, activity: Activity, progress: Progress) -> None:
        self._child, self._log, self._activity, self._progress = child, log, activity, progress
        self._label = activity.label

    @property
    def output(self) -> str:
        return self._log.read_text(encoding="utf-8", errors="replace")

    def _poll(self) -> int | None:
        """Also shows which of the large files uv is waiting for."""
        output = self.output
        begun = dict(re.findall(r"^Downloading (\S+) (\(.*\))", output, re.MULTILINE))
        ended = set(re.findall(r"^ Download(?:ed|ing) (\S+)$", output, re.MULTILINE))
        waiting = [f"{name} {size}" for name, size in begun.items() if name not in ended]
        self._activity.label = f"uv: downloading {', '.join(waiting[:2])}" if waiting else self._label
        self._progress.beat()
        return self._child.poll()

    def wait(self, attend: Callable[[], None] = lambda: None) -> int:
        while (status := self._poll()) is None:
            attend()
            time.sleep(POLL_SECONDS)
        return status


@contextlib.contextmanager
def _uv_install(
    packages: Sequence[Locked], options: Sequence[str | Path], variables: dict[str, str], label: str, progress: Progress
) -> Iterator[_Uv]:
    with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as scratch:
        requirements, log = Path(scratch, "requirements.txt"), Path(scratch, "log")
        # uv expands ${VARIABLES} itself, so no secret is written here.
        requirements.write_text("".join(map(_requirement, packages)), encoding="utf-8")
        command = uv_command("pip", "install", "--no-deps", "--requirements", requirements, *options)
        variables = PATIENCE | variables | login_variables(package.url for package in packages)
        variables["UV_NO_VERIFY_HASHES"] = "false"
        # The user's own constraints and uv project are for other environments: the lock has settled this one.
        for name in ("UV_CONSTRAINT", "UV_OVERRIDE", "UV_EXCLUDE_NEWER", "UV_REQUIRE_HASHES"):
            variables.pop(name, None)
        with (
            log.open("wb") as output,
            progress.doing(label) as activity,
            started(command, env=variables, cwd=Path(scratch), stdout=output) as child,
        ):
            yield _Uv(child, log, activity, progress)


def _requirement(package: Locked) -> str:
    line = f"{package.name} @ {package.url}"
    return f"{line}\n" if package.is_checkout else f"{line} --hash=sha256:{package.sha256}\n"


def prefetch(
    packages: Sequence[Locked], python: str, scratch: Path, progress: Progress, attend: Callable[[], None]
) -> None:
    """Fills uv's cache before the environment has a Python. `attend` is called often meanwhile.

    uv has no command that only downloads, so it installs into `scratch`, which is then thrown away.
    """
    wheels = [package for package in packages if is_wheel(package)]
    if not wheels or os.environ.get("UV_NO_CACHE"):
        return
    options = ["--target", str(scratch), "--python", sys.executable, "--python-version", python]
    variables = uv_environment() | {"UV_COMPILE_BYTECODE": "false"}
    shutil.rmtree(scratch, ignore_errors=True)  # A run that was killed has left it.
    try:
        with _uv_install(wheels, options, variables, f"uv: fetching {len(wheels)} pip packages", progress) as uv:
            # envgen's own Python may be of another kind than the environment's, as under Rosetta.
            if uv.wait(attend) != 0 and not re.search("incompatible|not compatible", uv.output):
                raise EnvgenError(InstallCode.TOOL_FAILED, f"{FAILURE}\n{last_words(uv.output)}")
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def install(prefix: Path, packages: Sequence[Locked], progress: Progress, *, offline: bool) -> None:
    """Wheels come first, for a build may need them."""
    if not packages:
        return
    _clear_half_installed(prefix, {pip_name(package.name) for package in packages})
    if wheels := [package for package in packages if is_wheel(package)]:
        _install_wheels(prefix, wheels, progress, offline=offline)
    for package in packages:
        if not is_wheel(package):
            tools = ["--exclude-newer", package.tools_as_of] if package.tools_as_of else []
            _build(prefix, package.name, [package], tools, progress, offline=offline)
    _hide_secrets(prefix, packages)


def install_editable(prefix: Path, directory: str, progress: Progress, *, offline: bool) -> None:
    options = ["--no-sources", "--editable", Path(directory).as_uri()]
    _build(prefix, directory, [], options, progress, offline=offline)


def _install_wheels(prefix: Path, wheels: Sequence[Locked], progress: Progress, *, offline: bool) -> None:
    options: list[str | Path] = ["--python", python_of(prefix), "--reinstall"]
    label = f"uv: installing {len(wheels)} pip packages"
    # A file with the locked hash cannot be out of date, so the network is asked only if the cache lacks one.
    failure = _failure_of(wheels, [*options, "--offline"], uv_environment(), label, progress)
    if failure and not offline:
        failure = _failure_of(wheels, options, uv_environment(), label, progress)
    if failure:
        raise EnvgenError(InstallCode.TOOL_FAILED, f"{FAILURE}\n{failure}")


def _build(
    prefix: Path, title: str, packages: list[Locked], options: list[str], progress: Progress, *, offline: bool
) -> None:
    """With the tools that the package asks for, and failing that with the environment's own packages.

    The second serves a machine with no network, and a setup.py that imports NumPy or a framework and does not say so.
    """
    ways = {
        "With the build tools that it asks for": [],
        # uv would hand the result to every other environment with this Python, whatever framework that has.
        "With the environment's own packages": ["--no-build-isolation", "--no-cache"],
    }
    if offline:
        ways = {"With the environment's own packages": ["--no-build-isolation", "--offline"]}
    options = ["--python", str(python_of(prefix)), "--reinstall", *options]
    variables = uv_environment() | activated(prefix)  # It may need the environment's compilers and CUDA.
    told = [f"{title} could not be built."]
    for way, own_options in ways.items():
        failure = _failure_of(packages, options + own_options, variables, f"uv: building {title}", progress)
        if not failure:
            return
        told += [f"{way}:", failure]
    raise EnvgenError(InstallCode.TOOL_FAILED, "\n".join(told))


def _failure_of(
    packages: Sequence[Locked], options: Sequence[str | Path], variables: dict[str, str], label: str, progress: Progress
) -> str | None:
    """Runs uv, and returns its last words if it fails."""
    with _uv_install(packages, options, variables, label, progress) as uv:
        status = uv.wait()
        return None if status == 0 else last_words(uv.output) or f"uv ended with status {status}."


def _clear_half_installed(prefix: Path, names: Collection[str]) -> None:
    """uv gives up on metadata that a kill has left incomplete."""
    for package in Inventory(prefix).pip:
        metadata = prefix / package.metadata
        is_whole = package.record.exists() and (metadata / "METADATA").exists()
        if package.name in names and metadata.suffix == ".dist-info" and not is_whole:
            shutil.rmtree(metadata)


def _hide_secrets(prefix: Path, packages: Sequence[Locked]) -> None:
    """uv notes where each package came from. It leaves out a password, but not a token in the path."""
    urls = {pip_name(package.name): package.url for package in packages if "${" in package.url}
    if not urls:
        return
    for package in Inventory(prefix).pip:
        path = prefix / package.metadata / "direct_url.json"
        if package.name in urls and path.exists():
            origin = json.loads(path.read_bytes())
            origin["url"] = urls[package.name].removeprefix("git+")
            if "vcs_info" in origin:  # The commit has a key of its own.
                origin["url"] = origin["url"].rpartition("@")[0]
            path.write_text(json.dumps(origin), encoding="utf-8")


def uninstall(inventory: Inventory, packages: Sequence[PipPackage]) -> None:
    """Needs no working Python in the prefix, spares the files that others share, and can be repeated after a kill."""
    spared: set[str] = set()
    if packages:
        for other in inventory.packages:
            if other not in packages:
                spared |= other.files
    for package in packages:
        folders: set[Path] = set()
        for name in package.files - spared:
            if name.startswith((package.metadata + "/", "../", "/")):
                continue
            path = inventory.prefix / name
            path.unlink(missing_ok=True)
            folders.update(folder for folder in path.parents if inventory.prefix in folder.parents)
        # A folder that is left behind could still be imported, as an empty package.
        for folder in sorted(folders, reverse=True):
            if folder.is_dir() and {path.name for path in folder.iterdir()} <= {"__pycache__"}:
                shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(inventory.prefix / package.metadata, ignore_errors=True)
