"""Whether a listing installs the CUDA that a wheel opens, and in a place where the wheel looks."""

from collections.abc import Iterator
from dataclasses import replace

from envgen.diagnose.check.requested import RequestedFramework, has_an_image_with_cuda, packaging_of
from envgen.diagnose.check.resolution import Resolution
from envgen.facts.matrix import Matrix
from envgen.facts.schema import AndCuda
from envgen.model import wheel
from envgen.model.build import Build, BuildSource, GpuCode, Supplier
from envgen.model.codes import CheckCode, StackCode, VerifyCode
from envgen.model.findings import Finding, Severity
from envgen.model.stack import Target
from envgen.model.versions import minor, short
from envgen.rules.cuda import ON_THE_CPU
from envgen.sources.listing import Listing, evidence_of

NOT_FOUND = StackCode.CUDA_LIBRARIES_NOT_FOUND


def library_findings(matrix: Matrix, listing: Listing, resolution: Resolution, target: Target) -> Iterator[Finding]:
    for requested in resolution.frameworks:
        build = resolution.stack.build_of(requested.framework)
        if not (build and build.gpu) or build.source == BuildSource.CONDA or target.platform_name not in build.pythons:
            continue
        evidence = evidence_of(requested.entry, resolution.cuda, resolution.cudnn)
        for finding in _LibraryCheck(matrix, listing, resolution, requested, build, build.gpu).findings(target):
            yield replace(finding, evidence=evidence, about=(build.framework,))


class _LibraryCheck:
    def __init__(
        self,
        matrix: Matrix,
        listing: Listing,
        resolution: Resolution,
        requested: RequestedFramework,
        build: Build,
        gpu: GpuCode,
    ) -> None:
        self.matrix, self.listing, self.resolution, self.build, self.gpu = matrix, listing, resolution, build, gpu
        self.extras, self.packaging = requested.entry.extras, packaging_of(matrix, build.framework)
        self.has_runtime = bool(listing.find([wheel.DISTRIBUTION]))
        self.from_wheels = bool(resolution.cuda and resolution.cuda.manager == "pip")

    def findings(self, target: Target) -> Iterator[Finding]:
        extra = self.packaging.cuda_extra_facts
        knows_the_wheels = extra and self.build.version >= extra.first
        if extra and knows_the_wheels and (self.gpu.supplier == Supplier.WHEELS or self.from_wheels):
            yield from self._with_the_extra(extra)
        elif self.gpu.supplier == Supplier.CONDA or self._is_a_bare_plugin():
            yield from self._from_elsewhere(target)

    def _is_a_bare_plugin(self) -> bool:
        """GPU code that could have NVIDIA's wheels, in a listing that asks for none of them."""
        return self.gpu.floats and not (self.resolution.cuda or self.resolution.cudnn or self._extra_brings_wheels())

    def _extra_brings_wheels(self) -> bool:
        plugins = self.listing.find(self.packaging.plugins)
        extras = [*self.extras, *(extra for plugin in plugins for extra in plugin.extras)]
        return any("cuda" in extra and "local" not in extra for extra in extras)

    def _with_the_extra(self, facts: AndCuda) -> Iterator[Finding]:
        build, python = self.build, self.listing.python
        name = f"{build.framework}[{self.packaging.cuda_extra}] {build.version}"
        is_asked = self.packaging.cuda_extra in self.extras
        broken = [minor(one) for one in facts.unresolvable.get(build.version, ())] if is_asked else []
        pythons = [python] if python else build.pythons_on(None)
        if hit := [one for one in pythons if minor(one) in broken]:
            message = (
                f"{name} cannot be installed on Python {short(hit[-1])}: "
                "the TensorRT packages that it pins are not on the index."
            )
            yield Finding(CheckCode.AND_CUDA_UNRESOLVABLE, "error" if len(hit) == len(pythons) else "warning", message)
        if build.version in facts.incomplete and not (self.has_runtime or self.listing.by_envgen):
            message = f"{name} installs NVIDIA's libraries, but does not find all of them. {ON_THE_CPU}"
            yield Finding(NOT_FOUND, "warning" if self.listing.library_path else "error", message)

    def _from_elsewhere(self, target: Target) -> Iterator[Finding]:
        cuda, cudnn, gpu = self.resolution.cuda, self.resolution.cudnn, self.gpu
        if has_an_image_with_cuda(self.listing) or (
            self.has_runtime and self.resolution.stack.supplier == Supplier.WHEELS
        ):
            return
        # A list of pip packages cannot hold CUDA, so its user may well have one on the system.
        severity: Severity = "error" if self.listing.find(["*"], "conda") and not self._is_partial() else "warning"
        otherwise = f"Unless the system has it, {self.build} would skip the GPU and train on the CPU."
        if not cuda:
            message = f"Nothing here installs CUDA {gpu.cuda} and cuDNN {gpu.cudnn}{self._for_whom()}. {otherwise}"
            yield Finding(NOT_FOUND, severity, message)
        elif not cudnn:
            yield Finding(StackCode.CUDNN_MISSING, severity, f"Nothing here installs cuDNN {gpu.cudnn}. {otherwise}")
        elif not self.has_runtime:
            yield from self._without_help(target, "pip" if "pip" in (cuda.manager, cudnn.manager) else "conda")

    def _is_partial(self) -> bool:
        """Only a Python, or a README's words, are from conda's side. That is no whole environment."""
        return self.listing.kind == "requirements"

    def _for_whom(self) -> str:
        facts = self.packaging.cuda_extra_facts
        if facts and self.packaging.cuda_extra in self.extras:
            return f": the {self.packaging.cuda_extra} extra exists only from {facts.first}"
        return f" for {self.build.title}" if len(self.resolution.stack.builds) > 1 else ""

    def _without_help(self, target: Target, manager: str) -> Iterator[Finding]:
        compiles_from = self.packaging.compiles_from
        # Where cuDNN has no parts to preload, activation puts conda's libraries on PATH.
        needs_a_path = self.matrix.cuda_platform(target).cudnn_part and not self.gpu.rpath
        if manager == "pip" or needs_a_path:
            yield self._not_on_the_path(manager)
        elif compiles_from and self.build.version >= compiles_from and not self.listing.find(["*nvcc*"]):
            message = "Nothing here installs ptxas and libdevice, which training needs."
            yield Finding(VerifyCode.LIBDEVICE_MISSING, "warning", message)

    def _not_on_the_path(self, manager: str) -> Finding:
        listing = self.listing
        cause = (
            f"The libraries are installed, but {self.build} does not look where {manager} puts them, "
            "so it would train on the CPU."
        )
        if listing.by_envgen and listing.kind == "lock":
            message = "This lock cannot hold the runtime wheel, so install it with `envgen install`."
            return Finding(NOT_FOUND, "note", message)
        if listing.library_path and "$" in listing.library_path:
            return Finding(NOT_FOUND, "error", f"{cause} conda does not expand the $ in `variables:`.")
        if listing.library_path:
            message = "CUDA is found only where LD_LIBRARY_PATH is right, and that breaks programs such as ssh."
            return Finding(NOT_FOUND, "warning", message)
        return Finding(NOT_FOUND, "error", cause)
