"""PyTorch's own index, imitated as it behaves.

It answers 403 for a missing page, gives no upload dates, has its files on a second host with the + of their names
escaped, lists builds for other machines, and holds stale copies of other packages.
"""

import hashlib
from pathlib import Path
from urllib.parse import quote

import pytest

from envgen import resources
from envgen.model.wheel import build_wheel
from tests.lock.common import MAKE, finding, package
from tests.lock.servers import pip_conf

RELEASES = {"torch": "1.12.1", "torchvision": "0.13.1", "torchaudio": "0.12.1"}
# The real index needs no consent, but one on loopback does.
TORCH = (*MAKE, "--torch", "1.12", "--python", "3.10", "--trust")
FOLDER = "generated/ampere-torch1.12"


@pytest.fixture
def maker(mirror, new_server, matrix, monkeypatch, tmp_path):
    """The server of the pages, which matrix.toml names. Its `storage` is the server of the files."""
    pages, storage = new_server(), new_server()
    pages.when_missing = storage.when_missing = 403

    def offer(name, version, tag, *requires):
        wheel = build_wheel(name, version, {f"{name}_stub.py": tag}, "".join(f"Requires-Dist: {r}\n" for r in requires))
        file = wheel.file.replace("py3-none-any", tag)
        storage.files[f"/whl/cu113/{file}"] = wheel.data
        address = f"{storage.url}/whl/cu113/{quote(file)}#sha256={hashlib.sha256(wheel.data).hexdigest()}"
        pages.projects.setdefault(f"/whl/cu113/{name}/", []).append(f'<a href="{address}">{file}</a><br/>')

    for name, version in RELEASES.items():
        for tag in ("cp310-cp310-linux_x86_64", "cp310-cp310-win_amd64", "cp39-cp39-linux_x86_64"):
            offer(name, f"{version}+cu113", tag, "certifi")
        offer(name, version, "cp310-cp310-manylinux2014_aarch64")
        mirror.pip(name, version)
    offer("certifi", "2022.12.7", "py3-none-any")
    offer("xformers", "0.1+cu113", "py3-none-any")
    mirror.pip("certifi", "2024.8.30", day="2022-01-01")
    for name in ("pillow", "six"):
        mirror.pip(name, "1.0")
    pages.storage, pages.index = storage, f"{pages.url}/whl/cu113"
    facts = resources.MATRIX.read_text().replace(matrix.frameworks["torch"].index, f"{pages.url}/whl")
    (tmp_path / "matrix.toml").write_text(facts)
    monkeypatch.setattr(resources, "MATRIX", tmp_path / "matrix.toml")
    return pages


@pytest.mark.parametrize("day", ["none", "2022-10-01"])
def test_a_lock(envgen, maker, day):
    envgen(*TORCH, "--as-of", day)
    torch = package("torch", FOLDER)
    assert torch.url == f"{maker.storage.url}/whl/cu113/torch-1.12.1%2Bcu113-cp310-cp310-linux_x86_64.whl"
    assert package("certifi", FOLDER).version == "2024.8.30"


def test_a_lock_for_windows(envgen, maker):
    envgen(*TORCH, "--platform", "win-64")
    [folder] = Path("generated").glob("*torch*")
    files = [package(name, folder).file for name in RELEASES]
    assert files == [f"{name}-{version}+cu113-cp310-cp310-win_amd64.whl" for name, version in RELEASES.items()]


def test_an_install(envgen, maker, mirror, tmp_path):
    """With wheels that any Python takes, since the test channel's is the one that runs the tests."""
    for name, version in RELEASES.items():
        page = f"/whl/cu113/{name}/"
        maker.projects[page] = [maker.projects[page][0].replace("cp310-cp310-linux", "py3-none-linux")]
        path = f"/whl/cu113/{name}-{version}+cu113-cp310-cp310-linux_x86_64.whl"
        maker.storage.files[path.replace("cp310-cp310", "py3-none")] = maker.storage.files[path]
    envgen(*TORCH)
    envgen("install", FOLDER, "--prefix", tmp_path / "env")
    installed = {path.name for path in (tmp_path / "env").rglob("*.dist-info")}
    assert {"torch-1.12.1+cu113.dist-info", "certifi-2024.8.30.dist-info"} <= installed


@pytest.mark.parametrize("named_by", ["extra-index-url", "--index", "a mirror of it"])
def test_it_serves_only_its_own_packages_wherever_it_is_named(envgen, maker, mirror, new_server, named_by):
    index = maker.index
    if named_by == "a mirror of it":
        copy = new_server()
        copy.projects, copy.when_missing, maker.status = maker.projects, 403, 403
        index = f"{copy.url}/whl/cu113"
    if named_by != "--index":
        pip_conf(index_url=f"{mirror.url}/simple", extra_index_url=index)
    envgen(
        *TORCH, "--pip", "rich", "--pip", "xformers==0.1+cu113", *(["--index", index] if named_by == "--index" else [])
    )
    versions = [package(name, FOLDER).version for name in ("torch", "xformers", "certifi", "rich")]
    assert versions == ["1.12.1+cu113", "0.1+cu113", "2024.8.30", "13.0.0"]


def test_beside_another_framework_it_hides_nothing(envgen, maker, mirror):
    pip_conf(index_url=f"{mirror.url}/simple", extra_index_url=maker.index)
    envgen(*MAKE, "--pip", "certifi")
    assert (package("certifi").version, maker.heard) == ("2024.8.30", [])


def test_a_page_that_it_lacks_is_named(envgen, maker):
    del maker.projects["/whl/cu113/torchvision/"]
    message = finding(envgen.json(*TORCH, status=1), "lock-failed")["message"]
    assert f"{maker.index}/torchvision/" in message


def test_where_it_cannot_be_reached_only_an_inferred_release_gives_way(envgen, maker, mirror):
    maker.mode = "dead"
    for name, version in {"torch": "1.13.0", "torchvision": "0.14.0", "torchaudio": "0.13.0"}.items():
        mirror.pip(name, version)
    Path("requirements.txt").write_text("torch==1.12.1")
    inferred = (*MAKE, "--from", "requirements.txt", "--python", "3.10", "--as-of", "2022-09-01", "--trust")
    assert "PyTorch 1.12.1 and 1.13.1 could not be locked" in envgen(*inferred).stderr
    assert package("torch", "generated/ampere-torch1.13").version == "1.13.0"
    assert maker.index in envgen(*TORCH, status=1).stderr
