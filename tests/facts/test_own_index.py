"""`make own-index`, on pages that are laid out like those of PyTorch's index."""

import pytest

from envgen.facts.matrix import load_matrix
from envgen.model.build import BuildSource
from tests.tools.matrix.own_index import Pages, check, missing_wheels

COMPLETE = {"torch": "1.11.0", "torchvision": "0.12.0", "torchaudio": "0.11.0"}


@pytest.fixture
def build(matrix):
    builds = [build for build in matrix.builds("torch") if build.source == BuildSource.INDEX]
    return next(build for build in builds if build.full_version == "1.11.0+cu113")


def page(name, *, leaving_out=()):
    tags = [f"cp3{minor}-cp3{minor}-{system}" for minor in (7, 8, 9, 10) for system in ("linux_x86_64", "win_amd64")]
    files = [f"{name}-{COMPLETE[name]}%2Bcu113-{tag}.whl" for tag in tags if tag not in leaving_out]
    return [f'<a href="https://example.org/whl/{file}#sha256=0">{file}</a>' for file in files]


def test_a_wheel_that_a_folder_of_pages_lacks_is_named(matrix, build, tmp_path):
    for name in COMPLETE:
        folder = tmp_path / "cu113" / "simple" / name
        folder.mkdir(parents=True)
        leaving_out = ["cp310-cp310-win_amd64"] if name == "torchvision" else []
        (folder / "index.html").write_text("\n".join(page(name, leaving_out=leaving_out)))
    assert list(missing_wheels(matrix, Pages(str(tmp_path)), build)) == [
        "PyTorch 1.11.0+cu113 (cu113): no torchvision 0.12.0+cu113 for Python 3.10 on win-64"
    ]


def test_pages_at_an_address_are_checked_up_to_their_newest_release(mirror, capsys):
    for name in COMPLETE:
        mirror.projects[f"/whl/cu113/{name}/"] = page(name)
    assert check(load_matrix(), "torch", Pages(f"{mirror.url}/whl")) == 1
    output = capsys.readouterr().out
    assert "no torch 1.10.2+cu113 for any Python on linux-64" in output
    assert "1.11.0+cu113" not in output
    assert "not checked, because the pages end at 1.11.0" in output
