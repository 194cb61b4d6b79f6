"""No secret reaches build code, a file, a message or a server that it was not meant for."""

import random
import string
from pathlib import Path
from urllib.parse import quote

import pytest

from tests.conftest import AMPERE, snapshot
from tests.lock.common import MAKE, finding, package
from tests.lock.servers import offer_spy, pip_conf, silent_port

pytestmark = pytest.mark.usefixtures("mirror")


def test_build_code_sees_no_secret_during_a_lock(envgen, mirror, new_server, monkeypatch, tmp_path):
    private, direct = new_server(), new_server()
    private.login, direct.login = "ada:index-SECRET", "bob:direct/SECRET"
    path = offer_spy(direct, "spy", tmp_path / "seen")
    private.pip("labcode", "1.0")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", private.index.replace("//", f"//{private.login}@"))
    monkeypatch.setenv("LAB", "direct/SECRET")
    monkeypatch.setenv("HF_TOKEN", "other-SECRET")
    monkeypatch.setenv("FORCE_CUDA", "1")
    envgen(*MAKE, "--pip", "labcode", "--pip", f"spy @ {direct.url.replace('//', '//bob:${LAB}@')}{path}")
    seen = (tmp_path / "seen").read_text()
    assert "FORCE_CUDA" in seen
    assert "SECRET" not in seen + str(snapshot())


@pytest.mark.parametrize("where", ["variable", "pip.conf"])
def test_a_proxys_password_reaches_the_proxy_and_not_the_build(
    envgen, mirror, new_server, monkeypatch, tmp_path, where
):
    envgen(*MAKE)
    proxy, behind = new_server(), new_server()
    proxy.proxy_login, proxy.files, proxy.projects = "ada:proxy-SECRET", mirror.files, mirror.projects
    offer_spy(proxy, "spy", tmp_path / "seen")
    address = proxy.url.replace("//", f"//{proxy.proxy_login}@")
    pip_conf(index_url=behind.index, **({"proxy": address} if where == "pip.conf" else {}))
    if where == "variable":
        monkeypatch.setenv("http_proxy", address)
    envgen(*MAKE, "--pip", "spy")
    assert (package("spy").version, behind.heard) == ("1.0", [])
    assert "SECRET" not in (tmp_path / "seen").read_text()


@pytest.mark.parametrize("named", ["index", "wheel", "git"])
def test_the_default_login_of_netrc_goes_only_to_the_users_own_indexes(envgen, mirror, new_server, named):
    own, stranger = new_server(), new_server()
    own.login, stranger.login = "ada:default-SECRET", "someone:else"
    own.pip("labcode", "1.0")
    pip_conf(index_url=f"{mirror.url}/simple", extra_index_url=own.index)
    (Path.home() / ".netrc").write_text("default login ada password default-SECRET\n")
    envgen(*MAKE, "--pip", "labcode")
    options = {
        "index": ["--index", stranger.index],
        "wheel": ["--pip", f"tool @ {stranger.url}/tool-1.0-py3-none-any.whl"],
        "git": ["--pip", f"tool @ git+{stranger.url}/tool.git"],
    }
    envgen(*MAKE, "--pip", "labcode", *options[named], status=1)
    assert stranger.heard
    assert not stranger.has_heard("SECRET")


def test_a_login_that_netrc_gives_a_host_still_works_beside_a_default(envgen, new_server):
    private = new_server()
    private.login = "ada:two words"
    private.pip("labcode", "1.0")
    netrc = 'machine 127.0.0.1 login ada password "two words"\ndefault login bob password other\n'
    (Path.home() / ".netrc").write_text(netrc)
    envgen(*MAKE, "--index", private.index, "--pip", "labcode")
    assert package("labcode").url.startswith(private.url)


@pytest.mark.parametrize("scheme", ["http", "https", "git"])
def test_a_silent_git_server_is_given_up(envgen, monkeypatch, scheme):
    monkeypatch.setattr("envgen.host.git.SILENT_SECONDS", 1)
    with silent_port() as port:
        report = envgen.json(*MAKE, "--pip", f"tool @ git+{scheme}://127.0.0.1:{port}/tool.git@main", status=1)
    assert "sent nothing" in finding(report, "lock-failed")["message"]


def test_git_asks_for_no_password(envgen, new_server, monkeypatch, tmp_path):
    server = new_server()
    server.login = "ada:unknown"
    asker = tmp_path / "askpass"
    asker.write_text(f"#!/bin/sh\ntouch {tmp_path}/asked\n")
    asker.chmod(0o755)
    monkeypatch.setenv("SSH_ASKPASS", str(asker))
    (Path.home() / ".gitconfig").write_text(f"[core]\naskPass = {asker}\n")
    envgen(*MAKE, "--pip", f"tool @ git+{server.url}/tool.git", status=1)
    assert server.heard
    assert not (tmp_path / "asked").exists()


WAYS = ["variable in a login", "variable in a path", "login in pip.conf", "token in pip.conf", "default in .netrc"]


def hand_over(way, secret, server, public, monkeypatch):
    """Makes the server ask for the secret, and gives it to envgen in that way. Returns the options that this takes."""
    folder = f"{secret}/lab" if "path" in way or "token" in way else "simple"
    server.login = f"ada:{secret}" if folder == "simple" else ""
    server.pip("labcode", "1.0", index=folder)
    if way.startswith("variable"):
        monkeypatch.setenv("LAB", secret)
        in_login = server.index.replace("//", "//ada:${LAB}@")
        return ["--index", in_login if server.login else f"{server.url}/${{LAB}}/lab"]
    index = f"{server.url}/{folder}"
    if way == "login in pip.conf":
        index = index.replace("//", f"//ada:{quote(secret, safe='')}@")
    if way == "default in .netrc":
        (Path.home() / ".netrc").write_text(f"default login ada password {secret}\n")
    pip_conf(index_url=public, extra_index_url=index)
    return []


@pytest.mark.parametrize("seed", range(10))
def test_no_secret_reaches_a_file_a_message_a_build_or_another_server(
    envgen, mirror, new_server, monkeypatch, tmp_path, seed
):
    chance, way = random.Random(seed), WAYS[seed % len(WAYS)]
    start, end = ("".join(chance.choices(string.ascii_letters + string.digits, k=10)) for _ in range(2))
    secret = start + chance.choice("-_" if "path" in way or "token" in way else "/@:+=!&?") + end
    private, stranger = new_server(), new_server()
    monkeypatch.setenv("UV_HTTP_RETRIES", "0")
    monkeypatch.setenv(chance.choice(["HF_TOKEN", "WANDB_API_KEY", "MY_THING"]), secret)
    options = [*MAKE, *hand_over(way, secret, private, f"{mirror.url}/simple", monkeypatch), "--pip", "labcode"]
    options += ["--pip", f"spy @ {stranger.url}{offer_spy(stranger, 'spy', tmp_path / 'seen')}"]

    mishap = chance.choice([401, 403, 500, "conflict", "stranger asks for a login"])
    private.status = mishap if isinstance(mishap, int) else 0
    stranger.login = "someone:else" if mishap == "stranger asks for a login" else ""
    failing = [*options, "--pip", "rich>99"] if mishap == "conflict" else options
    shown = envgen(*failing, *chance.choice([[], ["--json"], ["--verbose"]]), status=1).output
    private.status, stranger.login = 0, ""
    shown += envgen(*options).output + envgen("export", AMPERE).output
    shown += envgen("install", AMPERE, "--prefix", tmp_path / "env").output

    assert private.has_heard(start)
    places = {
        "a message": shown,
        "the project": str(snapshot()),
        "the environment": str(snapshot(tmp_path / "env")),
        "the build": (tmp_path / "seen").read_text(),
        "another server": str([stranger.heard, mirror.requests]),
    }
    assert [place for place, text in places.items() if start in text or end in text] == []
