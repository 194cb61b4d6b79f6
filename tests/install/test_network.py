"""Logins, the user's own mirrors, and servers that fail."""

import os
import shutil
from pathlib import Path
from urllib.parse import quote

import pytest

from envgen.host import network
from envgen.install import download
from tests import mirror as mirror_module
from tests.conftest import edit, snapshot
from tests.install.conftest import FOLDER, PATIENCE_SECONDS, Stall, follow, running, site_packages
from tests.mirror import PASSWORD, USER, Handler

PRIVATE = ('conda = ["labtool"]', 'pip = ["labcode"]')


def empty_the_caches():
    for folder in ("uv", "envgen/uv", "envgen/pkgs"):
        shutil.rmtree(Path.home() / ".cache" / folder, ignore_errors=True)


def files_with(secret, folder):
    spellings = [secret.encode(), quote(secret, safe="").encode()]
    return [path for path, data in snapshot(folder).items() if any(one in data + bytes(path) for one in spellings)]


@pytest.mark.parametrize("password", [PASSWORD, "s3/cr@t $HOME#pw"])
def test_a_password_in_a_variable_is_written_nowhere(envgen, make, mirror, monkeypatch, tmp_path, password):
    private = mirror.url.replace("://", f"://{USER}:${{LAB_PASSWORD}}@") + "/private"
    monkeypatch.setattr(mirror_module, "PASSWORD", password)
    monkeypatch.setenv("LAB_PASSWORD", password)
    make(*PRIVATE, f'channels = ["{private}/channel"]', f'indexes = ["{private}/simple"]')
    empty_the_caches()
    (tmp_path / "tmp").mkdir()
    stall = Stall(mirror, "labcode-1.0")
    with running("sync", TMPDIR=str(tmp_path / "tmp")) as child:
        assert stall.reached.wait(PATIENCE_SECONDS)
        # uv gets it in a file, in a folder that only this user can open.
        assert all(path.parent.stat().st_mode & 0o077 == 0 for path in files_with(password, tmp_path / "tmp"))
        stall.over.set()
        told = "".join(child.communicate())
    assert (child.returncode, password in told) == (0, False), told
    envgen("install", "--download-only", tmp_path / "bundle")
    assert files_with(password, tmp_path) == []

    empty_the_caches()
    monkeypatch.setenv("LAB_PASSWORD", "an/0ld@pw")
    told = envgen("install", "--force", status=1).output
    assert "401" in told
    assert "0ld" not in told
    monkeypatch.delenv("LAB_PASSWORD")
    assert envgen.codes("install", "--force", status=1) == ["credential-missing"]
    envgen("sync")
    envgen("install", "--offline", tmp_path / "bundle", "--force")


def test_a_token_in_the_path_stays_out_of_the_environment(envgen, make, mirror, monkeypatch, prefix):
    token = "t0k3n-of-the-lab"
    monkeypatch.setenv("LAB_TOKEN", token)
    mirror.conda("labdata", "1.0", channel=f"t/{token}/lab")
    mirror.pip("labplots", "1.0", index=f"{token}/simple")
    sources = f'channels = ["{mirror.url}/t/${{LAB_TOKEN}}/lab"]', f'indexes = ["{mirror.url}/${{LAB_TOKEN}}/simple"]'
    make('conda = ["labdata"]', 'pip = ["labplots"]', *sources)
    assert token not in envgen("sync").output
    assert files_with(token, prefix) == []
    envgen("sync", "--check")


def test_logins_come_from_the_users_own_settings(envgen, make, mirror, tmp_path):
    private = mirror.url.replace("://", f"://{USER}:{PASSWORD}@") + "/private"
    with (Path.home() / ".condarc").open("a") as condarc:
        condarc.write(f"custom_channels: {{channel: '{private}'}}\n")
    edit(Path.home() / ".config/pip/pip.conf", "extra-index-url =", f"extra-index-url = {private}/simple")
    make(*PRIVATE, 'channels = ["channel"]')
    empty_the_caches()
    envgen("sync")
    envgen("install", "--download-only", tmp_path / "bundle")
    assert {path.name for path in files_with(PASSWORD, tmp_path)} == {".condarc", "pip.conf"}


@pytest.mark.parametrize("lacking", ["everything", "the pip half"])
def test_behind_a_firewall_the_files_come_from_the_users_own_index(envgen, make, mirror, prefix, tmp_path, lacking):
    make()
    envgen("install", "--prefix", tmp_path / "first")
    # To envgen, the same server under another name is another server.
    edit(Path.home() / ".config/pip/pip.conf", f"{mirror.url}/simple", f"http://localhost:{mirror.server_port}/own")
    for table in (mirror.files, mirror.projects):
        for path in [path for path in table if path.startswith("/simple")]:
            table[path.replace("/simple", "/own")] = table.pop(path)
    for links in mirror.projects.values():
        links[:] = [link.replace("/simple", "..") for link in links]
    shutil.rmtree(Path.home() / ".cache" / ("" if lacking == "everything" else "envgen/uv"))
    envgen("install")
    assert (site_packages(prefix) / "tensorflow_cpu_stub.py").exists()
    envgen("sync", "--check")
    envgen("install", "--download-only", tmp_path / "bundle")

    empty_the_caches()
    mirror.files[next(path for path in mirror.files if "/gast-0.4.0-py3" in path)] += b"\0"
    assert "Hash mismatch" in envgen("install", "--force", status=1).stderr


@pytest.mark.parametrize(("file", "tries"), [("python-3.10", 1), ("gast-0.4.0", 3)])
def test_a_server_that_stalls_is_given_up(envgen, make, mirror, monkeypatch, prefix, file, tries):
    make()
    empty_the_caches()
    monkeypatch.setattr(network, "SILENT_SECONDS", 1)
    monkeypatch.setenv("UV_HTTP_TIMEOUT", "1")
    Stall(mirror, file)
    assert file in envgen("sync", FOLDER, status=1).stderr
    assert sum(file in path for path in mirror.requests) == tries
    assert not prefix.exists()


@pytest.mark.parametrize("knows_ranges", [True, False])
def test_a_connection_that_breaks_is_taken_up_again(envgen, make, mirror, monkeypatch, prefix, knows_ranges):
    make()
    monkeypatch.setattr(download, "CHUNK_BYTES", 16)
    whole_answer, ranges = Handler.do_GET, []

    def break_once(handler):
        if "python-3.10" not in handler.path:
            return whole_answer(handler)
        ranges.append(handler.headers["Range"])
        if len(ranges) == 1:
            return handler.wfile.write(handler.answer()[:96])
        if not knows_ranges:
            return whole_answer(handler)
        handler.send_response(206)
        handler.end_headers()
        return handler.wfile.write(mirror.files[handler.path][96:])

    monkeypatch.setattr(Handler, "do_GET", break_once)
    envgen("sync")
    assert ranges == [None, "bytes=96-"]
    assert (prefix / "share" / "python.txt").read_text() == "3.10.14"


@pytest.mark.parametrize("command", [["install"], ["install", "--download-only", "bundle"], ["sync"], ["kernel"]])
def test_a_strangers_lock_is_not_fetched_without_consent(envgen, make, mirror, command):
    mirror.pip("ipykernel", "6.0", index="lab/simple")
    # To envgen, the same server under another name is another server.
    make('pip = ["ipykernel"]', f'indexes = ["http://localhost:{mirror.server_port}/lab/simple"]')
    shutil.rmtree(Path(os.environ["XDG_STATE_HOME"], "envgen", "trusted"))
    mirror.requests.clear()
    refusal = envgen.json(*command, status=1)
    assert refusal["findings"][-1]["code"] == "not-trusted"
    assert set(mirror.requests) <= {"/simple/ipykernel/"}  # The user's own index is asked where its files are.
    follow(envgen, refusal)
