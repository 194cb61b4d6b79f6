"""The tables of matrix.toml, which explains them. Those of the frameworks' releases are in builds.py."""

from dataclasses import field

from packaging.version import Version

from envgen.model.records import table
from envgen.model.tables import KEY, REST
from envgen.model.versions import Driver


@table
class Defaults:
    framework: str
    platform: str
    channel: str
    glibc: Version
    pip_for_relative_wheels: Version
    last_python_with_setuptools: Version
    newest_python: Version
    python_settles_days: int
    releases: dict[str, Version] = field(metadata=REST)  # By framework.


@table
class FrameworkFacts:
    name: str = field(metadata=KEY)
    title: str
    short: str
    aliases: tuple[str, ...] = ()
    bundled: tuple[str, ...] = ()
    stable_from: dict[str, Version] = field(default_factory=dict)
    same_cuda_minor: dict[str, Version] = field(default_factory=dict)
    first_on_conda: dict[str, Version] = field(default_factory=dict)
    required_by: tuple[str, ...] = ()
    fragile: tuple[str, ...] = ()
    incidental_to: tuple[str, ...] = ()
    index: str = ""
    index_unproven: str = ""


@table
class Architecture:
    name: str = field(metadata=KEY)
    examples: str = ""
    capabilities: dict[Version, Version]
    last_cuda: Version | None = None
    first_cudnn: Version | None = None
    listed_cudnn: Version | None = None
    last_cudnn: Version | None = None
    first_driver: dict[Version, dict[str, Driver]] = field(default_factory=dict)
    last_driver: Driver | None = None
    tensor_cores: tuple[str, ...] = ()
    without_tensor_cores: tuple[str, ...] = ()
    jit_warning: str = ""

    @property
    def title(self) -> str:
        return self.name.capitalize()


@table
class Arm:
    platform: str
    names: tuple[str, ...]
    capabilities: tuple[Version, ...]
    jetson_names: tuple[str, ...]
    jetson_advice: str


@table
class Family:
    floor: dict[str, Driver] = field(default_factory=dict)
    pin: str
    pin_is_minor: bool = False
    packages: tuple[str, ...] = ()
    ptxas_wheel: str = ""
    preload: tuple[str, ...] = ()
    xla: str = ""
    wheels: tuple[str, ...] = ()
    cudnn_wheel: str = ""
    wheel_xla: str = ""


@table
class Toolkit:
    name: Version = field(metadata=KEY)
    version: Version
    driver: dict[str, Driver]
    glibc: Version | None = None
    on_request: str = ""
    superseded_by: Version | None = None
    wheels: tuple[str, ...] = ()

    @property
    def versions(self) -> tuple[Version, ...]:
        return (self.version,)


@table
class Cudnn:
    name: Version = field(metadata=KEY)
    versions: tuple[Version, ...]
    cuda: tuple[Version, ...]
    packages: dict[str, tuple[str, ...]] = field(default_factory=dict)
    glibc: Version | None = None
    on_request: str = ""


@table
class Reach:
    older: int = 0
    newer: int = 0


@table
class Packages:
    need_plain_name: tuple[str, ...]
    other_halves: dict[str, str]
    shared_with_conda: tuple[str, ...]
    always_from_conda: tuple[str, ...]
    never_limited: tuple[str, ...]
    wheels_only: tuple[str, ...]
    pip_names: dict[str, str]
    names: dict[str, tuple[str, ...]] = field(metadata=REST)  # By framework.


@table
class AndCuda:
    first: Version
    unresolvable: dict[Version, tuple[Version, ...]]
    incomplete: tuple[Version, ...]
    floating_cudnn: Version


@table
class Foreign:
    empty_gpu_package: Version
    uninspected: tuple[str, ...]
    anaconda_cuda: dict[Version, Version]
    anaconda_windows_cpu: tuple[Version, ...]
    last_on_own_channel: dict[str, Version]
    unbound: dict[str, Version]
    last_multi_backend_keras: Version
    xla_by_default: Version
    buggy_ptxas: tuple[str, ...]
    cuda: tuple[str, ...]
    cudnn: tuple[str, ...]
    gpu_stack: tuple[str, ...]
    other_gpu_libraries: tuple[str, ...]
    tensorflow_parts: tuple[str, ...]
    tensorflow_dependencies: tuple[str, ...]
    system: tuple[str, ...]
    channels: tuple[str, ...]
    only_on: dict[str, tuple[str, ...]]
    and_cuda: AndCuda
