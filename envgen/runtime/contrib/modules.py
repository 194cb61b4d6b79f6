"""The modules that the user's code gets for tensorflow.contrib. Each name is loaded when it is first used."""

import functools
import importlib
import types
from typing import Any, List, Optional, Sequence

from .names import CONTRIB, MATCHES, V1, find, names_of, old_and_new

# tf-slim, and much old code, looks for these in modules of tensorflow.python that later releases moved them out of.
_MOVED = {
    "framework.ops": "IndexedSlices Tensor",
    "layers.normalization": "BatchNormalization=layers.BatchNormalization",
    "ops.array_ops": "stack unstack",
    "ops.control_flow_ops": "Assert case cond while_loop",
    "ops.variable_scope": "variable=Variable",
}
_NO_MATCH = (
    "{} has no match in TensorFlow 2, so --tf1 cannot supply it. Change the line that uses it, or run it on "
    "TensorFlow 1.15, which needs a card up to Turing or the CPU: envgen make --gpu none --tensorflow 1.15"
)


class Part(types.ModuleType):
    """tensorflow.contrib, or a package or file in it."""

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":
            return [public for public in dir(self) if not public.startswith("_")]
        if name.startswith("__"):
            raise AttributeError(name)
        value = _value_of(self.__name__ + "." + name)
        setattr(self, name, value)
        return value

    def __dir__(self) -> List[str]:
        part = find(self.__name__) or ""
        inner = [known.rpartition(".")[2] for known in MATCHES if known.rpartition(".")[0] == part]
        return [*names_of(part), *inner]


def import_from(name: str, fromlist: Optional[Sequence[str]]) -> Any:
    """The module that an import statement names."""
    try:
        module = _part(CONTRIB)
        for word in name.split(".")[2:]:
            module = _inner_module(module, word)
        # Python would put a message of its own in the place of the one that says what to do.
        for wanted in fromlist or ():
            if wanted != "*":
                getattr(module, wanted)
    except AttributeError as error:
        raise ImportError(str(error), name=name) from None
    return module


def _inner_module(module: Any, word: str) -> Any:
    inner = getattr(module, word)
    # Where a file and a function share a name, the function is the attribute and the file is the one to import from.
    return inner if isinstance(inner, types.ModuleType) else module


@functools.lru_cache(maxsize=None)
def _part(dotted: str) -> Part:
    return Part(dotted)


def _value_of(dotted: str) -> Any:
    target = find(dotted)
    if target is None:
        raise AttributeError(_NO_MATCH.format(dotted))
    if ":" not in target:
        return _part(dotted)
    _put_back_moved_names()
    try:
        return _load(target.replace(":", "."))
    except ModuleNotFoundError as error:
        if error.name == "tf_slim":
            raise ModuleNotFoundError("{} needs the package tf-slim.".format(dotted), name=error.name) from None
        if not (error.name or "").startswith("tensorflow."):
            raise
        raise AttributeError(_NO_MATCH.format(dotted).replace("TensorFlow 2", "this TensorFlow")) from error


def _load(dotted: str) -> Any:
    """Follows attributes, and imports where there is none: not all of TensorFlow's modules can be reached both ways."""
    first, *rest = dotted.split(".")
    path = first or __package__
    value = importlib.import_module(path)
    for word in rest:
        path += "." + word
        value = getattr(value, word) if hasattr(value, word) else importlib.import_module(path)
    return value


@functools.lru_cache(maxsize=None)
def _put_back_moved_names() -> None:
    for path, names in _MOVED.items():
        module = importlib.import_module("tensorflow.python." + path)
        for old, new in old_and_new(names):
            vars(module).setdefault(old, _load(V1 + "." + new))
