"""The set-ups that people have: no conda, a cluster's .condarc, Miniforge, a broken cache, a bad mirror."""

import os
import shutil
import ssl
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

from tests.conftest import AMPERE, edit, snapshot
from tests.lock.common import MAKE, finding, locked, package
from tests.mirror import PASSWORD, USER, Mirror

pytestmark = pytest.mark.usefixtures("mirror")


def add_to_condarc(text):
    with (Path.home() / ".condarc").open("a") as file:
        file.write(text)


def program(name, script):
    """Puts it first on PATH."""
    path = Path(os.environ["PATH"].split(os.pathsep)[0], name)
    path.write_text(f"#!/bin/sh\n{script}\n")
    path.chmod(0o755)
    return path


@pytest.mark.parametrize("name", ["conda", "mamba", "micromamba"])
def test_the_users_conda_is_never_run(envgen, name, tmp_path):
    """A fresh Miniconda stops over its terms of service, and an old mamba cannot read hashes."""
    program(name, f"touch {tmp_path}/ran; echo CondaToSNonInteractiveError; exit 1")
    envgen(*MAKE)
    envgen("install", AMPERE, "--prefix", tmp_path / "env")
    assert not (tmp_path / "ran").exists()


def test_a_clusters_package_cache_does_not_reach_the_lock(envgen, micromamba, tmp_path):
    envgen(*MAKE)
    clean = snapshot()
    add_to_condarc(f"pkgs_dirs: [{tmp_path / 'pkgs'}]\n")
    # An explicit install leaves records in that cache that name no dependencies.
    (tmp_path / "explicit.txt").write_text(f"@EXPLICIT\n{package('python').url}#{package('python').md5}\n")
    install = [micromamba, "create", "--yes", "--prefix", tmp_path / "env", "--file", tmp_path / "explicit.txt"]
    subprocess.run(install, check=True, capture_output=True)
    envgen(*MAKE, "--update")
    assert snapshot() == clean


def test_the_users_other_settings_do_not_reach_the_lock(envgen, mirror, monkeypatch):
    envgen(*MAKE)
    clean = snapshot()
    mirror.conda("python", "3.10.99", channel="mine")
    add_to_condarc("channels: [mine]\npinned_packages: [pip=24.0]\ncreate_default_packages: [tqdm]\noffline: true\n")
    monkeypatch.setenv("CONDA_OVERRIDE_GLIBC", "2.17")
    monkeypatch.setenv("UV_RESOLUTION", "lowest")
    envgen(*MAKE, "--update")
    assert snapshot() == clean


def test_under_miniforge_a_private_channel_still_comes_first(envgen, mirror):
    mirror.conda("tqdm", "4.60.0", "python", channel="lab")
    add_to_condarc(f"mirrored_channels:\n  conda-forge: [{mirror.url}/conda-forge, {mirror.url}/elsewhere]\n")
    envgen(*MAKE, "--channel", f"{mirror.url}/lab", "--conda", "tqdm")
    assert package("tqdm").url.startswith(f"{mirror.url}/lab/")


def test_the_second_mirror_serves_where_the_first_refuses(envgen, mirror):
    edit(Path.home() / ".condarc", mirror.url, f"{mirror.url}/private")
    add_to_condarc(f"mirrored_channels:\n  conda-forge: [{mirror.url}/conda-forge]\n")
    envgen(*MAKE)
    assert package("python").url.startswith(f"{mirror.url}/conda-forge/")


def test_a_channel_that_cannot_be_read_is_not_passed_over(envgen, mirror):
    report = envgen.json(*MAKE, "--channel", f"{mirror.url}/private/channel", "--conda", "tqdm", status=1)
    assert "/private/channel (HTTP 401)" in finding(report, "lock-failed")["message"]


def test_a_cache_that_cannot_be_made_costs_only_time(envgen, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("ENVGEN_CACHE_DIR", str(tmp_path / "file" / "cache"))
    envgen(*MAKE)
    assert "conda:python" in locked()


def test_a_password_in_a_variable_reaches_no_file(envgen, mirror, monkeypatch, tmp_path):
    """Temporary files too: they are kept here, as a kill would keep them."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile.TemporaryDirectory, "_rmtree", lambda *arguments, **options: None)
    monkeypatch.setenv("LAB_PASSWORD", PASSWORD)
    private = mirror.url.replace("//", f"//{USER}:${{LAB_PASSWORD}}@") + "/private"
    wheel = f"labcode @ {private}/simple/files/labcode-1.0-py3-none-any.whl"
    envgen(
        *MAKE, "--channel", f"{private}/channel", "--conda", "labtool", "--index", f"{private}/simple", "--pip", wheel
    )
    assert package("labcode").url.startswith(private)
    files = {path: data for path, data in snapshot(tmp_path).items() if not path.is_symlink()}
    assert any(path.is_relative_to(tmp_path / "tmp") for path in files)
    assert [path for path, data in files.items() if PASSWORD.encode() in data] == []


@pytest.fixture
def campus(mirror, tmp_path):
    """A channel on HTTPS with a certificate of its own, which it also demands of its clients. Yields its address."""
    request = ["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes"]
    request += ["-subj", "/CN=campus", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", "key.pem", "-out", "ca.pem"]
    if not shutil.which("openssl"):
        pytest.skip("openssl makes the certificate")
    subprocess.run(request, cwd=tmp_path, check=True, capture_output=True)
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=tmp_path / "ca.pem")
    context.load_cert_chain(tmp_path / "ca.pem", tmp_path / "key.pem")
    context.verify_mode = ssl.CERT_REQUIRED
    server = Mirror()
    server.socket = context.wrap_socket(server.socket, server_side=True)
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server.url.replace("http:", "https:")
    server.shutdown()
    server.server_close()


def test_the_certificates_of_the_condarc_are_used(envgen, mirror, campus, tmp_path, monkeypatch):
    monkeypatch.setattr("envgen.lock.channels.PAUSES", ())
    edit(Path.home() / ".condarc", mirror.url, campus)
    assert "certificate is not trusted" in finding(envgen.json(*MAKE, status=1), "lock-failed")["message"]
    add_to_condarc(f"ssl_verify: {tmp_path}/ca.pem\nclient_ssl_cert: {tmp_path}/ca.pem\n")
    add_to_condarc(f"client_ssl_cert_key: {tmp_path}/key.pem\n")
    envgen(*MAKE)
    assert package("python").url.startswith(campus)


def test_a_channel_behind_the_condarcs_proxy(envgen, mirror):
    """The mirror also plays the proxy, which is asked for whole addresses."""
    content = mirror.content
    mirror.content = lambda path: content(path.removeprefix(mirror.url))
    add_to_condarc(f"proxy_servers:\n  http: {mirror.url}\n")
    envgen(*MAKE)
    assert {path.startswith(mirror.url) for path in mirror.requests if "repodata" in path} == {True}


@pytest.mark.parametrize("folder", ["/t/aB3dE5fG7hJ9kL1m", "/aB3dE5fG7hJ9kL1m"])
@pytest.mark.parametrize("is_sharded", [False, True])
def test_a_token_in_the_path_of_a_mirror_reaches_no_file(envgen, mirror, tmp_path, folder, is_sharded):
    content, mirror.is_sharded = mirror.content, is_sharded
    mirror.content = lambda path: content(path.removeprefix(folder))
    mirror.fault = lambda path: (403, {}, b"") if "/conda-forge/" in path and not path.startswith(folder) else None
    edit(Path.home() / ".condarc", mirror.url, mirror.url + folder)
    shown = envgen(*MAKE).output + envgen("install", AMPERE, "--prefix", tmp_path / "env").output
    assert "aB3dE5fG7hJ9kL1m" not in shown + str(snapshot())
