"""Writes the versions that a proof has passed with into envgen/facts/tested.json, where they become upper limits."""

import json
from collections.abc import Sequence

from packaging.version import Version

from envgen.facts import tested
from envgen.facts.matrix import Matrix
from envgen.lock.lockfile import Locked
from envgen.model.versions import matches, short, version_or_none


def dependencies_of(matrix: Matrix, framework: str, packages: Sequence[Locked]) -> dict[str, str]:
    """The version of each Python package in a lock that a framework needs, directly or not, by pip's name."""
    by_name = {}
    for package in packages:
        if package.manager == "pip" or "python" in package.depends:
            by_name[matrix.pip_name(package.name)] = package

    own = [*matrix.packages.names[framework], *matrix.frameworks[framework].bundled]
    needs = [row.package for row in matrix.constraints.values() if row.installs and row.when[0].package == framework]
    waiting, reached = [*own, *needs], set()
    while waiting:
        name = waiting.pop()
        if name in by_name and name not in reached:
            reached.add(name)
            waiting += map(matrix.pip_name, by_name[name].depends)

    versions = {}
    for name in sorted(reached):
        is_exempt = name in own or matrix.framework_of(name) or matches(name, matrix.packages.never_limited)
        if not is_exempt and version_or_none(by_name[name].version):
            versions[name] = by_name[name].version
    return versions


def record(matrix: Matrix, stack: dict[str, str], packages: Sequence[Locked]) -> list[str]:
    """Raises the versions of the stack's series to those of its lock. Returns a line for each limit that moved."""
    table = json.loads(tested.TABLE.read_text(encoding="utf-8"))
    moved = []
    for framework in matrix.frameworks.keys() & stack.keys():
        series = short(Version(stack[framework]))
        row = table.setdefault(framework, {}).setdefault(series, {"python": stack["python"], "packages": {}})
        row["python"] = max(row["python"], stack["python"], key=Version)
        for name, version in dependencies_of(matrix, framework, packages).items():
            earlier = row["packages"].get(name, version)
            row["packages"][name] = max(earlier, version, key=Version)
            if Version(version) >= tested.next_series(Version(earlier)):
                moved.append(f"{framework} {series}: {name} {earlier} -> {version}")
    tested.TABLE.write_text(json.dumps(table, indent=1, sort_keys=True) + "\n", encoding="utf-8")
    return moved
