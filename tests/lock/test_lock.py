"""Real locks, by rattler and uv, against the small mirror."""

from pathlib import Path

import pytest
from conda_lock.lockfile import parse_conda_lock_file

from envgen.host.conda import chosen_conda
from envgen.lock.secrets import shareable_url
from envgen.project.folder import Folder
from tests.conftest import AMPERE, edit, snapshot
from tests.lock.common import MAKE, locked
from tests.mirror import PASSWORD, PLATFORM_TAGS, USER

pytestmark = pytest.mark.usefixtures("mirror")


@pytest.mark.parametrize(("platform", "suffix", "libc"), [("linux-64", "", "2.0"), ("win-64", "-win", "1.0")])
def test_a_lock_for_each_platform(envgen, mirror, platform, suffix, libc):
    envgen(*MAKE, "--platform", platform, "--pip", "compiled")
    folder = Path(f"{AMPERE}{suffix}")
    packages = {package.name: package for package in parse_conda_lock_file(folder / "conda-lock.yml").package}
    expected = {
        "cudatoolkit": "11.2.2",
        "cudnn": "8.1.0.77",
        "tensorflow-gpu": "2.10.1",
        "numpy": "1.26.4",
        "libc": libc,
    }
    assert {name: packages[name].version for name in expected} == expected
    assert all(len(package.hash.sha256) == 64 and package.platform == platform for package in packages.values())
    assert (
        packages["compiled"].url == f"{mirror.url}/simple/files/compiled-1.0-cp310-cp310-{PLATFORM_TAGS[platform]}.whl"
    )
    assert packages["setuptools"].manager == "conda"
    assert (folder / packages["envgen-runtime"].url.removeprefix("file:")).is_file()
    envgen("check", folder / "conda-lock.yml", "--gpu", "rtx3080")


def test_an_old_glibc_gets_packages_that_run_on_it(envgen):
    envgen(*MAKE, "--glibc", "2.17")
    assert locked()["conda:libc"] == "1.0"


def test_on_python_37_the_runtime_wheel_stays_out_of_the_lock(envgen):
    result = envgen("make", "--gpu", "gtx1080", "--tensorflow", "2.2", "--python", "3.7")
    assert "pip:envgen-runtime" not in locked("generated/pascal-tf2.2")
    assert "pip install --no-deps generated/pascal-tf2.2/envgen_runtime-" in result.stderr


def test_a_lock_stays_put_until_update(envgen, mirror):
    envgen(*MAKE)
    before, versions = snapshot(), locked()
    mirror.conda("python", "3.10.20", "libc")
    mirror.pip("numpy", "1.26.9")
    mirror.requests.clear()
    envgen(*MAKE)
    envgen(*MAKE, "--check")
    assert (snapshot(), mirror.requests) == (before, [])

    assert "+ rich (pip) 13.0.0" in envgen(*MAKE, "--pip", "rich").stdout
    assert locked() == versions | {"pip:rich": "13.0.0"}
    output = envgen(*MAKE, "--update").stdout
    assert "~ python (conda) 3.10.14 -> 3.10.20" in output
    assert "~ numpy (pip) 1.26.4 -> 1.26.9" in output
    assert "- rich (pip) 13.0.0" in output


def test_a_new_package_moves_only_what_it_must(envgen, mirror):
    envgen(*MAKE, "--conda", "tqdm", "--conda", "pandas")
    versions = locked()
    for name, version in [("python", "3.10.20"), ("tqdm", "4.70.0"), ("setuptools", "70.0"), ("pip", "26.0")]:
        mirror.conda(name, version, *([] if name == "python" else ["python"]))
    mirror.conda("fancy", "1.0", "python", "tqdm >=4.70")
    envgen(*MAKE, "--conda", "tqdm", "--conda", "fancy")
    del versions["conda:pandas"], versions["conda:python-tzdata"]
    assert locked() == versions | {"conda:tqdm": "4.70.0", "conda:fancy": "1.0"}


def test_what_conda_supplies_keeps_to_tensorflows_bounds_and_is_not_installed_again(envgen):
    extras = ["--conda", "pandas", "--conda", "pythran", "--conda", "checker", "--conda", "tqdm"]
    report = envgen.json(*MAKE, *extras, "--pip", "tensorflow-addons", "--pip", "facefinder", "--pip", "progress")
    versions = locked()
    assert [versions[f"conda:{name}"] for name in ("numpy", "protobuf", "gast", "typeguard")] == [
        "1.26.4",
        "3.19.6",
        "0.4.0",
        "2.13.3",
    ]
    assert {key[4:] for key in versions if key.startswith("pip:")} == {
        "tensorflow-gpu", "nvidia-cuda-nvcc-cu11", "envgen-runtime", "tensorflow-addons", "facefinder", "progress", "rich",
    }  # fmt: skip
    assert versions["pip:tensorflow-addons"] == "0.18.0"
    fixes = {finding["code"]: finding["fix"] for finding in report["findings"]}
    assert '--conda "typeguard<=2.13.3"' in fixes["installed-twice"]
    assert fixes["duplicate-tensorflow"].endswith("--pip tensorflow")


def test_tensorflow_text_brings_no_second_tensorflow(envgen):
    assert envgen.codes(*MAKE, "--pip", "tensorflow-text") == []
    assert [key for key in locked() if "tensorflow" in key] == ["pip:tensorflow", "pip:tensorflow-text"]


@pytest.mark.parametrize(
    ("extra", "code", "words"),
    [
        (("--pip", "modern"), "package-conflict", "--pip modern cannot be installed with TensorFlow 2.10.1"),
        (("--conda", "pandsa"), "package-conflict", "No such package exists: --conda pandsa"),
        (("--conda", "edward"), "duplicate-tensorflow", "conda's edward"),
    ],
)
def test_a_conflict_is_told_in_the_users_terms_and_changes_nothing(envgen, extra, code, words):
    envgen(*MAKE)
    before = snapshot()
    finding = envgen.json(*MAKE, "--pip", "rich", *extra, status=1)["findings"][-1]
    assert finding["code"] == code
    assert words in finding["message"]
    assert ("--conda pandas " if "pandsa" in extra else "--no-lock") in finding["fix"]
    assert snapshot() == before


def test_all_solves_each_stack_once_and_goes_on_past_a_failure(envgen):
    result = envgen("make", "--all", status=1)
    assert result.stderr.count("solving the conda packages") == 4
    assert "hopper-tf2.22 could not be locked" in result.stderr
    assert len(list(Path("generated").glob("*/conda-lock.yml"))) == len(list(Path("generated").iterdir())) == 7


def test_private_sources_work_and_no_credential_is_kept_or_shown(envgen, mirror, monkeypatch):
    private = mirror.url.replace("//", "//${LAB_USER}:${LAB_PASSWORD}@") + "/private"
    options = (
        "--channel",
        f"{private}/channel",
        "--index",
        f"{private}/simple",
        "--conda",
        "labtool",
        "--pip",
        "labcode",
    )
    monkeypatch.setenv("LAB_USER", USER)
    monkeypatch.setenv("LAB_PASSWORD", PASSWORD + "-wrong")
    shown = envgen(*MAKE, *options, status=1).output
    monkeypatch.setenv("LAB_PASSWORD", PASSWORD)
    shown += envgen(*MAKE, *options).output + envgen("install", AMPERE).output + envgen("export", AMPERE).output
    urls = {package.name: package.url for package in Folder(AMPERE).packages}
    assert urls["labtool"].startswith(private)
    assert urls["labcode"].startswith(private)
    assert PASSWORD not in shown + str(snapshot())
    monkeypatch.delenv("LAB_PASSWORD")
    assert "credential-missing" in envgen.codes("install", AMPERE, "--force", status=1)


def test_a_credential_in_the_users_own_settings_stays_there(envgen, mirror, monkeypatch):
    with_login = mirror.url.replace("//", f"//{USER}:{PASSWORD}@")
    monkeypatch.setenv("PIP_EXTRA_INDEX_URL", f"{with_login}/private/simple")
    edit(Path.home() / ".condarc", f"channel_alias: {mirror.url}", f"channel_alias: {with_login}")
    shown = envgen(*MAKE, "--pip", "labcode").output + envgen("install", AMPERE).output
    assert PASSWORD not in shown + str(snapshot())
    assert "@" not in (AMPERE / "conda-lock.yml").read_text()


@pytest.mark.parametrize(
    ("source", "url", "expected"),
    [
        ("https://example.org/${KEY}/simple", "https://example.org/k3y/files/a.whl", "https://example.org/${KEY}/files/a.whl"),
        ("https://example.org/t/${KEY}/lab", "https://example.org/t/*****/lab/noarch/a.conda", "https://example.org/t/${KEY}/lab/noarch/a.conda"),
        ("conda-forge", "https://example.org/t/k3y/conda-forge/noarch/a.conda", "https://example.org/conda-forge/noarch/a.conda"),
        ("", "https://example.org/packages/source/t/tqdm/tqdm.tar.gz", "https://example.org/packages/source/t/tqdm/tqdm.tar.gz"),
    ],
)  # fmt: skip
def test_tokens_in_paths(monkeypatch, source, url, expected):
    monkeypatch.setenv("KEY", "k3y")
    assert shareable_url(url, [source]) == expected


def test_a_batch_file_is_passed_over_for_the_program_behind_it(monkeypatch, tmp_path):
    for name in ("condabin/mamba.bat", "Scripts/conda.exe"):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("ENVGEN_CONDA", str(tmp_path / "condabin/mamba.bat"))
    assert chosen_conda().path == tmp_path / "Scripts/conda.exe"


def test_envgen_conda_must_name_a_program_only_where_a_named_environment_is_looked_up(envgen, monkeypatch):
    monkeypatch.setenv("ENVGEN_CONDA", "no-such-program")
    envgen(*MAKE)
    assert "conda-not-found" in envgen.codes("install", AMPERE, status=1)
