"""`make matrix`, on an index of small wheels that are laid out like the real ones."""

import io
import struct
import tomllib
import zipfile

import pytest

from envgen.facts.overrides import matrix_with
from envgen.model.wheel import build_wheel
from tests.tools.matrix.__main__ import main
from tests.tools.matrix.index import Index
from tests.tools.matrix.jax import FATBIN, PTX, SASS

LINUX, MAC = "manylinux_2_28_x86_64", "macosx_14_0_arm64"
CUDA_CONFIG = {"CUDA": "12.5", "CUDART": "12", "CUBLAS": "12", "CUFFT": "11", "CURAND": "10", "CUSPARSE": "12"}
CUDA_CONFIG |= {"CUSOLVER": "11", "CUDNN": "9"}


class Shelf(Index):
    """Holds its wheels in memory."""

    def __init__(self, overrides=None):
        super().__init__(matrix_with(overrides or {}))
        self.stock, self.data = {}, {}

    def add(self, name, version, platform="any", pythons=("312", "313"), requires=(), files=None):
        metadata = "".join(f"Requires-Dist: {text}\n" for text in requires)
        buffer = io.BytesIO(build_wheel(name, version, {}, metadata).data)
        with zipfile.ZipFile(buffer, "a") as archive:
            for path, content in (files or {}).items():
                archive.writestr(path, content)
        for tag in ["py3-none"] if platform == "any" else [f"cp{python}-cp{python}" for python in pythons]:
            file = f"{name.replace('-', '_')}-{version}-{tag}-{platform}.whl"
            self.stock.setdefault(name, []).append({"filename": file, "url": file, "upload-time": "2027-03-01T10:00"})
            self.data[file] = buffer.getvalue()

    def files(self, distribution):
        return self.stock.get(distribution, [])

    def open(self, wheel):
        return zipfile.ZipFile(io.BytesIO(self.data[wheel.url]))


def stock_tensorflow(shelf):
    files = {
        "tensorflow/python/platform/build_info.py": "[('is_cuda_build', True), ['sm_80', 'sm_89', 'compute_90']]",
        "local_config_cuda/cuda/cuda/cuda_config.h": "".join(
            f'#define TF_{name}_VERSION "{version}"\n' for name, version in CUDA_CONFIG.items()
        ),
        "tensorflow/include/cudnn_version.h": "#define CUDNN_MAJOR 9\n#define CUDNN_MINOR 10\n",
    }
    requires = ["h5py>=3.11,<4", "six", 'nvidia-cudnn-cu12>=9.10; extra == "and-cuda"']
    shelf.add("tensorflow", "3.1.0", LINUX, requires=requires, files=files)
    shelf.add("tensorflow", "3.1.0", MAC, requires=["tensorflow-macos==3.1.0"])
    shelf.add("tensorflow-macos", "3.1.0", MAC, pythons=["313"])
    shelf.add("tensorflow-cpu", "3.1.0", LINUX)
    for companion in ("tensorflow-text", "tf-keras"):
        shelf.add(companion, "3.1.0")


def stock_torch(shelf):
    files = {"torch/version.py": "cuda: str = '13.2'\n", "torch/lib/libtorch_python.so": "\0sm_80 sm_120 compute_120\0"}
    shelf.add("torch", "3.1.0", LINUX, requires=["nvidia-cudnn-cu13==9.30.0.1"], files=files)
    shelf.add("torch", "3.1.0", MAC)
    shelf.add("torchvision", "0.40.0", LINUX, requires=["torch==3.1.0"])
    shelf.add("torchvision", "0.41.0", LINUX, requires=["torch==3.2.0"])


def stock_jax(shelf):
    entries = b"".join(struct.pack("<H2xIQ12xI", kind, 32, 0, card) for kind, card in [(SASS, 80), (PTX, 120)])
    library = {"plugin/_linalg.so": FATBIN + struct.pack("<Q", len(entries)) + entries}
    nvidia = [f'{text}; extra == "with-cuda"' for text in ("nvidia-cuda-runtime>=13.0", "nvidia-cudnn-cu13>=9.12")]
    requires = ["jaxlib==3.1.0", 'jax-cuda13-plugin[with-cuda]==3.1.0; extra == "cuda13"']
    shelf.add("jax", "3.1.0", requires=requires, files={"jax/version.py": "_minimum_jaxlib_version = '3.0.2'\n"})
    shelf.add("jaxlib", "3.1.0", LINUX)
    shelf.add("jax-cuda13-plugin", "3.1.0", LINUX, requires=nvidia, files=library)


STOCK = {"tensorflow": stock_tensorflow, "torch": stock_torch, "jax": stock_jax}


@pytest.fixture
def compare(capsys):
    def run(framework, overrides=None):
        shelf = Shelf(overrides)
        STOCK[framework](shelf)
        status = main(shelf, [f"{framework}-3.1"])
        return status, capsys.readouterr().out.splitlines()[:-1]

    return run


@pytest.fixture
def pasted(compare):
    """The tables that are printed for a release that the matrix lacks."""

    def tables(framework):
        status, (title, *lines) = compare(framework)
        assert (status, title) == (1, f"{framework} 3.1.0: not in matrix.toml. Its wheels say:")
        return tomllib.loads("\n".join(lines))

    return tables


@pytest.mark.parametrize("framework", STOCK)
def test_the_tables_for_a_new_release_leave_no_difference(compare, pasted, framework):
    assert compare(framework, pasted(framework)) == (0, [])


@pytest.mark.parametrize(
    ("framework", "expected"),
    [
        ("tensorflow", ("12.5", "9.10", "8.0 8.9 9.0", "9.0", {"h5py": "<4,>=3.11"}, {})),
        ("torch", ("13.2", "9.30", "8.0 12.0", "12.0", {}, {"torchvision": "0.40.0"})),
        ("jax", ("13.0", "9.12", "8.0", "12.0", {"jaxlib": "<=3.1.0,>=3.0.2"}, {})),
    ],
)
def test_what_is_read(pasted, framework, expected):
    build = matrix_with(pasted(framework)).gpu_wheels(framework)[0]
    codes = (" ".join(map(str, cards)) for cards in (build.gpu.sass, build.gpu.ptx))
    assert (str(build.gpu.cuda), str(build.gpu.cudnn), *codes, build.bounds(), build.bundled) == expected
    assert (build.date, str(build.glibc)) == ("2027-03-01", "2.28")


@pytest.mark.parametrize(
    ("key", "value", "difference"),
    [
        ("sass", ["8.0", "9.0", "12.0"], "sass: the wheels say 8.0 12.0, matrix.toml 8.0 9.0 12.0"),
        ("cuda", "13.0", "cuda: the wheels say 13.2, matrix.toml 13.0"),
        ("pythons", {"linux-64": ["3.12", "3.12"]}, "pythons: the wheels say 3.12 3.13, matrix.toml 3.12"),
        ("nvidia", [], "nvidia nvidia-cudnn-cu13: the wheels say ==9.30.0.1, matrix.toml nothing"),
    ],
)
def test_a_wrong_fact_is_told(compare, pasted, key, value, difference):
    tables = pasted("torch")
    tables["torch"]["3.1"]["builds"]["pypi"][key] = value
    assert compare("torch", tables) == (1, [f"torch 3.1.0: torch for linux-64, GPU: {difference}"])


def test_a_shell_wheel_has_only_the_pythons_of_what_it_requires(pasted):
    assert pasted("tensorflow")["tensorflow"]["3.1"]["builds"]["cpu-plain"]["pythons"] == {"osx-arm64": ["3.13"] * 2}


def test_a_build_that_the_index_lacks_is_told(compare, pasted):
    tables = pasted("jax")
    tables["jax"]["3.1"]["builds"]["cpu"]["platforms"].append("win-64")
    assert compare("jax", tables) == (1, ["jax 3.1.0: jax for win-64, CPU: in matrix.toml, but not on the index"])


@pytest.mark.parametrize("row", ["pytorch", "torch-x", "torch-9.9"])
def test_a_row_that_names_nothing_is_an_error(row):
    with pytest.raises(SystemExit, match=row):
        main(Shelf(), [row])
