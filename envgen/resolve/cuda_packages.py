"""The packages that give an environment its CUDA, from conda or from NVIDIA's wheels."""

from dataclasses import field

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.model.build import BuildSource, Supplier
from envgen.model.packages import Line
from envgen.model.records import frozen
from envgen.model.stack import Choice
from envgen.model.versions import requirement_name, short


@frozen()
class CudaPackages:
    pins: list[str] = field(default_factory=list)  # conda's toolkit and cuDNN.
    conda: list[Line] = field(default_factory=list)
    pip: list[Line] = field(default_factory=list)


def uses_xla(choice: Choice) -> bool:
    return any(FRAMEWORKS[build.framework].uses_xla for build, _ in choice.gpu_builds())


def cuda_packages(matrix: Matrix, choice: Choice, platform: str) -> CudaPackages:
    if not (choice.cuda and choice.cudnn) or choice.supplier == Supplier.ITSELF:
        return CudaPackages()
    if choice.supplier == Supplier.CONDA:
        return _from_conda(matrix, choice, choice.cuda, choice.cudnn, platform)
    return CudaPackages(pip=_from_wheels(matrix, choice, choice.cuda, choice.cudnn))


def _from_conda(matrix: Matrix, choice: Choice, cuda: Version, cudnn: Version, platform: str) -> CudaPackages:
    family, package = matrix.families[cuda.major], matrix.cudnn_package(cudnn)
    # Held to their channel by its priority alone: with `channel::name=X.Y` in an environment's history, conda's solver
    # misreads that spec and fails on later installs.
    pins = [f"{family.pin}={short(cuda) if family.pin_is_minor else cuda}", f"cudnn={cudnn}"]
    support = list(package.packages.get(platform, ())) if package else []
    # conda's own builds depend on the libraries that they link to, but not on what XLA runs.
    if uses_xla(choice) or any(build.source != BuildSource.CONDA for build, _ in choice.gpu_builds()):
        support = [*family.packages, *support]
    pip = []
    if family.ptxas_wheel and uses_xla(choice):
        pip.append(Line(family.ptxas_wheel, f"ptxas and libdevice, which XLA needs and {family.pin} lacks"))
    return CudaPackages(pins, [Line(f"{matrix.defaults.channel}::{name}") for name in support], pip)


def _from_wheels(matrix: Matrix, choice: Choice, cuda: Version, cudnn: Version) -> list[Line]:
    family, toolkit = matrix.families[cuda.major], matrix.toolkit(cuda)
    lines = []
    # A build that brings no CUDA shares the other's, which may lack a few of the libraries that it opens.
    for build, gpu in choice.gpu_builds():
        if gpu.supplier == Supplier.CONDA:
            wheels = {requirement_name(text): text for text in (*family.wheels, *(toolkit.wheels if toolkit else ()))}
            own = (*choice.nvidia_wheels_of(build), family.ptxas_wheel)
            wheels |= {requirement_name(text): text for text in own if text}
            lines += [Line(text, f"for {build.title}") for text in wheels.values()]
    is_chosen = len(cudnn.release) > 1 and not any(gpu.is_fixed for _, gpu in choice.gpu_builds())
    if is_chosen:
        lines.append(Line(f"{family.cudnn_wheel}=={cudnn}.*", "the newest one may have dropped the card"))
    return lines
