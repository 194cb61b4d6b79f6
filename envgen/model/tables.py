"""Turns TOML or JSON tables into dataclasses by their type hints. Errors carry the path of the bad key."""

import dataclasses
import datetime
import functools
import types
from pathlib import Path
from typing import Any, TypeVar, cast, get_args, get_origin

import tomli
from packaging.version import Version

from envgen.model.text import did_you_mean

T = TypeVar("T")
KEY = {"from_key": True}  # Field metadata: the value is the table's own key.
REST = {"other_keys": True}  # Field metadata: a dict of the keys that no other field takes.


class TableError(ValueError):
    def __init__(self, path: tuple[str | int, ...], problem: str) -> None:
        place = "".join(
            f"[{part + 1}]" if isinstance(part, int) else f'."{part}"' if "." in part or " " in part else f".{part}"
            for part in path
        )
        super().__init__(f"{place.lstrip('.')}: {problem}" if path else problem)
        self.path = path


def read_toml(path: Path) -> dict[str, Any]:
    """One of envgen's own data files."""
    return tomli.loads(path.read_text(encoding="utf-8"))


def convert(value: object, kind: type[T], *path: str | int) -> T:
    return cast(T, _convert(value, kind, path))


def merged(base: dict[str, Any], overrides: dict[str, Any]) -> dict[str, Any]:
    result = dict(base)
    for key, value in overrides.items():
        both_tables = isinstance(value, dict) and isinstance(base.get(key), dict)
        result[key] = merged(base[key], value) if both_tables else value
    return result


def _convert(value: object, kind: Any, path: tuple[str | int, ...]) -> object:
    if kind is object or type(value) is kind:
        return value
    if kind is Version and isinstance(value, str):  # Most values are, and they repeat.
        return _version(value, path)
    origin, arguments = _parts(kind)
    if origin is types.UnionType:
        return _convert(value, arguments[0], path)
    if origin is tuple:
        items = value if isinstance(value, list) else [value]
        return tuple(_convert(item, arguments[0], (*path, index)) for index, item in enumerate(items))
    if origin is dict or dataclasses.is_dataclass(kind):
        if not isinstance(value, dict):
            raise TableError(path, "expected a table")
        if origin is not dict:
            return _record(value, kind, path)
        return {
            _convert(key, arguments[0], (*path, key)): _convert(item, arguments[1], (*path, key))
            for key, item in value.items()
        }
    if kind is bool:
        raise TableError(path, "expected true or false, without quotes")
    if type(value) not in (str, int, datetime.date):
        raise TableError(path, "expected text in quotes")
    try:
        return kind(str(value))
    except ValueError as error:
        raise TableError(path, str(error)) from None


@functools.cache
def _parts(kind: Any) -> tuple[Any, tuple[Any, ...]]:
    return get_origin(kind), get_args(kind)


_parsed_version = functools.cache(Version)


def _version(text: str, path: tuple[str | int, ...]) -> Version:
    try:
        return _parsed_version(text)
    except ValueError as error:
        raise TableError(path, str(error)) from None


class _Layout:
    """What a dataclass takes from a table. It is worked out once, because matrix.toml has hundreds of tables."""

    def __init__(self, kind: Any) -> None:
        fields = dataclasses.fields(kind)
        self.special = [field for field in fields if field.metadata]
        self.types = {field.name: field.type for field in fields if not field.metadata}
        self.required = [
            field.name
            for field in fields
            if field.name in self.types and field.default is field.default_factory is dataclasses.MISSING
        ]


_layout_of = functools.cache(_Layout)


def _record(given: dict[str, object], kind: Any, path: tuple[str | int, ...]) -> object:
    layout = _layout_of(kind)
    others = {key: item for key, item in given.items() if key not in layout.types}
    values = {}
    for field in layout.special:
        if field.metadata == KEY:
            values[field.name] = _convert(path[-1], field.type, path)
        else:
            values[field.name], others = _convert(others, field.type, path), {}
    for key in others:
        raise TableError((*path, key), f"unknown key. {did_you_mean(key, layout.types)}")
    for key, item in given.items():
        if key in layout.types:
            values[key] = _convert(item, layout.types[key], (*path, key))
    for key in layout.required:
        if key not in given:
            raise TableError(path, f"the key {key!r} is missing")
    return kind(**values)
