"""Which wheels a target machine takes."""

import re

from packaging import tags
from packaging.version import Version

from envgen.model.platform import Platform

_LEGACY_MANYLINUX = {17: "manylinux2014", 12: "manylinux2010", 5: "manylinux1"}
_UV_GLIBC_MINORS = (17, 28, *range(31, 41))  # uv knows only these as targets.
NEWEST_GLIBC = Version(f"2.{_UV_GLIBC_MINORS[-1]}")


def uv_platform(platform: Platform, glibc: Version) -> str:
    """uv's --python-platform."""
    known = [minor for minor in _UV_GLIBC_MINORS if minor <= glibc.minor]
    return platform.uv_target.format(glibc=max(known, default=_UV_GLIBC_MINORS[0]))


def tag_ranks(platform: Platform, glibc: Version, python: Version) -> dict[tags.Tag, int]:
    """The tags that pip would accept there. The best has the lowest rank."""
    platforms = _platform_tags(platform, glibc)
    release, interpreter = python.release[:2], f"cp{python.major}{python.minor}"
    supported = [
        *tags.cpython_tags(release, [interpreter, f"{interpreter}m"], platforms),
        *tags.compatible_tags(release, interpreter, platforms),
    ]
    return {tag: rank for rank, tag in enumerate(dict.fromkeys(supported))}


def _platform_tags(platform: Platform, glibc: Version) -> list[str]:
    names: list[str] = []
    if platform.macos:
        names += tags.mac_platforms((platform.macos.major, platform.macos.minor), platform.markers["platform_machine"])
    if platform.manylinux:
        for minor in range(max(glibc.minor, _UV_GLIBC_MINORS[0]), 4, -1):
            names.append(f"manylinux_2_{minor}_{platform.manylinux}")
            if minor in _LEGACY_MANYLINUX:
                names.append(f"{_LEGACY_MANYLINUX[minor]}_{platform.manylinux}")
    return [*names, *platform.wheel_tags]


def glibc_for(file: str) -> Version:
    """The oldest glibc for which uv takes a file. Only a tag such as manylinux_2_31 raises it."""
    needed = min((int(minor) for minor in re.findall(r"manylinux_2_(\d+)", file)), default=0)
    return Version(f"2.{min(minor for minor in _UV_GLIBC_MINORS if minor >= needed)}")
