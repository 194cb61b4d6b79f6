"""What a lock holds: dependencies, groups, platforms and frameworks. And what a failed one says."""

from pathlib import Path

import pytest
from conda_lock.lockfile import parse_conda_lock_file
from hypothesis import given
from hypothesis import strategies as st

from envgen import resources
from envgen.lock.blame import smallest
from tests.conftest import AMPERE, snapshot
from tests.lock.common import MAKE, finding, locked, package

pytestmark = pytest.mark.usefixtures("mirror")


def test_pip_entries_name_what_they_need_as_the_lock_has_it(envgen):
    envgen(*MAKE, "--pip", "facefinder", "--pip", "progress")
    assert set(package("tensorflow-gpu").depends) == {"numpy", "protobuf", "gast", "setuptools"}
    assert set(package("facefinder").depends) == {"tensorflow-gpu", "tzdata"}
    assert set(package("tqdm").depends) == {"rich"}


def test_a_name_that_a_conda_package_needs_twice_keeps_both_ranges(envgen, mirror):
    mirror.conda("twice", "1.0", "python >=3.8", "python", "python 3.7.*|3.10.*", "libc 2.0 0", "tqdm")
    envgen(*MAKE, "--conda", "twice")
    assert package("twice").depends == {"python": ">=3.8,(3.7.*|3.10.*)", "libc": "2.0", "tqdm": ""}


def test_groups_are_categories_of_the_one_lock(envgen):
    Path("envgen.toml").write_text(
        '[groups.test]\nconda = ["pandas"]\npip = ["rich"]\n[groups.docs]\npip = ["progress"]\n[[machines]]\ngpu = "rtx3080"'
    )
    envgen("make")
    categories = {p.name: p.categories for p in parse_conda_lock_file(AMPERE / "conda-lock.yml").package}
    expected = {"pandas": {"test"}, "python-tzdata": {"test"}, "rich": {"test", "docs"}, "tqdm": {"docs"}}
    assert {name: categories[name] for name in expected} == expected
    assert (categories["numpy"], package("numpy").version) == ({"main"}, "1.26.4")


@pytest.mark.parametrize(
    ("platform", "virtual", "tag"),
    [
        ("linux-64", "__glibc >=2.17", "manylinux2014_x86_64"),
        ("linux-aarch64", "__glibc >=2.17", "manylinux_2_17_aarch64"),
        ("win-64", "__win", "win_amd64"),
        ("osx-64", "__osx >=10.13", "macosx_10_15_x86_64"),
        ("osx-arm64", "__osx >=11", "macosx_12_0_arm64"),
    ],
)
def test_each_platform_gets_its_own_files(envgen, mirror, platform, virtual, tag):
    mirror.conda("python", "3.11.9", virtual, subdirs=[platform])
    mirror.conda("python", "3.11.10", "__osx >=99" if "osx" in platform else "__osx", subdirs=[platform])
    for name, version in [("pip", "25.1"), ("setuptools", "69.0.4")]:
        mirror.conda(name, version, "python", subdirs=[platform])
    tags = ["manylinux2014_x86_64", "manylinux_2_17_aarch64", "win_amd64", "macosx_10_15_x86_64", "macosx_12_0_arm64"]
    mirror.pip(
        "native",
        "1.0",
        'rich; sys_platform == "darwin"',
        tags=[f"cp311-cp311-{tag}" for tag in [*tags, "macosx_99_0_universal2"]],
    )
    options = [
        "make",
        "--gpu",
        "none",
        "--platform",
        platform,
        "--tensorflow",
        "2.15",
        "--python",
        "3.11",
        "--pip",
        "native",
    ]
    [made] = envgen.json(*options, "--no-lock")["environments"]
    for name in ("tensorflow", "tensorflow-cpu"):
        mirror.pip(name, made["tensorflow"])
    envgen(*options)
    python, native = package("python", made["directory"]), package("native", made["directory"])
    assert (python.version, python.subdir, native.file) == ("3.11.9", platform, f"native-1.0-cp311-cp311-{tag}.whl")
    assert ("rich" in native.depends) == ("osx" in platform)


def test_a_frameworks_own_index_supplies_the_framework_and_nothing_else(envgen, mirror, matrix, monkeypatch, tmp_path):
    (tmp_path / "matrix.toml").write_text(
        resources.MATRIX.read_text().replace(matrix.frameworks["torch"].index, f"{mirror.url}/whl")
    )
    monkeypatch.setattr(resources, "MATRIX", tmp_path / "matrix.toml")
    options = [*MAKE, "--torch", "2.5", "--cuda", "12.4", "--python", "3.10", "--platform", "win-64"]
    [made] = envgen.json(*options, "--no-lock")["environments"]
    for name, version in [("torch", "2.5.1"), ("torchvision", "0.20.1"), ("torchaudio", "2.5.1")]:
        mirror.pip(name, f"{version}+cu124", "rich", index="whl/cu124")
        mirror.pip(name, version)
    mirror.pip("rich", "99.0", index="whl/cu124")
    envgen(*options)
    torch, rich = package("torch", made["directory"]), package("rich", made["directory"])
    assert (torch.version, torch.url.startswith(f"{mirror.url}/whl/cu124/"), rich.version) == (
        "2.5.1+cu124",
        True,
        "13.0.0",
    )


def test_a_companion_that_only_the_solve_finds_is_matched_to_the_framework(envgen, mirror):
    mirror.pip("trainer", "1.0", "tensorflow-addons")
    envgen(*MAKE, "--pip", "trainer")
    assert locked()["pip:tensorflow-addons"] == "0.18.0"
    before = snapshot()
    mirror.mode = "dead"
    envgen(*MAKE, "--pip", "trainer", "--check")
    envgen(*MAKE, "--pip", "trainer")
    assert snapshot() == before


def test_a_source_archive_that_cannot_be_built_here_is_taken_at_its_word(envgen, mirror):
    mirror.source("oldie", "1.0", "rich>=3.", "[docs]", "tzdata")
    assert "oldie 1.0" in finding(envgen.json(*MAKE, "--pip", "oldie"), "unbuilt-source")["message"]
    assert (package("oldie").file, set(package("oldie").depends)) == ("oldie-1.0.tar.gz", {"rich"})


@pytest.mark.parametrize("options", [(), ("--tensorflow", "2.10", "--as-of", "2024-01-01")])
def test_a_wheel_that_only_old_tools_accept_is_locked_with_its_limits(envgen, mirror, options):
    mirror.pip("trainer", "1.6", "typeguard (>=2.*,<3)")
    report = envgen.json(*MAKE, "--pip", "trainer==1.6", *options)
    assert "trainer 1.6" in finding(report, "old-metadata")["message"]
    assert (package("trainer").file, package("typeguard").version) == ("trainer-1.6-py3-none-any.whl", "2.13.3")
    envgen(*MAKE, "--pip", "trainer==1.6", "--pip", "rich", *options)
    assert package("trainer").file == "trainer-1.6-py3-none-any.whl"


def test_one_that_says_nothing_is_refused(envgen, mirror):
    mirror.source("oldie", "1.0", is_noted=False)
    assert "too new a Python" in finding(envgen.json(*MAKE, "--pip", "oldie", status=1), "build-failed")["message"]


def test_a_compiled_package_keeps_to_its_last_wheel_for_this_machine(envgen, mirror):
    mirror.pip("fast", "1.0", tags=["cp310-cp310-manylinux2014_x86_64"])
    mirror.pip("fast", "2.0", tags=["cp310-cp310-manylinux_2_39_x86_64"])
    mirror.source("fast", "2.0")
    assert envgen.codes(*MAKE, "--pip", "fast") == []
    assert package("fast").file == "fast-1.0-cp310-cp310-manylinux2014_x86_64.whl"


def test_a_version_that_must_be_compiled_gets_a_warning(envgen, mirror):
    mirror.source("fast", "1.0")
    mirror.pip("fast", "2.0", tags=["cp310-cp310-manylinux2014_x86_64"])
    assert "fast==2.0" in finding(envgen.json(*MAKE, "--pip", "fast==1.0"), "no-wheel")["fix"]


@pytest.fixture
def server_on_a_new_linux(mirror):
    """A current server needs a release of `fast` whose wheel is for glibc 2.31. An ancient one needs nothing."""
    mirror.pip("fast", "1.0", tags=["cp310-cp310-manylinux2014_x86_64"], day="2022-01-01")
    mirror.pip("fast", "2.0", tags=["cp310-cp310-manylinux_2_31_x86_64"], day="2025-01-01")
    mirror.source("fast", "2.0", day="2025-01-01")
    mirror.pip("server", "0.2", day="2022-01-01")
    mirror.pip("server", "0.9", "fast>=2", day="2025-02-01")


@pytest.mark.usefixtures("server_on_a_new_linux")
def test_a_wheel_is_not_worth_an_ancient_release_of_the_package_that_needs_it(envgen):
    warning = finding(envgen.json(*MAKE, "--pip", "server"), "no-wheel")
    assert (package("server").version, package("fast").file) == ("0.9", "fast-2.0.tar.gz")
    assert "fast 2.0 has no wheel for glibc 2.28" in warning["message"]
    assert "add --glibc 2.31" in warning["fix"]


@pytest.mark.usefixtures("server_on_a_new_linux")
def test_the_hinted_glibc_turns_a_locked_archive_into_its_wheel(envgen):
    envgen(*MAKE, "--pip", "server")
    assert envgen.codes(*MAKE, "--pip", "server", "--glibc", "2.31") == []
    assert package("fast").file == "fast-2.0-cp310-cp310-manylinux_2_31_x86_64.whl"


BYSTANDERS = ("--conda", "pandas", "--conda", "tqdm", "--pip", "rich")


@pytest.mark.parametrize(
    ("extras", "cause", "way_out"),
    [
        (["--conda", "viewer"], "It conflicts with protobuf>=3.9.2,<3.20", "--pip viewer can be locked"),
        (["--conda", "ancient"], "--conda ancient cannot be installed with the Python of", "--python"),
        (["--pip", "left", "--pip", "right"], "--pip left and --pip right cannot be installed together", "Remove one"),
        (["--pip", "modern"], "It conflicts with numpy", "another version"),
        (["--pip", "h5py>99"], "cannot be installed with TensorFlow", "Allow more"),
    ],
)
def test_a_conflict_names_only_what_takes_part_in_it(envgen, mirror, extras, cause, way_out):
    mirror.conda("viewer", "1.0", "python 3.7.*")
    mirror.conda("viewer", "2.0", "python", "protobuf >=5")
    mirror.pip("viewer", "2.0")
    mirror.conda("ancient", "1.0", "python 3.7.*")
    mirror.pip("left", "1.0", "typeguard<3")
    mirror.pip("right", "1.0", "typeguard>3")
    found = finding(envgen.json(*MAKE, *BYSTANDERS, *extras, status=1), "package-conflict")
    headline = found["message"].splitlines()[0]
    assert cause in headline
    assert way_out in found["fix"]
    assert not any(name in headline for name in ("pandas", "tqdm", "rich"))


def test_a_mirror_without_cuda_is_not_blamed_on_an_extra(envgen, mirror):
    records = mirror.records["/conda-forge/win-64"]
    for file in [file for file in records if file.startswith("cud")]:
        del records[file]
    found = finding(envgen.json(*MAKE, "--platform", "win-64", "--conda", "pandas", status=1), "lock-failed")
    assert "cannot supply cudatoolkit=11.2 for win-64" in found["message"]
    assert "pandas" not in found["message"]
    assert "partial mirror" in found["message"]


@pytest.mark.parametrize(
    ("depends", "cause"),
    [(["__glibc >=2.99"], "only for a newer glibc than 2.28"), (["cudatoolkit 10.*"], "conflict with each other")],
)
def test_a_mirror_that_has_the_stack_is_not_called_partial(envgen, mirror, depends, cause):
    for file, record in mirror.records["/conda-forge/linux-64"].items():
        if file.startswith("cudnn"):
            record["depends"] = depends
    found = finding(envgen.json(*MAKE, "--glibc", "2.28", status=1), "lock-failed")
    assert cause in found["message"]
    assert "mirror" not in found["message"] + found["fix"]


def test_a_mirror_that_has_the_stack_for_another_python_says_for_which(envgen, mirror):
    for file, record in mirror.records["/conda-forge/linux-64"].items():
        if file.startswith("cudnn"):
            record["depends"] = ["python 3.7.*"]
    assert finding(envgen.json(*MAKE, status=1), "lock-failed")["fix"].startswith("Add --python 3.7")


@given(st.lists(st.sets(st.integers(0, 19), min_size=1, max_size=4), min_size=1, max_size=3))
def test_the_smallest_set_fails_and_has_nothing_to_spare(conflicts):
    def fails(some):
        return any(conflict <= set(some) for conflict in conflicts)

    found = smallest(range(20), fails)
    assert fails(found)
    assert not any(fails(set(found) - {one}) for one in found)
