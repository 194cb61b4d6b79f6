"""The environments that `make prove` installs."""

from dataclasses import dataclass

from envgen.facts.cards import capabilities_of
from envgen.facts.matrix import Matrix
from envgen.model.build import BuildSource
from envgen.model.versions import short

CONTROL = "control"
BUNDLED = "--pip torchvision --pip torchaudio"


@dataclass(frozen=True)
class Row:
    name: str
    gpu: str
    options: str = ""
    manifest: str = ""
    # Also try a driver that is too old. Under the simulated one, not every CUDA runtime gets as far as to refuse it.
    old_driver: bool = False


def rows(matrix: Matrix) -> list[Row]:
    return [*_tensorflow_series(matrix), *TENSORFLOW, *PYTORCH, *JAX, *TOGETHER, *WITHOUT_A_CARD]


def _tensorflow_series(matrix: Matrix) -> list[Row]:
    """The newest release of each series, on the newest of four cards for which it has native code."""
    found: dict[str, Row] = {}
    for build in matrix.builds("tensorflow"):
        if build.gpu:
            is_conda = build.source == BuildSource.CONDA
            cards = ["rtx5090"] if is_conda else ["h100", "rtx3080", "gtx1080"]
            gpu = next(card for card in cards if build.gpu.is_native(capabilities_of(matrix, card)[0]))
            name = short(build.version) + "-conda" * is_conda
            found.setdefault(name, Row(name, gpu, f"--tensorflow {build.version}"))
    return list(reversed(found.values()))


TENSORFLOW = [
    Row("2.2-py3.7", "gtx1050ti", "--tensorflow 2.2.0 --python 3.7"),
    Row("2.4-py3.6", "rtx3080", "--tensorflow 2.4 --python 3.6"),
    Row("2.5-py3.6", "rtx3080", "--tensorflow 2.5 --python 3.6"),
    Row("2.5-py3.7", "rtx3080", "--tensorflow 2.5 --python 3.7"),
    Row("2.6.0", "rtx3080", "--tensorflow 2.6.0"),
    Row("2.10-py3.7", "rtx3080", "--tensorflow 2.10 --python 3.7"),
    Row("kepler", "k80"),
    Row("ada", "rtx4090"),
    Row("driver-535", "a100", "--tensorflow latest --driver 535.104.05"),
    Row("tf1-ampere", "rtx3080", "--tf1"),
    Row("tf1-hopper", "h100", "--tf1"),
    # A team's own matrix entry is the only way to make envgen write a stack that it knows to be wrong.
    Row(CONTROL, "rtx3080", "--tensorflow 2.4", manifest='[matrix.tensorflow."2.4"]\ncuda = "11.2"\n'),
]
PYTORCH = [
    Row("torch-cuda10", "gtx1080", f"--torch 1.12 {BUNDLED}", old_driver=True),
    Row("torch-old-on-ampere", "rtx3080", "--torch 1.10"),
    Row("torch-cuda11", "rtx3080", f"--torch 1.13 {BUNDLED}"),
    Row("torch-cuda12.1", "h100", f"--torch 2.2 {BUNDLED}"),
    Row("torch-cuda12.4", "rtx4090", f"--torch 2.6 {BUNDLED}"),
    Row("torch-gtx1080", "gtx1080", f"--torch latest {BUNDLED}"),
    Row("torch-driver-550", "rtx3080", f"--torch latest --driver 550.54.14 {BUNDLED}", old_driver=True),
    Row("torch-cuda13.0", "a100", f"--torch 2.14 {BUNDLED}"),
    Row("torch-rtx5090", "rtx5090", f"--torch latest {BUNDLED}"),
]
JAX = [
    Row("jax-0.4.23", "rtx3080", "--jax 0.4.23"),
    Row("jax-0.4.35", "a100", "--jax 0.4.35"),
    Row("jax-cuda12", "h100", "--jax latest", old_driver=True),
    Row("jax-rtx5090", "rtx5090", "--jax latest", old_driver=True),
]
TOGETHER = [
    Row("tf2.10-torch1.13", "rtx3080", "--tensorflow 2.10 --torch 1.13"),
    Row("tf-torch", "h100", "--tensorflow latest --torch latest"),
    Row("tf-jax", "h100", "--tensorflow latest --jax latest"),
    Row("torch-jax", "rtx5090", "--torch latest --jax latest", old_driver=True),
]
WITHOUT_A_CARD = [
    Row("cpu", "none"),
    Row("cpu-tf1.15", "none", "--tensorflow 1.15"),
    Row("cpu-tf-latest", "none", "--tensorflow latest"),
    Row("cpu-torch", "none", "--torch latest"),
    Row("cpu-jax", "none", "--jax latest"),
]
