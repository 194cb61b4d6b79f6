"""This machine's operating system."""

import os
import platform
import sys
from collections.abc import Iterable

from packaging.version import Version

from envgen.facts.cards import platform_implied_by
from envgen.facts.matrix import Matrix
from envgen.model.codes import MachineCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.platform import Platform
from envgen.model.stack import Target
from envgen.model.text import listed


def host_platform(matrix: Matrix) -> Platform:
    """Raises on a system that the matrix has no row for."""
    for row in _rows_of_this_system(matrix):
        if platform.machine().lower() in row.processors:
            return row
    raise EnvgenError(
        MachineCode.UNSUPPORTED_PLATFORM,
        f"This is a {sys.platform} system on {platform.machine()}. envgen supports only {listed(matrix.platforms)}.",
        "To make an environment for another machine, add --gpu NAME and --platform NAME.",
    )


def platform_for_cards(matrix: Matrix, gpus: Iterable[str] = ()) -> tuple[Platform, list[Finding]]:
    """The platform that cards which are named with no --platform are taken to be on."""
    if implied := platform_implied_by(matrix, gpus):
        return matrix.platforms[implied], []
    rows = _rows_of_this_system(matrix)
    if rows and not any(row.has_cuda for row in rows):
        # Such as macOS. Then the card is certainly in another machine.
        default = matrix.default_platform
        others = listed((row for row in matrix.platforms.values() if row.has_cuda and row is not default), "or")
        message = f"{rows[0].system} has no NVIDIA GPUs, so this is for {default}. Otherwise use --platform {others}."
        return default, [Finding(MachineCode.PLATFORM_ASSUMED, "note", message)]
    return host_platform(matrix), []


def host_target(matrix: Matrix) -> Target:
    """All that is known without a driver."""
    own, (library, version) = host_platform(matrix), platform.libc_ver()
    wsl = bool(own.wsl_host) and ("microsoft" in platform.release().lower() or "WSL_DISTRO_NAME" in os.environ)
    glibc = Version(version) if library == "glibc" else None
    macos = platform.mac_ver()[0]
    return Target(platform=own, wsl=wsl, glibc=glibc, macos=Version(macos) if macos else None)


def _rows_of_this_system(matrix: Matrix) -> list[Platform]:
    return [row for row in matrix.platforms.values() if row.markers["sys_platform"] == sys.platform]
