"""Packages that a project takes from a path, a submodule or an address, and not from an index."""

import os
import re
from pathlib import Path
from urllib.parse import unquote

from envgen.facts.matrix import Matrix
from envgen.model.credentials import without_credentials
from envgen.model.findings import Evidence
from envgen.model.versions import matches, requirement_name
from envgen.sources.known import known_packages
from envgen.sources.listing import DirectReference, Entry

PACKAGE_FILES = ("pyproject.toml", "setup.cfg", "setup.py")
_REMOTE = re.compile(r"(git\+\w+|https?)://")
# How pip, PDM and Hatch start a path.
_PATH_PREFIX = re.compile(r"^(file:/*\$\{PROJECT_ROOT}/|\{root:uri}/|file:(//)?)")
# What follows the name in the address of a release, an archive or a repository.
_AFTER_THE_NAME = re.compile(r"/(-/)?(archive|releases|tarball|zipball)/.*|-v?\d[^/]*$|\.(git|zip|tar\.gz|tgz)\b.*")
# `pip freeze` shows each of conda's packages as the folder that it was built in.
_CONDA_BUILD = re.compile(r"file:.*([_-]\d{10,}|/rattler-build_[^/]+)/work\b.*")
# The end of the address of a public channel, or of a mirror of one.
_PUBLIC_CHANNEL = re.compile(r"(?<!/simple)/(conda-forge|pytorch|nvidia|pkgs/(main|free|r|msys2|pro))(/label/\S+)?/?$")
_PUBLIC_BUILDER = re.compile(r"/(feedstock_root|croot)/")


def is_remote(url: str) -> bool:
    """Whether pip could fetch it on another machine too."""
    return bool(_REMOTE.match(url))


def is_public(matrix: Matrix, address: str) -> bool:
    """Whether a channel, an index or a page is one of the frameworks' own, among whose builds envgen chooses."""
    public = known_packages().words.public_places
    if "://" not in address:
        return matches(address, [*matrix.foreign.channels, *public])
    own_indexes = [f"{facts.index}/*" for facts in matrix.frameworks.values() if facts.index]
    return matches(f"{address.replace('http:', 'https:')}/", [*public, *own_indexes]) or bool(
        _PUBLIC_CHANNEL.search(address)
    )


def is_public_conda_build(entry: Entry) -> bool:
    """Whether a line such as `six @ file:///croot/six_1644875935023/work` only means the public package."""
    if not _CONDA_BUILD.fullmatch(entry.url):
        return False
    return bool(_PUBLIC_BUILDER.search(entry.url)) or known_packages().is_well_known(entry.name)


def split_location(location: str) -> tuple[str, str]:
    """The path or address without pip's additions, and its extras: `file:libs/a[b]` gives `libs/a` and `[b]`."""
    plain = re.split(r"[#?;]", _PATH_PREFIX.sub("", without_credentials(location)))[0].strip()
    extras = re.search(r"\[[\w,. -]*]", location)
    return unquote(plain.partition("[")[0]).replace("\\", "/"), extras[0] if extras else ""


def reference_to(location: str, name: str, evidence: Evidence, root: Path, is_required: bool) -> DirectReference:
    """Describes a path or an address. `name` is empty where the line gives none. A path must stay inside `root`."""
    path, extras = split_location(location)
    egg = re.search(r"[#&]egg=([\w.-]+)", location)
    last_part = re.split(r"[/:]", _AFTER_THE_NAME.sub("", path).rstrip("/"))[-1]
    name = name or (egg[1] if egg else last_part)
    # conda and Poetry start a path beside the file, and pip where it is run.
    directory = package_directory(Path(evidence.file).parent / path, root) or package_directory(root / path, root)
    return DirectReference(
        location=location,
        names=frozenset([requirement_name(name) or path]),  # A computed address such as {URL} has no name.
        evidence=evidence,
        directory=directory,
        extras=extras,
        is_required=is_required,
    )


def package_directory(path: Path, root: Path) -> Path | None:
    """The path, if pip can install that directory and neither it nor its files lead out of `root`."""
    if not is_inside(path, root):
        return None
    files = [path / name for name in PACKAGE_FILES if os.path.isfile(path / name)]  # noqa: PTH113
    if not files or not all(is_inside(file, root) for file in files):
        return None
    return Path(os.path.normpath(path))


def is_inside(path: Path, root: Path) -> bool:
    """Whether a path is under `root`, with all links followed."""
    if "\0" in str(path) or str(path).startswith(("//", "\\\\")):  # Windows would contact the host of such a path.
        return False
    return Path(os.path.realpath(path)).is_relative_to(root.resolve())


def packages_in(directory: Path) -> set[str]:
    """The distributions that are known to give the packages which a directory holds."""
    names = set()
    for init in [*directory.glob("*/__init__.py"), *directory.glob("src/*/__init__.py")]:
        names.update(known_packages().modules.get(init.parent.name, [])[:1])
    return names
