"""The package indexes that the user's settings and a project name, and the order in which they are searched."""

import os
import re
import sys
import sysconfig
from collections.abc import Sequence
from functools import cache
from urllib.parse import quote, urlsplit

import uv

from envgen.host.build_environment import build_environment
from envgen.host.pip_settings import pip_settings
from envgen.host.process import run
from envgen.model.credentials import without_login
from envgen.model.records import frozen

# Python 3.11 fills this table on first use, and shows other threads half of it. Finding uv in one would then crash.
sysconfig.get_config_vars()


@frozen(kw_only=True)
class Indexes:
    """Addresses, which may hold credentials. A package comes from the first of `first` and `last` that has it."""

    first: Sequence[str] = ()
    last: str | None = None  # The public index, or the user's mirror of it. None leaves it to uv's default.
    # Those of a framework's maker, which also hold stale copies of other packages. They are not searched.
    of_makers: Sequence[str] = ()


def search_order(of_project: Sequence[str] = ()) -> Indexes:
    """The project's indexes, then the user's extra ones, then the user's main one, then the public one."""
    extras, main = _in_settings()
    named = _each_once([*of_project, *extras, *filter(None, [main])])
    of_makers = [index for index in named if _is_a_makers(index)]
    searched = [index for index in named if index not in of_makers]
    if not searched:
        return Indexes(of_makers=of_makers)
    # Whoever owns a name on the public index must not win over a private package, whichever setting names it.
    is_only_main = len(searched) == 1 and main is not None and is_same_index(searched[0], main)
    last = None if is_only_main else next((index for index in searched if is_public(index)), None)
    if last is None and main:
        last = next((index for index in searched if is_same_index(index, main)), None)
    return Indexes(first=[index for index in searched if index != last], last=last, of_makers=of_makers)


def users_indexes() -> list[str]:
    """The addresses that are searched for this user, in their order. With no settings, that is the public index."""
    indexes = search_order()
    return [*indexes.first, indexes.last or public_index()]


def indexes_in_settings() -> list[str]:
    """All that the settings of pip and the variables of uv name."""
    extras, main = _in_settings()
    return [*extras, main] if main else extras


@cache
def public_index() -> str:
    """The official public index, which is uv's default."""
    command = [uv.find_uv_bin(), "pip", "compile", "-", "--emit-index-url", "--no-header", "--no-config", "--offline"]
    command += ["--no-cache", "--python", sys.executable]
    said = run(command, "uv could not name its default index.", env=build_environment()).stdout
    return said.split()[-1]


def is_public(index: str) -> bool:
    return urlsplit(index).path.strip("/") in ("simple", "pypi") and server_of(index) == server_of(public_index())


def is_same_index(one: str, other: str) -> bool:
    return (server_of(one), urlsplit(one).path.rstrip("/")) == (server_of(other), urlsplit(other).path.rstrip("/"))


def server_of(address: str) -> str:
    """Its host and port."""
    return urlsplit(address).netloc.rpartition("@")[2].lower()


def _in_settings() -> tuple[list[str], str | None]:
    """The extra indexes and the main one. uv's variables go before pip's settings."""
    pip, variables = pip_settings(), os.environ
    extras = variables.get("UV_INDEX", "").split()
    extras += (variables.get("UV_EXTRA_INDEX_URL") or pip.get("extra-index-url", "")).split()
    extras = [_address_of(entry) for entry in extras]
    main = variables.get("UV_DEFAULT_INDEX") or variables.get("UV_INDEX_URL") or pip.get("index-url")
    # An extra index on this disk is no use to the teammates who get the lock.
    return [index for index in extras if index.startswith("http")], _address_of(main.strip()) if main else None


def _address_of(entry: str) -> str:
    """uv lets an index have a name, as in lab=https://example.org/simple, and takes its login from variables."""
    named = re.fullmatch(r"([\w.-]+)=(\w+://)(.*)", entry)
    if not named:
        return entry.rstrip("/")
    name, scheme, rest = named.groups()
    prefix = "UV_INDEX_" + re.sub(r"\W", "_", name).upper()
    user, password = (quote(os.environ.get(f"{prefix}_{part}", ""), safe="") for part in ("USERNAME", "PASSWORD"))
    login = f"{user}:{password}@" if (user or password) and "@" not in rest else ""
    return f"{scheme}{login}{rest}".rstrip("/")


def _each_once(indexes: Sequence[str]) -> list[str]:
    """An index keeps its first place, and the login that any of its mentions has."""
    found: list[str] = []
    for index in indexes:
        if not any(is_same_index(index, earlier) for earlier in found):
            mentions = [other for other in indexes if is_same_index(index, other)]
            found.append(next((other for other in mentions if "@" in urlsplit(other).netloc), index).rstrip("/"))
    return found


def _is_a_makers(index: str) -> bool:
    if urlsplit(index).path.rstrip("/").endswith("/simple"):  # Most do, and this spares reading matrix.toml.
        return False
    from envgen.facts.matrix import load_matrix

    place = without_login(index).partition("://")[2] + "/"
    makers = [facts.index for facts in load_matrix().frameworks.values() if facts.index]
    return any(place.startswith(maker.partition("://")[2].rstrip("/") + "/") for maker in makers)
