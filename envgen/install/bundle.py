"""A directory with every file of a lock, for machines that have no network."""

from dataclasses import replace
from pathlib import Path

from envgen.host.exclusion import only_run_on
from envgen.host.files import PARTIAL, replace_files
from envgen.install import checkouts
from envgen.install.build_tools import lacking_tools
from envgen.install.choosing import BUNDLED_FOLDERS
from envgen.install.download import Downloader, digest_of, has_its_hash
from envgen.install.inventory import pip_name
from envgen.install.own_index import from_any_index
from envgen.install.progress import Progress
from envgen.install.wanted import remote_packages
from envgen.install.workers import Workers
from envgen.lock.lockfile import Locked
from envgen.lock.secrets import keeping_secret
from envgen.model import wheel
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.records import frozen
from envgen.model.text import command_line
from envgen.project.folder import ENVIRONMENT, LOCK, Folder
from envgen.project.header import Header


@frozen()
class Bundle:
    """The part of a bundle that serves one folder. A bundle may serve several."""

    path: Path
    folder: Path

    def fill(self, header: Header, progress: Progress) -> list[Finding]:
        """With the packages of every group. Files that are there and right are kept, so an interrupted run resumes."""
        packages = remote_packages(Folder(self.folder))
        for package in packages:
            self._place_of(package)  # It raises for what cannot be bundled.
        locked = {pip_name(package.name) for package in packages}
        findings = []
        compiled = header.toolchain.packages if header.toolchain else ()  # The lock has the tools for these.
        for own in header.request.own_packages:
            if not (header.toolchain and own.kernels):
                findings += lacking_tools(str(own), header.directory_of(own, self.folder), locked)
        sources = [package for package in packages if package.is_checkout or package.is_source]
        waiting = f"waiting for another envgen that writes to {self.path}"
        with only_run_on(self.path, lambda: progress.say(waiting), shared=True):
            self._add(sources, progress)  # These are small, and the only ones that may yet be refused.
            for package in sources:
                if (file := self.checked_file(package)).suffix != ".whl" and package.name not in compiled:
                    findings += lacking_tools(package.name, file, locked)
            self._add([package for package in packages if package not in sources], progress)
            names = (header.wheel.file, ENVIRONMENT, LOCK)
            own_files = {name: (self.folder / name).read_bytes() for name in names}
            replace_files(self.path / BUNDLED_FOLDERS / self.folder.resolve().name, own_files)
        return findings

    def checked_file(self, package: Locked) -> Path:
        """Raises unless the bundle has that package, with the right hash."""
        if path := self._find(package):
            return path
        place = self._place_of(package)
        problem = "does not have the hash that the lock records" if place.exists() else "is missing"
        command = command_line("envgen", "install", str(self.folder), "--download-only", str(self.path))
        raise EnvgenError(
            InstallCode.BUNDLE_INCOMPLETE, f"{place} {problem}.", f"On a machine with a network: {command}"
        )

    def local(self, package: Locked) -> Locked:
        """A pip package, with its address in the bundle."""
        if package.name == wheel.DISTRIBUTION:
            return package
        path = self.checked_file(package)
        sha256 = digest_of(path) if package.is_checkout else package.sha256
        return replace(package, url=path.resolve().as_uri(), sha256=sha256)

    def _add(self, packages: list[Locked], progress: Progress) -> None:
        with progress.doing("checking what the bundle already has"):
            lacking = [package for package in packages if not self._find(package)]
        with keeping_secret(package.url for package in lacking):
            for package in lacking:
                if package.is_checkout:
                    checkouts.build(package, self._place_of(package), progress)
            files = [package for package in lacking if not package.is_checkout]
            from_any_index(lambda packages: self._download(packages, progress), files)

    def _find(self, package: Locked) -> Path | None:
        place = self._place_of(package)
        if package.is_checkout:
            return checkouts.built_in(place)
        return place if has_its_hash(place, package) else None

    def _place_of(self, package: Locked) -> Path:
        if package.is_checkout:
            place, within = self.path / "git" / checkouts.directory_name(package), self.path / "git"
        elif package.manager == "conda":
            place, within = self.path / "conda" / package.subdir / package.file, self.path / "conda"
        else:
            place, within = self.path / "pip" / package.file, self.path / "pip"
        if within.resolve() not in place.resolve().parents:
            message = f"The address of {package.name} does not end in a file's name."
            raise EnvgenError(InstallCode.NOT_DOWNLOADABLE, message)
        if not (package.sha256 or package.md5):
            message = f"The lock has no hash for {package.name}, so no copy of it could be checked."
            raise EnvgenError(InstallCode.NOT_DOWNLOADABLE, message, "Ask for a release of it.")
        return place

    def _download(self, packages: list[Locked], progress: Progress) -> None:
        workers = Workers()
        downloader = Downloader(progress, workers.require_wanted)

        def download(package: Locked) -> None:
            place = self._place_of(package)
            if has_its_hash(place, package):  # The first of two tries brought it.
                return
            place.parent.mkdir(parents=True, exist_ok=True)
            partial = place.with_name(PARTIAL + place.name)
            try:
                downloader.download(package, partial)
                partial.replace(place)
            finally:
                partial.unlink(missing_ok=True)

        if packages:
            progress.say(f"downloading {len(packages)} packages")
        with (
            progress.doing("packages", len(packages), counts_bytes=False) as counter,
            workers.running(download, packages),
        ):

            def attend() -> None:
                counter.done = workers.count_finished()
                progress.beat()

            workers.wait(attend)
