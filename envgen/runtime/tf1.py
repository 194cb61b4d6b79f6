"""Gives the user's own code `tensorflow.compat.v1` where it imports `tensorflow`. ENVGEN_TF1=0 turns it off.

Installed libraries get TensorFlow 2 as it is, and so does everything until the user's code first imports it.
It is imported at every start of Python, so it imports next to nothing itself.
"""

import builtins
import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_import = builtins.__import__
_STANDARD_LIBRARY = os.path.dirname(os.__file__) + os.sep
_stand_ins: "list[TensorFlow1]" = []


class TensorFlow1(type(sys)):  # type: ignore[misc]
    """tf.compat.v1, and behind it what only the real package has, such as `tensorflow.python`."""

    def __getattr__(self, name: str) -> "Any":
        tensorflow = sys.modules["tensorflow"]
        if name == "contrib":
            return _import_contrib("tensorflow.contrib", ())
        if name == "__all__":
            return [public for public in dir(self) if not public.startswith("_")]
        # tf.compat.v1 has a `compat` too, but `import tensorflow.compat.v2` means the real one.
        if name != "compat" and hasattr(tensorflow.compat.v1, name):
            return getattr(tensorflow.compat.v1, name)
        return getattr(tensorflow, name)

    def __dir__(self) -> "list[str]":
        return dir(sys.modules["tensorflow"].compat.v1)


def _import_contrib(name: str, fromlist: "Any") -> "Any":
    """It is kept out of sys.modules and the real package, where libraries would take it for a sign of TensorFlow 1."""
    return _import("_envgen_runtime_contrib.modules", fromlist=["import_from"]).import_from(name, fromlist)


def _stand_in() -> TensorFlow1:
    if not _stand_ins:
        _import("tensorflow").compat.v1.disable_v2_behavior()
        _stand_ins.append(TensorFlow1("tensorflow"))
    return _stand_ins[0]


def _is_users_code(namespace: "Any") -> bool:
    if not namespace:
        return False
    file = namespace.get("__file__")
    if not file:
        # A notebook's cell and `python -c` have no file. Nor has the code that TensorFlow makes for its own ops.
        return bool(namespace.get("__name__") == "__main__")
    is_installed = os.sep + "site-packages" + os.sep in file or file.startswith(_STANDARD_LIBRARY)
    return not is_installed


def _import_for_user(name: str, namespace: "Any", fromlist: "Any") -> "Any":
    module = _stand_in()
    parts = name.split(".")[1:]
    if parts[:1] == ["contrib"]:
        imported = _import_contrib(name, fromlist)
        return imported if fromlist else module
    if parts[:1] in (["python"], ["core"], ["compat"]):  # They are where they always were.
        imported = _import(name, namespace, None, fromlist)
        return imported if fromlist else module
    # Not every release lets `tensorflow.compat.v1.train` be imported by that name, but all have the attribute.
    inner: object = module
    try:
        for part in parts:
            inner = getattr(inner, part)
    except AttributeError:
        inner = _import(name, namespace, None, fromlist)
    return inner if fromlist else module


def _import_as_tf1(
    name: str, globals: "Any" = None, locals: "Any" = None, fromlist: "Any" = (), level: int = 0
) -> "Any":
    if level == 0 and name.partition(".")[0] == "tensorflow" and _is_users_code(globals):
        return _import_for_user(name, globals, fromlist)
    return _import(name, globals, locals, fromlist, level)


if os.environ.get("ENVGEN_TF1", "").strip().lower() not in ("0", "off", "false", "no"):
    builtins.__import__ = _import_as_tf1
