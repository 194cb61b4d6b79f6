"""`make matrix [ROWS="torch jax-0.6 2.22"]`. A row is a framework, with or without a series, or a TensorFlow series."""

import sys
from concurrent.futures import ThreadPoolExecutor

from packaging.version import Version

from envgen.facts.matrix import load_matrix
from envgen.model.build import Build, BuildSource
from envgen.model.versions import minor, starts_with, version_or_none
from tests.tools.matrix import jax, tensorflow, torch
from tests.tools.matrix.companions import companion_differences
from tests.tools.matrix.compare import differences
from tests.tools.matrix.index import Index
from tests.tools.matrix.tables import tables_of

READERS = {"tensorflow": tensorflow, "torch": torch, "jax": jax}


def main(index: Index, rows: list[str]) -> int:
    """Prints what differs, and returns 1 if anything does."""
    releases = sorted({release for row in rows or READERS for release in _releases(index, row)})
    count = 0
    with ThreadPoolExecutor(6) as pool:
        for lines in pool.map(lambda release: _report(index, *release), releases):
            count += len(lines)
            for line in lines:
                print(line, flush=True)
    print(f"{len(releases)} releases read; {count} differences")
    return int(count > 0)


def _releases(index: Index, row: str) -> list[tuple[str, Version]]:
    """Those of the matrix, and those of the index from the matrix's first series on."""
    framework, _, series = row.partition("-")
    if version_or_none(row):
        framework, series = index.matrix.defaults.framework, row
    prefix = version_or_none(series)
    if framework not in READERS or (series and not prefix):
        sys.exit(f"{row!r} is not a row such as torch, jax-0.6 or 2.22.")
    versions = {build.version for build in _builds(index, framework)}
    oldest = min(versions)
    versions |= {version for version in _published(index, framework) if version >= oldest}
    versions = {version for version in versions if not prefix or starts_with(version, prefix)}
    if not versions:
        sys.exit(f"Neither matrix.toml nor the index has a release for {row}.")
    return [(framework, version) for version in versions]


def _builds(index: Index, framework: str) -> list[Build]:
    return [build for build in index.matrix.builds(framework) if build.source == BuildSource.PYPI]


def _published(index: Index, framework: str) -> set[Version]:
    return {version for name in READERS[framework].DISTRIBUTIONS for version in index.versions(name)}


def _report(index: Index, framework: str, version: Version) -> list[str]:
    title = f"{framework} {version}"
    if version not in _published(index, framework):
        return [f"{title}: in matrix.toml, but not on the index"]
    release = READERS[framework].read(index, version)
    builds = [build for build in _builds(index, framework) if build.version == version]
    if not builds:
        return [f"{title}: not in matrix.toml. Its wheels say:\n\n{tables_of(index.matrix, framework, release)}"]
    lines = list(differences(index.matrix, builds, release))
    series = [build for build in index.matrix.gpu_wheels(framework) if minor(build.version) == minor(version)]
    if series and series[0].version == version:
        lines += companion_differences(index, series[0])
    return [f"{title}: {line}" for line in lines]


if __name__ == "__main__":
    sys.exit(main(Index(load_matrix()), sys.argv[1:]))
