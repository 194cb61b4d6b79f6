"""CUDA extensions: what is found in a project, and what is locked for it. `make prove-kernels` compiles them."""

import re
from pathlib import Path

import pytest

from envgen.facts.extensions import extension_facts
from envgen.install.build_failures import missing_tools
from envgen.project.folder import Folder
from tests.conftest import snapshot
from tests.project.stored import conda, pip, write_lock
from tests.repositories import commit, write

SETUP = """from setuptools import setup
from torch.utils.cpp_extension import BuildExtension, CUDAExtension
setup(name="knn", ext_modules=[CUDAExtension("knn._C", ["knn.cu"])], cmdclass={"build_ext": BuildExtension})
"""
TRAIN = {"train.py": "import torch\nimport knn\n"}
FROM = ("make", "--from", ".", "--no-lock")
TORCH = ("make", "--gpu", "rtx4090", "--torch", "2.8")


def extension(directory, setup=SETUP):
    return {f"{directory}/setup.py": setup, f"{directory}/knn.cu": "", f"{directory}/knn/__init__.py": ""}


def made(envgen, *arguments):
    report = envgen.json(*arguments)
    (environment,) = report["environments"]
    return Folder(Path(environment["directory"])), " ".join(finding["message"] for finding in report["findings"])


def with_kernels(folder):
    return [package.path for package in folder.header.request.own_packages if package.kernels]


@pytest.mark.parametrize(
    ("files", "directory"),
    [
        (TRAIN | {"requirements.txt": "torch\n./submodules/knn\n"}, "submodules/knn"),
        (TRAIN, "third_party/knn"),
        ({"train.py": "import torch", "README.md": "```\ncd models/ops\nsh make.sh\n```"}, "models/ops"),
        (TRAIN, "."),
    ],
)
def test_an_extension_is_found_and_its_compilers_are_named(envgen, files, directory):
    commit("2025-09-01", files | extension(directory))
    folder, _ = made(envgen, *FROM, "--gpu", "rtx5070")
    assert with_kernels(folder) == [directory]
    assert "12.0" in map(str, folder.header.toolchain.architectures)
    assert re.findall(r"- (cuda-nvcc-impl=[\d.]+|gxx|ninja)", folder.environment) == [
        "cuda-nvcc-impl=12.8",
        "gxx",
        "ninja",
    ]
    assert not re.search(r"- knn\b", folder.environment)  # Anyone may own that name on the index.


def test_nothing_is_added_where_nothing_is_compiled(envgen):
    commit("2025-09-01", {"train.py": "import torch"} | extension("unused"))
    folder, said = made(envgen, *FROM, "--gpu", "rtx4090")
    assert (folder.header.toolchain, "nvcc" in folder.environment) == (None, False)
    assert "Not built, because the code does not import it" in said


def test_code_that_compiles_as_it_runs_gets_the_toolchain(envgen):
    code = "import torch\nfrom torch.utils.cpp_extension import load\nload('op', ['op.cu'])\n"
    commit("2025-09-01", {"train.py": code, "op.cu": ""})
    assert made(envgen, *FROM, "--gpu", "rtx4090")[0].header.toolchain.locked


def test_old_code_moves_to_the_nearest_cuda_with_a_lockable_nvcc(envgen):
    commit("2022-03-01", TRAIN | extension("knn-src"))
    folder, said = made(envgen, *FROM, "--gpu", "rtx3080")
    assert (str(folder.header.toolchain.cuda), folder.header.toolchain.locked) == ("12.1", True)
    assert "cannot be locked" in said


def test_a_typed_old_torch_stays_and_needs_the_machines_toolkit(envgen, monkeypatch):
    monkeypatch.setattr("envgen.runtime.build_toolchain.nvcc_version", lambda place: None)
    commit("2022-03-01", TRAIN | extension("knn-src"))
    report = envgen.json(*FROM, "--gpu", "rtx3080", "--torch", "1.13")
    (warning,) = [finding for finding in report["findings"] if finding["code"] == "no-nvcc"]
    assert ("CUDA Toolkit 11.7" in warning["fix"], "--torch 2.1" in warning["fix"]) == (True, True)
    toolchain = Folder(Path(report["environments"][0]["directory"])).header.toolchain
    assert [finding.code for finding in missing_tools(toolchain, is_windows=False)] == ["no-nvcc"]


@pytest.mark.parametrize(
    ("installed", "codes"), [([], ["no-msvc"]), ([1950], ["compiler-mismatch"]), ([1938, 1950], [])]
)
def test_on_windows_msvc_is_checked_against_nvcc(envgen, monkeypatch, installed, codes):
    monkeypatch.setattr("envgen.runtime.build_toolchain.find_msvc", lambda: dict.fromkeys(installed, "vcvars64.bat"))
    folder, said = made(envgen, *TORCH, "--nvcc", "--platform", "win-64", "--no-lock")
    assert ("Microsoft's C++ compiler" in said, "gxx" in folder.environment) == (True, False)
    findings = list(missing_tools(folder.header.toolchain, is_windows=True))
    assert [finding.code for finding in findings] == codes
    assert all("Visual Studio 2022 Build Tools" in finding.fix for finding in findings)


def test_an_empty_submodule_gets_the_git_command(envgen):
    write(
        TRAIN
        | {
            "requirements.txt": "torch\n./knn\n",
            ".gitmodules": '[submodule "knn"]\npath = knn\nurl = https://example.org/knn',
        }
    )
    Path("knn").mkdir()
    refusal = envgen.json(*FROM, "--gpu", "rtx4090", status=1)["findings"][-1]
    assert (refusal["code"], refusal["fix"]) == ("empty-submodule", "git -C . submodule update --init --recursive")


def test_kernels_that_cannot_run_on_the_card_are_said_at_make(envgen):
    assert envgen.codes("make", "--gpu", "t4", "--torch", "2.8", "--pip", "flash-attn", "--no-lock", status=1) == [
        "extension-not-for-card"
    ]
    commit("2025-09-01", {"train.py": "import torch", "requirements.txt": "torch\nflash-attn\n"})
    assert "Left out: flash-attn" in made(envgen, *FROM, "--gpu", "t4")[1]


@pytest.fixture
def torch(envgen, mirror, monkeypatch):
    """The mirror has PyTorch 2.8, its toolchain, and torch-scatter as source. Its makers' place is on the mirror too."""
    mirror.conda("python", "3.13.0", "libc")
    for name, version in {"cuda-nvcc-impl": "12.8.93", "gxx": "12.4.0", "ninja": "1.12"}.items():
        mirror.conda(name, version)
    for name, version in {"torch": "2.8.0", "torchvision": "0.23.0", "torchaudio": "2.8.0"}.items():
        mirror.pip(name, version)
    mirror.conda("wheel", "0.45.0", "python")
    mirror.source("torch-scatter", "2.1.2")
    package = extension_facts().packages["torch-scatter"]
    monkeypatch.setitem(vars(package), "page", f"{mirror.url.replace('127.0.0.1', 'localhost')}/makers/torch-scatter/")
    return mirror


def test_a_source_package_gets_a_locked_toolchain(envgen, torch):
    folder, said = made(envgen, *TORCH, "--pip", "torch-scatter")
    assert folder.header.toolchain.packages == ("torch-scatter",)
    assert {"cuda-nvcc-impl", "gxx", "ninja"} <= {package.name for package in folder.packages}
    assert "The install compiles torch-scatter for sm_89" in said


def test_a_build_tool_that_conda_brings_too_is_no_cause_for_a_warning(envgen, torch):
    torch.conda("packaging", "25.0", "python")
    torch.pip("packaging", "25.0")
    torch.conda("plots", "1.0", "python", "packaging")
    write(extension("ops", f"import packaging\n{SETUP}"))
    folder, said = made(envgen, *TORCH, "--conda", "plots", "--editable", "ops")
    assert ("packaging  # to build" in folder.environment, "replace conda's" in said) == (True, False)


def test_its_makers_wheel_is_preferred_and_locked_by_hash(envgen, torch, monkeypatch):
    torch.pip("torch-scatter", "2.1.2", index="makers")
    monkeypatch.setattr(type(extension_facts().packages["torch-scatter"]), "is_from_its_makers", lambda *_: True)
    folder, _ = made(envgen, *TORCH, "--pip", "torch-scatter")
    (scatter,) = [package for package in folder.packages if package.name == "torch-scatter"]
    assert ("/makers/" in scatter.url, len(scatter.sha256), folder.header.toolchain) == (True, 64, None)
    before = snapshot()
    envgen(*TORCH, "--pip", "torch-scatter")
    assert snapshot() == before


def test_conda_forges_build_comes_with_conda_forges_torch(envgen, torch):
    torch.conda("python_abi", "3.13", build="8_cp313")
    torch.conda("pytorch", "2.8.0", "python", build="cuda129_generic_py313_0")
    torch.conda("cuda-version", "12.9")
    torch.conda("cudnn", "9.10.2")
    torch.conda(
        "pytorch_scatter", "2.1.2", "python", "python_abi 3.13.*", "pytorch >=2.8.0,<2.9.0a0", build="cuda129py313"
    )
    folder, said = made(envgen, *TORCH, "--pip", "torch-scatter")
    assert said.count("prebuilt") == said.count("pytorch_scatter comes prebuilt from conda-forge") == 1
    managers = {package.name: package.manager for package in folder.packages}
    assert (managers["pytorch_scatter"], "torch-scatter" in managers, folder.header.toolchain) == ("conda", False, None)


def test_a_wheel_on_the_index_needs_no_toolchain(envgen, torch):
    torch.pip("torch-scatter", "2.1.2")
    assert made(envgen, *TORCH, "--pip", "torch-scatter")[0].header.toolchain is None


@pytest.mark.parametrize(
    ("ending", "is_theirs"),
    [("/v2.8.3/flash_attn-2.8.3%2Bcu12-cp313.whl", True), ("/../../../evil/a.whl", False), ("/v1/a.tar.gz", False), ("-x/a.whl", False), ("/${TOKEN}/a.whl", False)],
)  # fmt: skip
def test_only_a_wheel_in_its_makers_own_place_needs_no_consent(ending, is_theirs):
    package = extension_facts().packages["flash-attn"]
    assert package.is_from_its_makers(package.wheel.partition("/v{")[0] + ending) == is_theirs


def test_exports_compile_the_kernels_or_say_that_they_cannot(envgen):
    write(extension("ops"))
    folder, _ = made(envgen, *TORCH, "--pip", "torch-scatter", "--editable", "ops", "--no-lock")
    write_lock(
        folder.path, conda("python", "3.13.0"), conda("pip", "25"), pip("torch-scatter", "2.1.2", ending=".tar.gz")
    )
    for kind in ("docker", "apptainer"):
        _, _, after_the_runtime = envgen("export", folder.path, "--format", kind).stdout.partition("> activate.sh")
        builds = re.findall(r"-m _envgen_runtime_build ([^;\n]*)", after_the_runtime)
        assert builds == ["./torch_scatter-2.1.2.tar.gz", "--project /opt/project --editable ."]
    for kind in ("conda", "pixi"):
        assert "torch-scatter" in envgen("export", folder.path, "--format", kind, status=1).stderr
