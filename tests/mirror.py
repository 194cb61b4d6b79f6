"""A small conda channel and pip index on loopback, which real solvers lock against and real installers install from."""

import base64
import hashlib
import io
import json
import sys
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import msgpack
import zstandard

from envgen.model.wheel import build_wheel

USER, PASSWORD = "ada", "s3cr3t-pw"
PLATFORM_TAGS = {"linux-64": "manylinux_2_17_x86_64", "win-64": "win_amd64"}
OLD = "2018-01-01"  # The day of every upload for which none is given.
BUILD_SYSTEM = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'


class Mirror(ThreadingHTTPServer):
    """Paths under /private need the password. `mode` is "up", "dead" or "stalling".

    `fault` is asked first, with each path. It may return a status, headers and a body to send instead.
    With `is_sharded`, channels are also served as shards.
    """

    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.mode, self.requests, self.stalled, self.closing = "up", [], threading.Event(), threading.Event()
        self.files, self.records, self.projects = {}, {}, {}
        self.immutable = set()  # Paths that a client may keep for good, as it does PyPI's files.
        self.fault, self.is_sharded = lambda path: None, False
        self.logins, self.statuses = [], []  # Of each request: its Authorization header, and the answer to it.
        stock(self)

    def handle_error(self, request, client_address):
        pass  # Tests kill clients in mid-request.

    def conda(
        self, name, version, *depends, subdirs=("linux-64", "win-64"), channel="conda-forge", files=None, build="0"
    ):
        for subdir in subdirs:
            record = {
                "name": name,
                "version": version,
                "build": build,
                "build_number": 0,
                "subdir": subdir,
                "depends": list(depends),
            }
            data = conda_archive(record, files or {})
            file = f"{name}-{version}-{build}.tar.bz2"
            self.files[f"/{channel}/{subdir}/{file}"] = data
            hashes = {
                "md5": hashlib.md5(data).hexdigest(),
                "sha256": hashlib.sha256(data).hexdigest(),
                "size": len(data),
            }
            self.records.setdefault(f"/{channel}/{subdir}", {})[file] = record | hashes

    def pip(self, name, version, *requires, tags=("py3-none-any",), index="simple", extra="", day=OLD):
        metadata = "".join(f"Requires-Dist: {text}\n" for text in requires) + f"Provides-Extra: {extra}\n" * bool(extra)
        for tag in tags:
            wheel = build_wheel(name, version, {f"{name.replace('-', '_')}_stub.py": f"# {tag}\n"}, metadata)
            self._offer(index, name, wheel.file.replace("py3-none-any", tag), wheel.data, day)

    def source(self, name, version, *requires, day=OLD, is_noted=True):
        """A source archive that no Python can build. `is_noted`: setuptools has noted its requirements in it."""
        info = f"Metadata-Version: 1.1\nName: {name}\nVersion: {version}\n"
        files = {"PKG-INFO": info, "pyproject.toml": BUILD_SYSTEM, "backend.py": "raise SystemExit('too new a Python')"}
        if is_noted:
            files |= {f"{name}.egg-info/PKG-INFO": info, f"{name}.egg-info/requires.txt": "\n".join(requires)}
        self._offer_source(name, version, files, day)

    def extension(self, name, version):
        """A source archive that builds only beside NumPy, and notes in a module which environment that was."""
        wheel = f"{name}-{version}-py3-none-any.whl"
        info = f"Metadata-Version: 2.2\nName: {name}\nVersion: {version}\n"
        backend = f"""import numpy_stub, sys, zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(folder + "/{wheel}", "w") as wheel:
        wheel.writestr("{name}.py", sys.prefix)
        wheel.writestr("{name}-{version}.dist-info/METADATA", {info!r})
        wheel.writestr("{name}-{version}.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("{name}-{version}.dist-info/RECORD", "{name}.py,,\\n{name}-{version}.dist-info/RECORD,,\\n")
    return "{wheel}"
"""
        files = {"PKG-INFO": info, "pyproject.toml": BUILD_SYSTEM, "backend.py": backend}
        self._offer_source(name, version, files, OLD)
        self.immutable.add(f"/simple/files/{name}-{version}.tar.gz")

    def misspelt_source(self, name, version):
        """A source archive whose wheel has a requirement that today's tools cannot parse."""
        wheel, folder = f"{name}-{version}-py3-none-any.whl", f"{name}-{version}.dist-info"
        info = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
        metadata = f"{info}Provides-Extra: all\nRequires-Dist: tqdm (>=3.) ; extra == 'all'\n"
        backend = f"""import zipfile
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(folder + "/{wheel}", "w") as wheel:
        wheel.writestr("{name}.py", "")
        wheel.writestr("{folder}/METADATA", {metadata!r})
        wheel.writestr("{folder}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("{folder}/RECORD", "{name}.py,,\\n{folder}/METADATA,,\\n{folder}/RECORD,,\\n")
    return "{wheel}"
"""
        files = {"PKG-INFO": info, "pyproject.toml": BUILD_SYSTEM, "backend.py": backend}
        files |= {f"{name}.egg-info/PKG-INFO": info, f"{name}.egg-info/requires.txt": "[all]\ntqdm>=3."}
        self._offer_source(name, version, files, OLD)

    def source_for(self, name, version, setuptools):
        """A source archive that notes no requirements, and tells them only under that release of setuptools."""
        backend = f"""import importlib.metadata, pathlib
assert importlib.metadata.version("setuptools") == "{setuptools}"
def prepare_metadata_for_build_wheel(folder, config_settings=None):
    info = pathlib.Path(folder, "{name}-{version}.dist-info")
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\\nName: {name}\\nVersion: {version}\\n")
    return info.name
"""
        files = {"pyproject.toml": BUILD_SYSTEM.replace("[]", '["setuptools"]'), "backend.py": backend}
        self._offer_source(name, version, files, OLD)

    def _offer_source(self, name, version, files, day):
        data = tar_of({f"{name}-{version}/{path}": text for path, text in files.items()}, "gz")
        self._offer("simple", name, f"{name}-{version}.tar.gz", data, day)

    def _offer(self, index, name, file, data, day):
        path = f"/{index}/files/{file}"
        self.files[path] = data
        date = f' data-upload-time="{day}T12:00:00Z"' if day else ""
        link = f'<a href="{path}#sha256={hashlib.sha256(data).hexdigest()}"{date}>{file}</a>'
        self.projects.setdefault(f"/{index}/{name}/", []).append(link)

    def shards(self, subdir):
        """The files of a subdir's sharded repodata, by name."""
        by_name = {}
        for file, record in self.records.get(subdir, {}).items():
            hashes = {key: bytes.fromhex(record[key]) for key in ("md5", "sha256")}
            by_name.setdefault(record["name"], {})[file] = record | hashes
        files, index = {}, {}
        for name, records in by_name.items():
            data = zstandard.compress(msgpack.packb({"packages": records, "packages.conda": {}, "removed": []}))
            index[name] = hashlib.sha256(data).digest()
            files[f"{index[name].hex()}.msgpack.zst"] = data
        info = {"subdir": subdir.rpartition("/")[2], "base_url": "", "shards_base_url": ""}
        files["repodata_shards.msgpack.zst"] = zstandard.compress(msgpack.packb({"info": info, "shards": index}))
        return files

    def content(self, path):
        if self.is_sharded and path.endswith(".msgpack.zst"):
            subdir, _, file = path.rpartition("/")
            return self.shards(subdir).get(file)
        if path.endswith("/repodata.json"):
            return json.dumps(
                {"info": {}, "packages": self.records.get(path.removesuffix("/repodata.json"), {})}
            ).encode()
        return "\n".join(self.projects[path]).encode() if path in self.projects else self.files.get(path)


class Handler(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.answer()

    def do_GET(self):
        self.wfile.write(self.answer())

    def answer(self):
        mirror, path = self.server, unquote(self.path)
        mirror.requests.append(path)
        if mirror.mode == "stalling":
            mirror.stalled.set()
            mirror.closing.wait(60)
        mirror.logins.append(self.headers.get("Authorization"))
        if fault := mirror.fault(path):
            status, headers, body = fault
            self.send_response(status)
            for name, value in ({"Content-Length": len(body)} | headers).items():
                self.send_header(name, str(value))
            self.end_headers()
            return body
        body = mirror.content(path)
        login = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
        refused = path.startswith("/private") and self.headers.get("Authorization") != login
        status = 403 if mirror.mode == "dead" else 401 if refused else 404 if body is None else 200
        tag = f'"{hashlib.md5(body).hexdigest()}"' if status == 200 and "/repodata" in path else ""
        if tag and self.headers.get("If-None-Match") == tag:
            status = 304
        body = body if status == 200 else b""
        mirror.statuses.append(status)
        self.send_response(status)
        if tag:
            self.send_header("ETag", tag)
        if status == 401 and ".git/" in path:  # git sends its login only when it is told how.
            self.send_header("WWW-Authenticate", 'Basic realm="private"')
        self.send_header("Content-Type", "text/html" if path.endswith("/") else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        is_kept = path in mirror.immutable and status == 200
        self.send_header("Cache-Control", "max-age=365000000, immutable" if is_kept else "max-age=0, no-cache")
        self.end_headers()
        return body

    def log_message(self, *arguments):
        pass


def conda_archive(record, files):
    """`python` makes the prefix a virtual environment of the Python that runs the tests."""
    real = Path(sys._base_executable).resolve()
    files = {f"share/{record['name']}.txt": record["version"], **files}
    if record["name"] == "python":
        files |= {"pyvenv.cfg": f"home = {real.parent}\n", "bin/python": f'#!/bin/bash\nexec -a "$0" "{real}" "$@"\n'}
    return tar_of(files | {"info/index.json": json.dumps(record), "info/files": "\n".join(files)}, "bz2")


def tar_of(files, compression):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as archive:
        for name, text in files.items():
            member = tarfile.TarInfo(name)
            member.size, member.mode = len(text.encode()), 0o755
            archive.addfile(member, io.BytesIO(text.encode()))
    return buffer.getvalue()


def stock(mirror):
    for version in ("3.7.12", "3.10.14"):
        mirror.conda("python", version, "libc")
    mirror.conda("libc", "1.0", "__glibc >=2.17", subdirs=["linux-64"])
    mirror.conda("libc", "2.0", "__glibc >=2.28", subdirs=["linux-64"])
    mirror.conda("libc", "3.0", "__glibc >=2.34", subdirs=["linux-64"])
    mirror.conda("libc", "1.0", "__win", subdirs=["win-64"])
    mirror.conda("pip", "24.0", "python >=3.7", "setuptools")
    mirror.conda("pip", "25.0", "python >=3.9", "setuptools")
    mirror.conda("setuptools", "69.0.3", "python")
    for version in ("10.1.243", "11.2.2", "11.8.0"):
        mirror.conda("cudatoolkit", version, f"__cuda >={version[:4]}")
    mirror.conda("cudnn", "7.6.5.32", "cudatoolkit 10.*")
    mirror.conda("cudnn", "8.1.0.77", "cudatoolkit 11.*")
    mirror.conda("cudnn", "8.9.7.29", "cudatoolkit 11.*")
    for name, versions in {
        "numpy": ("1.26.4", "2.2.0"),
        "protobuf": ("3.19.6", "5.0.0"),
        "gast": ("0.4.0", "0.6.0"),
        "typeguard": ("2.13.3", "4.0.0"),
        "python-tzdata": ("2024.1",),
        "tqdm": ("4.60.0",),
        "tensorflow-base": ("2.15.0",),
    }.items():
        for version in versions:
            mirror.conda(name, version, "python")
    mirror.conda("pandas", "2.2.0", "python", "numpy", "python-tzdata")
    mirror.conda("pythran", "0.15.0", "python", "gast")
    mirror.conda("checker", "1.0", "python", "typeguard")
    mirror.conda("edward", "1.0", "python", "tensorflow-base")
    mirror.conda("labtool", "1.0", "python", channel="private/channel")

    native = [f"cp310-cp310-{tag}" for tag in PLATFORM_TAGS.values()]
    needs = ("numpy>=1.20", "protobuf>=3.9.2,<3.20", "gast<=0.4.0", "setuptools")
    mirror.pip("tensorflow-gpu", "2.10.1", *needs, tags=["py3-none-any"])
    mirror.pip(
        "tensorflow-gpu", "2.2.3", "numpy", "setuptools", tags=[f"cp37-cp37m-{tag}" for tag in PLATFORM_TAGS.values()]
    )
    mirror.pip("tensorflow", "2.10.1", *needs)
    mirror.pip("tensorflow", "2.22.0")
    mirror.pip("nvidia-cuda-nvcc-cu11", "11.8.89", tags=[f"py3-none-{tag}" for tag in PLATFORM_TAGS.values()])
    mirror.pip("compiled", "1.0", tags=[*native, "cp310-cp310-manylinux_2_34_x86_64", "py3-none-any"])
    for name, versions in {
        "numpy": ("1.19.5", "1.26.4", "2.2.0"),
        "protobuf": ("3.19.6", "5.0.0"),
        "gast": ("0.4.0",),
        "h5py": ("2.10.0",),
        "setuptools": ("80.0.0",),
        "typeguard": ("2.13.3", "4.0.0"),
        "tzdata": ("2025.1",),
        "rich": ("13.0.0",),
    }.items():
        for version in versions:
            mirror.pip(name, version)
    mirror.pip("tqdm", "4.60.0", 'rich; extra == "pretty"', extra="pretty")
    for version in ("0.18.0", "0.23.0"):
        mirror.pip("tensorflow-addons", version, "typeguard")
    mirror.pip("tensorflow-text", "2.10.0", "tensorflow>=2.10,<2.11")
    mirror.pip("facefinder", "1.0", "tensorflow", "tzdata")
    mirror.pip("progress", "1.0", "tqdm[pretty]")
    mirror.pip("modern", "1.0", "numpy>=2")
    mirror.pip("labcode", "1.0", index="private/simple")
