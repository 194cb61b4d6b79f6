"""Which builds of a framework pip may take for a listing."""

import re
from collections.abc import Iterator
from dataclasses import replace

from packaging.version import Version

from envgen.diagnose.check.requested import (
    RequestedFramework,
    cpu_stand_in,
    cuda_in,
    cudnn_with,
    is_before_the_matrix,
    nearest_gpu_build,
    packaging_of,
)
from envgen.facts.matrix import Matrix
from envgen.model.build import Build, BuildSource, GpuCode, Supplier
from envgen.model.codes import CheckCode, LogCode, RequestCode
from envgen.model.platform import Platform
from envgen.model.stack import Target
from envgen.model.versions import minor
from envgen.resolve.candidates import label_of_build
from envgen.sources.listing import Address, Entry, Listing

_LABEL_IN_ADDRESS = re.compile(r"/(cu\d{2,3}|cpu|rocm[\d.]+)(?=/|$)")


def from_pip(matrix: Matrix, listing: Listing, framework: str, entry: Entry, target: Target) -> RequestedFramework:
    return _PipSearch(matrix, listing, RequestedFramework(framework=framework, entry=entry), target).run()


class _PipSearch:
    def __init__(self, matrix: Matrix, listing: Listing, requested: RequestedFramework, target: Target) -> None:
        self.matrix, self.listing, self.requested, self.target = matrix, listing, requested, target
        self.entry, self.framework = requested.entry, requested.framework
        self.platform: Platform = target.platform or matrix.default_platform
        self.facts, self.packaging = matrix.frameworks[self.framework], packaging_of(matrix, self.framework)
        self.wheels = [build for build in matrix.builds(self.framework) if build.source != BuildSource.CONDA]
        self.pin = self.entry.version
        self.label = (self.pin.local if self.pin else None) or ""
        self.addresses = [one for one in listing.addresses if one.kind in ("index", "page of links")]
        self.has_plugins = bool(self.packaging.plugins)
        self.plugin_words = self._plugin_words()

    def run(self) -> RequestedFramework:
        requested = self.requested
        if self.entry.url and not self.pin:
            message = f"{self.entry.name} comes from an address, and envgen cannot tell which build is behind it."
            requested.report(LogCode.UNDETERMINED, "warning", message)
        elif self.entry.name in self.matrix.foreign.uninspected:
            message = f"envgen could not inspect {self.entry.name}, so it cannot tell which cards that runs on."
            requested.report(LogCode.UNDETERMINED, "warning", message, "After you install it, run: envgen verify")
        elif not self._takes_the_stub():
            self._look_for_its_index()
            requested.builds = [self._with_cuda_extra(build) for build in self._admitted()]
            if not requested.builds:
                self._stand_in()
            requested.cpu_cause = self._cpu_cause()
        return requested

    def _plugin_words(self) -> str:
        """Whatever asks for the GPU code of a framework that has it in a plugin, such as `cuda12`. Else empty."""
        parts = self.listing.find([self.framework, *self.packaging.parts], "pip")
        words = [plugin.name for plugin in self.listing.find(self.packaging.plugins)]
        for part in parts:
            words += [*sorted(part.extras), (part.version and part.version.local) or ""]
        return " ".join(word for word in words if "cuda" in word)

    def _takes_the_stub(self) -> bool:
        empty, python = self.packaging.stubs.get(self.entry.name), self.listing.python
        if not empty or self.entry.stated or not (self.entry.admits(empty) or (self.pin and self.pin > empty)):
            return False
        # The empty release refuses the Pythons that the last real one had dropped.
        last_real = next(build for build in self.wheels if self.entry.name in build.distributions)
        if python and minor(python) < minor(last_real.pythons_on(None)[0]):
            return False
        asked = f"{self.entry.name}{self.entry.specifier}"
        message = f"{asked} takes {empty}, an empty package that fails to install. The name was given up."
        self.requested.report(CheckCode.TENSORFLOW_GPU_STUB, "error", message)
        return True

    # The framework's own index.

    def _look_for_its_index(self) -> None:
        is_asked_of_an_index = self.listing.kind not in ("installed", "lock") and not self.entry.url
        if self.label and is_asked_of_an_index and not any(map(self._may_have_label, self.addresses)):
            message = f"PyPI has no +{self.label} build of {self.entry.name}, and no index that is listed has it."
            fix = f"Add the line: --extra-index-url {self.facts.index}/{self.label}" if self.facts.index else ""
            self.requested.report(CheckCode.INDEX_MISSING, "error", message, fix)
        elif self.facts.index and not self.label and (page := next(filter(self._has_all_labels, self.addresses), None)):
            message = (
                f"{page.value} lists several builds of each release, and pip takes the one whose label sorts last. "
                "envgen has judged PyPI's."
            )
            self.requested.report(LogCode.UNDETERMINED, "warning", message, "Name the build, as in ==VERSION+LABEL.")

    def _may_have_label(self, address: Address) -> bool:
        label = _label_of(address)
        return label == self.label if label else "pypi" not in address.value

    def _has_all_labels(self, address: Address) -> bool:
        is_of_extensions = re.search(rf"{self.framework}-?\d", address.value)  # It names the release that they are for.
        is_its_page = address.kind == "page of links" and self.framework in address.value and not is_of_extensions
        return is_its_page and not _label_of(address)

    def _labels(self) -> list[str]:
        """The local labels that pip can see, the one that it prefers first. PyPI's builds have the empty one."""
        if label := self._label_of_stated_cuda():
            return [label, ""]
        if self.label or self.listing.kind in ("installed", "lock") or not self.facts.index:
            return [self.label]
        labelled = [address for address in self.addresses if _label_of(address)]
        labels = sorted({_label_of(address) for address in labelled}, reverse=True)
        replaces_pypi = any(one.kind == "index" and "--extra-index-url" not in one.evidence.text for one in labelled)
        return labels if replaces_pypi and len(labelled) == len(self.addresses) else [*labels, ""]

    def _label_of_stated_cuda(self) -> str:
        """An image or a README that says "1.9, CUDA 11.1" means the build for that CUDA, wherever it is from."""
        cuda = next((entry.version for entry in self.listing.find(self.matrix.foreign.cuda) if entry.version), None)
        if not (self.entry.stated and self.facts.index and cuda):
            return ""
        distances = {
            build.local: abs(build.gpu.cuda.minor - cuda.minor)
            for build in self.wheels
            if build.gpu and build.gpu.cuda.major == cuda.major and self.entry.admits(build.version)
        }
        return min(sorted(distances), key=distances.__getitem__, default="")

    # The builds that the matrix has.

    def _admitted(self) -> list[Build]:
        """One build of each release, the newest first. Releases that the platform lacks come last."""
        labels = self._labels()
        releases: dict[Version, list[Build]] = {}
        for build in [*self.wheels, *self._labelled_twins(labels)]:
            if build.local in labels and self.entry.admits(Version(build.full_version)) and self._is_meant(build):
                releases.setdefault(build.version, []).append(build)
        chosen = [self._for_the_platform(builds, labels) for builds in releases.values()]
        return sorted(chosen, key=lambda build: not self._is_offered(build))

    def _labelled_twins(self, labels: list[str]) -> Iterator[Build]:
        """A framework's index also has each of PyPI's builds, under the label of its CUDA."""
        if not self.facts.index or self.platform.macos:
            return
        for build in self.wheels:
            if build.source == BuildSource.PYPI and label_of_build(build) in labels:
                yield replace(build, local=label_of_build(build))

    def _is_meant(self, build: Build) -> bool:
        if self.has_plugins:
            cuda = cuda_in(self.plugin_words)
            if not build.gpu:
                return not self.plugin_words
            return bool(self.plugin_words) and (not cuda or cuda.major == build.gpu.cuda.major)
        if self.entry.stated or self.entry.imported:  # No line says under which name.
            return bool(build.gpu) or self.target.cpu_only or self.platform.name in build.pythons
        if self.entry.name in self.packaging.parts:
            return not build.gpu
        # Where it has no GPU code on a platform, the name for the CPU and the plain name hold the same build.
        is_alias = self.entry.name in self.facts.aliases and self.framework in build.distributions
        is_cpu_name = self.entry.name in self.packaging.for_cpu
        return self.entry.name in build.distributions or (is_cpu_name and is_alias and not build.gpu)

    def _for_the_platform(self, builds: list[Build], labels: list[str]) -> Build:
        def preference(build: Build) -> tuple[bool, int, bool, Version]:
            cuda = build.gpu.cuda if build.gpu else Version("0")
            return self.platform.name not in build.pythons, labels.index(build.local), not build.gpu, cuda

        best = min(builds, key=preference)
        if best.local and self.platform.has_cuda and self.platform.name not in best.pythons:
            # The matrix has only the builds that `make` uses, and the index has more.
            if self.label:
                self.requested.report_unknown_release()
            return replace(best, pythons={self.platform.name: best.pythons_on(None)}, gpu=self._on_this_platform(best))
        if best.gpu or self.target.cpu_only or not self.platform.wsl_guest:
            return best
        # Where no build of the release uses a card on Windows, the rules explain that by the one for WSL2.
        same_release = [build for build in self.wheels if build.version == best.version and build.gpu]
        if any(self.platform.name in build.pythons for build in same_release):
            return best
        return next((build for build in builds if build.gpu), best)

    def _on_this_platform(self, build: Build) -> GpuCode | None:
        """Builds for Arm have code for other cards."""
        twins = [one.gpu for one in self.wheels if one.gpu and self.platform.name in one.pythons]
        if build.gpu and self.platform.cuda_like and twins[0].cuda.major == build.gpu.cuda.major:
            return replace(build.gpu, sass=twins[0].sass)
        return build.gpu

    def _is_offered(self, build: Build) -> bool:
        return self.platform.name in build.pythons or self.platform.wsl_guest in build.pythons

    def _with_cuda_extra(self, build: Build) -> Build:
        """A build that has no CUDA of its own asks for NVIDIA's wheels only through its extra."""
        gpu, facts = build.gpu, self.packaging.cuda_extra_facts
        if not (gpu and facts):
            return build
        if self.packaging.cuda_extra not in self.entry.extras or build.version < facts.first:
            return replace(build, nvidia=())
        floats = build.version >= facts.floating_cudnn
        return replace(build, gpu=replace(gpu, supplier=Supplier.WHEELS, floats=floats))

    # The builds that it lacks.

    def _stand_in(self) -> None:
        requested, pin = self.requested, self.pin
        label = self._labels()[0]
        if pin and not label and self._was_never_released(pin):
            requested.report(RequestCode.UNKNOWN_VERSION, "error", f"There is no release of {self.entry.name} {pin}.")
            return
        if not pin or (self.entry.name not in (self.framework, *self.facts.aliases, *self.packaging.parts)):
            requested.report_unknown_release()
            return
        version = Version(pin.base_version)
        if self._is_for_the_cpu(version, label):
            requested.builds = [cpu_stand_in(self.matrix, self.framework, version, BuildSource.PYPI)]
            return
        if self.has_plugins and not self.addresses and self._is_before_the_plugin(version):
            message = f"PyPI has no GPU code for {self.facts.title} {version}, and no other index is listed."
            requested.report(CheckCode.INDEX_MISSING, "error", message)
            return
        requested.report_unknown_release()
        cuda = cuda_in(label or self.plugin_words)
        like = nearest_gpu_build(self.matrix, self.framework, version, cuda)
        if like and like.gpu and (not cuda or cuda.major == like.gpu.cuda.major):
            gpu = replace(like.gpu, cuda=cuda) if cuda and like.gpu.is_fixed else like.gpu
            requested.builds = [self._with_cuda_extra(replace(like, gpu=gpu, local=label))]
            return
        if not cuda and is_before_the_matrix(self.matrix, self.framework, version):
            oldest = self.matrix.gpu_wheels(self.framework)[-1].gpu
            cuda = oldest.cuda if oldest and not self.has_plugins else None
            requested.cuda_may_be_older = True
        requested.cuda, requested.cudnn = cuda, cudnn_with(self.matrix, cuda)

    def _was_never_released(self, pin: Version) -> bool:
        """The matrix has every release of a series that it follows from the start, and that has ended."""
        versions = {build.version for build in self.wheels}
        series = {version for version in versions if minor(version) == minor(pin)}
        is_whole = bool(series) and min(series).micro == 0 and max(series) < max(versions)
        is_final = not (pin.is_prerelease or pin.is_postrelease or pin.local)
        is_known = any(map(self.entry.admits, series))
        return is_whole and is_final and not is_known and self.listing.kind != "installed" and not self.entry.stated

    def _is_before_the_plugin(self, version: Version) -> bool:
        is_instruction = self.listing.kind not in ("installed", "lock")
        return is_instruction and version < self.matrix.gpu_wheels(self.framework)[-1].version

    def _is_for_the_cpu(self, version: Version, label: str) -> bool:
        if self.has_plugins:
            return not self.plugin_words
        if label:
            return not cuda_in(label)
        if self.entry.name in (*self.packaging.for_cpu, *self.packaging.parts):
            return True
        if self.entry.stated or not is_before_the_matrix(self.matrix, self.framework, version):
            return False
        # Before the matrix, the name is taken to be what it was at the matrix's start.
        oldest = self.matrix.gpu_wheels(self.framework)[-1]
        return self.entry.name != oldest.distributions[0] or self.platform.name not in oldest.pythons

    def _cpu_cause(self) -> str:
        name, label = self.entry.name, self._labels()[0]
        if self.has_plugins:
            return f"Nothing asks for the plugin that has the GPU code, as {self._with_plugin()} would."
        if label:
            return f"This takes the +{label} build of {name}."
        if self.facts.index:
            return f"PyPI's {name} for {self.platform} has no CUDA. That comes from {self.facts.index}."
        return f"pip's {name} of this release is built for the CPU."

    def _with_plugin(self) -> str:
        extras = sorted({build.extra for build in self.wheels if build.gpu})
        return f"{self.framework}[{extras[0]}]"


def _label_of(address: Address) -> str:
    """The `cu118` of an address such as https://example.org/whl/cu118."""
    found = _LABEL_IN_ADDRESS.search(address.value)
    return found[1] if found else ""
