"""Checks a team's own matrix entries, so that a mistake is told with its place and never met later."""

from collections.abc import Iterable
from copy import deepcopy
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.version import Version

from envgen.facts.builds import ReleaseRow, Series
from envgen.facts.constraints import Condition, Constraint
from envgen.facts.matrix import Matrix, Table, load_matrix
from envgen.model.build import Supplier
from envgen.model.tables import TableError, convert
from envgen.model.text import did_you_mean


def matrix_with(overrides: dict[str, Any]) -> Matrix:
    """envgen's own facts, with a team's merged over them. Raises TableError where those are wrong."""
    matrix = Matrix(_with_caps_as_constraints(from_format_1(overrides)))
    check_overrides(matrix, [name for name, value in vars(Matrix).items() if isinstance(value, Table)])
    return matrix


def from_format_1(overrides: dict[str, Any]) -> dict[str, Any]:
    """Released manifests reach conda-forge's TensorFlow as a series of its own. It is now a build of its series."""
    overrides = deepcopy(overrides)
    tables = overrides.get("tensorflow")
    old = tables.get("2.19-conda-forge") if isinstance(tables, dict) else None
    if not (isinstance(tables, dict) and isinstance(old, dict)):
        return overrides
    del tables["2.19-conda-forge"]
    platforms = old.pop("platforms", ["linux-64"])
    if "pythons" in old:
        old["pythons"] = dict.fromkeys(platforms, old["pythons"])
    if "releases" in old:
        old["releases"] = list(dict.fromkeys(["2.19.1", *old["releases"]]))
    if distributions := old.pop("distributions", None):
        old["distribution"] = distributions[0]
    tables.setdefault("2.19", {}).setdefault("builds", {})["conda-forge"] = old
    return overrides


def _with_caps_as_constraints(overrides: dict[str, Any]) -> dict[str, Any]:
    """Released manifests have the tables `caps` and `needs`, whose rows give each framework's first and last series."""
    if not overrides.keys() & {"caps", "needs"}:
        return overrides
    own = load_matrix()
    own_rows = own.table("constraints", dict[str, object])
    constraints = convert(overrides.get("constraints", {}), dict[str, object], "matrix", "constraints")
    for kind in ("caps", "needs"):
        for name, row in convert(overrides.pop(kind, {}), dict[str, dict[str, object]], "matrix", kind).items():
            key = name if kind == "caps" else f"need-{name}"
            row = convert(own_rows.get(key, {}), dict[str, object]) | row
            if kind == "needs":
                row |= {"installs": True, "partial": True}
            conditions = {Condition(str(row["when"])).package: row["when"]} if key in own_rows else {}
            for framework in own.frameworks:
                if ends := convert(row.pop(framework, []), tuple[Version, ...], "matrix", kind, name, framework):
                    *start, last = ends[-1].release
                    end = ".".join(map(str, [*start, last + 1]))
                    conditions[framework] = f"{framework}>={ends[0].base_version},<{end}"
            # Read here, so that a mistake is told with the place where the team wrote it.
            requirement = convert(row | {"when": []}, Constraint, "matrix", kind, name).requirement
            _require(conditions, "needs its first and last series", kind, name)
            _require_requirements([requirement], kind, name)
            for number, (framework, when) in enumerate(conditions.items()):
                constraints[f"{key}-{framework}" if number else key] = row | {"when": when}
    return overrides | {"constraints": constraints}


def check_overrides(matrix: Matrix, tables: list[str]) -> None:
    """Raises TableError for the first mistake. `tables` are the names of all but the frameworks' own."""
    for name in tables:
        getattr(matrix, name)
    _require_known(matrix.overrides, [*tables, *matrix.frameworks])
    _require_known(matrix.defaults.releases, [*matrix.frameworks, *vars(matrix.defaults)], "defaults")
    _require_known(matrix.packages.names, [*matrix.frameworks, *vars(matrix.packages)], "packages")
    _check_cards(matrix)
    _check_toolkits(matrix)
    _check_packages(matrix)
    for framework in matrix.frameworks.keys() & matrix.overrides.keys():
        for series in matrix.series(framework).values():
            _check_series(matrix, series, (framework, series.name))


def _check_cards(matrix: Matrix) -> None:
    for capability in matrix.cards:
        known = capability in matrix.architecture_of or capability in matrix.arm.capabilities
        _require(known, "add this capability to an architecture under matrix.architectures", "cards", capability)
    for name in matrix.architectures:
        _require(name.isascii() and name.isalnum(), "use letters and digits only", "architectures", name)


def _check_toolkits(matrix: Matrix) -> None:
    platforms = {name for name, platform in matrix.platforms.items() if platform.has_cuda and not platform.cuda_like}
    for first, libraries in matrix.libraries.items():
        _require(libraries.keys() >= platforms, "needs a list for each platform", "libraries", first)
    for version, toolkit in matrix.cuda.items():
        _require(toolkit.driver.keys() >= platforms, "needs a driver for each platform", "cuda", version)
        _require(version.major in matrix.families, "its family is not in matrix.families", "cuda", version)
        _require(matrix.library_set(version), "its libraries are not in matrix.libraries", "cuda", version)


def _check_packages(matrix: Matrix) -> None:
    for name, constraint in matrix.constraints.items():
        _require(constraint.when, "must not be empty", "constraints", name, "when")
        _require_requirements([constraint.requirement], "constraints", name)
    for name, rows in matrix.companions.items():
        for row in rows.values():
            _require_requirements([text.replace("{series}", "1") for text in row], "companions", name)


def _check_series(matrix: Matrix, series: Series, place: tuple[str, ...]) -> None:
    _require(series.releases, "must not be empty", *place, "releases")
    _require_requirements(series.bounds, *place)
    for bounds in [*series.python_bounds.values(), *(release.bounds for release in series.releases.values())]:
        _require_requirements(bounds, *place)
    if series.cuda or not series.builds:
        for key in ("cuda", "cudnn", "sass", "platforms", "pythons", "distributions"):
            _require(getattr(series, key), f"the key {key!r} is missing or empty", *place)
        _require_known(series.platforms, matrix.platforms, *place, "platforms")
        _check_cuda(matrix, series, Supplier.CONDA, place)
    for label, variant in series.builds.items():
        own_place = (*place, "builds", label)
        _require(variant.platforms or variant.pythons, "needs `platforms` or `pythons`", *own_place)
        _require_known(variant.platforms, matrix.platforms, *own_place, "platforms")
        for version in variant.releases or series.releases:
            has_pythons = series.pythons or (series.releases.get(version) or ReleaseRow()).pythons
            _require(has_pythons or variant.pythons.keys() >= {*variant.platforms}, "needs `pythons`", *own_place)
        _require_known(variant.sass_on, matrix.platforms, *own_place, "sass_on")
        _require_known(variant.pythons, matrix.platforms, *own_place, "pythons")
        for ends in variant.pythons.values():
            _require(
                ends and {*ends} <= matrix.pythons.keys(), "needs Pythons of matrix.pythons", *own_place, "pythons"
            )
        _require_requirements([*variant.bounds, *variant.nvidia, *variant.pins], *own_place)
        if variant.cuda:
            _require(variant.cudnn and variant.sass, "a build with `cuda` needs `cudnn` and `sass`", *own_place)
            _check_cuda(matrix, variant, variant.supplier, own_place)


def _check_cuda(matrix: Matrix, code: Any, supplier: Supplier, place: tuple[str, ...]) -> None:
    _require(matrix.toolkit(code.cuda), "this toolkit is not in matrix.cuda", *place, "cuda")
    new_enough = [cudnn for cudnn in matrix.cudnn if cudnn.major == code.cudnn.major and cudnn >= code.cudnn]
    _require(new_enough or supplier != Supplier.CONDA, "nothing in matrix.cudnn is new enough", *place, "cudnn")


def _require(holds: object, problem: str, *path: object) -> None:
    if not holds:
        raise TableError(("matrix", *map(str, path)), problem)


def _require_known(keys: Iterable[str], known: Iterable[str], *path: object) -> None:
    for key in keys:
        if key not in known:
            _require(False, f"unknown key. {did_you_mean(key, known)}", *path, key)


def _require_requirements(texts: Iterable[str], *path: object) -> None:
    for text in texts:
        try:
            Requirement(text)
        except InvalidRequirement:
            _require(False, f"{text!r} is not a requirement such as numpy<2", *path)
