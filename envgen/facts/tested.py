"""The versions of each framework's dependencies that the proofs ran with.

`make prove` and `make limits` write tested.json. For each series of a framework it has the newest Python, and the
newest version of each dependency, with which a proof has passed.
"""

import functools
import json
from pathlib import Path

from packaging.version import Version

from envgen.model.build import Build, BuildSource
from envgen.model.records import frozen
from envgen.model.versions import without_patch

TABLE = Path(__file__).with_name("tested.json")
# A package whose first number is this high counts years or raises it with most releases, as setuptools and pillow do.
FAST_MAJOR = 10


@frozen(kw_only=True)
class ProvenSeries:
    series: Version
    python: Version
    packages: dict[str, str]  # Versions, by pip's name.


@functools.cache
def proven_series(framework: str) -> list[ProvenSeries]:
    """The oldest first."""
    table = json.loads(TABLE.read_text(encoding="utf-8"))
    found = []
    for series, row in table.get(framework, {}).items():
        found.append(ProvenSeries(series=Version(series), python=Version(row["python"]), packages=row["packages"]))
    return sorted(found, key=lambda proven: proven.series)


def tested_versions(build: Build, python: Version) -> dict[str, Version]:
    """The newest version of each dependency that counts as tested with a build, by pip's name.

    A series with no proof gets the newer version of the proven series before and after it. So does a Python that is
    newer than its series' proofs, since their packages may have no wheels for it. Platforms share one answer:
    a release comes out for all of them at once.
    """
    series = without_patch(build.version)
    proofs = proven_series(build.framework)
    before = [proven for proven in proofs if proven.series <= series]
    after = [proven for proven in proofs if proven.series >= series and proven.python >= without_patch(python)]
    neighbours = before[-1:] + (after[:1] or proofs[-1:])
    if build.source == BuildSource.CONDA:
        # conda-forge rebuilds old releases with later packages than their wheels accept, and pins those.
        neighbours = proofs

    versions: dict[str, Version] = {}
    for proven in neighbours:
        for name, text in proven.packages.items():
            version = Version(text)
            versions[name] = max(version, versions.get(name, version))
    return versions


def proven_dependencies(build: Build) -> set[str]:
    """The packages that a build surely installs: those of its series' proofs, or of the proofs on both sides of it."""
    series = without_patch(build.version)
    proofs = proven_series(build.framework)
    before = [proven for proven in proofs if proven.series <= series]
    after = [proven for proven in proofs if proven.series >= series]
    if not (before and after):
        return set()
    return before[-1].packages.keys() & after[0].packages.keys()


def next_series(version: Version) -> Version:
    """The first version after its series: 2.6 for NumPy 2.5.4, and 81 for setuptools 80.9."""
    if version.major >= FAST_MAJOR:
        return Version(str(version.major + 1))
    return Version(f"{version.major}.{version.minor + 1}")
