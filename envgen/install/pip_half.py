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

from envgen.host.addresses import expanded
from envgen.host.process import Child, last_words, python_of, started
from envgen.host.uv import uv_access
from envgen.install import old_metadata, replacing, wheel_cache
from envgen.install.activation import activated
from envgen.install.download import digest_of
from envgen.install.inventory import Inventory, PipPackage, pip_name
from envgen.install.launchers import replace_uv_launchers
from envgen.install.long_paths import long_path, remove_tree
from envgen.install.own_copies import make_own_copies, status_of
from envgen.install.progress import Activity, Progress
from envgen.lock.lockfile import Locked
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError
from envgen.model.text import first_of

FAILURE = "uv could not install the pip packages."
POLL_SECONDS = 0.01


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
    packages: Sequence[Locked], options: Sequence[str | Path], label: str, progress: Progress, *,
    activate: Path | None = None,
) -> Iterator[_Uv]:  # fmt: skip
    """Starts uv with no secret in its variables, which build code would inherit. It may run with a prefix activated."""
    with uv_access([expanded(package.url) for package in packages]) as access:
        requirements = access.write("requirements.txt", "".join(map(_requirement, packages)))
        if "--offline" not in options:
            access.require_git_servers()
        command = access.command("pip", "install", "--no-deps", "--requirements", requirements, *options)
        variables = activated(activate, access.variables) if activate else access.variables
        variables = variables | wheel_cache.uv_settings() | {"UV_NO_VERIFY_HASHES": "false"}
        if "--target" in options:  # Those files are thrown away, so the cheapest way to place them will do.
            variables |= {"UV_COMPILE_BYTECODE": "false", "UV_LINK_MODE": "hardlink"}
        log = access.folder / "log"
        with (
            log.open("wb") as output,
            progress.doing(label) as activity,
            started(command, env=variables, cwd=access.folder, stdout=output) as child,
        ):
            yield _Uv(child, log, activity, progress)


def _requirement(package: Locked) -> str:
    line = f"{package.name} @ {expanded(package.url)}"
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
    remove_tree(scratch)  # A run that was killed has left it.
    try:
        with _uv_install(wheels, options, f"uv: fetching {len(wheels)} pip packages", progress) as uv:
            # envgen's own Python may be of another kind than the environment's, as under Rosetta.
            has_failed = uv.wait(attend) != 0 and not re.search("incompatible|not compatible", uv.output)
            if has_failed and not old_metadata.refused_in(uv.output):
                raise EnvgenError(InstallCode.TOOL_FAILED, f"{FAILURE}\n{last_words(uv.output)}")
    finally:
        remove_tree(scratch)


def install(prefix: Path, packages: Sequence[Locked], progress: Progress, *, offline: bool, began: int) -> None:
    """Wheels come first, for a build may need them. `began` is when their download began, in nanoseconds."""
    if not packages:
        return
    _clear_half_installed(prefix, {pip_name(package.name) for package in packages})

    def install_corrected(package: Locked) -> None:
        with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as scratch:
            wheel = old_metadata.corrected_wheel(prefix, package, Path(scratch), progress)
            install_built(prefix, wheel, package, progress)

    def install_wheels(wheels: Sequence[Locked], options: list[str]) -> None:
        try:
            _install_wheels(prefix, wheels, options, progress, offline=offline)
        except EnvgenError as error:
            name = pip_name(old_metadata.refused_in(str(error)))
            refused = next((wheel for wheel in wheels if pip_name(wheel.name) == name), None)
            if not refused:
                raise
            install_corrected(refused)
            if others := [wheel for wheel in wheels if wheel is not refused]:
                install_wheels(others, options)

    def build(sources: Sequence[Locked], options: list[str]) -> None:
        for source in sources:
            tools = ["--exclude-newer", source.tools_as_of] if source.tools_as_of else []
            try:
                _build(prefix, source.name, [source], tools + options, progress, offline=offline)
            except EnvgenError as error:
                if offline or not source.is_source or not old_metadata.refused_in(str(error)):
                    raise
                install_corrected(source)

    wheels = [package for package in packages if is_wheel(package)]
    sources = [package for package in packages if not is_wheel(package)]
    for step, its_packages in [(install_wheels, wheels), (build, sources)]:
        if its_packages:
            step(its_packages, [])
            _repair_and_copy(prefix, its_packages, step, progress, began)
    _hide_secrets(prefix, packages)


def install_editable(prefix: Path, directory: str, progress: Progress, *, offline: bool) -> None:
    options = ["--no-sources", "--link-mode", "copy", "--editable", Path(directory).as_uri()]
    _build(prefix, directory, [], options, progress, offline=offline)
    inventory = Inventory(prefix)
    if package := inventory.editable_at(directory):
        replace_uv_launchers(inventory, [package.name])


def install_built(prefix: Path, wheel: Path, source: Path | Locked | None, progress: Progress) -> None:
    """A wheel that envgen has built. Its record names the directory or the locked file that it was made from."""
    name, version = wheel.name.split("-")[:2]
    package = Locked(manager="pip", name=pip_name(name), version=version, url=wheel.as_uri(), sha256=digest_of(wheel))
    _clear_half_installed(prefix, {package.name})
    _install_wheels(prefix, [package], ["--no-cache", "--link-mode", "copy"], progress, offline=True)
    inventory = Inventory(prefix)
    origin: dict[str, object] = {"url": package.url, "archive_info": {}}
    if isinstance(source, Path):
        origin = {"url": source.as_uri(), "dir_info": {"editable": True}}
    elif source:
        origin["url"] = source.url
    for installed in inventory.pip:
        if installed.name == package.name:
            installed.record.with_name("direct_url.json").write_text(json.dumps(origin), encoding="utf-8")
    replace_uv_launchers(inventory, [package.name])


def _repair_and_copy(
    prefix: Path, packages: Sequence[Locked], install_again: Callable[[Sequence[Locked], list[str]], None],
    progress: Progress, began: int,
) -> None:  # fmt: skip
    """Checks what uv has just installed from its cache, and then cuts the links to that."""
    names = {pip_name(package.name) for package in packages}
    # A damaged package is first fetched into the cache again, and then, if that did not help, past the cache.
    for options in ([], ["--no-cache"], None):
        inventory = Inventory(prefix)
        installed = [package for package in inventory.pip if package.name in names]
        files = status_of(prefix, {path for package in installed for path in package.files})
        damage = wheel_cache.damaged_files(inventory, installed, files, began=began)
        damaged = [package for package in installed if package.name in damage]
        if not damaged:
            break
        if options is None:
            for package in damaged:
                wheel_cache.accept(package, files)
            break
        if not options:
            progress.say(f"uv's cache has lost or changed files of {first_of(list(damage), 5)}: fetching them again")
            inodes = {files[path].st_ino for paths in damage.values() for path in paths if path in files}
            wheel_cache.drop(damaged, inodes)
        install_again([package for package in packages if pip_name(package.name) in damage], options)
    with progress.doing("copying the pip packages"):
        make_own_copies(prefix, files, [wheel_cache.uv_cache_folder(), *replacing.going_away(prefix)])
    replace_uv_launchers(inventory, names)


def _install_wheels(
    prefix: Path, wheels: Sequence[Locked], own_options: list[str], progress: Progress, *, offline: bool
) -> None:
    options: list[str | Path] = ["--python", python_of(prefix), "--reinstall", *own_options]
    label = f"uv: installing {len(wheels)} pip packages"
    # A file with the locked hash cannot be out of date, so the network is asked only if the cache lacks one.
    failure = _failure_of(wheels, [*options, "--offline"], label, progress)
    if failure and not offline:
        failure = _failure_of(wheels, options, label, progress)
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
    told = [f"{title} could not be built."]
    for way, own_options in ways.items():
        all_options = options + [option for option in own_options if option not in options]
        # It may need the environment's compilers and CUDA.
        failure = _failure_of(packages, all_options, f"uv: building {title}", progress, activate=prefix)
        if not failure:
            return
        told += [f"{way}:", failure]
    raise EnvgenError(InstallCode.TOOL_FAILED, "\n".join(told), about=[title])


def _failure_of(
    packages: Sequence[Locked], options: Sequence[str | Path], label: str, progress: Progress, *,
    activate: Path | None = None,
) -> str | None:  # fmt: skip
    """Runs uv, and returns its last words if it fails."""
    with _uv_install(packages, options, label, progress, activate=activate) as uv:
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
            Path(long_path(path)).unlink(missing_ok=True)
            folders.update(folder for folder in path.parents if inventory.prefix in folder.parents)
        # A folder that is left behind could still be imported, as an empty package.
        for folder in sorted(folders, reverse=True):
            if folder.is_dir() and {path.name for path in folder.iterdir()} <= {"__pycache__"}:
                shutil.rmtree(folder, ignore_errors=True)
        shutil.rmtree(inventory.prefix / package.metadata, ignore_errors=True)
