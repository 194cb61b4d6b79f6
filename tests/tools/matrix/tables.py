"""The tables for a release that matrix.toml lacks, ready to paste."""

from typing import Any

import tomlkit

from envgen.facts.matrix import Matrix
from envgen.model.build import BuildSource
from envgen.model.versions import short
from tests.tools.matrix.reading import Reading, ReleaseReading


def tables_of(matrix: Matrix, framework: str, release: ReleaseReading) -> str:
    """Written as for a new series. A patch that changes nothing needs only its line under `releases`."""
    path = f'{framework}."{short(release.version)}"'
    # A build that brings no CUDA, and so names no supplier, is described by the keys of its series.
    own = [build for build in release.builds if build.has_gpu and "supplier" not in build.facts]
    series = _series_keys(own) if own else {}
    series["pythons"] = sorted({python for build in own or release.builds for python in build.facts["pythons"]})
    series[f'releases."{release.version}"'] = {
        "date": release.date,
        "bounds": [f"{name}{bound}" for name, bound in release.bounds.items()],
        "companions": release.companions,
    }

    by_label: dict[str, list[Reading]] = {}
    for build in release.builds:
        if build not in own:
            by_label.setdefault(_label(matrix, framework, build), []).append(build)
    tables = [_table(path, series)]
    for label, builds in by_label.items():
        tables.append(_table(f"{path}.builds.{label}", _variant_keys(framework, builds, series["pythons"])))
    return "\n".join(tables)


def _series_keys(builds: list[Reading]) -> dict[str, Any]:
    facts = builds[0].facts
    keys = {key: facts.get(key) for key in ("cuda", "cudnn", "sass", "ptx", "glibc")}
    keys["platforms"] = list(dict.fromkeys(build.platform.name for build in builds))
    keys["distributions"] = list(dict.fromkeys(build.distribution for build in builds))
    oldest, newest = facts["bounds"][facts["pythons"][0]], facts["bounds"][facts["pythons"][-1]]
    keys["bounds"] = [f"{name}{bound}" for name, bound in sorted(oldest.items())]
    restated = [f"{name}{bound}" for name, bound in sorted(newest.items()) if bound != oldest.get(name)]
    keys[f'python_bounds."{facts["pythons"][-1]}"'] = restated
    return keys | {"nvidia": _nvidia(builds[0])}


def _variant_keys(framework: str, builds: list[Reading], usual_pythons: list[Any]) -> dict[str, Any]:
    """For one build on each of its platforms."""
    keys: dict[str, Any] = {"source": "pypi", "extra": builds[0].extra}
    if builds[0].distribution != framework:
        keys["distribution"] = builds[0].distribution
    unusual_pythons = {}
    for build in builds:
        keys |= build.facts
        if (pythons := build.facts["pythons"]) != usual_pythons:
            unusual_pythons[build.platform.name] = [pythons[0], pythons[-1]]
    platforms = [build.platform.name for build in builds]
    return keys | {"platforms": platforms, "pythons": unusual_pythons, "nvidia": _nvidia(builds[0])}


def _label(matrix: Matrix, framework: str, reading: Reading) -> str:
    """That of the newest build that is like it, since a label brings the keys of its kind."""
    without = tuple(reading.facts.get("without", ()))
    for build in matrix.builds(framework):
        same_package = (build.distributions[0], build.extra) == (reading.distribution, reading.extra)
        same_content = (bool(build.gpu), build.without) == (reading.has_gpu, without)
        if build.source == BuildSource.PYPI and same_package and same_content:
            return build.label
    return "-".join(filter(None, [reading.distribution, reading.extra, *(f"no-{name}" for name in without)]))


def _nvidia(build: Reading) -> list[str]:
    return [f"{name}{specifier}" for name, specifier in sorted(build.facts.get("nvidia", {}).items())]


def _table(path: str, keys: dict[str, Any]) -> str:
    return f"[{path}]\n" + "".join(f"{key} = {_value(value)}\n" for key, value in keys.items() if value)


def _value(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_value(item)}" for key, item in value.items() if item) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(_value, value)) + "]"
    return tomlkit.string(str(value)).as_string()
