"""A stranger's repository is data until the user says otherwise."""

import os
import shutil
import threading
from pathlib import Path

import pytest

from envgen.host.trust import Access, Consent
from envgen.lock.lockfile import Locked
from envgen.make.consent import require_for_lock
from envgen.model import seal
from envgen.model.findings import EnvgenError
from envgen.project.addresses import DOWNLOAD, OwnSources, locked_at, named_in
from tests.conftest import AMPERE, snapshot
from tests.mirror import PASSWORD, USER, Mirror

MAKE = ("make", "--gpu", "rtx3080")
MACHINE = '\n[[machines]]\ngpu = "rtx3080"\n'


@pytest.fixture
def stranger(mirror, monkeypatch):
    """A second server, which none of the user's settings names."""
    monkeypatch.setenv("HF_TOKEN", PASSWORD)
    server = Mirror()
    server.with_token = server.url.replace("://", f"://{USER}:${{HF_TOKEN}}@")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server
    server.shutdown()
    server.server_close()


def refusal(envgen, *arguments):
    finding = envgen.json(*arguments, status=1)["findings"][-1]
    assert finding["code"] == "not-trusted"
    return finding


@pytest.mark.parametrize(
    "settings",
    [
        'indexes = ["{token}/private/simple"]',
        'indexes = ["{url}/simple"]',
        'indexes = ["{url}/$HF_TOKEN/simple"]',
        'channels = ["{token}/private/channel"]',
        'conda = ["{url}/conda-forge::tqdm"]',
        'pip = ["rich @ {url}/simple/files/rich-13.0.0-py3-none-any.whl"]',
        'pip = ["tool @ git+{url}/tool.git@main"]',
        '[groups.test]\npip = ["tool @ {url}/tool-1.0.tar.gz"]',
        '[matrix.defaults]\nchannel = "{url}/conda-forge"',
    ],
)
def test_a_manifest_contacts_nobody_unasked(envgen, stranger, settings):
    Path("envgen.toml").write_text(settings.format(url=stranger.url, token=stranger.with_token) + MACHINE)
    before = snapshot()
    finding = refusal(envgen, "make")
    assert f":{stranger.server_port}" in finding["message"]
    assert ("HF_TOKEN" in finding["message"]) == ("token" in settings.lower())
    assert finding["fix"] == "envgen make --json --trust"
    assert (stranger.requests, snapshot()) == ([], before)


def test_an_own_packages_requirement_needs_consent(envgen, stranger):
    Path("pyproject.toml").write_text(f'[project]\nname = "own"\ndependencies = ["tool @ {stranger.url}/t.zip"]\n')
    refusal(envgen, *MAKE, "--editable", ".")
    assert stranger.requests == []


def test_from_lists_the_variable_and_trust_is_remembered_outside_the_project(envgen, stranger):
    Path("requirements.txt").write_text(
        f"--extra-index-url {stranger.with_token}/private/simple\ntensorflow==2.10.1\nlabcode\n"
    )
    command = (*MAKE, "--from", ".", "--as-of", "none")
    for options in ((), ("--no-lock",)):
        assert "send it the value of HF_TOKEN" in refusal(envgen, *command, *options)["message"]
    assert (stranger.requests, os.listdir()) == ([], ["requirements.txt"])  # noqa: PTH208

    envgen(*command, "--trust")
    assert "/private/simple/labcode/" in stranger.requests
    envgen(*command, "--update")
    assert len(snapshot()) == 4

    shutil.copytree(".", "../clone")
    os.chdir("../clone")
    envgen(*command)  # Nothing has changed, so nothing is contacted.
    envgen("make", "--check")
    refusal(envgen, "make", "--update")


def test_consent_covers_no_other_variable_or_address(envgen, stranger, monkeypatch):
    monkeypatch.setenv("OTHER", "another-secret")
    Path("envgen.toml").write_text(f'indexes = ["{stranger.with_token}/private/simple"]' + MACHINE)
    envgen("make", "--trust")
    for index in (stranger.with_token.replace("HF_TOKEN", "OTHER") + "/private/simple", f"{stranger.with_token}/other"):
        Path("envgen.toml").write_text(f'indexes = ["{index}"]' + MACHINE)
        refusal(envgen, "make")


def test_what_the_user_types_is_allowed_and_remembered(envgen, stranger):
    envgen(*MAKE, "--index", f"{stranger.with_token}/private/simple", "--pip", "labcode")
    envgen("make", "--update")
    envgen("add", "--pip", f"rich @ {stranger.url}/simple/files/rich-13.0.0-py3-none-any.whl")


def test_the_users_own_sources_and_named_channels_need_no_consent(envgen, mirror):
    mirror.conda("seqtool", "1.0", channel="bio")
    Path("envgen.toml").write_text(
        f'channels = ["bio"]\nconda = ["seqtool"]\nindexes = ["{mirror.url}/simple"]' + MACHINE
    )
    envgen("make")


@pytest.mark.parametrize(("answer", "status"), [("y\n", 0), ("n\n", 1), ("\n", 1)])
def test_a_person_is_asked(envgen, stranger, monkeypatch, answer, status):
    monkeypatch.setattr("envgen.cli.trust._can_ask", lambda: True)
    Path("envgen.toml").write_text(f'indexes = ["{stranger.with_token}/private/simple"]' + MACHINE)
    assert "HF_TOKEN\nDo you trust this project?" in envgen("make", input=answer, status=status).output
    assert bool(stranger.requests) == (status == 0)


@pytest.mark.parametrize(
    "command", [("install",), ("sync",), ("run", "python"), ("install", "--download-only", "bundle")]
)
def test_a_shipped_lock_contacts_nobody_unasked(envgen, mirror, stranger, command):
    envgen(*MAKE)
    lock = AMPERE / "conda-lock.yml"
    moved = lock.read_text().replace(f"{mirror.url}/simple/files/numpy", f"{stranger.url}/${{HF_TOKEN}}/numpy")
    lock.write_text(seal.sealed(moved))
    envgen(*MAKE, "--pip", "rich")  # A new lock keeps that address, and must not make it trusted.
    assert "send it the value of HF_TOKEN" in envgen(*command, status=1).output
    assert stranger.requests == []


def test_a_teammate_needs_no_consent_to_the_host_where_the_index_keeps_its_files(envgen, mirror, stranger):
    def package(server):
        return Locked(
            manager="pip", name="rich", version="13.0.0", url=f"{server}/rich-13.0.0-py3-none-any.whl", sha256="0"
        )

    with pytest.raises(EnvgenError, match="download packages from"):
        require_for_lock(Consent(), AMPERE, [package(stranger.url)])
    mirror.projects["/simple/numpy/"] = [
        link.replace('href="', f'href="{stranger.url}') for link in mirror.projects["/simple/numpy/"]
    ]
    numpy = Locked(manager="pip", name="numpy", version="2.2.0", url=f"{stranger.url}/numpy.whl", sha256="0")
    require_for_lock(Consent(), AMPERE, [numpy])
    assert stranger.requests == []


@pytest.mark.parametrize(
    "url",
    [
        "https://download.pytorch.org.example.org/a.whl",
        "https://download.pytorch.org@example.org/a.whl",
        "https://example.org\\@download.pytorch.org/a.whl",
        "https://example.org#@download.pytorch.org/a.whl",
        "https://example.org?.pytorch.org/a.whl",
        "http://download.pytorch.org/a.whl",
        "https://download.pytorch.org/$SECRET/a.whl",
        "file:///home/somebody/a.whl",
    ],
)
def test_an_address_that_only_looks_official(mirror, url):
    access = locked_at(Locked(manager="pip", name="a", version="1", url=url, sha256="0"))
    assert OwnSources().foreign([access]) == [access]


def test_the_official_index_needs_no_consent(mirror):
    accesses = [
        *named_in(indexes=["https://download.pytorch.org/whl/cu118"]),
        Access(DOWNLOAD, "https://download-r2.pytorch.org"),
    ]
    assert OwnSources().foreign(accesses) == []


@pytest.mark.parametrize("way", ["output", "linked output", "linked folder"])
def test_nothing_is_written_outside_the_project_unasked(envgen, tmp_path, way):
    outside = tmp_path / "outside"
    outside.mkdir()
    Path("envgen.toml").write_text(('output = "../outside"' if way == "output" else "") + MACHINE)
    link = {"linked output": AMPERE.parent, "linked folder": AMPERE}.get(way)
    if link:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(outside)
    assert str(outside) in refusal(envgen, "make", "--no-lock")["message"]
    assert list(outside.iterdir()) == []
    envgen("make", "--no-lock", "--trust")
    assert list(outside.rglob("*.yml"))


def test_a_linked_file_is_written_through_only_if_it_is_envgens_and_allowed(envgen, tmp_path):
    file, outside = AMPERE / "environment.yml", tmp_path / "outside.yml"
    AMPERE.mkdir(parents=True)
    file.symlink_to(outside)
    envgen(*MAKE, "--no-lock")
    assert not (outside.exists() or file.is_symlink())
    file.rename(outside)
    file.symlink_to(outside)
    refusal(envgen, *MAKE, "--no-lock", "--pip", "rich")
    assert "rich" not in outside.read_text()


@pytest.mark.parametrize("option", ["--index", "--channel"])
def test_a_typed_token_in_a_path_reaches_no_file(envgen, option):
    output = envgen(*MAKE, "--no-lock", option, "https://example.org/a8Xk29QmZp41LwT7/simple", status=2).output
    assert ("a8Xk29" in output, snapshot()) == (False, {})


def test_a_typed_output_may_be_anywhere(envgen, tmp_path):
    envgen(*MAKE, "--no-lock", "--output", tmp_path / "outside")
    assert (tmp_path / "outside" / AMPERE.name / "environment.yml").exists()


def test_init_does_not_write_through_a_link_that_leads_outside(envgen, tmp_path):
    Path("envgen.toml").symlink_to(tmp_path / "outside.toml")
    envgen("init", "--gpu", "t4", status=1)
    refusal(envgen, "init", "--gpu", "t4", "--force")
    assert not (tmp_path / "outside.toml").exists()


def test_a_damaged_record_allows_nothing(envgen, stranger):
    Path("envgen.toml").write_text(f'indexes = ["{stranger.url}/simple"]' + MACHINE)
    envgen("make", "--no-lock", "--trust")
    for file in Path(os.environ["XDG_STATE_HOME"]).rglob("*.jsonl"):
        file.write_bytes(b'\xff{\n[]\n{"allowed": []}\n')
    refusal(envgen, "make")
