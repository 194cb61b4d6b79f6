"""matrix.toml agrees with itself, and a team's own entries are checked."""

import re
import tomllib
from collections import Counter

import pytest
from packaging.version import Version

from envgen import resources
from envgen.facts.builds import KINDS, Variant, label_of
from envgen.facts.companions import accepted_specifiers, companion_requirements
from envgen.facts.overrides import matrix_with
from envgen.frameworks import FRAMEWORKS
from envgen.model.build import BuildSource
from envgen.model.codes import code_named
from envgen.model.tables import TableError, merged
from envgen.model.versions import short
from tests.conftest import ROOT

WHOLE = tomllib.loads(resources.MATRIX.read_text(encoding="utf-8"))


def build(matrix, framework, version, label="pypi"):
    (found,) = (b for b in matrix.builds(framework) if (str(b.version), b.label) == (version, label))
    return found


def test_the_file_passes_the_checks_on_a_teams_entries():
    assert matrix_with(WHOLE).frameworks.keys() == FRAMEWORKS.keys()


def test_a_table_parsed_alone_is_the_same_as_in_the_whole_file(matrix):
    assert {name: matrix.table(name, object) for name in WHOLE} == WHOLE


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_a_release_and_a_label_name_one_build(matrix, framework):
    """A folder's header records no more of it."""
    counts = Counter((each.version, each.label) for each in matrix.builds(framework))
    assert [key for key, count in counts.items() if count > 1] == []


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_each_build_has_a_date_and_pythons_and_each_kind_a_build(matrix, framework):
    builds = matrix.builds(framework)
    assert [each for each in builds if not (each.date and each.pythons and all(each.pythons.values()))] == []
    assert {python for each in builds for python in each.pythons_on(None)} <= matrix.pythons.keys()
    assert WHOLE[framework][KINDS].keys() <= {each.label for each in builds}


@pytest.mark.parametrize("framework", FRAMEWORKS)
def test_gpu_code_is_for_known_cards_on_platforms_that_have_cuda(matrix, framework):
    for each in matrix.builds(framework):
        if each.gpu:
            assert {*each.gpu.sass, *each.gpu.ptx} <= matrix.architecture_of.keys(), each
            assert all(matrix.platforms[name].has_cuda for name in each.pythons), each
            assert all(matrix.first_toolkit_naming(card) <= max(matrix.cuda) for card in each.gpu.sass), each
        assert bool(each.local) == (each.source == BuildSource.INDEX), each
        assert bool(each.conda_build) == (each.source == BuildSource.CONDA), each


def test_the_default_framework_spans_the_cards_of_all(matrix):
    """`Matrix.served` relies on it, so as to read one framework only."""
    codes = {code for name in FRAMEWORKS for each in matrix.builds(name) if each.gpu for code in each.gpu.sass}
    assert codes <= matrix.served


def test_each_cap_and_need_holds_for_a_build_and_names_a_code(matrix):
    builds = [each for name in FRAMEWORKS for each in matrix.builds(name)]
    for name, row in matrix.constraints.items():
        assert code_named(row.code), name
        assert row.when[0].package not in FRAMEWORKS or any(map(row.holds_for, builds)), name


def test_a_build_takes_the_keys_of_its_kind_and_then_its_own(matrix):
    usual, own = build(matrix, "torch", "2.3.1", "cu118"), build(matrix, "torch", "2.4.1", "cu118")
    assert (usual.full_version, str(usual.gpu.cudnn), str(own.gpu.cudnn)) == ("2.3.1+cu118", "8.7", "9.1")
    assert label_of("cuda12/0.4.35") == build(matrix, "jax", "0.4.35", "cuda12").label


def test_conda_forges_tensorflow(matrix):
    conda = build(matrix, "tensorflow", "2.19.1", "conda-forge")
    assert list(map(str, conda.pythons_on("linux-64"))) == ["3.10", "3.11", "3.12"]
    flawed = [bool(conda.flaw_of(f"cuda128py312h1234567_{number}")) for number in (200, 250, 203, 253)]
    assert flawed == [True, True, False, False]


def test_what_conda_forge_has_of_cuda_and_cudnn(matrix):
    assert matrix.toolkit(Version("11.4")).version == Version("11.4.3")
    assert matrix.cudnn_package(Version("9.12")).cuda == (Version("13"),)


@pytest.mark.parametrize(("capability", "driver"), [("8.6", "455.23.04"), ("8.9", "520.56.06"), ("12.0", "570.86.16")])
def test_a_card_has_a_first_driver(matrix, capability, driver):
    assert str(matrix.first_driver(Version(capability), "linux-64")) == driver


def test_tensorboard_can_start_on_every_series(matrix):
    for each in matrix.builds("tensorflow"):
        needs = {need.requirement for need in matrix.constraints.values() if need.holds_for(each)}
        assert needs & {"setuptools<81", "tensorboard"}, each


@pytest.mark.parametrize(
    ("name", "version", "expected"),
    [
        ("tensorflow-probability", "2.9.3", ["tensorflow-probability==0.17.*"]),
        ("tensorflow-addons", "2.16.2", []),
        ("tensorflow-hub", "2.9.3", ["tensorflow-hub<0.16", "setuptools<81"]),
        ("tf-keras", "2.13.1", []),
        ("tf-keras", "2.18.1", ["tf-keras==2.18.*"]),
        ("keras", "2.1.4", ["keras==2.3.*"]),
    ],
)
def test_a_companions_release(matrix, name, version, expected):
    assert companion_requirements(matrix, name, build(matrix, "tensorflow", version)) == expected


def test_a_companion_reaches_its_neighbours_nearest_first(matrix):
    accepted = accepted_specifiers(matrix, "tensorflow-addons", build(matrix, "tensorflow", "2.14.1"))
    assert accepted == ["==0.22.*", "==0.21.*", "==0.23.*", "==0.20.*"]


def test_each_series_of_tensorflow_has_a_tensorflow_probability(matrix):
    series = {short(each.version) for each in matrix.builds("tensorflow")}
    assert series == matrix.companions["tensorflow-probability"].keys()


def test_a_team_adds_a_patch_with_one_line():
    matrix = matrix_with({"torch": {"2.10": {"releases": {"2.10.1": {}}}}})
    added, known = build(matrix, "torch", "2.10.1"), build(matrix, "torch", "2.10.0")
    assert (added.gpu, added.pythons) == (known.gpu, known.pythons)


def test_a_teams_change_to_a_kind_reaches_each_of_its_builds():
    matrix = matrix_with({"jax": {KINDS: {"cuda13": {"sass": ["9.0"]}}}})
    assert {each.gpu.sass for each in matrix.builds("jax") if each.label == "cuda13"} == {(Version("9.0"),)}


def torch_build(**keys):
    return {"torch": {"2.10": {"builds": {"ours": {"source": "pypi", "platforms": ["linux-64"]} | keys}}}}


@pytest.mark.parametrize(
    ("overrides", "told"),
    [
        ({"pytorch": {}}, "matrix.pytorch: unknown key. Did you mean"),
        ({"torch": 3}, "matrix.torch: expected a table"),
        ({"torch": {KINDS: {"cpu": 3}}}, "matrix.torch.kinds.cpu: expected a table"),
        ({"torch": {"2.10": {"builds": []}}}, 'matrix.torch."2.10".builds: expected a table'),
        ({"jax": {"9.0": {"releases": {"9.0.0": {}}, "builds": {"cpu": {}}}}}, "builds.cpu: needs `pythons`"),
        (torch_build(source="github"), "builds.ours.source: "),
        (torch_build(platforms=[]), "builds.ours: needs `platforms` or `pythons`"),
        (torch_build(platforms=["linux64"]), "platforms.linux64: unknown key. Did you mean"),
        (torch_build(pythons={"linux-64": ["3.99"]}), "needs Pythons of matrix.pythons"),
        (torch_build(cuda="12.8"), "needs `cudnn` and `sass`"),
        (torch_build(cuda="14.0", cudnn="9.10", sass=["9.0"]), "this toolkit is not in matrix.cuda"),
        (torch_build(pins=["numpy 2"]), "'numpy 2' is not a requirement"),
        ({"caps": {"ours": {"requirement": "a<2", "reason": "", "code": ""}}}, "needs its first and last series"),
        ({"cards": {"13.0": {"RTX 6090": ""}}}, "add this capability to an architecture"),
    ],
)
def test_a_mistake_in_a_teams_entries_is_told_with_its_place(overrides, told):
    with pytest.raises(TableError) as error:
        matrix_with(overrides)
    assert told in str(error.value)


def test_the_manuals_examples():
    page = (ROOT / "docs" / "matrix.md").read_text(encoding="utf-8")
    excerpt, overrides = (tomllib.loads(block) for block in re.findall(r"```toml\n(.*?)```", page, re.DOTALL))
    assert merged(WHOLE, excerpt) == WHOLE
    ours = matrix_with(overrides["matrix"])
    assert [str(ours.gpu_wheels(name)[0].version) for name in ("tensorflow", "jax")] == ["2.23.0", "0.13.0"]
    assert [key for key in [*WHOLE, *Variant.__annotations__] if f"`{key}`" not in page] == ["key"]
