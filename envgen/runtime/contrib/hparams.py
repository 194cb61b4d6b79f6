"""tf.contrib.training.HParams: named settings that keep their types when text overrides them."""

import json
import numbers
import re
from typing import Any, Dict, List, Optional, Tuple

# name=value, name=[a,b] or name[2]=value, up to the next comma.
_ASSIGNMENT = re.compile(r"([a-zA-Z][\w.]*)(?:\[\s*(\d+)\s*\])?\s*=\s*(?:\[([^\]]*)\]|([^,\[]*))(?:$|,\s*)")


class HParams:
    def __init__(self, hparam_def: Any = None, model_structure: Any = None, **kwargs: Any) -> None:
        if hparam_def:
            raise NotImplementedError("With --tf1, HParams cannot be made from a protocol buffer.")
        self._hparam_types: Dict[str, Tuple[type, bool]] = {}  # The type, and whether it is a list of them.
        self._model_structure = model_structure
        for name, value in kwargs.items():
            self.add_hparam(name, value)

    def add_hparam(self, name: str, value: Any) -> None:
        if getattr(self, name, None) is not None:
            raise ValueError("Hyperparameter name is reserved: {}".format(name))
        is_list = isinstance(value, (list, tuple))
        if is_list and not value:
            raise ValueError("The hyperparameter {} is an empty list, so its type is not known.".format(name))
        self._hparam_types[name] = (type(value[0] if is_list else value), is_list)
        setattr(self, name, value)

    def set_hparam(self, name: str, value: Any) -> None:
        kind, is_list = self._hparam_types[name]
        if isinstance(value, list) != is_list:
            raise ValueError("The hyperparameter {} takes {}.".format(name, "a list" if is_list else "one value"))
        setattr(self, name, [_as(kind, one, name) for one in value] if is_list else _as(kind, value, name))

    def del_hparam(self, name: str) -> None:
        if hasattr(self, name):
            delattr(self, name)
            del self._hparam_types[name]

    def parse(self, values: str) -> "HParams":
        changes: Dict[str, Any] = {}
        position = 0
        while position < len(values):
            match = _ASSIGNMENT.match(values, position)
            if not match:
                raise ValueError("Malformed hyperparameter value: {}".format(values[position:]))
            position = match.end()
            name, index, several, one = match.groups()
            if name not in self._hparam_types:
                raise ValueError("Unknown hyperparameter type for {}".format(name))
            if index is not None:
                raise ValueError("Give the whole list for the hyperparameter {}.".format(name))
            if name in changes:
                raise ValueError("The hyperparameter {} is given twice.".format(name))
            kind = self._hparam_types[name][0]
            if several is None:
                changes[name] = _read(kind, one, name)
            else:
                changes[name] = [_read(kind, text, name) for text in re.split("[ ,]", several) if text]
        return self.override_from_dict(changes)

    def override_from_dict(self, values_dict: Dict[str, Any]) -> "HParams":
        for name, value in values_dict.items():
            self.set_hparam(name, value)
        return self

    def set_from_map(self, values_map: Dict[str, Any]) -> "HParams":
        return self.override_from_dict(values_map)

    def parse_json(self, values_json: str) -> "HParams":
        return self.override_from_dict(json.loads(values_json))

    def to_json(self, indent: Optional[int] = None, separators: Any = None, sort_keys: bool = False) -> str:
        return json.dumps(self.values(), indent=indent, separators=separators, sort_keys=sort_keys)

    def values(self) -> Dict[str, Any]:
        return {name: getattr(self, name) for name in self._hparam_types}

    def get(self, key: str, default: Any = None) -> Any:
        return getattr(self, key) if key in self else default

    def get_model_structure(self) -> Any:
        return self._model_structure

    def set_model_structure(self, model_structure: Any) -> None:
        self._model_structure = model_structure

    def __contains__(self, key: str) -> bool:
        return key in self._hparam_types

    def __str__(self) -> str:
        pairs: List[str] = ["{}={}".format(*pair) for pair in self.values().items()]
        return ",".join(pairs)

    def __repr__(self) -> str:
        return "{}({})".format(type(self).__name__, sorted(self.values().items()))


def _read(kind: type, text: str, name: str) -> Any:
    if kind is bool and text in ("true", "True", "false", "False"):
        return text in ("true", "True")
    try:
        return bool(int(text)) if kind is bool else kind(text)
    except ValueError:
        raise ValueError("Could not parse hparam {!r} as {}: {!r}".format(name, kind.__name__, text)) from None


def _as(kind: type, value: Any, name: str) -> Any:
    """The value in that type, where nothing is lost: a float may be given as an integer, but not the reverse."""
    if kind is type(None):
        return value
    if issubclass(kind, (str, bytes)):
        fits = isinstance(value, (str, bytes))
    elif kind is bool or isinstance(value, bool):
        fits = type(value) is kind
    elif issubclass(kind, numbers.Number):
        fits = isinstance(value, numbers.Integral if issubclass(kind, numbers.Integral) else numbers.Number)
    else:
        fits = True
    if not fits:
        raise ValueError("Could not cast hparam {!r} to {}: {!r}".format(name, kind.__name__, value))
    return value if isinstance(value, kind) else kind(value)
