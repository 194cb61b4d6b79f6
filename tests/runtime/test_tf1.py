"""--tf1, beside a TensorFlow 2 of a few lines. `make prove` runs it on the real one."""

import subprocess
import sys
import zipfile

import pytest

INSTALLED = {
    "tensorflow/__init__.py": "from tensorflow import compat\nname = 'two'\nonly_in_two = True",
    "tensorflow/python/__init__.py": "name = 'internal'",
    "tensorflow/compat/__init__.py": "from tensorflow.compat import v1, v2",
    "tensorflow/compat/v2.py": "name = 'two'",
    "tensorflow/compat/v1.py": (
        "import types\nname = 'one'\ncompat = None\ntrain = types.SimpleNamespace(Saver='saver')\n"
        "disabled = []\ndef disable_v2_behavior(): disabled.append(True)"
    ),
    "library.py": "import tensorflow as tf\nops = {'__name__': 'made'}\nexec('import tensorflow as tf', ops)",
}


@pytest.fixture
def script(envgen, tmp_path):
    envgen("make", "--gpu", "rtx3080", "--tf1", "--no-lock")
    site = tmp_path / "site-packages"
    with zipfile.ZipFile(next(tmp_path.rglob("*.whl"))) as wheel:
        wheel.extractall(site)
    for name, text in INSTALLED.items():
        (site / name).parent.mkdir(parents=True, exist_ok=True)
        (site / name).write_text(text)

    def run(code, **env):
        (tmp_path / "train.py").write_text(f"import site; site.addsitedir({str(site)!r})\n{code}")
        result = subprocess.run([sys.executable, tmp_path / "train.py"], env=env, capture_output=True, text=True)
        return (result.stdout or result.stderr).splitlines()[-1]

    return run


@pytest.mark.parametrize(
    ("code", "printed"),
    [
        ("import tensorflow as tf; print(tf.name, tf.only_in_two, tf.disabled)", "one True [True]"),
        ("import tensorflow; import tensorflow as again; print(again.disabled)", "[True]"),
        ("from tensorflow import name; print(name)", "one"),
        ("from tensorflow import *; print(name)", "one"),
        ("from tensorflow.train import Saver; print(Saver)", "saver"),
        ("import tensorflow.train as train; print(train.Saver)", "saver"),
        ("from tensorflow.python import name; print(name)", "internal"),
        ("import tensorflow.compat.v1 as tf; print(tf.name)", "one"),
        ("import tensorflow.compat.v2 as tf; print(tf.name)", "two"),
        ("import tensorflow as tf, library; print(tf.name, library.tf.name)", "one two"),
        ("import library; print(library.tf.name, library.tf.compat.v1.disabled)", "two []"),
        ("import library; print(library.ops['tf'].name)", "two"),
        ("exec('import tensorflow as tf; print(tf.name)', {'__name__': '__main__'})", "one"),
        ("import tensorflow.nothing", "ModuleNotFoundError: No module named 'tensorflow.nothing'"),
        ("import tensorflow as tf; print('LSTMCell' in dir(tf.contrib.rnn))", "True"),
        ("from tensorflow.contrib.layers.python.layers import layers; print('conv2d' in dir(layers))", "True"),
        ("import tensorflow as tf, library; tf.contrib; print(hasattr(library.tf, 'contrib'))", "False"),
    ],
)  # fmt: skip
def test_the_users_code_gets_tensorflow_1_and_libraries_do_not(script, code, printed):
    assert script(code) == printed


@pytest.mark.parametrize("code", ["import tensorflow as tf; tf.contrib.gan", "from tensorflow.contrib import gan"])
def test_a_name_of_contrib_with_no_match_says_so(script, code):
    assert "tensorflow.contrib.gan has no match in TensorFlow 2" in script(code)


def test_a_variable_turns_it_off(script):
    assert script("import tensorflow as tf; print(tf.name)", ENVGEN_TF1="0") == "two"
