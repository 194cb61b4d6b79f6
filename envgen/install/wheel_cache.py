"""uv's cache of unpacked wheels. uv trusts it, so envgen checks what comes out of it, and drops what is damaged."""

import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from envgen.host.cache import cache_folder
from envgen.install.download import digest_of
from envgen.install.inventory import Inventory, PipPackage
from envgen.install.long_paths import files_below, long_path, remove_tree
from envgen.install.own_copies import FileStatus, may_link

FOLDER = "uv"


def uv_cache_folder() -> Path:
    """Inside envgen's cache, apart from the user's other uses of uv, unless UV_CACHE_DIR names a place."""
    chosen = os.environ.get("UV_CACHE_DIR")
    return Path(chosen).absolute() if chosen else cache_folder() / FOLDER


def uv_settings() -> dict[str, str]:
    """The variables that tell uv where its cache is, and how to take files from it."""
    settings = {"UV_CACHE_DIR": str(uv_cache_folder())}
    # Through a symbolic link, every edit would reach the cache.
    if not may_link() or os.environ.get("UV_LINK_MODE") == "symlink":
        settings["UV_LINK_MODE"] = "copy"
    return settings


def damaged_files(
    inventory: Inventory, packages: Sequence[PipPackage], files: FileStatus, *, began: int
) -> dict[str, list[str]]:
    """By package: the files that uv has just installed and that are missing, or not as the wheel's RECORD has them.

    `files` has those that are there. `began` is the time of the install's start, in nanoseconds.
    """
    owners = Counter(path for package in inventory.pip for path in package.files)
    damaged = {}
    for package in packages:
        receipt = _receipt_of(package, files)
        if receipt.exists():
            continue
        # Where two packages have one file, it can match only one of them.
        paths = [path for path in _from_the_wheel(package) if owners[path] == 1]
        wrong = [path for path in paths if not _is_right(package, path, files.get(path), began)]
        if wrong:
            damaged[package.name] = wrong
        else:
            _write(receipt)
    return damaged


def accept(package: PipPackage, files: FileStatus) -> None:
    """For a package that differs from its RECORD even when it is fetched anew: that is how it was published."""
    _write(_receipt_of(package, files))


def drop(packages: Sequence[PipPackage], inodes: Collection[int]) -> None:
    """Takes their unpacked wheels out of the cache, so that uv fetches them again.

    `inodes` are the damaged files. uv stores equal files once, and would link a new download to those again.
    """
    cache = uv_cache_folder()
    for package in packages:
        name = Path(package.metadata).name
        for unpacked in list(cache.glob("archive-v*/*")):
            if (unpacked / name).exists():
                remove_tree(unpacked)
    for store in cache.glob("files-v*"):
        for entry in files_below(store):
            if entry.inode() in inodes:
                with contextlib.suppress(OSError):
                    Path(entry.path).unlink()


def _from_the_wheel(package: PipPackage) -> list[str]:
    """Without the files that uv writes itself, which name the environment or the time."""
    site = package.metadata.rpartition("/")[0] + "/"
    own = [f"{package.metadata}/{name}" for name in ("RECORD", "direct_url.json", "uv_cache.json", "uv_build.json")]
    paths = [path for path in package.files if path.startswith(site) and not path.endswith(".pyc")]
    return sorted(set(paths).difference(own))


def _is_right(package: PipPackage, path: str, status: os.stat_result | None, began: int) -> bool:
    if status is None:
        return False
    is_linked = status.st_nlink > 1
    if is_linked and status.st_mtime_ns >= began:  # uv has just unpacked it, from a wheel whose hash it checked.
        return True
    if status.st_size != package.file_sizes.get(path, status.st_size):
        return False
    if not is_linked or path not in package.file_hashes:  # Only a link lets an edit into the cache.
        return True
    return digest_of(Path(long_path(package.prefix / path))) == package.file_hashes[path]


def _receipt_of(package: PipPackage, files: FileStatus) -> Path:
    """Its name stands for the sizes and times of the cache's files, so it is found only while none has changed."""
    seen = []
    for path in _from_the_wheel(package):
        status = files.get(path)
        if status is None:
            seen.append(f"{path} is missing")
        elif status.st_nlink > 1:
            seen.append(f"{path} {status.st_size} {status.st_mtime_ns}")
        else:
            seen.append(f"{path} {status.st_size}")
    return cache_folder() / "checked" / hashlib.sha256(os.fsencode("\n".join(seen))).hexdigest()[:32]


def _write(receipt: Path) -> None:
    with contextlib.suppress(OSError):
        receipt.parent.mkdir(parents=True, exist_ok=True)
        receipt.touch()
