"""`make --from` and `init --from`, through the command."""

import re
import shlex
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from envgen.model.versions import requirement_name
from envgen.project.folder import folders_in
from tests.conftest import CASES
from tests.repositories import commit, write

TF1 = "import tensorflow as tf\nx = tf.placeholder(tf.float32)\ntf.Session()\n"


class Made:
    """What one run made and said."""

    def __init__(self, envgen, source=".", options="--gpu rtx3080"):
        report = envgen.json("make", "--from", source, *options.split(), "--no-lock", "--force")
        (self.stack,) = report["environments"]
        directory = Path(self.stack["directory"])
        self.request = next(one for one in folders_in(directory.parent) if one.path == directory).header.request
        self.file = (directory / "environment.yml").read_text()
        self.findings = report["findings"]
        self.said = "\n".join(_whole(finding) for finding in self.findings)

    def warning(self, code):
        return "\n".join(_whole(one) for one in self.findings if (one["severity"], one["code"]) == ("warning", code))


def _whole(finding):
    lines = [f"{line['file']}:{line['line']}: {line['text']}" for line in finding["evidence"]]
    return "\n".join([finding["message"], *lines, finding["fix"] or ""])


def test_a_directory_is_dated_and_each_conclusion_has_its_line(envgen):
    commit("2021-10-01", {"train.py": "import tensorflow as tf\nimport numpy as np\nimport yaml\nmask = np.bool\n"})
    made = Made(envgen)
    assert (made.stack["tensorflow"], made.stack["as_of"]) == ("2.6.0", "2021-10-01")
    assert made.request.pip == ("numpy<1.24", "pyyaml")
    assert "pyyaml, which is imported  (train.py:3)" in made.said
    assert "numpy<1.24, for numpy.bool  (train.py:4)" in made.said


@pytest.mark.parametrize(("option", "as_of", "series"), [("2022-06-01", "2022-06-01", "2.9"), ("none", None, "2.10")])
def test_as_of_beats_the_history(envgen, option, as_of, series):
    commit("2021-10-01", {"train.py": "import tensorflow"})
    stack = Made(envgen, options=f"--gpu rtx3080 --as-of {option}").stack
    assert (stack["as_of"], stack["tensorflow"].rpartition(".")[0]) == (as_of, series)


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "from setuptools import setup\nsetup(name='lab', install_requires=['tqdm'])"},
        {"setup.py": "from setuptools import setup\nsetup(name='lab')"},
        {"setup.cfg": "[metadata]\nname = lab", "setup.py": "from setuptools import setup\nsetup()"},
        {"pyproject.toml": "[project]\nname = 'lab'\nversion = '1'"},
    ],
)
def test_a_projects_own_package_is_installed(envgen, files):
    commit("2021-10-01", {"lab/train.py": "import tensorflow, lab"})
    assert "own package" not in Made(envgen).said
    commit("2021-10-01", files)
    assert Made(envgen).request.editable_no_deps == (".",)
    typed = Made(envgen, options="--gpu rtx3080 --editable .").request
    assert (typed.editable, typed.editable_no_deps) == ((".",), ())


def test_code_with_torchaudio_gets_a_build_that_has_it(envgen):
    commit("2022-10-01", {"train.py": "import torch, torchaudio"})
    made = Made(envgen)
    assert ("torchaudio==" in made.file, "conda-forge::torchaudio" in made.file) == (True, False)


def test_a_name_that_came_after_the_day_beats_it(envgen):
    commit("2023-03-01", {"train.py": "import torch, scipy.sparse as sp\ndef f(matrix: sp.sparray): pass"})
    assert "scipy>=1.11" in Made(envgen).request.pip


def test_a_name_that_no_release_for_the_python_has_is_told(envgen):
    commit("2020-03-01", {"train.py": TF1 + "import scipy.sparse\nscipy.sparse.sparray"})
    assert "scipy.sparse.sparray" in Made(envgen, options="--gpu rtx3080 --python 3.7").warning("name-gone")


def test_a_readme_that_shows_both_builds_means_the_card(envgen):
    readme = '```\npip install "jax[cpu]"\npip install "jax[cuda12]"\n```'
    commit("2024-07-01", {"README.md": readme, "train.py": "import jax, tensorflow"})
    made = Made(envgen)
    assert made.stack["jax"] and not [text for text in made.request.pip if "jax" in text]


@pytest.mark.parametrize("lines", [("torch==2.3.0+cpu", "torchvision==0.18.0+cpu"), ("tensorflow-cpu==2.16.1",)])
def test_a_cpu_build_that_loads_the_data_stays_one(envgen, lines):
    commit("2024-07-01", {"requirements.txt": "\n".join(["jax==0.4.30", *lines]), "train.py": "import jax"})
    made = Made(envgen)
    assert (made.stack["jax"], made.stack["torch"], made.stack["tensorflow"]) == ("0.4.30", None, None)
    assert made.request.pip == lines
    assert ("/cpu/torchvision/" in made.file) == ("torch" in lines[0])


@pytest.mark.parametrize(("name", "on_the_index"), [("opencv", "opencv-python"), ("faiss", "faiss-cpu")])
def test_a_name_that_only_conda_has_is_not_asked_of_pip(envgen, name, on_the_index):
    listed = f"dependencies: [pytorch, conda-forge::{name}]"
    commit("2023-03-01", {"environment.yml": listed, "train.py": "import torch"})
    assert Made(envgen).request.pip == (on_the_index,)


@pytest.mark.parametrize(("flax", "is_old"), [("flax==0.7.4", True), ("flax==0.9.0", False), ("flax", False)])
def test_an_old_flax_holds_jax_back(envgen, flax, is_old):
    commit("2024-10-01", {"requirements.txt": flax, "train.py": "import jax, flax"})
    made = Made(envgen)
    assert (int(made.stack["jax"].split(".")[2]) < 24) == is_old
    assert made.request.pip == (flax if "==" in flax else "flax>=0.8",)


def test_an_open_cpu_build_is_held_to_the_series_of_the_day(envgen):
    commit("2024-10-01", {"requirements.txt": "jax\ntensorflow-cpu", "train.py": "import jax"})
    assert Made(envgen).request.pip == ("tensorflow-cpu==2.17.*",)


def test_an_old_numpy_is_kept_from_the_pillow_that_fails_with_it(envgen):
    commit("2024-10-01", {"requirements.txt": "tensorflow==2.7.4\nnumpy==1.20.3", "train.py": "import PIL"})
    assert "pillow!=10.4.0" in Made(envgen).file


def test_a_package_that_needs_a_program_by_hand_says_so(envgen):
    commit("2023-03-01", {"requirements.txt": "torch\nmujoco_py", "train.py": "import torch, mujoco_py"})
    assert "MuJoCo" in Made(envgen).warning("by-hand")


def test_without_a_history_the_pins_give_the_day(envgen, matrix):
    write({"requirements.txt": "tensorflow==2.5.0", "train.py": "import tensorflow"})
    assert "2021-05" < Made(envgen).stack["as_of"] < "2021-09"


def test_with_nothing_to_date_it_the_user_is_warned(envgen):
    write({"train.py": "import torch"})
    made = Made(envgen)
    assert made.stack["as_of"] is None
    assert "--as-of YYYY-MM-DD" in made.warning("dated")


@pytest.mark.parametrize(
    ("day", "code", "framework", "expected"),
    [
        ("2021-07-01", TF1, "tensorflow", "1.15"),
        ("2024-06-01", "from torch._six import inf", "torch", "1.13"),
        ("2024-06-01", "import tensorflow as tf\nfrom keras.engine import base_layer", "tensorflow", "2.12"),
        ("2022-01-01", "import tensorflow as tf\nfrom keras import ops", "tensorflow", "2.16"),
    ],
)
def test_the_names_in_the_code_beat_the_day(envgen, day, code, framework, expected):
    commit(day, {"train.py": code})
    assert Made(envgen, options="--gpu t4").stack[framework].startswith(f"{expected}.")


def test_tensorflow_1_code_gets_tf1_only_where_the_card_needs_it(envgen):
    commit("2019-06-01", {"train.py": TF1})
    assert not Made(envgen, options="--gpu t4").request.switches
    made = Made(envgen)
    assert (made.stack["tensorflow"], list(made.request.switches)) == ("2.4.4", ["tf1"])
    assert "train.py:2" in made.warning("changed")


@pytest.mark.parametrize(
    "code",
    [
        "tf.contrib.layers.flatten(x)",
        "slim = tf.contrib.slim\nslim.conv2d(x)",
        "from tensorflow.contrib import rnn\nrnn.LSTMCell(3)",
        "from tensorflow.contrib.layers.python.layers import batch_norm",
    ],
)
def test_the_common_parts_of_contrib_run_on_a_new_card(envgen, code):
    commit("2019-06-01", {"train.py": TF1 + code})
    made = Made(envgen)
    assert (made.request.switches, made.warning("name-gone")) == (("tf1",), "")
    assert "- tf-slim" in made.file


def test_the_rest_of_contrib_is_refused_by_name_and_each_way_forward_works(envgen):
    commit("2019-06-01", {"train.py": TF1 + "tf.contrib.gan.gan_model(tf.contrib.layers.flatten(x))\n"})
    refusal = envgen.json("make", "--from", ".", "--gpu", "rtx3080", "--no-lock", status=1)["findings"][-1]
    assert (refusal["code"], refusal["line"]) == ("name-gone", 4)
    assert "uses tensorflow.contrib.gan.gan_model, and no" in refusal["message"]
    assert not Path("generated").exists()
    commands = [shlex.split(command) for command in re.findall(r"envgen (make .*)", refusal["fix"])]
    made = [envgen.json(*command, "--no-lock")["environments"][0] for command in commands]
    assert [one["tensorflow"][0] for one in made] == ["1", "1", "2"]


def test_a_name_that_the_cards_keras_has_lost_is_refused_too(envgen):
    commit("2018-09-01", {"train.py": "import tensorflow\nfrom keras.legacy import interfaces\n"})
    refusal = envgen.json("make", "--from", ".", "--gpu", "rtx3080", "--no-lock", status=1)["findings"][-1]
    assert (refusal["code"], refusal["line"]) == ("name-gone", 2)
    commands = [shlex.split(command) for command in re.findall(r"envgen (make .*)", refusal["fix"])]
    reports = [envgen.json(*command, "--no-lock") for command in commands]
    warned = ["name-gone" in [one["code"] for one in report["findings"]] for report in reports]
    assert warned == [False, False, True]


def test_a_freeze_that_was_trimmed_by_hand_is_still_a_freeze(envgen):
    lines = "requests-kerberos==0.12.0 requests-oauthlib==1.3.0 rsa==4.0 tqdm==4.45.0 urllib3==1.24.2 zipp==3.0.0"
    commit("2021-06-01", {"requirements.txt": lines.replace(" ", "\n"), "train.py": "import tensorflow, tqdm"})
    made = Made(envgen)
    assert made.request.pip == ("tqdm==4.45.0",)
    assert "Left out: requests-kerberos" in made.said


def test_libraries_that_follow_a_framework_move_with_it(envgen):
    commit("2021-01-01", {"requirements.txt": "jax==0.2.7\nflax==0.3.0\ntqdm==4.50.0", "train.py": "import jax, flax"})
    made = Made(envgen)
    assert made.request.pip == ("flax<0.8", "tqdm==4.50.0")
    assert made.stack["as_of"] > "2022"
    assert "flax==0.3.0 -> flax" in made.said


def test_a_lower_limit_stays_when_its_framework_moves(envgen):
    commit("2021-01-01", {"requirements.txt": "jax==0.2.7\noptax>=0.0.1", "train.py": "import jax, optax"})
    report = envgen.json("make", "--from", ".", "--gpu", "h100", "--no-lock")
    assert "optax>=0.0.1" in (Path(report["environments"][0]["directory"]) / "environment.yml").read_text()
    assert "optax>=0.0.1 ->" not in str(report["findings"])


def test_old_pins_keep_to_the_protobuf_that_reads_their_files(envgen):
    commit("2023-06-01", {"requirements.txt": "torch\ntensorboardX==2.1\nwandb==0.10.30", "train.py": "import torch"})
    assert "- protobuf<3.21" in Made(envgen).file


def test_old_wheels_get_their_system_libraries(envgen):
    commit("2020-06-01", {"train.py": "import tensorflow, librosa"})
    assert Made(envgen).request.conda == ("libsndfile",)


def test_what_pip_would_have_to_compile_comes_from_conda(envgen):
    write({"requirements.txt": "torch\nPyAudio==0.2.11"})
    made = Made(envgen)
    assert (made.request.conda, made.request.pip) == (("pyaudio=0.2",), ())
    assert "PyAudio==0.2.11 -> pyaudio=0.2 from conda" in made.said


def test_the_python_suits_the_syntax(envgen):
    commit("2020-06-01", {"train.py": "import tensorflow\nif n := 1: pass", "README.md": "Python 3.6"})
    assert Made(envgen).stack["python"] == "3.8"


def test_every_place_that_packages_come_from_is_listed(envgen):
    write(
        {
            "requirements.txt": "--extra-index-url https://example.org/simple\ntorch\nours @ git+https://example.org/ours@v1"
        }
    )
    places = Made(envgen).warning("other-sources")
    assert "index https://example.org/simple  (requirements.txt:1)" in places
    assert "address git+https://example.org/ours@v1  (requirements.txt:3)" in places


def test_options_beat_the_source(envgen):
    write({"requirements.txt": "torch==1.13.1\ntqdm==4.50.0"})
    made = Made(envgen, options="--gpu rtx3080 --torch 2.1.2 --pip tqdm>=4.60")
    assert (made.stack["torch"], made.request.pip) == ("2.1.2", ("tqdm>=4.60",))


def test_a_second_run_does_not_read_what_the_first_wrote(envgen):
    commit("2021-10-01", {"train.py": "import tensorflow, tqdm"})
    assert Made(envgen).file == Made(envgen).file


def test_code_without_a_framework_is_refused(envgen):
    write({"train.py": "import numpy"})
    assert envgen.codes("make", "--from", ".", "--gpu", "t4", "--no-lock", status=1) == ["no-framework"]


def test_init_writes_what_make_would_take(envgen):
    commit("2019-06-01", {"train.py": TF1 + "import scipy"})
    direct = Made(envgen, options="--gpu rtx3080 --output ../direct").request
    envgen("init", "--from", ".", "--gpu", "rtx3080")
    envgen("make", "--no-lock")
    (folder,) = folders_in(Path("generated"))
    request = folder.header.request
    assert (request.pip, request.as_of, request.switches) == (("scipy",), "2019-06-01", direct.switches)


# The file, the options, what environment.yml must hold, and what it must not.
REPAIRS = [
    ("marker-dropped.txt", "", "tomli|exceptiongroup", ""),
    ("numpy-cap-dropped.yml", "", "numpy <1.24", ""),
    ("two-bounds.txt", "", "pandas<2,>=1.0", ""),
    ("pip-as-text.yml", "", "- pandas", ""),
    ("pip-at-top.yml", "", "- pandas", ""),
    ("jax-find-links-inline.yml", "--gpu a100", "jax[cuda12]|tensorflow==2.17.1", ""),
    ("odd-spellings.txt", "", "tensorflow-gpu==2.10.1|zope.interface @ git+https://example.org/fork.git", ""),
    ("numpy2.txt", "", ",>=2  #", "numpy<2  #"),
    ("unpinned-tf-old-numpy.yml", "--gpu a100", "tensorflow==2.17.1|==1.25.*", ""),
    ("unpinned-and-cuda-tf2onnx.txt", "--gpu t4", "- tensorflow==2.2|- tf2onnx", ""),
    ("upper-bound.txt", "", "tensorflow-gpu==2.10.1", ""),
    ("keras224.txt", "--gpu gtx1080", "tensorflow-gpu==1.15.5|keras==2.2.4", ""),
    ("tf1-standalone-keras.txt", "", "--tf1|- keras", ""),
    ("addons-floor-too-new.yml", "--gpu a100", "==0.21.*", ""),
    ("tf24-io-unpinned-torch.txt", "--gpu rtx4090", "tensorflow_io==0.17.*|PyTorch 1.7", ""),
    ("torch-cuda13.txt", "--gpu rtx3080 --driver 550.54.14", "CUDA 12.", "tensorflow"),
    ("torch-local-version-no-index.txt", "--gpu rtx2080ti", "PyTorch 1.12.1", "+cu116"),
    ("torch-channels.yml", "", "CUDA 11.7", "tensorflow"),
    ("jax-only.txt", "", "jax[cuda1|- flax", "tensorflow"),
    ("export-no-builds.yml", "--gpu rtx4090", "tensorflow==2.16.1", "libstdcxx"),
    ("setup.cfg", "", "tensorflow-gpu==2.8.0|- pandas", "sphinx"),
    ("other-channel.yml", "", "tensorflow-gpu==2.7.4", "labchannel"),
]


@pytest.mark.parametrize(("file", "options", "present", "absent"), REPAIRS, ids=[row[0] for row in REPAIRS])
def test_repairs_keep_what_the_file_asks_for(envgen, file, options, present, absent):
    text = Made(envgen, CASES / "repairs" / file, options or "--gpu rtx3080").file
    assert [words for words in present.split("|") if words not in text] == []
    assert not absent or absent not in text


@pytest.mark.parametrize(
    ("file", "options", "status", "words"),
    [
        ("repeated-key.yml", "", 1, ["`dependencies` is repeated"]),
        ("tox-setup.cfg", "", 1, ["lists no package"]),
        ("tf1.txt", "", 0, ["warning:", "--tf1", "tf.contrib"]),
        ("protobuf-vs-onnx.txt", "--platform win-64", 0, ["protobuf==4.23.2 -> protobuf", "Inside WSL2"]),
    ],
)
def test_repairs_say_what_they_cannot_keep(envgen, file, options, status, words):
    said = envgen(
        "make", "--from", CASES / "repairs" / file, "--gpu", "rtx3080", *options.split(), "--no-lock", status=status
    ).stderr
    assert [one for one in words if one not in said] == []


NAMES = [
    "numpy",
    "pandas",
    "protobuf",
    "keras",
    "h5py",
    "Pillow",
    "tqdm",
    "flake8",
    "pickle",
    "pywin32",
    "sklearn",
    "ours_1",
]
BOUNDS = ["", "==1.19.5", ">=1.0", "<2", "~=3.1", " >= 0.1, != 0.5"]
MARKERS = ["", "", '; python_version < "3.9"', '; sys_platform == "win32"']
LINES = st.lists(st.tuples(*map(st.sampled_from, (NAMES, BOUNDS, MARKERS))), max_size=5, unique_by=lambda line: line[0])
FORMATS = {
    "requirements.txt": "\n".join,
    "environment.yml": lambda lines: f"dependencies:\n- pip: {lines}",
    "pyproject.toml": lambda lines: f"[project]\ndependencies = {lines}",
    "setup.py": lambda lines: f"setup(install_requires={lines})",
    "Dockerfile": lambda lines: f"RUN pip install {shlex.join(lines)}",
}


@settings(max_examples=40)
@given(
    st.sampled_from(list(FORMATS)), st.sampled_from(["tensorflow==2.2.0", "torch", "jax>=0.4"]), LINES, st.booleans()
)
def test_every_line_is_kept_or_changed_or_left_out_aloud(
    envgen, tmp_path_factory, name, framework, parts, as_directory
):
    folder = tmp_path_factory.mktemp("source")
    lines = ["".join(line) for line in parts]
    write({name: FORMATS[name]([framework, *lines])}, folder)
    made = Made(envgen, folder if as_directory else folder / name)
    kept = {_plain(text) for text in made.request.pip}
    told = "\n".join(_whole(finding) for finding in made.findings if finding["code"] in ("changed", "left-out"))
    for line in lines:
        assert _plain(line) in kept or requirement_name(line) in told.lower().replace("_", "-"), line


def _plain(requirement):
    return requirement.lower().replace(" ", "")


def test_a_release_that_needs_a_program_installed_by_hand_is_avoided(envgen):
    commit("2021-01-01", {"train.py": "import tensorflow, dm_control"})
    assert Made(envgen).request.pip == ("dm-control>=1",)


def test_the_python_has_the_names_of_the_standard_library_that_are_used(envgen):
    commit(
        "2023-03-01", {"train.py": "import torch, argparse\nargparse.BooleanOptionalAction", "README.md": "Python 3.8"}
    )
    assert Made(envgen).stack["python"] in ("3.9", "3.10")


def test_old_keras_has_no_sessions_on_tensorflow_2(envgen):
    commit("2019-06-01", {"train.py": TF1 + "from keras.backend.tensorflow_backend import set_session"})
    refusal = envgen.json("make", "--from", ".", "--gpu", "rtx3080", "--no-lock", status=1)["findings"][-1]
    assert (refusal["code"], refusal["line"]) == ("name-gone", 4)
    assert Made(envgen, options="--gpu t4").stack["tensorflow"].startswith("1.")


@pytest.mark.parametrize(
    ("name", "listed", "pip", "by_hand"),
    [
        ("CartPole-v1", "", ("gym",), ""),
        ("LunarLanderContinuous-v2", "", ("gym", "box2d", "pygame"), ""),
        ("LunarLander-v2", "box2d\npygame==2.1.0", ("box2d", "pygame==2.1.0", "gym"), ""),
        ("Hopper-v4", "", ("gym", "mujoco", "imageio"), ""),
        ("Hopper-v2", "", ("gym",), "MuJoCo 2.1"),
        ("ALE/Pong-v5", "", ("gym",), "ROMs"),
    ],
)
def test_a_simulation_that_is_named_in_a_string_gets_its_simulator(envgen, name, listed, pip, by_hand):
    files = {"settings.py": f"GAME = '{name}'", "train.py": "import torch, gym, settings\ngym.make(settings.GAME)"}
    commit("2023-06-01", files | {"requirements.txt": f"torch\n{listed}"})
    made = Made(envgen)
    assert set(made.request.pip) == {*pip, "numpy<2"}
    warning = made.warning("by-hand")
    assert (by_hand in warning and "settings.py:1" in warning) if by_hand else not warning


@pytest.mark.parametrize(
    ("steps", "listed", "expected", "is_contradicted"),
    [
        ("state, reward, done, _ = self.env.step(0)", "", "gym<0.26", False),
        ("state, reward, done, _ = env.step(0)", "gym==0.21.0", "gym==0.21.0", False),
        ("state, reward, done, _ = env.step(0)", "gym==0.26.2", "gym==0.26.2", True),
        ("state, reward, done, cut, _ = env.step(0)", "", "gym", False),
        ("a, b, c, d, e = env.step(0)\na, b, c, d = wrapped_env.step(0)", "", "gym", False),
        ("# a, b, c, d = env.step(0)\na, b, c, d = optimizer.step(0)", "", "gym", False),
    ],
)
def test_the_values_taken_from_a_step_choose_the_gym(envgen, steps, listed, expected, is_contradicted):
    commit("2023-06-01", {"train.py": f"import torch, gym\ngym.make\n{steps}", "requirements.txt": f"torch\n{listed}"})
    made = Made(envgen)
    assert expected in made.request.pip
    assert ('--pip "gym<0.26"' in made.warning("contradiction")) == is_contradicted


def test_the_framework_moves_on_until_a_librarys_later_name_can_be_had(envgen):
    commit("2019-06-01", {"train.py": f"{TF1}import scipy.sparse\n"})
    assert Made(envgen).stack["tensorflow"] == "2.4.4"
    commit("2019-06-02", {"train.py": f"{TF1}import scipy.sparse\nscipy.sparse.sparray\n"})
    made = Made(envgen)
    assert (made.stack["tensorflow"], made.stack["python"]) == ("2.7.4", "3.9")
    assert made.request.pip == ("scipy>=1.11",)
    assert not made.warning("name-gone")
