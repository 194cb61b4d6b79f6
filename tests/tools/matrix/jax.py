"""JAX's wheel is plain Python. Its extras name the jaxlib and the plugin, and the plugin holds the kernels."""

import re
import struct
from collections.abc import Iterator
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.model.platform import Platform
from tests.tools.matrix.index import Index, Wheel, member, named_facts, requirements
from tests.tools.matrix.reading import CONTESTED, Reading, ReleaseReading, capabilities, oldest_series, specifiers

DISTRIBUTIONS = ("jax",)
SHARED = ("numpy", "ml-dtypes")  # Other frameworks put upper limits on these.
OLDEST_CARD = Version("5.2")  # By JAX's installation guide, although the plugin holds code for 5.0.
FIRST_ON_ARM = Version("0.5")  # Only some earlier releases have a plugin for it.
FATBIN = bytes.fromhex("50ed55ba01001000")  # Begins each bundle of kernels: a magic number, version 1, 16 bytes long.
PTX, SASS = 1, 2


def read(index: Index, version: Version) -> ReleaseReading:
    wheel = index.wheels("jax", version)[0]
    wheel = replace(wheel, python=min(index.matrix.pythons))  # Some of its bounds rise with the Python.
    with index.open(wheel) as archive:
        extras = ["cpu", *(f"cuda{major}" for major in index.matrix.families)]
        by_extra = {extra: requirements(archive, wheel, [extra]) for extra in extras}
        cpu_extra = "" if "jaxlib" in requirements(archive, wheel) else "cpu"
        jaxlib = _accepted_jaxlib(member(archive, "jax/version.py").decode(), version)
    bounds = {"jaxlib": jaxlib} | specifiers(by_extra["cpu"], SHARED)
    builds = []
    for platform in index.matrix.platforms.values():
        if wheels := _newest_wheels(index, by_extra["cpu"].get("jaxlib"), platform):
            facts = named_facts(wheels)
            builds.append(Reading(distribution="jax", platform=platform, has_gpu=False, extra=cpu_extra, facts=facts))
        for extra, required in by_extra.items():
            wheels = _newest_wheels(index, required.get(f"jax-{extra}-plugin"), platform)
            if wheels and platform.has_cuda and (not platform.cuda_like or version >= FIRST_ON_ARM):
                builds.append(_gpu_build(index, extra, required, wheels))
    return ReleaseReading(version=version, date=wheel.date, bounds=bounds, builds=builds)


def _accepted_jaxlib(version_module: str, version: Version) -> SpecifierSet:
    """What `import jax` insists on. The metadata of older releases says nothing of it."""
    (oldest,) = re.findall(r"""^_minimum_jaxlib_version = ["']([\d.]+)""", version_module, re.MULTILINE)
    return SpecifierSet(f">={oldest},<={version}")


def _newest_wheels(index: Index, requirement: Requirement | None, platform: Platform) -> list[Wheel]:
    if not requirement:
        return []
    newest = max(requirement.specifier.filter(index.versions(requirement.name)), default=None)
    return index.wheels(requirement.name, newest, platform) if newest else []


def _gpu_build(index: Index, extra: str, of_jax: dict[str, Requirement], plugins: list[Wheel]) -> Reading:
    with index.open(plugins[-1]) as archive:
        required = of_jax | requirements(archive, plugins[-1], ["with-cuda"])
        kernels = list(_kernels(member(archive, "/_linalg.so")))
    sass = capabilities(number for kind, number in kernels if kind == SASS)
    facts = named_facts(plugins) | {
        "supplier": "wheels",
        "cuda": oldest_series(required, "nvidia-cuda-runtime"),
        "cudnn": oldest_series(required, "nvidia-cudnn"),
        "sass": [max(code, OLDEST_CARD) for code in sass if code in index.matrix.architecture_of],
        "ptx": capabilities(number for kind, number in kernels if kind == PTX),
        "nvidia": specifiers(required, CONTESTED),
    }
    return Reading(distribution="jax", platform=plugins[0].platform, has_gpu=True, extra=extra, facts=facts)


def _kernels(library: bytes) -> Iterator[tuple[int, int]]:
    """The kind and the architecture of each entry in the library's bundles."""
    for bundle in re.finditer(re.escape(FATBIN), library):
        (size,) = struct.unpack_from("<Q", library, bundle.end())
        place = bundle.end() + 8
        end = place + size
        while place < end:
            kind, header_size, code_size, architecture = struct.unpack_from("<H2xIQ12xI", library, place)
            yield kind, architecture
            place += header_size + code_size
