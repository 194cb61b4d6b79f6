"""One line of a package list, in conda's or pip's spelling. None where it is not one."""

import re
from dataclasses import replace
from urllib.parse import unquote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.specifiers import SpecifierSet

from envgen.facts.matrix import Matrix
from envgen.model.findings import Evidence
from envgen.model.specs import parse_conda
from envgen.model.versions import requirement_name, version_or_none
from envgen.sources.listing import Entry

MAX_LINE = 2000
PIP_BUILD = "<pip>"  # What `conda list` once showed as the build of pip's packages.
_EXPORTED = re.compile(r"(?:(?P<channel>\S+)::)?(?P<name>\w[\w.+-]*)==?(?P<version>\d[\w.!+]*)=(?P<build>[\w.+]+)")
_CONDA_FILE = re.compile(
    r"(?:(?P<channel>.*)/[^/]+/)?(?P<name>\w[\w.+-]*)-(?P<version>\d[^-/]*)-(?P<build>[^-/]+)"
    r"\.(?:conda|tar\.bz2)(?:#.*)?"
)
_WHEEL = re.compile(r"(?P<name>\w[\w.]*)-(?P<version>\d[\w.!+]*)-[\w.-]+\.whl")
_EGG = re.compile(
    r"(?P<url>\w+(?:\+\w+)?://[^#\s]+)#(?:(?P<before>\S+)&)?"
    r"egg=(?P<name>[\w.-]+)(?P<extras>\[[\w,.-]*\])?(?:&(?P<after>\S+))?"
)
_REPOSITORY = re.compile(r"git\+\w+://[^/\s]+/(?:[^#@/\s]+/)*(?P<name>\w[\w.-]*?)(?:\.git)?/?(?:@[\w./-]+)?")
_NUMBER = re.compile(r"[\d.]+")  # A version that has lost its operator, as in `pip install torch 1.7`.
# The name of a file, but for the few packages that are called like one.
_ARCHIVE = re.compile(r"(?!ruamel\.|discord\.|web\.|dbus\.)[\w.-]+\.(tar\.gz|zip|txt|py|ya?ml)")


def installed_entry(
    matrix: Matrix, name: str, version: str, build: str = "", channel: str = "", *evidence: Evidence
) -> Entry:
    """A package at an exact version. conda marks pip's with the build or the channel `pypi`."""
    exact = f"=={version}" if version_or_none(version) else ""
    entry = Entry(
        name=requirement_name(name),
        manager="pip",
        specifier=SpecifierSet(exact),
        text=name + exact,
        channel=channel,
        evidence=evidence,
    )
    if build in ("pypi_0", PIP_BUILD) or channel == "pypi":
        return entry
    return replace(entry, name=matrix.pip_name(name), manager="conda", build=build)


def conda_entry(matrix: Matrix, text: str, evidence: Evidence) -> Entry | None:
    """A spec, a line of an export, or the address of a package's file."""
    if len(text) > MAX_LINE:
        return None
    if exact := _EXPORTED.fullmatch(text) or _CONDA_FILE.fullmatch(text):
        channel = exact["channel"] or ""
        return installed_entry(matrix, exact["name"], exact["version"], exact["build"], channel, evidence)
    try:
        spec = parse_conda(text)
    except ValueError:
        return None
    plain = text.rpartition("::")[2]
    if spec.build:
        plain = replace(spec, build="", channel="").narrowed("")
    return Entry(
        name=matrix.pip_name(spec.name),
        manager="conda",
        specifier=spec.specifier,
        text=plain,
        build=spec.build,
        channel=spec.channel,
        evidence=(evidence,),
    )


def pip_entry(text: str, evidence: Evidence) -> Entry | None:
    """A requirement, a wheel's file, or the address of a repository."""
    if len(text) > MAX_LINE or _ARCHIVE.fullmatch(text) or _NUMBER.fullmatch(text) or text.startswith("git@"):
        return None
    if wheel := _wheel_entry(text, evidence):
        return wheel
    if egg := _EGG.fullmatch(text):
        others = "&".join(filter(None, [egg["before"], egg["after"]]))
        fragment = f"#{others}" if others else ""
        text = f"{egg['name']}{egg['extras'] or ''} @ {egg['url']}{fragment}"
    elif repository := _REPOSITORY.fullmatch(text):
        # The package is most likely called like its repository. If it is not, locking says so.
        text = f"{requirement_name(repository['name'])} @ {text}"
    try:
        requirement = Requirement(text)
    except (InvalidRequirement, RecursionError):
        return None
    return Entry(
        name=requirement_name(requirement.name),
        manager="pip",
        specifier=requirement.specifier,
        text=text,
        url=requirement.url or "",
        extras=frozenset(map(requirement_name, requirement.extras)),
        marker=requirement.marker,
        evidence=(evidence,),
    )


def _wheel_entry(text: str, evidence: Evidence) -> Entry | None:
    file_name = re.split(r"[/\\]|file:", unquote(text.partition("#")[0]))[-1]
    wheel = _WHEEL.fullmatch(file_name)
    if not wheel or not version_or_none(wheel["version"]):
        return None
    name = requirement_name(wheel["name"])
    url = re.sub(r"^[\w.-]+\s*@\s*", "", text)
    specifier = SpecifierSet(f"=={wheel['version']}")
    return Entry(name=name, manager="pip", specifier=specifier, text=f"{name} @ {url}", url=url, evidence=(evidence,))
