"""Downloads the list of a channel's packages for one platform, and keeps it in the cache.

rattler could download it too, but it knows nothing of the proxies, certificates and logins in a .condarc.
Nothing enters the cache before it has been read as repodata, and the server is asked each time whether it is current.
"""

import contextlib
import hashlib
import json
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TypeVar

import zstandard
from rattler import Channel, SparseRepoData

from envgen.host.network import CHUNK_BYTES, Network, Unreachable, unreachable
from envgen.model.credentials import without_login

T = TypeVar("T")

_LONGEST_DOWNLOAD_SECONDS = 3600  # A newer file may be one that another run is still writing.


class Garbled(Unreachable):
    """A server answered with something other than what was asked for."""

    def __init__(self) -> None:
        super().__init__("what it sent is cut off, or is not a list of packages; it may be a login page")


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
        note = self.cache / f"{file}.note"
        conditions, kept = self._noted(note)
        if kept:
            with self._download(file, conditions) as (chunks, validators):
                if chunks is not None:
                    return self._stored(note, chunks, validators, read)
            with contextlib.suppress(Garbled):  # The copy is current, unless it has been damaged on the disk.
                return read(kept)
        with self._download(file, {}) as (chunks, validators):
            return self._stored(note, chunks or [], validators, read)

    def forget(self) -> None:
        """Makes the next lock download everything again."""
        for note in self.cache.glob("*.note"):
            note.unlink(missing_ok=True)

    def _noted(self, note: Path) -> tuple[dict[str, str], Path | None]:
        """The headers that ask whether the cached copy is current, and that copy."""
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            noted = json.loads(note.read_bytes())
            kept = self.cache / noted["file"]
            if kept.stat().st_size == noted["size"]:
                return dict(noted["conditions"]), kept
        return {}, None

    @contextlib.contextmanager
    def _download(
        self, file: str, conditions: dict[str, str]
    ) -> Iterator[tuple[Iterable[bytes] | None, dict[str, str]]]:
        """The file's bytes, or None if it has not changed, and the headers with which to ask that next time."""
        url = f"{self.url}/{file}"
        if url.startswith("file:"):
            yield self.network.chunks(url, "conda"), {}
            return
        compression = {} if file.endswith(".zst") else {"Accept-Encoding": "gzip"}
        with self.network.get(url, "conda", conditions | compression) as reply:
            validators = {}
            if "ETag" in reply.headers:
                validators["If-None-Match"] = reply.headers["ETag"]
            elif "Last-Modified" in reply.headers:
                validators["If-Modified-Since"] = reply.headers["Last-Modified"]
            has_changed = reply.status_code != 304
            yield (_received(reply.iter_content(CHUNK_BYTES)) if has_changed else None), validators

    def _stored(self, note: Path, chunks: Iterable[bytes], validators: dict[str, str], read: Callable[[Path], T]) -> T:
        # Each download gets a new name: Windows cannot replace a file that another run of envgen is reading.
        path = self.cache / f"{uuid.uuid4().hex[:12]}.data"
        try:
            _write(path, chunks, is_compressed=note.stem.endswith(".zst"))
            result = read(path)
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        _, outdated = self._noted(note)
        noted = {"file": path.name, "size": path.stat().st_size, "conditions": validators}
        note.write_text(json.dumps(noted), encoding="utf-8")
        if outdated:
            with contextlib.suppress(OSError):
                outdated.unlink()
        self._remove_leftovers()
        return result

    def _remove_leftovers(self) -> None:
        """Of runs that were killed, or that could not remove a file which another run was reading."""
        current = {self._noted(note)[1] for note in self.cache.glob("*.note")}
        for path in set(self.cache.glob("*.data")) - current:
            with contextlib.suppress(OSError):
                if time.time() - path.stat().st_mtime > _LONGEST_DOWNLOAD_SECONDS:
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


def _write(path: Path, chunks: Iterable[bytes], *, is_compressed: bool) -> None:
    with path.open("wb") as file:
        target = zstandard.ZstdDecompressor().stream_writer(file) if is_compressed else file
        try:
            for chunk in chunks:
                target.write(chunk)
        except zstandard.ZstdError:
            raise Garbled from None
