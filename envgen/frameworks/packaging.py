"""How other people's files get a framework, as far as its builds in the matrix do not say."""

from collections.abc import Mapping
from dataclasses import field

from packaging.version import Version

from envgen.facts.schema import AndCuda
from envgen.model.records import frozen


@frozen(kw_only=True)
class Packaging:
    """All names are as pip spells them, and may use * and ?."""

    # From pip.
    parts: tuple[str, ...] = ()  # Distributions that its main one installs, which are no second copy of it.
    core: str = ""  # A part without which it cannot be imported.
    plugins: tuple[str, ...] = ()  # Distributions that add the GPU code.
    large_parts: tuple[str, ...] = ()  # Others that come with a release, and change only with it.
    stubs: Mapping[str, Version] = field(default_factory=dict)  # Names that end in an empty release.
    cuda_extra: str = ""  # Adds NVIDIA's wheels to a build that has no CUDA of its own.
    cuda_extra_facts: AndCuda | None = None
    compiles_from: Version | None = None  # From this release on, any training needs ptxas and libdevice.

    # From conda.
    for_gpu: tuple[str, ...] = ()  # Packages that ask for the build with GPU code.
    for_cpu: tuple[str, ...] = ()
    switch: str = ""  # A package whose build string chooses between the two.
    channel: str = ""  # Its makers' own.
    cuda_selector: str = ""  # A package of that channel, whose version is the CUDA's.
    anaconda_cuda: Mapping[Version, Version] = field(default_factory=dict)  # By series, where it is not the wheel's.
    anaconda_cpu_only: tuple[Version, ...] = ()  # Series that have no GPU code on Windows, under any name.
