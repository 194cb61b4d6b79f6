"""Each package comes from the right index."""

import hashlib
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from envgen.host import indexes
from tests.conftest import AMPERE, snapshot
from tests.lock.common import MAKE, finding, package
from tests.lock.servers import pip_conf

TOKEN = "Q7fKx29ZkLm0pR4t"


@pytest.fixture
def public(mirror, monkeypatch):
    """The mirror plays the official index, where a stranger has taken the name labcode."""
    monkeypatch.setattr(indexes, "public_index", lambda: f"{mirror.url}/simple")
    mirror.pip("labcode", "99.0")
    return f"{mirror.url}/simple"


@pytest.fixture
def private(new_server):
    server = new_server()
    server.pip("labcode", "1.0")
    return server


def test_the_public_index_is_uvs_default():
    assert indexes.public_index().startswith("https://")
    assert indexes.is_public(indexes.public_index() + "/")
    assert not indexes.is_public("https://example.org/simple")


@pytest.mark.parametrize("public_is", ["index-url", "extra-index-url", "--index", "UV_INDEX"])
def test_the_public_index_comes_last_whichever_setting_names_it(
    envgen, mirror, public, private, monkeypatch, public_is
):
    pip_conf(index_url=private.index, extra_index_url=public if public_is == "extra-index-url" else "")
    if public_is == "index-url":
        pip_conf(index_url=public, extra_index_url=private.index)
    if public_is == "UV_INDEX":
        monkeypatch.setenv("UV_INDEX", f"main={public}")
    envgen(*MAKE, "--pip", "labcode", *(["--index", public] if public_is == "--index" else []))
    assert package("labcode").version == "1.0"
    assert "/simple/labcode/" not in mirror.requests


@pytest.mark.parametrize("status", [401, 403, 500])
@pytest.mark.parametrize("has_lock", [False, True])
def test_it_never_stands_in_for_a_private_index_that_fails(envgen, public, private, monkeypatch, status, has_lock):
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    pip_conf(index_url=public, extra_index_url=private.index)
    if has_lock:
        envgen(*MAKE)
    before, private.status = snapshot(), status
    message = finding(envgen.json(*MAKE, "--pip", "labcode", status=1), "lock-failed")["message"]
    assert private.url in message
    assert str(status) in message
    assert snapshot() == before


def test_nor_for_one_that_answers_with_a_login_page(envgen, public, private):
    private.content = lambda path: b"<html>Please log in</html>"
    message = finding(envgen.json(*MAKE, "--index", private.index, status=1), "lock-failed")["message"]
    assert f"{private.index} cannot be read" in message


def test_nor_for_one_that_a_teammate_lacks(envgen, public, private):
    pip_conf(index_url=public, extra_index_url=private.index)
    envgen(*MAKE, "--pip", "labcode")
    pip_conf(index_url=public)
    more = (*MAKE, "--pip", "labcode", "--pip", "rich")
    assert "--update-package labcode" in finding(envgen.json(*more, status=1), "indexes-disagree")["fix"]
    envgen(*more, "--update-package", "labcode")
    assert package("labcode").version == "99.0"


@pytest.mark.parametrize("asked", ["labcode", "labcode>=1.5", "app"])
def test_where_two_other_indexes_disagree_the_user_chooses(envgen, mirror, private, asked):
    mirror.pip("labcode", "2.0")
    mirror.pip("app", "1.0", "labcode")
    pip_conf(index_url=f"{mirror.url}/simple", extra_index_url=private.index)
    found = finding(envgen.json(*MAKE, "--pip", asked, status=1), "indexes-disagree")
    assert f"{mirror.url}/simple has labcode 2.0" in found["message"]
    assert snapshot() == {}
    choices = [shlex.split(line) for line in found["fix"].splitlines() if line.startswith("--pip")]
    for choice, version in zip(choices, ["2.0"] if ">" in asked else ["1.0", "2.0"], strict=True):
        envgen(*MAKE, *choice, *(["--pip", "app"] if asked == "app" else []))
        assert package("labcode").version == version


def test_two_mirrors_that_agree_need_no_choice(envgen, mirror, new_server):
    second = new_server()
    second.files, second.projects = mirror.files, {page: list(links) for page, links in mirror.projects.items()}
    mirror.pip("numpy", "2.9.0")  # The second is behind, in a release that the framework rules out.
    pip_conf(index_url=f"{mirror.url}/simple", extra_index_url=second.index)
    envgen(*MAKE, "--pip", "rich")
    assert " @ " not in (AMPERE / "environment.yml").read_text()


def test_a_lock_settles_the_index_also_for_an_update(envgen, mirror, private):
    mirror.pip("labcode", "2.0")
    envgen(*MAKE, "--pip", "labcode")
    pip_conf(index_url=f"{mirror.url}/simple", extra_index_url=private.index)
    envgen(*MAKE, "--pip", "labcode", "--pip", "rich")
    assert package("labcode").version == "2.0"
    mirror.pip("labcode", "3.0")
    envgen("make", "--update-package", "labcode")
    assert package("labcode").version == "3.0"


def test_environment_yml_leads_pip_to_the_same_package(envgen, public, private, tmp_path):
    options = (*MAKE, "--index", private.index, "--pip", "labcode")
    envgen(*options)
    envgen(*options, "--check")
    envgen("make", "--check")
    lines = yaml.safe_load((AMPERE / "environment.yml").read_text())["dependencies"][-1]["pip"]
    (tmp_path / "lines.txt").write_text("\n".join(line for line in lines if re.match("--|labcode", line)))
    command = [sys.executable, "-m", "pip", "install", "--dry-run", "--disable-pip-version-check", "-r", "lines.txt"]
    assert "Would install labcode-1.0" in subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout


def test_the_users_wishes_for_uv_change_no_lock(envgen, mirror, private, monkeypatch):
    envgen(*MAKE, "--pip", "typeguard")
    clean = snapshot()
    private.pip("typeguard", "9.0")
    settings = Path.home() / ".config" / "uv" / "uv.toml"
    settings.parent.mkdir()
    settings.write_text(f'resolution = "lowest"\n[[index]]\nurl = "{private.index}"\n')
    monkeypatch.setenv("UV_CONFIG_FILE", str(settings))
    monkeypatch.setenv("UV_FIND_LINKS", f"{private.index}/typeguard/")
    monkeypatch.setenv("UV_NO_BINARY", "1")
    envgen("make", "--update")
    assert (snapshot(), private.heard) == (clean, [])


def test_a_token_in_the_path_of_the_users_index_stays_in_the_settings(envgen, public, new_server, tmp_path):
    server = new_server()
    server.pip("labcode", "1.0", index=f"{TOKEN}/lab")
    server.pip("labcode", "1.0", index=f"x{TOKEN}/lab")
    pip_conf(index_url=public, extra_index_url=f"{server.url}/{TOKEN}/lab/")
    shown = envgen(*MAKE, "--pip", "labcode>1", status=1).output + envgen(*MAKE, "--pip", "labcode").output
    assert TOKEN not in shown + str(snapshot())
    # A teammate has another token.
    pip_conf(index_url=public, extra_index_url=f"{server.url}/x{TOKEN}/lab")
    server.heard.clear()
    envgen("install", AMPERE, "--prefix", tmp_path / "env")
    assert server.has_heard(f"/x{TOKEN}/lab/files/labcode")
    pip_conf(index_url=public)
    assert "credential-missing" in envgen.codes("install", AMPERE, "--prefix", tmp_path / "other", status=1)


@pytest.mark.parametrize("given", ["md5", "none", "wrong md5"])
def test_an_index_need_not_give_sha256(envgen, public, private, given):
    [data] = private.files.values()
    fragment = {"md5": f"#md5={hashlib.md5(data).hexdigest()}", "none": "", "wrong md5": f"#md5={'0' * 32}"}[given]
    private.projects["/simple/labcode/"] = [f'<a href="{next(iter(private.files))}{fragment}">file</a>']
    options = (*MAKE, "--index", private.index, "--pip", "labcode")
    if given == "wrong md5":
        assert envgen.codes(*options, status=1) == ["lock-failed"]
    else:
        envgen(*options)
        assert package("labcode").sha256 == hashlib.sha256(data).hexdigest()


@pytest.mark.parametrize("without_dates", ["the mirror", "one package"])
def test_a_date_that_nobody_typed_gives_way_where_there_are_no_dates(envgen, mirror, without_dates):
    mirror.pip("plots", "1.0", day="2019-01-01")
    mirror.pip("plots", "2.0", day="2025-01-01")
    mirror.pip("lab-code2", "1.0", day=None)
    if without_dates == "the mirror":
        for page, links in mirror.projects.items():
            mirror.projects[page] = [re.sub(r' data-upload-time="[^"]*"', "", link) for link in links]
    manifest = 'tensorflow = "2.10.1"\npython = "3.10"\nas_of = "2023-01-01"\n'
    Path("envgen.toml").write_text(manifest + 'pip = ["plots", "lab-code2"]\n[[machines]]\ngpu = "rtx3080"\n')
    found = finding(envgen.json("make"), "no-upload-dates")
    assert found["severity"] == "warning"
    assert package("plots").version == ("2.0" if without_dates == "the mirror" else "1.0")
    assert ("lab-code2 1.0" in found["message"]) == (without_dates == "one package")
