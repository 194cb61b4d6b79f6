"""Compiles CUDA extensions into wheels, keeps those in the cache, and installs them."""

import re
import tempfile
import time
import zipfile
from collections.abc import Sequence
from pathlib import Path

from envgen.host.build_environment import build_environment
from envgen.host.cache import cache_folder
from envgen.host.exclusion import only_run_on
from envgen.host.process import python_of, started
from envgen.install import build_failures, checkouts, pip_half
from envgen.install.activation import activated
from envgen.install.download import Downloader
from envgen.install.extensions import ExtensionBuild
from envgen.install.fatbin import Image, fatbins_in
from envgen.install.long_paths import remove_tree
from envgen.install.progress import Progress
from envgen.install.wanted import Wanted
from envgen.lock.lockfile import Locked
from envgen.model.codes import InstallCode
from envgen.model.findings import Finding
from envgen.model.packages import BUILDER
from envgen.model.seal import digest
from envgen.model.text import listed
from envgen.model.versions import sm_name
from envgen.runtime import build_checkout, build_toolchain

POLL_SECONDS = 0.2
# The user's variables that may change what a build makes.
_BUILD_OPTION = re.compile(r"FLAGS$|^(WITH|USE|BUILD|FORCE)_|_WITH|_CUDA$")


class Builder:
    """`sources` has, by name, the lock's packages as they can be fetched: perhaps from a bundle."""

    def __init__(self, wanted: Wanted, sources: dict[str, Locked], progress: Progress) -> None:
        assert wanted.header.toolchain
        self._wanted, self._toolchain = wanted, wanted.header.toolchain
        self._sources, self._progress = sources, progress
        self._variables = build_environment()
        # Another conda environment, if it is active, names its own compiler here.
        if "-ccbin" in self._variables.get("NVCC_PREPEND_FLAGS", ""):
            del self._variables["NVCC_PREPEND_FLAGS"]
        options = sorted(item for item in self._variables.items() if _BUILD_OPTION.search(item[0]))
        toolkit = "" if self._toolchain.locked else build_toolchain.find_toolkit(str(self._toolchain.cuda))
        self._machine = [options, toolkit]
        self._built_now: set[str] = set()

    def lacking(self, extensions: Sequence[ExtensionBuild]) -> list[ExtensionBuild]:
        """Those that the cache does not have."""
        return [extension for extension in extensions if not _wheel_in(self._entry(extension))]

    def build(self, extension: ExtensionBuild, prefix: Path) -> Path:
        """Returns the wheel in the cache. It runs in that environment, and writes nothing there."""
        entry = self._entry(extension)
        entry.parent.mkdir(parents=True, exist_ok=True)
        waiting = f"waiting for another envgen that builds {extension.title}"
        with only_run_on(entry, lambda: self._progress.say(waiting)):
            if wheel := _wheel_in(entry):
                return wheel
            output, log = entry.with_name(f"{entry.name}-new"), entry.with_suffix(".log")
            remove_tree(output)
            remove_tree(entry)
            try:
                self._compile(extension, prefix, output, log)
                output.rename(entry)
            finally:
                remove_tree(output)
            self._built_now.add(extension.key)
            return next(entry.glob("*.whl"))

    def install(self, extension: ExtensionBuild, prefix: Path) -> list[Finding]:
        """Builds it first, if need be."""
        wheel = self.build(extension, prefix)
        layout = build_checkout.read_layout(str(wheel.parent))
        if extension.key not in self._built_now:
            self._progress.say(f"taking {extension.title} from the cache of builds")
        with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as scratch:
            if extension.directory and not extension.is_copied:
                editable = Path(scratch, wheel.name)
                build_checkout.write_editable_wheel(str(wheel), layout, str(extension.directory), str(editable))
                wheel = editable
            pip_half.install_built(prefix, wheel, extension.directory or extension.package, self._progress)
        if not layout["bridged"]:
            return []
        message = (
            f"{extension.title} was written for an older PyTorch or CUDA. It was compiled from a copy, "
            f"with these changes: {'; '.join(layout['bridged'])}."
        )
        return [Finding(InstallCode.EXTENSION_BUILT, "note", message)]

    def _entry(self, extension: ExtensionBuild) -> Path:
        return cache_folder() / "builds" / digest([extension.key, self._machine])[:32]

    def _compile(self, extension: ExtensionBuild, prefix: Path, output: Path, log: Path) -> None:
        """Raises unless `output` ends up with a wheel that has kernels for every card."""
        with tempfile.TemporaryDirectory(prefix="envgen-", ignore_cleanup_errors=True) as scratch:
            source = self._source_of(extension, Path(scratch))
            cards = listed(map(sm_name, self._toolchain.architectures))
            self._progress.say(f"compiling {extension.title} for {cards}, which may take minutes. Log: {log}")
            project = self._wanted.header.base_of(self._wanted.folder) if extension.directory else source
            command: list[str | Path] = [python_of(prefix), "-I", "-B", "-u", "-X", "utf8", "-m", BUILDER]
            command += [source, "--project", project, "--output", output]
            variables = activated(prefix, self._variables) | self._wanted.variables
            variables |= dict.fromkeys(("TMPDIR", "TMP", "TEMP"), scratch)  # So that a killed build leaves nothing.
            with (
                log.open("wb") as file,
                self._progress.doing(f"compiling {extension.title}") as activity,
                started(command, env=variables, cwd=Path(scratch), stdout=file) as child,
            ):
                while (status := child.poll()) is None:
                    if steps := re.findall(rb"^\[(\d+)/(\d+)]", log.read_bytes(), re.MULTILINE):
                        activity.done, activity.total = map(int, steps[-1])
                        activity.counts_bytes = False
                    self._progress.beat()
                    time.sleep(POLL_SECONDS)

            wheel = _wheel_in(output)
            # A setup.py may catch the compiler's failure, and go on without that module.
            if status or not wheel or b"ninja: build stopped" in log.read_bytes():
                raise build_failures.failure(self._wanted, extension, log, status)
            images = _images_in(wheel, Path(scratch, "unpacked"))
        for card in self._wanted.header.capabilities:
            if not any(image.serves(card) for image in images):
                raise build_failures.no_kernels(self._wanted, extension, log, card, images)

    def _source_of(self, extension: ExtensionBuild, scratch: Path) -> Path:
        if extension.directory:
            build_failures.require_submodules(extension.directory)
            return extension.directory
        package = self._sources[extension.title]
        if package.is_checkout:
            return checkouts.fetch(package, scratch / "checkout")
        archive = scratch / Path(package.file).name
        Downloader(self._progress, lambda: None).download(package, archive)
        return archive


def _wheel_in(folder: Path) -> Path | None:
    """None also where it is damaged."""
    try:
        wheel = next(folder.glob("*.whl"))
        build_checkout.read_layout(str(folder))
        with zipfile.ZipFile(wheel) as archive:
            return None if archive.testzip() else wheel
    except Exception:  # A damaged archive raises many kinds.
        return None


def _images_in(wheel: Path, scratch: Path) -> set[Image]:
    images: set[Image] = set()
    with zipfile.ZipFile(wheel) as archive:
        for name in archive.namelist():
            if re.search(r"\.(so|pyd|dll)\b", name):
                images.update(*fatbins_in(Path(archive.extract(name, scratch))))
    return images
