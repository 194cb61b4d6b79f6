"""Reads files out of a stranger's archive, in bounded time and memory."""

import gzip
import re
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from typing import IO, Any

from envgen.releases.release import TooLarge

MAX_UNPACKED_BYTES = 256 * 2**20
MAX_FILE_BYTES = 3 * 2**19
MAX_FILES = 60_000
# What zipfile, tarfile and gzip raise for damaged input.
DAMAGE = (zipfile.BadZipFile, tarfile.TarError, zlib.error, EOFError, OSError, ValueError, RuntimeError, OverflowError)


def files_in(archive: IO[bytes], wanted: re.Pattern[str]) -> Iterator[tuple[str, bytes]]:
    """Each path in a .zip or .tar.gz file, with its content if it is `wanted`. Raises TooLarge and DAMAGE."""
    is_zip = archive.read(2) == b"PK"
    archive.seek(0)
    if not is_zip:
        yield from files_in_tar(archive, wanted)
        return
    with zipfile.ZipFile(archive) as zipped:
        for name in zipped.namelist():
            yield name, read_from_zip(zipped, name) if wanted.search(name) else b""


def files_in_tar(archive: Any, wanted: re.Pattern[str]) -> Iterator[tuple[str, bytes]]:
    """As `files_in`. A file that is too large is cut off just past the limit."""
    with _LimitedGzip(fileobj=archive, mode="rb") as stream, tarfile.open(fileobj=stream, mode="r:") as tar:
        for count, member in enumerate(tar):
            if count > MAX_FILES or member.offset_data + member.size > MAX_UNPACKED_BYTES or len(member.name) > 999:
                raise TooLarge("its archive is too large to read")
            name = member.name.removeprefix("./")
            if member.isdir():
                continue
            if not wanted.search(name):
                yield name, b""
            elif member.isfile() and (content := tar.extractfile(member)):
                yield name, content.read(MAX_FILE_BYTES + 1)
            else:
                yield name, b"<a link>"


def read_from_zip(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    # zipfile unpacks the other methods without a limit.
    if member.file_size > MAX_FILE_BYTES or member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise TooLarge("a file in it is too large to read")
    with archive.open(member) as file:
        return file.read(MAX_FILE_BYTES)


class _LimitedGzip(gzip.GzipFile):
    """tarfile reads a header of any stated size into memory."""

    def read(self, size: int | None = -1) -> bytes:
        if size is None or not 0 <= size <= MAX_FILE_BYTES + 1 or self.tell() > MAX_UNPACKED_BYTES:
            raise TooLarge("its archive is too large to read")
        return super().read(size)
