"""The files of one release. Of a wheel only the parts that are read get downloaded, and every size has a limit."""

import contextlib
import io
import os
import re
import shutil
import threading
import zipfile
from collections.abc import Iterator
from email.parser import HeaderParser
from functools import cached_property
from pathlib import Path
from typing import IO, Any
from urllib.parse import urlsplit

from envgen.host.cache import keep
from envgen.releases.index import Index
from envgen.releases.release import NotFetched, Release, TooLarge
from envgen.releases.unpacking import DAMAGE, MAX_UNPACKED_BYTES, files_in_tar, read_from_zip

MAX_DOWNLOAD_BYTES = 48 * 2**20  # Of a source archive, or of a wheel on an index without range requests.
MAX_LISTING_BYTES = 8 * 2**20  # A wheel's list of files. PyTorch's takes 1.5 MB.
READ_AHEAD_BYTES = 2**18  # Neighbouring files are often needed next, and a request costs more than these bytes.

_PYTHON_FILE = re.compile(r"\.pyi?$")
_COMPILED_FILE = re.compile(r"\.(so|pyd|pyx|pyc)$")
_READ_FILE = re.compile(r"\.pyi?$|\.egg-info/(requires|top_level)\.txt$|(^|/)PKG-INFO$")
_NATIVE_SOURCE = re.compile(r"\.(c|cc|cpp|cu|pyx|rs|f|f90|i)$")


class Archive:
    """`modules` and `read` use paths as they would be in site-packages. Raises TooLarge and NotFetched."""

    def __init__(self, index: Index, release: Release, folder: Path) -> None:
        self.is_wheel = urlsplit(release.url).path.endswith(".whl")
        self._folder = folder
        self._download = _Download(index, release, folder / "parts")
        with self._refusing_damage():
            if urlsplit(release.url).path.endswith(".tar.gz"):
                self._zip = zipfile.ZipFile(self._repacked())
            else:
                self._zip = zipfile.ZipFile(self._download)
        self._names = self._zip.namelist()
        self._members = self._installed_paths()

        self.modules: dict[str, str] = {}  # Dotted names, with the path of each one's code. A bare folder has none.
        for path in sorted(self._members, key=lambda path: (path.endswith(".py"), "__init__" in path)):
            *folders, filename = path.split("/")
            parts = [*folders, filename.partition(".")[0]]
            if not all(part.isidentifier() for part in parts):
                continue
            for depth in range(1, len(parts)):
                self.modules.setdefault(".".join(parts[:depth]), "")
            module = ".".join(parts).removesuffix(".__init__")
            if not path.endswith(".pyi") or not self.modules.get(module):
                self.modules[module] = path

    def has_file(self, path: str) -> bool:
        return path in self._members

    def is_package(self, module: str) -> bool:
        path = self.modules.get(module)
        return path is not None and (not path or "/__init__." in path)

    @cached_property
    def builds_modules(self) -> bool:
        """Whether installing it may make modules that the archive does not show."""
        return not self.is_wheel and any(map(_NATIVE_SOURCE.search, self._names))

    def read(self, path: str) -> bytes:
        return self._read_member(self._members[path])

    def sources_under(self, package: str) -> Iterator[bytes]:
        """The code of all modules in a package, fetched in one request."""
        prefix = package.replace(".", "/") + "/"
        paths = [path for path in self._members if path.startswith(prefix) and path.endswith(".py")]
        members = [self._zip.getinfo(self._members[path]) for path in paths]
        if sum(member.file_size for member in members) > MAX_UNPACKED_BYTES:
            raise TooLarge("its code is too large to read")
        if self.is_wheel and members:
            offsets = [member.header_offset for member in members]
            self._download.fetch(min(offsets), max(offsets))
        for path in paths:
            yield self.read(path)

    def requirements(self) -> list[str] | None:
        """As the release states them, with markers. None for a source archive that tells them only when it is built."""
        stated = HeaderParser().parsestr(self._text_of(r"[^/]+\.dist-info/METADATA|[^/]+/PKG-INFO"))
        if self.is_wheel or stated["Requires-Dist"]:
            return [str(text) for text in stated.get_all("Requires-Dist", [])]
        if not any(".egg-info/" in name for name in self._names):
            return None
        # Extras and markers follow in sections.
        unconditional = re.split(r"(?m)^\[", self._text_of(r".*\.egg-info/requires\.txt"))[0]
        return [line.strip() for line in unconditional.splitlines() if line.strip()]

    def _installed_paths(self) -> dict[str, str]:
        root, tops = r"([^/]+\.data/(purelib|platlib)/)?", []
        if not self.is_wheel:
            # setuptools writes its notes beside the packages.
            notes = [name for name in self._names if name.endswith(".egg-info/top_level.txt")]
            root = re.escape(min(notes, key=len).rsplit("/", 2)[0]) + "/" if notes else "[^/]+/"
            root += "(src/|lib/|python/)?"
            tops = self._text_of(r".*\.egg-info/top_level\.txt").split()
        members = {}
        at_root = re.compile(f"^{root}")
        for name in self._names:
            if _PYTHON_FILE.search(name) or _COMPILED_FILE.search(name):
                path = at_root.sub("", name, count=1)
                if not tops or re.split(r"[/.]", path)[0] in tops:
                    members[path] = name
        return members

    def _text_of(self, pattern: str) -> str:
        names = list(filter(re.compile(pattern).fullmatch, self._names))
        return self._read_member(min(names, key=len)).decode(errors="replace") if names else ""

    def _read_member(self, name: str) -> bytes:
        with self._refusing_damage():
            return read_from_zip(self._zip, name)

    def _repacked(self) -> IO[bytes]:
        """A tar file can only be read from its start, so what matters in it is copied to a zip file once."""
        path = self._folder / "sources.zip"
        if path.exists():
            return io.BytesIO(path.read_bytes())
        self._download.fetch_all()
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as repacked:
            for name, content in files_in_tar(self._download, _READ_FILE):
                matters = _READ_FILE.search(name) or _NATIVE_SOURCE.search(name) or _COMPILED_FILE.search(name)
                if matters and name not in repacked.NameToInfo:
                    repacked.writestr(name, content)
        keep(path, packed.getvalue())
        self._download.discard()
        return packed

    @contextlib.contextmanager
    def _refusing_damage(self) -> Iterator[None]:
        try:
            yield
        except DAMAGE:
            # It may be the cached copy that is damaged, so the next run starts again.
            self._download.discard()
            with contextlib.suppress(OSError):
                (self._folder / "sources.zip").unlink()
            raise NotFetched("its archive is damaged") from None


class _Download(io.RawIOBase):
    """A remote file that can be read anywhere. Each part that was fetched is a file named START-END-SIZE."""

    def __init__(self, index: Index, release: Release, folder: Path) -> None:
        self._index, self._url, self._folder = index, release.url, folder
        self._size = release.size
        self._position = 0
        self._parts: list[tuple[int, int, Path]] = []
        for path in folder.glob("[0-9]*-*-*"):
            start, end, self._size = map(int, path.name.split("-"))
            self._parts.append((start, end, path))

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        if whence == os.SEEK_END:
            if not self._parts:  # A zip file's list of files is at its end.
                tail = f"{max(self._size - READ_AHEAD_BYTES, 0)}-" if self._size else f"-{READ_AHEAD_BYTES}"
                self._request(tail)
            offset += self._size or 0
        elif whence == os.SEEK_CUR:
            offset += self._position
        if offset < 0:
            raise OSError("before the start of the file")
        self._position = offset
        return offset

    def read(self, size: int | None = -1) -> bytes:
        end = self._size or 0
        if size is not None and size >= 0:
            end = min(end, self._position + size)
        if end - self._position > MAX_LISTING_BYTES:
            raise TooLarge("its list of files is too large to read")
        data = b""
        while self._position < end:
            if not self._part_at(self._position):
                self.fetch(self._position, end)
            start, _, path = self._part_at(self._position) or (0, 0, self._folder)
            with path.open("rb") as file:
                file.seek(self._position - start)
                piece = file.read(end - self._position)
            if not piece:
                raise EOFError
            data += piece
            self._position += len(piece)
        return data

    def fetch(self, start: int, end: int) -> None:
        """Makes sure of these bytes, and reads ahead to the next part that is here."""
        while part := self._part_at(start):
            start = part[1]
        if start < end:
            later = [first for first, last, _ in self._parts if start < first and end <= last]
            end = min(max(end, start + READ_AHEAD_BYTES), self._size or end, *later)
            self._request(f"{start}-{end - 1}")

    def fetch_all(self) -> None:
        if (self._size or 0) > MAX_DOWNLOAD_BYTES:
            raise TooLarge("its archive is too large to download")
        if not self._parts:
            self._request("")

    def discard(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
        self._parts = []

    def _part_at(self, position: int) -> tuple[int, int, Path] | None:
        for part in self._parts:
            if part[0] <= position < part[1]:
                return part
        return None

    def _request(self, span: str) -> None:
        """An index without range requests sends the whole file, which is then the only part."""
        partial = self._folder / f".{os.getpid()}-{threading.get_ident()}"
        with self._index.get(self._url, {"Range": f"bytes={span}"} if span else {}) as reply:
            self._folder.mkdir(parents=True, exist_ok=True)
            try:
                length = _save(reply, partial)
                sent = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", reply.headers.get("Content-Range", ""))
                start, self._size = (int(sent[1]), int(sent[2])) if sent else (0, length)
                path = partial.replace(self._folder / f"{start}-{start + length}-{self._size}")
            finally:
                partial.unlink(missing_ok=True)
        self._parts.append((start, start + length, path))


def _save(reply: Any, path: Path) -> int:
    stated = reply.headers.get("Content-Length", "")
    too_large = TooLarge("its archive is too large to download")
    if stated.isdecimal() and int(stated) > MAX_DOWNLOAD_BYTES:
        raise too_large
    with path.open("wb") as file:
        for chunk in reply.iter_content(READ_AHEAD_BYTES):
            file.write(chunk)
            if file.tell() > MAX_DOWNLOAD_BYTES:
                raise too_large
        return file.tell()
