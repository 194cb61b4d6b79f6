"""Gives an environment its own copies of the files that rattler and uv have linked from the caches.

A hard link is one file under two names, so an edit in an environment would change the cache and every other
environment. Read-only bits do not prevent that: root ignores them, and editors lift them. But copying a CUDA stack
takes many times as long as linking it. So:

- Every file of a kind that people edit is copied.
- The rest, mostly compiled libraries, may stay linked to the cache in ONE environment. Any other gets copies.
- Both caches are checked before they are used, so a library that was overwritten is fetched again.
"""

import os
import re
import shutil
import stat
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from envgen.host.files import PARTIAL
from envgen.install.long_paths import files_below, long_path

SHARE_VARIABLE = "ENVGEN_SHARE_FILES"
LARGE_BYTES = 2**20
THREADS = 4
# Compiled code, archives, and the thousands of headers and system tables that only a compiler or a library reads.
_NOT_FOR_EDITING = re.compile(
    r"\.(so(\.\d+)*|dll|dylib|pyd|a|lib|pyc|bc|zip|whl|gz)$|(^|/)(include|terminfo|zoneinfo)/"
)
_TEXT_SUFFIXES = (".py", ".pyi", ".txt", ".json", ".yaml", ".yml", ".toml", ".cfg", ".sh", ".js", ".csv")
_BINARY = getattr(os, "O_BINARY", 0)

FileStatus = Mapping[str, os.stat_result]  # By path, relative to the prefix.


def may_link() -> bool:
    """Windows cannot remove any name of a library that is loaded, so there a link would tie environments together."""
    return os.name != "nt" or _user_shares()


def status_of(prefix: Path, paths: Iterable[str]) -> dict[str, os.stat_result]:
    """Leaves out the files that are missing."""
    found = {}
    for path in paths:
        try:
            found[path] = os.lstat(long_path(f"{prefix}/{path}"))  # There are tens of thousands, and Path is slow.
        except OSError:
            continue
    return found


def make_own_copies(prefix: Path, files: FileStatus, caches: Sequence[Path]) -> None:
    """For files that were just installed. `caches` are the folders whose links to them belong to no environment."""
    to_copy, for_reading = [], []
    for path, status in files.items():
        if status.st_nlink < 2 or not stat.S_ISREG(status.st_mode):
            continue
        if _is_for_editing(path, status.st_size):
            to_copy.append(path)
        else:
            for_reading.append(path)
    if for_reading and not _user_shares():
        # They must be counted, because uv also links equal files to each other inside its cache.
        names_in_caches = Counter(entry.inode() for cache in caches for entry in files_below(cache))
        for path in for_reading:
            if files[path].st_nlink - names_in_caches[files[path].st_ino] > 1:
                to_copy.append(path)

    def copy_each(paths: list[str]) -> None:
        for path in paths:
            _replace_with_a_copy(long_path(f"{prefix}/{path}"), files[path])

    # Each thread takes neighbouring files, because only one at a time can change a folder.
    to_copy.sort()
    with ThreadPoolExecutor(THREADS) as threads:
        list(threads.map(copy_each, _batches(to_copy, files)))


def _user_shares() -> bool:
    return os.environ.get(SHARE_VARIABLE, "") not in ("", "0")


def _is_for_editing(path: str, size: int) -> bool:
    if path.endswith(_TEXT_SUFFIXES):
        return True
    return size < LARGE_BYTES and not _NOT_FOR_EDITING.search(path)


def _batches(paths: list[str], files: FileStatus) -> Iterator[list[str]]:
    """Each is about a megabyte or one large file, so that the threads share the work and Ctrl-C does not wait long."""
    batch: list[str] = []
    size = 0
    for path in paths:
        batch.append(path)
        size += files[path].st_size
        if size >= LARGE_BYTES:
            yield batch
            batch, size = [], 0
    yield batch


def _replace_with_a_copy(path: str, status: os.stat_result) -> None:
    """It keeps the time, by which Python knows that a module's compiled form is still good."""
    if status.st_size >= LARGE_BYTES:
        partial = Path(path).with_name(PARTIAL + Path(path).name)
        try:
            shutil.copy2(path, partial)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)
        return
    # For thousands of small files, this takes half the time of the lines above.
    with open(path, "rb", buffering=0) as link:  # noqa: PTH123
        content = link.read()
    os.unlink(path)  # noqa: PTH108
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL | _BINARY, stat.S_IMODE(status.st_mode))
    try:
        while content:
            content = content[os.write(descriptor, content) :]
    finally:
        os.close(descriptor)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
