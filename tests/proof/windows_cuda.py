"""Stand-ins for conda-forge's CUDA packages for Windows, which a mirror may lack.

They hold the real DLLs of NVIDIA's wheels. Those are CUDA 11.8 and cuDNN 8.9, under the names of 11.2 and 8.1.
"""

import contextlib
import functools
import hashlib
import json
import shutil
import tarfile
import threading
import zipfile
from collections.abc import Iterator
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import zstandard

from tests.proof.windows_wine import Windows

LIBRARIES = ("cuda-runtime", "cublas", "cufft", "curand", "cusolver", "cusparse")
WHEELS = {
    ("cudatoolkit", "11.2.2"): [f"nvidia-{name}-cu11" for name in LIBRARIES],
    ("cudnn", "8.1.0.77"): ["nvidia-cudnn-cu11==8.9.*"],
}


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format, *arguments):
        pass


@contextlib.contextmanager
def stand_in_channel(windows: Windows) -> Iterator[str]:
    """The address of a channel on loopback that has them. It is built once."""
    channel = windows.folder / "channels" / "cuda"
    if not (channel / "win-64" / "repodata.json").exists():
        _build_channel(windows, channel)
    with ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(QuietHandler, directory=channel.parent)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/cuda"
        finally:
            server.shutdown()


def _build_channel(windows: Windows, channel: Path) -> None:
    for subdir in ("noarch", "win-64"):
        (channel / subdir).mkdir(parents=True, exist_ok=True)
    records = {}
    for (name, version), wheels in WHEELS.items():
        record = {"name": name, "version": version, "build": "0", "build_number": 0, "subdir": "win-64", "depends": []}
        package = channel / "win-64" / f"{name}-{version}-0.conda"
        unpacked = channel / name
        windows.pip(unpacked, "--no-deps", "--no-cache", *wheels)
        _pack(package, record, unpacked)
        shutil.rmtree(unpacked)
        for algorithm in ("md5", "sha256"):
            with package.open("rb") as file:
                record[algorithm] = hashlib.file_digest(file, algorithm).hexdigest()
        records[package.name] = record | {"size": package.stat().st_size}
    (channel / "noarch" / "repodata.json").write_text(json.dumps({"packages": {}}))
    (channel / "win-64" / "repodata.json").write_text(json.dumps({"packages": {}, "packages.conda": records}))


def _pack(package: Path, record: dict[str, object], unpacked: Path) -> None:
    """Writes a .conda file, which is a zip of two compressed tar files."""
    dlls = {f"Library/bin/{dll.name}": dll for dll in sorted(unpacked.rglob("*.dll"))}
    paths = [
        {"_path": name, "path_type": "hardlink", "size_in_bytes": dll.stat().st_size} for name, dll in dlls.items()
    ]
    (unpacked / "index.json").write_text(json.dumps(record))
    (unpacked / "paths.json").write_text(json.dumps({"paths": paths, "paths_version": 1}))
    info = {f"info/{name}": unpacked / name for name in ("index.json", "paths.json")}

    with zipfile.ZipFile(package, "w") as archive:
        archive.writestr("metadata.json", json.dumps({"conda_pkg_format_version": 2}))
        for part, files in (("info", info), ("pkg", dlls)):
            with (
                archive.open(f"{part}-{package.stem}.tar.zst", "w") as member,
                zstandard.ZstdCompressor(level=1).stream_writer(member) as compressed,
                tarfile.open(fileobj=compressed, mode="w|") as tar,
            ):
                for name, path in files.items():
                    tar.add(path, name)
