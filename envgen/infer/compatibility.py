"""compatibility.toml as a type."""

from functools import cache
from pathlib import Path

from envgen.model.records import frozen
from envgen.model.tables import read_toml


@frozen(kw_only=True)
class Compatibility:
    """compatibility.toml explains each key."""

    selectors: list[str]
    cuda_selectors: list[str]
    add_ons: list[str]
    built_by_conda: list[str]
    followers: dict[str, list[str]]
    self_contained: dict[str, str]
    by_hand: dict[str, str]


@cache
def compatibility() -> Compatibility:
    return Compatibility(**read_toml(Path(__file__).with_name("compatibility.toml")))
