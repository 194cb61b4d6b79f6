"""How the packages of two locks differ."""

from collections.abc import Iterable, Iterator
from typing import Literal
from urllib.parse import urlsplit

from envgen.facts.matrix import Matrix
from envgen.lock.lockfile import MAIN, Locked
from envgen.model.records import frozen
from envgen.model.versions import requirement_name, version_or_none

Kind = Literal["added", "removed", "upgraded", "downgraded", "changed"]
_SHOWN_OF_A_COMMIT = 12


@frozen(kw_only=True)
class Change:
    """One row of a comparison: a package, or a fact about the folder. What is not there is None."""

    name: str
    manager: str | None = None
    kind: Kind
    before: str | None
    after: str | None


def pairs_of(
    matrix: Matrix, before: Iterable[Locked], after: Iterable[Locked]
) -> Iterator[tuple[Locked | None, Locked | None]]:
    """Each package as it was and as it is, by name. One that has gone from conda to pip, or back, is one pair."""
    old, new = _by_name(matrix, before), _by_name(matrix, after)
    for name in sorted(old.keys() | new.keys()):
        was, now = old.get(name, {}), new.get(name, {})
        if len(was) == len(now) == 1:
            yield next(iter(was.values())), next(iter(now.values()))
        else:
            yield from ((was.get(key), now.get(key)) for key in sorted(was.keys() | now.keys()))


def _by_name(matrix: Matrix, packages: Iterable[Locked]) -> dict[str, dict[tuple[str, str], Locked]]:
    found: dict[str, dict[tuple[str, str], Locked]] = {}
    for package in packages:
        name = matrix.pip_name(package.name) if package.manager == "conda" else requirement_name(package.name)
        found.setdefault(name, {})[package.manager, package.name] = package
    return found


def change_of(was: Locked | None, now: Locked | None) -> Change | None:
    """None where the same file is installed from the same place, with the same groups."""
    if was and now:
        return _difference(was, now)
    if was:
        return Change(name=was.name, manager=was.manager, kind="removed", before=_alone(was), after=None)
    if now:
        return Change(name=now.name, manager=now.manager, kind="added", before=None, after=_alone(now))
    return None


def _alone(package: Locked) -> str:
    details = [_commit(package), _groups(package) if package.categories != (MAIN,) else ""]
    return _with_details(package, details)


def _difference(was: Locked, now: Locked) -> Change | None:
    """Beside its version, each side gets only the details in which the two differ."""
    details = [(_commit(was), _commit(now)), (_groups(was), _groups(now))]
    if was.manager != now.manager:
        details.append((f"from {was.manager}", f"from {now.manager}"))
    elif _origin(was) != _origin(now):
        details.append((_origin(was), _origin(now)))
    if (was.manager, was.version) == (now.manager, now.version) and not now.is_checkout:
        details.append(_files(was, now))
    differing = [pair for pair in details if pair[0] != pair[1]]
    if was.version == now.version and not differing:
        return None
    return Change(
        name=now.name,
        manager=now.manager,
        kind=_direction(was.version, now.version),
        before=_with_details(was, [pair[0] for pair in differing]),
        after=_with_details(now, [pair[1] for pair in differing]),
    )


def _direction(before: str, after: str) -> Kind:
    old, new = version_or_none(before), version_or_none(after)
    if not (old and new) or old.public == new.public:
        return "changed"
    return "upgraded" if old < new else "downgraded"


def _with_details(package: Locked, details: list[str]) -> str:
    text = ", ".join(filter(None, details))
    return f"{package.version} ({text})" if text else package.version


def _commit(package: Locked) -> str:
    return f"commit {package.sha256[:_SHOWN_OF_A_COMMIT]}" if package.is_checkout else ""


def _groups(package: Locked) -> str:
    return "in " + ", ".join(sorted(package.categories))


def _origin(package: Locked) -> str:
    """The channel, the index's host or the repository, without any login."""
    address = urlsplit(package.url)
    host = address.netloc.rpartition("@")[2]
    if package.is_checkout:
        return host + address.path.rpartition("@")[0]
    return host + address.path.rsplit("/", 2)[0] if package.manager == "conda" else host


def _files(was: Locked, now: Locked) -> tuple[str, str]:
    if was.build != now.build:
        return was.build, now.build
    if was.file != now.file:
        return was.file, now.file
    return f"sha256 {was.sha256}", f"sha256 {now.sha256}"
