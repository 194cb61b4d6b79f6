"""A framework's tables in matrix.toml, and the builds that they stand for."""

from collections.abc import Iterable, Iterator
from dataclasses import field, replace

from packaging.version import Version

from envgen.facts.schema import FrameworkFacts
from envgen.model.build import Build, BuildSource, GpuCode, Supplier
from envgen.model.records import table
from envgen.model.tables import KEY, convert

MAIN = "pypi"  # The label of the build that a series describes with its own keys.
KINDS = "kinds"  # Stands among a framework's series.
_SOURCES = list(BuildSource)
_Tables = dict[str, dict[str, object]]


@table
class ReleaseRow:
    date: str = ""
    pythons: tuple[Version, ...] = ()
    distributions: tuple[str, ...] = ()
    bounds: tuple[str, ...] = ()
    companions: dict[str, str] = field(default_factory=dict)


@table
class _Code:
    """The keys that a series and a variant have in common."""

    cuda: Version | None = None
    cudnn: Version | None = None
    sass: tuple[Version, ...] = ()
    ptx: tuple[Version, ...] = ()
    rpath: bool = False
    nvidia: tuple[str, ...] = ()
    bounds: tuple[str, ...] = ()
    glibc: Version | None = None
    conda_build: str = ""
    unproven: str = ""


@table
class Variant(_Code):
    key: str = field(metadata=KEY)
    source: BuildSource
    releases: tuple[Version, ...] = ()
    platforms: tuple[str, ...] = ()
    pythons: dict[str, tuple[Version, ...]] = field(default_factory=dict)
    sass_on: dict[str, tuple[Version, ...]] = field(default_factory=dict)
    macos: Version | None = None
    supplier: Supplier = Supplier.CONDA
    distribution: str = ""
    extra: str = ""
    pins: tuple[str, ...] = ()
    local: str = ""
    conda: tuple[str, ...] = ()
    flawed: dict[str, str] = field(default_factory=dict)
    without: tuple[str, ...] = ()
    excludes: tuple[str, ...] = ()


@table
class Series(_Code):
    name: str = field(metadata=KEY)
    platforms: tuple[str, ...] = ()
    pythons: tuple[Version, ...] = ()
    distributions: tuple[str, ...] = ()
    python_bounds: dict[Version, tuple[str, ...]] = field(default_factory=dict)
    releases: dict[Version, ReleaseRow]
    builds: dict[str, Variant] = field(default_factory=dict)


def series_of(framework: str, tables: object) -> dict[str, Series]:
    """From a framework's table as TOML gives it. Each build first takes the keys of the kind that has its label."""
    all_series = convert(tables, _Tables, "matrix", framework)
    kinds = convert(all_series.pop(KINDS, {}), _Tables, "matrix", framework, KINDS)
    for name, series in all_series.items():
        builds = convert(series.get("builds", {}), _Tables, "matrix", framework, name, "builds")
        series["builds"] = {key: kinds.get(label_of(key), {}) | own for key, own in builds.items()}
    return convert(all_series, dict[str, Series], "matrix", framework)


def label_of(key: str) -> str:
    """What follows a slash only tells apart the tables of one label within a series."""
    return key.partition("/")[0]


def builds_of(facts: FrameworkFacts, tables: Iterable[Series], pythons: Iterable[Version]) -> list[Build]:
    """Every build: the newest release first, and within one in the order of `Source`. `pythons` are all there are."""
    builds: list[Build] = []
    for series in tables:
        if series.cuda:
            builds += _main_builds(facts, series)
        for variant in series.builds.values():
            builds += _variant_builds(facts, series, variant, pythons)
    builds.sort(key=lambda build: _SOURCES.index(build.source))
    return sorted(builds, key=lambda build: build.version, reverse=True)


def _main_builds(facts: FrameworkFacts, series: Series) -> Iterator[Build]:
    gpu = _gpu_code(series, Supplier.CONDA, floats=False)
    for version, release in series.releases.items():
        yield Build(
            framework=facts.name,
            title=facts.title,
            version=version,
            label=series.name.partition("-")[2] or MAIN,
            source=BuildSource.CONDA if series.conda_build else BuildSource.PYPI,
            distributions=release.distributions or series.distributions,
            pythons=dict.fromkeys(series.platforms, release.pythons or series.pythons),
            gpu=gpu,
            date=release.date,
            glibc=series.glibc,
            requirements=(*series.bounds, *release.bounds),
            python_requirements=series.python_bounds,
            nvidia=series.nvidia,
            conda_build=series.conda_build,
            unproven=series.unproven,
        )


def _variant_builds(
    facts: FrameworkFacts, series: Series, variant: Variant, all_pythons: Iterable[Version]
) -> Iterator[Build]:
    gpu = _gpu_code(variant, variant.supplier, floats=bool(variant.extra))
    own_pythons = {}
    for platform, ends in variant.pythons.items():
        own_pythons[platform] = tuple(python for python in all_pythons if ends[0] <= python <= ends[-1])
    # conda's builds state their own requirements to conda, and those are not the wheel's.
    is_wheel = variant.source != BuildSource.CONDA
    for version in variant.releases or series.releases:
        release = series.releases.get(version) or ReleaseRow()
        excludes = variant.excludes if is_wheel else _not_on_conda(facts, release)
        build = Build(
            framework=facts.name,
            title=facts.title,
            version=version,
            label=label_of(variant.key),
            source=variant.source,
            distributions=(variant.distribution or facts.name,),
            pythons=dict.fromkeys(variant.platforms, release.pythons or series.pythons) | own_pythons,
            gpu=gpu,
            date=release.date,
            glibc=variant.glibc,
            macos=variant.macos,
            requirements=(*series.bounds, *release.bounds, *variant.bounds) if is_wheel else variant.bounds,
            python_requirements=series.python_bounds if is_wheel else {},
            nvidia=variant.nvidia,
            bundled=release.companions,
            without=(*variant.without, *excludes),
            excludes=excludes,
            extra=variant.extra,
            pins=variant.pins,
            local=variant.local,
            conda_build=variant.conda_build,
            conda=variant.conda,
            flawed=variant.flawed,
            unproven=facts.index_unproven if variant.source == BuildSource.INDEX else variant.unproven,
        )
        yield build
        for platform, sass in variant.sass_on.items():
            pythons = {platform: release.pythons or series.pythons}
            yield replace(
                build, label=f"{build.label}-{platform}", pythons=pythons, gpu=gpu and replace(gpu, sass=sass)
            )


def _not_on_conda(facts: FrameworkFacts, release: ReleaseRow) -> tuple[str, ...]:
    first = facts.first_on_conda
    return tuple(
        name for name, version in release.companions.items() if name in first and Version(version) < first[name]
    )


def _gpu_code(code: _Code, supplier: Supplier, *, floats: bool) -> GpuCode | None:
    if not (code.cuda and code.cudnn):
        return None
    return GpuCode(
        cuda=code.cuda,
        cudnn=code.cudnn,
        supplier=supplier,
        sass=code.sass,
        ptx=code.ptx,
        floats=floats,
        rpath=code.rpath or bool(code.conda_build),
    )
