"""TensorFlow. Its wheels bring no CUDA, and several distributions hold the same files."""

from collections.abc import Collection, Mapping
from typing import ClassVar

from packaging.version import Version

from envgen.facts.companions import companion_requirements
from envgen.facts.matrix import Matrix
from envgen.frameworks.base import Framework, Move, Packaging
from envgen.model.build import Build
from envgen.model.codes import StackCode
from envgen.model.packages import Line
from envgen.model.stack import Stack

TF1 = "tf1"
KERAS_2 = "tf-keras"
SLIM = "tf-slim>=1.1"  # Earlier ones import tf.contrib themselves.


class TensorFlow(Framework):
    name = "tensorflow"
    help = "TensorFlow, the default framework. X.Y means its newest patch that fits."
    uses_xla = True
    mixed_precision = 'tf.keras.mixed_precision.set_global_policy("mixed_float16")'
    switches: ClassVar[Mapping[str, str]] = {TF1: "Run TensorFlow 1 code unedited on TensorFlow 2, as tf.compat.v1."}
    duplicate_code = StackCode.DUPLICATE_TENSORFLOW

    def distribution(self, matrix: Matrix, build: Build, extras: Collection[str]) -> str:
        # Where two names hold one build they overwrite each other, so take the one that an extra would bring anyway.
        wants_plain_name = any(name in extras for name in (self.name, *matrix.packages.need_plain_name))
        if wants_plain_name and self.name in build.distributions:
            return self.name
        return build.distributions[0]

    def objection_to(self, matrix: Matrix, build: Build, extra: str) -> str:
        if build.gpu and extra in matrix.packages.need_plain_name and self.name not in build.distributions:
            second = f"it requires the package {self.name}, whose {build.version} has no GPU code"
            return f"{second} and would replace this one."
        return ""

    def packaging(self, matrix: Matrix) -> Packaging:
        foreign = matrix.foreign
        return Packaging(
            parts=("tensorflow-intel", "tensorflow-macos", "tensorflow-cpu-aws"),
            stubs={"tensorflow-gpu": foreign.empty_gpu_package},
            cuda_extra="and-cuda",
            cuda_extra_facts=foreign.and_cuda,
            compiles_from=foreign.xla_by_default,
            for_gpu=("tensorflow-gpu", "keras-gpu"),
            for_cpu=("tensorflow-cpu", "tensorflow-mkl"),
            switch="-tflow-select",
            anaconda_cuda=foreign.anaconda_cuda,
            anaconda_cpu_only=foreign.anaconda_windows_cpu,
        )

    def variables(self, build: Build, stack: Stack, switches: Collection[str]) -> dict[str, str]:
        variables = {}
        if build.gpu:
            # Otherwise it takes all of the card's memory at once, and cuDNN then finds none to start in.
            variables["TF_FORCE_GPU_ALLOW_GROWTH"] = "true"
        if TF1 in switches and _has_keras_3(build):
            variables["TF_USE_LEGACY_KERAS"] = "1"
        return variables

    def packages_for(self, matrix: Matrix, build: Build, switches: Collection[str]) -> list[Line]:
        if not self.runtime_modules(build, switches):
            return []
        lines = [Line(SLIM, "the layers of tf.contrib")]
        if _has_keras_3(build):
            reason = "tf.layers and tf.nn.rnn_cell need Keras 2"
            lines += [Line(text, reason) for text in companion_requirements(matrix, KERAS_2, build)]
        return lines

    def runtime_modules(self, build: Build, switches: Collection[str]) -> list[str]:
        return [TF1] if TF1 in switches and build.version.major > 1 else []

    def on_moving(self, wanted: Version, offered: Version) -> Move | None:
        if wanted.major > 1 or offered.major == 1:
            return None
        remark = (
            f"With --{TF1}, most code for TensorFlow 1 runs unedited on {offered} as tf.compat.v1, and so do the "
            "common parts of tf.contrib. `envgen make --from DIR` lists a project's names that have no match."
        )
        return Move(remark, (TF1,))

    def compiles_by_default(self, matrix: Matrix, version: Version | None) -> bool:
        return not version or version >= matrix.foreign.xla_by_default

    def finds_compiler_wheel(self, matrix: Matrix, version: Version) -> bool:
        return version >= matrix.foreign.and_cuda.first


def _has_keras_3(build: Build) -> bool:
    """From Keras 3 on, TensorFlow no longer ties Keras to its own series. conda's builds are all that new."""
    bound = build.bounds().get("keras")
    return bound.startswith(">=3") if bound else bool(build.conda_build)
