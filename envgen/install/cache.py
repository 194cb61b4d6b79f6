"""Unpacked conda packages, each under its hash, which environments are linked from.

An entry appears by one rename, once its archive has passed the hash check and is wholly unpacked. So installs share
the cache freely, and a kill leaves nothing in it that could be taken for a package.
"""

import contextlib
import hashlib
import json
import os
import platform
import tarfile
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from envgen.host.cache import cache_folder
from envgen.host.exclusion import only_run_on
from envgen.host.files import replace_files
from envgen.install.download import Downloader, digest_of
from envgen.install.long_paths import files_below, long_path, remove_tree
from envgen.install.progress import Progress
from envgen.lock.lockfile import Locked
from envgen.model.codes import InstallCode, ProjectCode
from envgen.model.findings import EnvgenError

KEY_LENGTH = 12  # Of the hash. Windows limits the length of paths, and the receipt has the whole hash.
SCRATCH_KEY_LENGTH = 8
RECEIPT = "archive.json"
# bzip2 unpacks at about 7 MB a second on one core, so from this size on it pays to use them all.
LARGE_BZIP2_BYTES = 16 * 2**20
MOST_THREADS = 12  # Each takes memory.
BUFFER_BYTES = 2**18
MOVE_THE_CACHE = "If that disk is full or read-only, set ENVGEN_CACHE_DIR and UV_CACHE_DIR to folders on another."


class PackageCache:
    def __init__(self, progress: Progress, require_wanted: Callable[[], None]) -> None:
        self.root = cache_folder() / "pkgs"
        self._progress = progress
        self._require_wanted = require_wanted

    def entry(self, package: Locked) -> Path:
        """To rattler this is a package cache of its own, with one package in it."""
        return self.root / (package.sha256 or package.md5)[:KEY_LENGTH]

    def unpacked(self, package: Locked) -> Path:
        return self.entry(package) / f"{package.name}-{package.version}-{package.build}"

    def scratch_for(self, prefix: Path) -> Path:
        """A place for whoever has the turn on that environment. A cluster's nodes may share one cache."""
        key = hashlib.sha256(ascii([platform.node(), str(prefix)]).encode()).hexdigest()
        return cache_folder() / "w" / key[:SCRATCH_KEY_LENGTH]

    def archive_size(self, package: Locked) -> int:
        return int(json.loads((self.entry(package) / RECEIPT).read_bytes())["size"])

    def holds(self, package: Locked) -> bool:
        """Whether the package is there, whole and unchanged.

        Clusters purge old files, and a library that is overwritten in an environment may be linked to the cache.
        """
        entry, unpacked = self.entry(package), self.unpacked(package)
        try:
            receipt = json.loads((entry / RECEIPT).read_bytes())
            if receipt["hash"] != (package.sha256 or package.md5) or not (entry / f"{unpacked.name}.lock").exists():
                return False
            found = _fingerprints(unpacked)
            if found["sizes"] != receipt["sizes"]:
                return False
            if found["times"] == receipt["times"]:
                return True
            # People touch their files to keep a purge away, so the contents decide.
            if not _has_the_listed_hashes(unpacked):
                return False
        except (OSError, ValueError, KeyError):
            return False
        with contextlib.suppress(OSError):
            replace_files(entry, {RECEIPT: json.dumps(receipt | found).encode()})
        return True

    def add(self, package: Locked, archive: Path | None) -> None:
        """Downloads the package, unless its archive is given. The caller has checked that one's hash."""
        try:
            self._add(package, archive)
        except OSError as error:
            message = f"{package.file} could not be unpacked into {self.root}: {error.strerror or error}."
            raise EnvgenError(ProjectCode.FILE_ERROR, message, MOVE_THE_CACHE) from None

    def _add(self, package: Locked, archive: Path | None) -> None:
        entry = self.entry(package)
        waiting = f"waiting for another envgen that fetches {package.name}"
        with only_run_on(entry, lambda: self._progress.say(waiting), shared=True):
            if self.holds(package):
                return
            work = entry.with_name(entry.name + "-new")
            remove_tree(work)
            work.mkdir(parents=True)
            try:
                self._fill(work, package, archive)
                remove_tree(entry)
                work.rename(entry)
            finally:
                remove_tree(work)

    def _fill(self, work: Path, package: Locked, archive: Path | None) -> None:
        downloaded = work / ("archive.conda" if package.file.endswith(".conda") else "archive.tar.bz2")
        if not archive:
            archive = downloaded
            self._downloader.download(package, archive)
        unpacked = work / self.unpacked(package).name
        unpack(package, archive, unpacked, self._progress, self._require_wanted)
        if not (unpacked / "info" / "index.json").is_file():
            raise EnvgenError(InstallCode.BAD_PACKAGE, f"{package.file} is not a conda package.")
        # rattler's own receipt, without which it would download the package again: a revision, then the hash.
        (work / f"{unpacked.name}.lock").write_bytes((1).to_bytes(8) + bytes.fromhex(package.sha256))
        receipt = {"hash": package.sha256 or package.md5, "size": archive.stat().st_size, **_fingerprints(unpacked)}
        (work / RECEIPT).write_text(json.dumps(receipt), encoding="utf-8")
        downloaded.unlink(missing_ok=True)

    @cached_property
    def _downloader(self) -> Downloader:
        return Downloader(self._progress, self._require_wanted)


def _fingerprints(unpacked: Path) -> dict[str, str]:
    """Two digests of a package's files: one of their names and sizes, and one of their times."""
    start = len(long_path(unpacked))
    sizes, times = [], []
    for entry in sorted(files_below(unpacked), key=lambda entry: entry.path):
        status = os.lstat(entry.path)
        sizes.append((entry.path[start:], status.st_size))
        times.append(status.st_mtime_ns)
    return {
        "sizes": hashlib.sha256(ascii(sizes).encode()).hexdigest(),
        "times": hashlib.sha256(ascii(times).encode()).hexdigest(),
    }


def _has_the_listed_hashes(unpacked: Path) -> bool:
    """Raises OSError for a package that is too old to list any."""
    for item in json.loads((unpacked / "info" / "paths.json").read_bytes())["paths"]:
        is_file = item.get("path_type", "hardlink") == "hardlink"
        if is_file and digest_of(Path(long_path(unpacked / item["_path"]))) != item.get("sha256"):
            return False
    return True


# Unpacking one package.


def unpack(package: Locked, archive: Path, into: Path, progress: Progress, require_wanted: Callable[[], None]) -> None:
    from conda_package_streaming.exceptions import SafetyError

    size = archive.stat().st_size
    with progress.doing(f"unpacking {package.name}") as activity:

        def reached(position: int) -> None:
            require_wanted()
            activity.done, activity.total = position, size

        try:
            if archive.name.endswith(".tar.bz2") and size >= LARGE_BZIP2_BYTES:
                _unpack_on_all_cores(archive, into, reached)
            else:
                _unpack_with_rattler(archive, into)
        except (OSError, ValueError, RuntimeError, tarfile.TarError, SafetyError) as error:
            message = f"{package.file} could not be unpacked into {into.parent}: {error}"
            raise EnvgenError(InstallCode.BAD_PACKAGE, message, MOVE_THE_CACHE) from None


def _unpack_with_rattler(archive: Path, into: Path) -> None:
    import asyncio

    from rattler.networking import Client
    from rattler.package_streaming import download_and_extract

    # Unlike rattler's `extract`, this lets other threads run meanwhile.
    asyncio.run(download_and_extract(Client(), archive.absolute().as_uri(), into))


def _unpack_on_all_cores(archive: Path, into: Path, reached: Callable[[int], None]) -> None:
    import indexed_bzip2
    from conda_package_streaming.extract import extract_stream
    from conda_package_streaming.package_streaming import TarfileNoSameOwner, tar_generator

    def open_tar(**options: Any) -> Any:
        return TarfileNoSameOwner.open(**options, bufsize=BUFFER_BYTES, copybufsize=BUFFER_BYTES)

    with indexed_bzip2.open(str(archive), parallelization=min(_usable_cores(), MOST_THREADS)) as stream:
        extract_stream(tar_generator(_Watched(stream, reached), open_tar), into)


class _Watched:
    """A bzip2 stream that tells how far into its archive it has come."""

    def __init__(self, stream: Any, reached: Callable[[int], None]) -> None:
        self._stream = stream
        self._reached = reached

    def read(self, size: int) -> bytes:
        data: bytes = self._stream.read(size)
        self._reached(self._stream.tell_compressed() // 8)  # It counts bits.
        return data


def _usable_cores() -> int:
    """A job on a cluster may use only some of its node's cores."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1
