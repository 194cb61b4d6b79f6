"""Dataclasses that are quick to define.

The standard decorator compiles up to six methods for each class, which was a third of a quick command's time. These two
have it compile only the constructor.
"""

import dataclasses
from collections.abc import Callable
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

T = TypeVar("T")


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(dataclasses.field,))
def table(kind: type[T]) -> type[T]:
    """A dataclass for a table of a data file. It takes keywords, and is equal only to itself."""
    return _with_constructor(kind, kw_only=True)


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def frozen(*, kw_only: bool = False) -> Callable[[type[T]], type[T]]:
    """As `dataclass(frozen=True)`, except that it is mypy that refuses an assignment to a field."""

    def decorate(kind: Any) -> Any:
        fields = dataclasses.fields(_with_constructor(kind, kw_only=kw_only))
        key = attrgetter(*(field.name for field in fields if field.compare))
        kind.__eq__ = lambda self, other: key(self) == key(other) if type(other) is type(self) else NotImplemented
        kind.__hash__ = lambda self: hash(key(self))
        if "__repr__" not in vars(kind):
            kind.__repr__ = _repr
        return kind

    return decorate


def _with_constructor(kind: type[T], *, kw_only: bool) -> type[T]:
    kind.__doc__ = kind.__doc__ or kind.__name__  # Otherwise one is generated, which is slow too.
    return dataclasses.dataclass(kw_only=kw_only, eq=False, repr=False)(kind)


def _repr(record: Any) -> str:
    """Spelt as the standard one is, because folders store digests of it."""
    values = [f"{field.name}={getattr(record, field.name)!r}" for field in dataclasses.fields(record) if field.repr]
    return f"{type(record).__qualname__}({', '.join(values)})"
