"""Reads sharded repodata: an index of names, and one small file of records for each name (conda's CEP 16).

A lock needs a few hundred of conda-forge's names, so this spares most of a download of several hundred megabytes.
"""

import contextlib
import hashlib
import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any
from urllib.parse import urljoin, urlsplit

import msgpack  # type: ignore[import-untyped]
import zstandard
from rattler import SparseRepoData

from envgen.lock.repodata import Garbled, Subdir

INDEX = "repodata_shards.msgpack.zst"
_SECTIONS = ("packages", "packages.conda")
_NOT_UNDERSTOOD = (ValueError, LookupError, TypeError, AttributeError, zstandard.ZstdError, msgpack.UnpackException)


class Shards:
    """The records of a subdir, as far as they have been asked for. Raises Unreachable."""

    def __init__(self, subdir: Subdir) -> None:
        self.subdir = subdir
        self.hashes, self._packages_url, self._shards_url = subdir.fetched(INDEX, self._read_index)
        # By section and by name: the records as JSON, which takes far less memory than they do as objects.
        self._records: dict[str, dict[str, str]] = {section: {} for section in _SECTIONS}
        self._repodata: SparseRepoData | None = None

    def load(self, name: str) -> set[str]:
        """Adds all the records of a name, whatever their versions. Returns the names that they depend on."""
        needed: set[str] = set()
        try:
            shard = msgpack.unpackb(zstandard.ZstdDecompressor().decompressobj().decompress(self._shard(name)))
            removed = set(shard.get("removed") or ())
            for section in _SECTIONS:
                records = {file: record for file, record in shard.get(section, {}).items() if file not in removed}
                for record in records.values():
                    needed.update(record.get("depends") or ())
                    for key in ("md5", "sha256"):
                        if isinstance(record.get(key), list):
                            record[key] = _as_hex(record[key])
                self._records[section][name] = json.dumps(records, default=_as_hex)[1:-1]
        except _NOT_UNDERSTOOD:
            raise Garbled from None
        self._repodata = None
        return needed_names(needed)

    def repodata(self) -> SparseRepoData:
        """What has been loaded, as if it were the whole subdir."""
        if self._repodata is None:
            parts = ['"info": ' + json.dumps({"subdir": self.subdir.name, "base_url": self._packages_url})]
            for section, by_name in self._records.items():
                records = ",".join(by_name[name] for name in sorted(by_name) if by_name[name])
                parts.append(f'"{section}": {{{records}}}')
            text = "{" + ",".join(parts) + "}"
            self._repodata = SparseRepoData.from_bytes(self.subdir.channel, self.subdir.name, text.encode())
        return self._repodata

    def _read_index(self, path: Path) -> tuple[dict[str, str], str | None, str]:
        """Each name's hash, where the packages are if not in the subdir, and where the shards are."""
        try:
            index = msgpack.unpackb(path.read_bytes())
            hashes = {name: _as_hex(digest) for name, digest in index["shards"].items()}
            folder = urljoin(f"{self.subdir.url}/", index["info"].get("shards_base_url", "shards"))
        except (OSError, *_NOT_UNDERSTOOD):
            raise Garbled from None
        if urlsplit(folder).hostname != urlsplit(self.subdir.url).hostname:
            raise Garbled  # A mirror has copied the index, which still points at the original's shards.
        return hashes, index["info"].get("base_url") or None, folder.rstrip("/")

    def _shard(self, name: str) -> bytes:
        """The index has each shard's hash, so the server need not be asked whether a cached one is current."""
        digest = self.hashes[name]
        kept = self.subdir.cache / f"{hashlib.sha256(name.encode()).hexdigest()[:16]}.shard"
        with contextlib.suppress(OSError):
            data = kept.read_bytes()
            if hashlib.sha256(data).hexdigest() == digest:
                return data
        data = b"".join(self.subdir.network.chunks(f"{self._shards_url}/{digest}.msgpack.zst", "conda"))
        if hashlib.sha256(data).hexdigest() != digest:
            raise Garbled
        kept.write_bytes(data)
        return data


def needed_names(depends: Iterable[str]) -> set[str]:
    """The names in specs such as "python >=3.8". There are thousands, and parsing each whole would be slow."""
    return {re.split(r"[\s=<>!~\[]", spec.rpartition("::")[2], maxsplit=1)[0].lower() for spec in set(depends)}


def _as_hex(digest: Any) -> str:
    """Hashes come as bytes, or from some servers as lists of numbers."""
    return bytes(digest).hex()
