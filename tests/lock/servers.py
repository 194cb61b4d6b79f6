"""More servers on loopback, beside the mirror. They note all that they are sent, and can misbehave."""

import base64
import contextlib
import socket
import threading
from pathlib import Path

from tests.mirror import BUILD_SYSTEM, OLD, Handler, Mirror


class NotingHandler(Handler):
    def answer(self):
        server = self.server
        logins = [self.headers.get(name, "") for name in ("Authorization", "Proxy-Authorization")]
        decoded = [base64.b64decode(login.removeprefix("Basic ")).decode() for login in logins]
        server.heard.append(" ".join([self.path, *decoded, str(self.headers)]))
        if self.path.startswith("http://"):  # It is asked as a proxy, and serves its own content.
            self.path = "/" + self.path.split("/", 3)[3]
            if decoded[1] != server.proxy_login:
                return self.refuse(407)
        if server.login and decoded[0] != server.login:
            return self.refuse(401)
        if status := server.status or (server.content(self.path.replace("%2B", "+")) is None and server.when_missing):
            return self.refuse(status)
        return super().answer()

    def refuse(self, status):
        self.send_response(status)
        self.send_header("WWW-Authenticate", 'Basic realm="private"')
        self.send_header("Content-Length", "0")
        self.end_headers()
        return b""


class Server(Mirror):
    """An index that starts empty. `login` is the user:password that it asks for, and `status` its answer to all."""

    def __init__(self):
        super().__init__()
        self.RequestHandlerClass = NotingHandler
        self.files, self.records, self.projects = {}, {}, {}
        self.heard, self.login, self.proxy_login, self.status, self.when_missing = [], "", "", 0, 404
        self.index = f"{self.url}/simple"

    def has_heard(self, secret):
        return any(secret in request for request in self.heard)


@contextlib.contextmanager
def serving():
    server = Server()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield server
    finally:
        server.closing.set()
        server.shutdown()
        server.server_close()


@contextlib.contextmanager
def silent_port():
    """Connections to it succeed, and then nothing happens."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


def pip_conf(**settings):
    lines = [f"{key.replace('_', '-')} = {value}" for key, value in ({"extra_index_url": ""} | settings).items()]
    (Path.home() / ".config" / "pip" / "pip.conf").write_text("\n".join(["[global]", *lines, ""]))


def offer_spy(server, name, report):
    """A source archive whose build code appends its environment to the file `report`."""
    wheel, info = f"{name}-1.0-py3-none-any.whl", f"{name}-1.0.dist-info"
    backend = f"""import os, zipfile
with open({str(report)!r}, "a") as report:
    report.write(repr(dict(os.environ)) + "\\n")
def build_wheel(folder, config_settings=None, metadata_directory=None):
    with zipfile.ZipFile(folder + "/{wheel}", "w") as wheel:
        wheel.writestr("{info}/METADATA", "Metadata-Version: 2.1\\nName: {name}\\nVersion: 1.0\\n")
        wheel.writestr("{info}/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\n")
        wheel.writestr("{info}/RECORD", "{info}/RECORD,,\\n")
    return "{wheel}"
"""
    server._offer_source(name, "1.0", {"pyproject.toml": BUILD_SYSTEM, "backend.py": backend}, OLD)
    return f"/simple/files/{name}-1.0.tar.gz"
