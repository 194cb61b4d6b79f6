"""What a prefix holds, as conda's and pip's own records tell it. Paths are relative to the prefix, with slashes."""

import base64
import contextlib
import csv
import json
import os
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from envgen.install.long_paths import files_below, long_path
from envgen.install.state import read_json_object
from envgen.model.records import frozen


@frozen()
class CondaPackage:
    name: str
    version: str
    record: Path  # Its file in conda-meta.
    manager = "conda"

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return read_json_object(self.record)

    @property
    def hashes(self) -> set[object]:
        return {self._fields.get("sha256"), self._fields.get("md5")} - {None, ""}

    @property
    def channel(self) -> str:
        """With its platform, as conda-forge/linux-64."""
        return "/".join(str(self._fields.get("url", "")).split("/")[-3:-1])

    @cached_property
    def requires(self) -> set[str]:
        return {pip_name(re.split(r"[ <>=!]", spec)[0]) for spec in self._fields.get("depends", [])}

    @cached_property
    def files(self) -> set[str]:
        listed = self._fields.get("files")
        return {path.replace("\\", "/") for path in listed} if isinstance(listed, list) else set()

    @cached_property
    def file_hashes(self) -> dict[str, str]:
        """The SHA-256 of each file as it was installed, where the record has one."""
        hashes = {}
        for entry in self._fields.get("paths_data", {}).get("paths", []):
            if digest := entry.get("sha256_in_prefix") or entry.get("sha256"):
                hashes[entry["_path"].replace("\\", "/")] = digest
        return hashes


@frozen()
class PipPackage:
    name: str
    version: str
    prefix: Path
    metadata: str  # Its .dist-info or .egg-info.
    manager = "pip"

    @property
    def record(self) -> Path:
        return self.prefix / self.metadata / "RECORD"

    @cached_property
    def _rows(self) -> dict[str, list[str]]:
        """Those of its RECORD, by path. Each has the path, the hash and the size."""
        site = posixpath.dirname(self.metadata)
        rows = {}
        try:
            for row in csv.reader(self.record.read_text(encoding="utf-8", errors="surrogateescape").splitlines()):
                if row:
                    path = f"{site}/{row[0]}".replace("\\", "/")
                    rows[posixpath.normpath(path) if "./" in path else path] = row
        except (OSError, csv.Error):
            return {}
        return rows

    @cached_property
    def files(self) -> set[str]:
        return set(self._rows)

    @cached_property
    def file_hashes(self) -> dict[str, str]:
        """The SHA-256 of each file, in hexadecimal, where RECORD has one."""
        hashes = {}
        for path, row in self._rows.items():
            if len(row) > 1 and re.fullmatch(r"sha256=[\w-]{43}=?", row[1], re.ASCII):
                hashes[path] = base64.urlsafe_b64decode(row[1].removeprefix("sha256=").rstrip("=") + "=").hex()
        return hashes

    @cached_property
    def file_sizes(self) -> dict[str, int]:
        return {path: int(row[2]) for path, row in self._rows.items() if len(row) > 2 and row[2].isdecimal()}

    @cached_property
    def requires(self) -> set[str]:
        """Without what only its extras need."""
        metadata = self.record.with_name("METADATA")
        text = metadata.read_text(encoding="utf-8", errors="replace") if metadata.exists() else ""
        lines = re.findall(r"^Requires-Dist: *([\w.-]+)(.*)", text, re.MULTILINE)
        return {pip_name(name) for name, rest in lines if "extra" not in rest}

    @property
    def source(self) -> str:
        """The address that it was installed from, where that was not an index."""
        try:
            return str(json.loads((self.prefix / self.metadata / "direct_url.json").read_bytes())["url"])
        except (OSError, ValueError, KeyError):
            return ""


Package = CondaPackage | PipPackage


def pip_name(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def conda_packages(prefix: Path) -> dict[str, CondaPackage]:
    packages = {}
    for record in sorted((prefix / "conda-meta").glob("*-*-*.json")):
        name, version, _ = record.stem.rsplit("-", 2)
        packages[name] = CondaPackage(name, version, record)
    return packages


class Inventory:
    """Reads each thing once, so make a new one after a change."""

    def __init__(self, prefix: Path) -> None:
        self.prefix = prefix
        self.conda = conda_packages(prefix)

    @cached_property
    def site_packages(self) -> str | None:
        """A Python that was replaced may have left its own behind, so conda's record of Python decides."""
        places = [*self.prefix.glob("lib/python*/site-packages"), *self.prefix.glob("Lib/site-packages")]
        # conda links lib/python3.1 to lib/python3.10. A user may have linked either folder to another disk.
        real = set()
        for place in places:
            is_an_alias = place.parent.is_symlink() and place.parent.resolve().parent == place.parent.parent.resolve()
            if not is_an_alias:
                real.add(place.relative_to(self.prefix).as_posix())
        python = self.conda.get("python")
        if len(real) > 1 and python:
            series = ".".join(python.version.split(".")[:2])
            real = {place for place in real if re.search(rf"python{series}t?/", place)} or real
        return min(real, default=None)

    @cached_property
    def pip(self) -> list[PipPackage]:
        """Those of conda's Python packages are among them."""
        if not self.site_packages:
            return []
        packages = []
        for path in sorted((self.prefix / self.site_packages).glob("[!~]*.*-info")):
            name, _, rest = path.stem.partition("-")
            version = rest.partition("-")[0]
            packages.append(PipPackage(pip_name(name), version, self.prefix, f"{self.site_packages}/{path.name}"))
        return packages

    @property
    def packages(self) -> list[Package]:
        return [*self.conda.values(), *self.pip]

    def editable_at(self, directory: str) -> PipPackage | None:
        address = unquote(Path(directory).as_uri())
        return next((package for package in self.pip if unquote(package.source).rstrip("/") == address), None)

    def is_from_conda(self, package: PipPackage) -> bool:
        return package.metadata in self._metadata_from_conda

    @cached_property
    def _metadata_from_conda(self) -> set[str]:
        places = set()
        for package in self.conda.values():
            for path in package.files:
                if "-info" in path:
                    places |= {path, posixpath.dirname(path)}
        return places

    def missing(self, files: Iterable[str]) -> list[str]:
        """Compiled Python files come and go, so they do not count."""
        by_folder = defaultdict(set)
        for path in files:
            if not path.endswith(".pyc"):
                folder, _, name = path.rpartition("/")
                by_folder[folder].add(name)
        missing = []
        for folder, names in by_folder.items():
            with contextlib.suppress(OSError):
                names.difference_update(os.listdir(long_path(f"{self.prefix}/{folder}")))  # noqa: PTH208
            # A file system that ignores case may list a file under another spelling.
            paths = [posixpath.join(folder, name) for name in names]
            missing += [path for path in paths if not os.path.lexists(long_path(self.prefix / path))]
        return sorted(missing)

    def unowned(self) -> list[str]:
        """The files that no package brought. A folder that holds only such files is named once, with a slash."""
        owned: set[str] = set()
        for package in self.packages:
            owned |= package.files
        folders = {"conda-meta"}
        for folder in {posixpath.dirname(path) for path in owned}:
            while folder and folder not in folders:
                folders.add(folder)
                folder = posixpath.dirname(folder)
        found = []
        for root, subfolders, files in os.walk(self.prefix):
            here = Path(root).relative_to(self.prefix)
            for name in list(subfolders):
                path = (here / name).as_posix()
                if path in folders and path != "conda-meta":
                    continue
                subfolders.remove(name)
                if (
                    path not in owned
                    and name not in ("__pycache__", "conda-meta")
                    and _holds_anything(Path(root, name))
                ):
                    found.append(path + "/")
            paths = [(here / name).as_posix() for name in files if not name.endswith(".pyc")]
            found += [path for path in paths if path not in owned and path not in INSTALLERS_OWN]
        return sorted(found)


INSTALLERS_OWN = {"CACHEDIR.TAG", ".lock", ".messages.txt", "pip.conf", "pip.ini"}


def _holds_anything(folder: Path) -> bool:
    if folder.is_symlink() or not os.access(folder, os.R_OK | os.X_OK):
        return True
    return any(not entry.name.endswith(".pyc") for entry in files_below(folder))
