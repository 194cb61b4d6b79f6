"""Which server gets which login."""

import base64
import threading
from pathlib import Path

import pytest

from envgen.host.logins import login_in
from envgen.host.network import SILENT_SECONDS, Network
from tests.mirror import PASSWORD, USER, Mirror

LOGIN = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
FILE = "/conda-forge/noarch/repodata.json"


@pytest.fixture
def stranger(mirror, monkeypatch):
    """A second server, which none of the user's settings names."""
    monkeypatch.delenv("NETRC", raising=False)
    server = Mirror()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def netrc(text):
    (Path.home() / ".netrc").write_text(text)


def fetch(url):
    Network().get(url, "conda").close()


def test_the_default_of_netrc_goes_only_to_the_users_own_sources(mirror, stranger):
    netrc(f"default login {USER} password {PASSWORD}\n")
    fetch(mirror.url + FILE)
    fetch(stranger.url + FILE)
    assert (mirror.logins, stranger.logins) == ([LOGIN], [None])


def test_a_machine_of_netrc_gets_its_login(stranger):
    netrc(f"machine 127.0.0.1 login {USER} password {PASSWORD}\ndefault login other password other\n")
    fetch(stranger.url + FILE)
    assert stranger.logins == [LOGIN]


def test_a_login_in_the_address_goes_before_netrc(stranger):
    netrc("machine 127.0.0.1 login other password other\n")
    fetch(stranger.url.replace("//", f"//{USER}:{PASSWORD}@") + FILE)
    assert stranger.logins == [LOGIN]


@pytest.mark.parametrize("place", ["address", "condarc", "netrc"])
def test_a_login_follows_a_redirect_only_within_its_host(mirror, stranger, place):
    with_login = mirror.url.replace("//", f"//{USER}:{PASSWORD}@")
    if place == "condarc":
        (Path.home() / ".condarc").write_text(f"channel_alias: {with_login}\n")
    if place == "netrc":
        netrc(f"default login {USER} password {PASSWORD}\n")
    moved = {"/first": f"{mirror.url}/second", "/second": stranger.url + FILE}
    mirror.fault = lambda path: (302, {"Location": moved[path]}, b"")
    fetch((with_login if place == "address" else mirror.url) + "/first")
    assert (mirror.logins, stranger.logins) == ([LOGIN, LOGIN], [None])


def test_a_login_for_https_is_not_sent_unencrypted():
    login = login_in(f"https://{USER}:{PASSWORD}@example.org/simple")
    assert login.covers("https://example.org/files/a.whl")
    assert not login.covers("http://example.org/files/a.whl")
    assert not login.covers("https://example.org.example.com/files/a.whl")


def test_a_proxy_of_the_condarc_is_used(mirror, stranger):
    (Path.home() / ".condarc").write_text(f"proxy_servers:\n  http: {stranger.url}\n")
    fetch(mirror.url + FILE)
    assert (mirror.requests, stranger.requests) == ([], [mirror.url + FILE])


def test_a_server_gets_more_than_25_seconds_and_less_than_a_minute(mirror, monkeypatch):
    import requests

    send, waits = requests.Session.send, []
    monkeypatch.setattr(requests.Session, "send", lambda *a, **k: waits.append(k["timeout"]) or send(*a, **k))
    fetch(mirror.url + FILE)
    assert waits == [SILENT_SECONDS]
    assert 25 < SILENT_SECONDS < 60
