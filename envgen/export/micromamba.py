"""The build of micromamba with which a container recipe installs conda's packages."""

from pathlib import Path

from envgen.model.records import frozen
from envgen.model.tables import read_toml

CHANNEL = "conda-forge"


@frozen(kw_only=True)
class Release:
    """The tested build for one platform."""

    version: str
    path: str  # Of its archive, within the channel.
    sha256: str


def tested_release(platform: str) -> Release:
    facts = read_toml(Path(__file__).with_suffix(".toml"))
    return Release(
        version=facts["version"],
        path=f"{platform}/micromamba-{facts['version']}-{facts['build']}.tar.bz2",
        sha256=facts["sha256"][platform],
    )
