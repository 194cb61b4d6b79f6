"""Downloads the list of a channel's packages for one platform, and keeps it in the cache.

rattler could download it too, but it knows nothing of the proxies, certificates and logins in a .condarc.
Nothing enters the cache before it has been read as repodata, and the server is asked each time whether it is current.
"""

import contextlib
import hashlib
import json
import shutil
import tempfile
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import IO, TypeVar

import zstandard
from rattler import Channel, SparseRepoData

from envgen.host.files import save_chunks
from envgen.host.network import CHUNK_BYTES, Network, Unreachable, unreachable
from envgen.model.credentials import without_login
from envgen.model.records import frozen

T = TypeVar("T")

_IN_USE_SECONDS = 3600  # A newer file may be one that another run is still writing.


class Garbled(Unreachable):
    """A server answered with something other than what was asked for."""

    def __init__(self) -> None:
        super().__init__("what it sent is cut off, or is not a list of packages; it may be a login page")


@frozen()
class _Validators:
    """Tells whether a file on a server is still the same."""

    sha256: str  # Of its bytes as they were served. It spares unpacking where the server gives no `conditions`.
    conditions: dict[str, str]  # The headers that ask the server to send it only if it has changed.


@frozen()
class _Copy:
    """An unpacked file in the cache."""

    path: Path
    state: _Validators


class Subdir:
    """One platform's folder of a channel, at one address. The address may hold credentials."""

    def __init__(self, network: Network, address: str, name: str, cache: Path) -> None:
        self.network, self.name = network, name
        self.url = f"{address}/{name}"
        self.channel = Channel(without_login(address))
        key = hashlib.sha256(without_login(self.url).encode()).hexdigest()[:16]
        self.cache = cache / key

    def whole(self, file: str) -> SparseRepoData:
        """All its records, from repodata.json or repodata.json.zst. Raises Unreachable."""
        return self.fetched(file, self._opened)

    def fetched(self, file: str, read: Callable[[Path], T]) -> T:
        """What `read` makes of the current file, unpacked. `read` raises Garbled, and such a file is not kept."""
        self.cache.mkdir(parents=True, exist_ok=True)
        kept = self._kept(self.cache / f"{file}.note")
        with tempfile.TemporaryFile(dir=self.cache) as download:
            state = self._download(file, download, kept.state if kept else None)
            if kept and state.sha256 == kept.state.sha256:
                with contextlib.suppress(Garbled):  # The copy is current, unless it has been damaged on the disk.
                    result = read(kept.path)
                    if state != kept.state:
                        self._note(file, kept.path, state)
                    return result
                if not download.tell():
                    state = self._download(file, download, None)
            result, path = self._stored(file, download, read)
        self._note(file, path, state)
        self._remove_leftovers(kept)
        return result

    def forget(self) -> None:
        """Makes the next lock download everything again."""
        for note in self.cache.glob("*.note"):
            note.unlink(missing_ok=True)

    def _download(self, file: str, target: IO[bytes], known: _Validators | None) -> _Validators:
        """Writes the file as it is served. Writes nothing if the server says that the `known` one is current."""
        url = f"{self.url}/{file}"
        if url.startswith("file:"):
            return _Validators(save_chunks(self.network.chunks(url, "conda"), target), {})
        headers = {} if file.endswith(".zst") else {"Accept-Encoding": "gzip"}
        with self.network.get(url, "conda", headers | (known.conditions if known else {})) as reply:
            if known and reply.status_code == 304:
                return known
            conditions = {}
            if "ETag" in reply.headers:
                conditions["If-None-Match"] = reply.headers["ETag"]
            elif "Last-Modified" in reply.headers:
                conditions["If-Modified-Since"] = reply.headers["Last-Modified"]
            return _Validators(save_chunks(_received(reply.iter_content(CHUNK_BYTES)), target), conditions)

    def _stored(self, file: str, download: IO[bytes], read: Callable[[Path], T]) -> tuple[T, Path]:
        # Each copy gets a new name: Windows cannot replace a file that another run of envgen is reading.
        path = self.cache / f"{uuid.uuid4().hex[:12]}.data"
        try:
            _unpack(download, path, is_compressed=file.endswith(".zst"))
            return read(path), path
        except BaseException:
            path.unlink(missing_ok=True)
            raise

    def _note(self, file: str, path: Path, state: _Validators) -> None:
        noted = {"file": path.name, "size": path.stat().st_size, **asdict(state)}
        (self.cache / f"{file}.note").write_text(json.dumps(noted), encoding="utf-8")

    def _kept(self, note: Path) -> _Copy | None:
        """The copy that a note describes, if both are whole."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            noted = json.loads(note.read_bytes())
            path = self.cache / noted["file"]
            if path.stat().st_size == noted["size"]:
                return _Copy(path, _Validators(noted["sha256"], dict(noted["conditions"])))
        return None

    def _remove_leftovers(self, outdated: _Copy | None) -> None:
        """The outdated copy, and those of runs that were killed or that could not remove theirs."""
        copies = [self._kept(note) for note in self.cache.glob("*.note")]
        for path in set(self.cache.glob("*.data")) - {copy.path for copy in copies if copy}:
            with contextlib.suppress(OSError):
                if (outdated and path == outdated.path) or time.time() - path.stat().st_mtime > _IN_USE_SECONDS:
                    path.unlink()

    def _opened(self, path: Path) -> SparseRepoData:
        with contextlib.suppress(OSError, ValueError), contextlib.ExitStack() as closing:
            repodata = closing.enter_context(SparseRepoData(self.channel, self.name, path))
            # Any JSON passes for an empty channel, also {"error": "Please log in"}.
            if repodata.record_count() or _is_empty_repodata(json.loads(path.read_bytes())):
                closing.pop_all()
                return repodata
        raise Garbled


def _is_empty_repodata(document: object) -> bool:
    return isinstance(document, dict) and (not document or bool({"packages", "packages.conda"} & document.keys()))


def _received(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Tells a failure of the connection from one of the disk, for both are an OSError."""
    try:
        yield from chunks
    except OSError as error:
        raise unreachable(error) from None


def _unpack(download: IO[bytes], path: Path, *, is_compressed: bool) -> None:
    download.seek(0)
    with path.open("wb") as file:
        if not is_compressed:
            shutil.copyfileobj(download, file)
            return
        try:
            zstandard.ZstdDecompressor().copy_stream(download, file)
        except zstandard.ZstdError:
            raise Garbled from None
