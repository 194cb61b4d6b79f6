"""PyTorch's wheels state their CUDA in torch/version.py, and their cards in a list compiled into a library."""

import re
from functools import cache
from typing import Any

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from tests.tools.matrix.index import Index, Wheel, member, named_facts, requirements
from tests.tools.matrix.reading import CONTESTED, Reading, ReleaseReading, capabilities, oldest_series, specifiers

DISTRIBUTIONS = ("torch",)
SHARED = ("typing-extensions",)  # Another framework puts an upper limit on these.


def read(index: Index, version: Version) -> ReleaseReading:
    companions = {name: _companion(index, name, version) for name in index.matrix.frameworks["torch"].bundled}
    builds = []
    for platform in index.matrix.platforms.values():
        wheels = index.wheels("torch", version, platform)
        if not wheels:
            continue
        gpu = {} if platform.macos else _gpu_facts(index, wheels[-1])
        facts = named_facts(wheels) | gpu
        facts["without"] = [name for name, own in companions.items() if own and not index.wheels(name, own, platform)]
        builds.append(Reading(distribution="torch", platform=platform, has_gpu=bool(gpu), facts=facts))
    wheels = index.wheels("torch", version)
    with index.open(wheels[-1]) as archive:
        bounds = specifiers(requirements(archive, wheels[-1]), SHARED)
    return ReleaseReading(
        version=version,
        date=min(wheel.date for wheel in wheels),
        bounds={name: bound for name, bound in bounds.items() if bound},
        companions={name: str(own) for name, own in companions.items() if own},
        builds=builds,
    )


def _gpu_facts(index: Index, wheel: Wheel) -> dict[str, Any]:
    with index.open(wheel) as archive:
        cuda = re.search(rb"^cuda.*= '([\d.]+)'", member(archive, "torch/version.py"), re.MULTILINE)
        if not cuda:
            return {}
        facts: dict[str, Any] = {"supplier": "itself", "cuda": Version(cuda[1].decode())}
        required = requirements(archive, wheel)
        library = member(archive, "lib/libtorch_python.so")
    if cudnn := oldest_series(required, "nvidia-cudnn"):
        facts |= {"supplier": "wheels", "cudnn": cudnn}
    # This is the text that torch.cuda.get_arch_list() splits.
    if cards := re.search(rb"sm_\d+( (sm|compute)_\d+)+\0", library):
        facts["sass"] = capabilities(re.findall(r"sm_(\d+)", cards[0].decode()))
        facts["ptx"] = capabilities(re.findall(r"compute_(\d+)", cards[0].decode()))
    return facts | {"nvidia": specifiers(required, CONTESTED)}


def _companion(index: Index, name: str, version: Version) -> Version | None:
    """The newest that requires exactly this release. Recent ones leave it open, and must be tried together."""
    date = min(wheel.date for wheel in index.wheels("torch", version))
    for candidate in reversed(index.versions(name)):
        wheels = index.wheels(name, candidate, index.matrix.default_platform)
        if wheels and wheels[-1].date[:4] >= date[:4] and _torch_of(index, wheels[-1]) == f"=={version}":
            return candidate
    return None


@cache
def _torch_of(index: Index, wheel: Wheel) -> SpecifierSet | None:
    with index.open(wheel) as archive:
        return specifiers(requirements(archive, wheel), ("torch",)).get("torch")
