"""Edits one list of texts in a TOML document, and keeps its comments, order and layout.

tomlkit parts new keys from their comments, and around dotted keys and some comments it writes invalid TOML or moves
keys into another table. So each edit has several attempts, and takes the first that reads back as it was meant.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import reduce
from typing import Any

import tomli
import tomlkit
from tomlkit.exceptions import TOMLKitError

from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError


def parsed(text: str) -> dict[str, Any]:
    return tomli.loads(text, parse_float=str)


def table_at(document: dict[str, Any], keys: Sequence[str]) -> dict[str, Any]:
    """It is made where it is missing."""
    return reduce(lambda table, key: table.setdefault(key, {}), keys, document)


class TomlList:
    """The list that `keys` lead to. It may be missing, or be a single text. Each edit returns the whole new text."""

    def __init__(self, text: str, keys: Sequence[str]) -> None:
        self.text, self.keys = text, keys
        self._value = table_at(parsed(text), keys[:-1]).get(keys[-1])
        values = self._value if isinstance(self._value, list) else filter(None, [self._value])
        self.entries = list(map(str, values))

    def appended(self, entry: str) -> str:
        meant = [*self.entries, entry]
        if self._value is None:
            return self._first_that_means(meant, self._with_new_key(meant))
        if not isinstance(self._value, list):
            return self._first_that_means(meant, self._set(meant))
        # After a last entry without a comma and then a line of comment, only an earlier place stays valid.
        at_the_end = self._changed(lambda array: array.append(entry))
        before_the_last = self._changed(lambda array: array.insert(len(array) - 1, entry))
        return self._first_that_means(meant, itertools.chain(at_the_end, before_the_last))

    def replaced(self, index: int, entry: str) -> str:
        meant = [*self.entries[:index], entry, *self.entries[index + 1 :]]
        in_place = self._changed(lambda array: array.__setitem__(index, entry))
        return self._first_that_means(meant, in_place if isinstance(self._value, list) else self._set(meant))

    def without(self, index: int) -> str:
        meant = [*self.entries[:index], *self.entries[index + 1 :]]
        in_place = self._changed(lambda array: array.pop(index))
        return self._first_that_means(meant, in_place if isinstance(self._value, list) else self._set(meant))

    def _changed(self, change: Callable[[Any], object], keys: Sequence[str] | None = None) -> Iterator[str]:
        """The text after `change` has been given the list, or what `keys` lead to. Nothing if tomlkit cannot."""
        try:
            item: Any = tomlkit.parse(self.text)
            document = item
            for key in self.keys if keys is None else keys:
                item = item[key]
            change(item)
        except (TOMLKitError, ValueError):
            return
        yield document.as_string()

    def _set(self, value: Any, depth: int = -1) -> Iterator[str]:
        return self._changed(lambda table: table.__setitem__(self.keys[depth], value), self.keys[:depth])

    def _with_new_key(self, entries: list[str]) -> Iterator[str]:
        lines = self.text.rstrip("\n").split("\n")
        spelt = [tomlkit.key(key).as_string() for key in self.keys]
        value = tomlkit.item(entries).as_string()

        def after_the_last_setting(key: str) -> Iterator[str]:
            settings = [number for number, line in enumerate(lines, 1) if line.strip()[:1] not in ("", "#")]
            for number in [*reversed(settings), 0]:
                yield "\n".join([*lines[:number], f"{key} = {value}", *lines[number:], ""])

        yield from after_the_last_setting(spelt[-1])
        yield "\n".join([*lines, "", f"[{'.'.join(spelt[:-1])}]", f"{spelt[-1]} = {value}", ""])
        for start in reversed(range(len(spelt) - 1)):
            yield from after_the_last_setting(".".join(spelt[start:]))
        yield from self._in_an_inline_table(entries)

    def _in_an_inline_table(self, entries: list[str]) -> Iterator[str]:
        table, depth = parsed(self.text), 0
        while self.keys[depth] in table:
            table, depth = table[self.keys[depth]], depth + 1
        value: Any = entries
        for key in reversed(self.keys[depth + 1 :]):
            value = tomlkit.inline_table().append(key, value)
        return self._set(value, depth)

    def _first_that_means(self, entries: list[str], attempts: Iterable[str]) -> str:
        meant = parsed(self.text)
        table_at(meant, self.keys[:-1])[self.keys[-1]] = sorted(entries)
        for text in attempts:
            try:
                document = parsed(text)
            except tomli.TOMLDecodeError:
                continue
            table_at(document, self.keys[:-1]).get(self.keys[-1], []).sort()
            if document == meant:
                return text
        message = f"envgen cannot edit {'.'.join(self.keys)} as it is laid out, without changing something else."
        raise EnvgenError(ProjectCode.BAD_MANIFEST, message, "Edit it by hand, and run: envgen make")
