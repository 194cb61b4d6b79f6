"""The build of micromamba with which a container recipe installs conda's packages."""

from pathlib import Path

import tomli

from envgen.model.records import frozen

CHANNEL = "conda-forge"


@frozen(kw_only=True)
class Release:
    """The tested build for one platform."""

    version: str
    path: str  # Of its archive, within the channel.
    sha256: str


def tested_release(platform: str) -> Release:
    facts = tomli.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return Release(
        version=facts["version"],
        path=f"{platform}/micromamba-{facts['version']}-{facts['build']}.tar.bz2",
        sha256=facts["sha256"][platform],
    )
