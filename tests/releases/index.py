"""A package index on loopback, whose releases hold the files that a test gives."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from envgen.model.wheel import build_wheel
from tests.mirror import tar_of


class PackageIndex(ThreadingHTTPServer):
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.files, self.pages = {}, {}
        self.requests, self.logins, self.bytes_sent = [], set(), 0
        self.has_ranges, self.has_json, self.status = True, True, 200
        threading.Thread(target=self.serve_forever, args=(0.002,), daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # A client leaves when a download is too large.

    def wheel(self, name, version, files, *requires, tag="py3-none-any", **listed):
        wheel = build_wheel(name, version, files, "".join(f"Requires-Dist: {text}\n" for text in requires))
        self.offer(name, wheel.file.replace("py3-none-any", tag), wheel.data, **listed)

    def source(self, name, version, files, **listed):
        data = tar_of({f"{name}-{version}/{path}": text for path, text in files.items()}, "gz")
        self.offer(name, f"{name}-{version}.tar.gz", data, **listed)

    def offer(self, name, filename, data, day="2020-01-01", yanked=False, python=None):
        self.files[filename] = data
        entry = {"filename": filename, "url": f"../files/{filename}", "yanked": yanked, "requires-python": python}
        self.pages.setdefault(name, []).append(entry | {"upload-time": day and f"{day}T12:00:00Z"})

    @property
    def packages_asked(self):
        return {path.split("/")[-2] for path in self.requests if path.endswith("/")}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        index = self.server
        index.requests.append(self.path)
        index.logins.add(self.headers.get("Authorization"))
        name = self.path.rstrip("/").rpartition("/")[2]
        if index.status != 200 or (name not in index.pages and name not in index.files):
            return self.reply(404 if index.status == 200 else index.status, b"", {})
        if name in index.pages and index.has_json:
            page = json.dumps({"files": index.pages[name]})
            return self.reply(200, page.encode(), {"Content-Type": "application/vnd.pypi.simple.v1+json"})
        if name in index.pages:
            links = [f'<a href="{file["url"]}"{" data-yanked" * file["yanked"]}>x</a>' for file in index.pages[name]]
            return self.reply(200, "\n".join(links).encode(), {"Content-Type": "text/html"})
        data, asked = index.files[name], re.fullmatch(r"bytes=(\d*)-(\d*)", self.headers.get("Range", ""))
        if not asked or not index.has_ranges:
            return self.reply(200, data, {})
        start = int(asked[1]) if asked[1] else max(len(data) - int(asked[2]), 0)
        part = data[start : int(asked[2]) + 1] if asked[1] and asked[2] else data[start:]
        return self.reply(206, part, {"Content-Range": f"bytes {start}-{start + len(part) - 1}/{len(data)}"})

    def reply(self, status, body, headers):
        self.send_response(status)
        for key, value in (headers | {"Content-Length": str(len(body))}).items():
            self.send_header(key, value)
        self.end_headers()
        self.server.bytes_sent += len(body)
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


def served(tmp_path, monkeypatch):
    """For a fixture: an index that is the user's only one, with an empty cache."""
    server = PackageIndex()
    monkeypatch.setenv("ENVGEN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setenv("UV_DEFAULT_INDEX", f"{server.url}/simple")
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    for name in ("UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL"):
        monkeypatch.delenv(name, raising=False)
    yield server
    server.shutdown()
    server.server_close()
