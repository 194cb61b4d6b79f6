"""Which build of a framework conda takes for a listing. The matrix has few of them, so most are stood in for."""

import re
from dataclasses import replace
from enum import Enum, auto
from fnmatch import fnmatchcase

from packaging.version import Version

from envgen.diagnose.check.requested import (
    RequestedFramework,
    cpu_stand_in,
    cuda_in,
    cudnn_with,
    first_named,
    is_before_the_matrix,
    joined,
    nearest_gpu_build,
    packaging_of,
)
from envgen.facts.matrix import Matrix
from envgen.model.build import Build, BuildSource, GpuCode, Supplier
from envgen.model.codes import CheckCode, LogCode, StackCode
from envgen.model.stack import Target
from envgen.model.versions import is_conda_gpu_build, matches, minor, requirement_name, shown, without_patch
from envgen.sources.listing import Entry, Listing, evidence_of


class Channel(Enum):
    """Who has built the package."""

    COMMUNITY = auto()  # conda-forge, whose builds the matrix has.
    ANACONDA = auto()
    MAKERS = auto()
    UNKNOWN = auto()


def from_conda(
    matrix: Matrix, listing: Listing, framework: str, entries: list[Entry], target: Target
) -> RequestedFramework:
    return _CondaSearch(matrix, listing, framework, entries, target).run()


class _CondaSearch:
    def __init__(self, matrix: Matrix, listing: Listing, framework: str, entries: list[Entry], target: Target) -> None:
        self.matrix, self.listing, self.framework, self.target = matrix, listing, framework, target
        self.title, self.packaging = matrix.frameworks[framework].title, packaging_of(matrix, framework)
        self.platform = target.platform or matrix.default_platform
        # A package that only asks for a variant has a build string that says nothing.
        askers = (*self.packaging.for_gpu, *self.packaging.for_cpu)
        real = [entry for entry in entries if entry.name not in askers and entry.name != framework]
        real += [entry for entry in entries if entry.name == framework and not self.packaging.core]
        self.build_string = next((entry.build for entry in real if entry.build.strip("*")), "")
        main = min(entries, key=lambda entry: (not entry.version, entry.name != framework))
        self.entry = replace(joined(listing, main), evidence=evidence_of(main, *entries))
        self.requested = RequestedFramework(framework=framework, entry=self.entry)
        self.channel = self._channel(entries)
        self.version = self._version()
        cuda = first_named(listing, (self.packaging.cuda_selector, *matrix.foreign.cuda))
        cudnn = first_named(listing, matrix.foreign.cudnn)
        self.cuda = cuda.version if cuda and cuda.manager == "conda" else None
        self.cudnn = cudnn.version if cudnn and cudnn.manager == "conda" else None

    def run(self) -> RequestedFramework:
        requested = self.requested
        if not self.version:
            message = f"{self.title} is not pinned, so the result depends on the date of the install."
            requested.report(CheckCode.UNPINNED, "warning", message)
        if self.target.cpu_only or (cause := self._why_for_the_cpu()):
            self._for_the_cpu("" if self.target.cpu_only else cause)
        elif self.channel is Channel.UNKNOWN and not self.build_string:
            message = (
                f"{self.title} comes from the channel {self.entry.channel}, whose builds envgen does not know. "
                "Whether it has GPU code is undetermined."
            )
            requested.report(LogCode.UNDETERMINED, "warning", message)
            requested.cuda, requested.cudnn = self.cuda, self.cudnn
        else:
            self._for_the_gpu()
            if doubt := self._why_perhaps_for_the_cpu():
                requested.report(StackCode.CPU_BUILD, "warning", doubt)
        return requested

    def _channel(self, entries: list[Entry]) -> Channel:
        if named := next((entry.channel for entry in entries if entry.channel), ""):
            return self._builder(named)
        if self.packaging.channel and (self._lists(self.packaging.cuda_selector) or "_cudnn" in self.build_string):
            return Channel.MAKERS
        if self.build_string:
            return Channel.COMMUNITY if self.build_string.startswith(("cuda", "cpu")) else Channel.ANACONDA
        known = self._known_builders()
        if Channel.MAKERS in known:
            return Channel.MAKERS
        return known[0] if known else Channel.ANACONDA

    def _known_builders(self) -> list[Channel]:
        """A channel that envgen does not know is most likely there for other packages."""
        return [builder for builder in map(self._builder, self.listing.channels) if builder is not Channel.UNKNOWN]

    def _builder(self, channel: str) -> Channel:
        name = channel.rstrip("/").rpartition("/")[2]
        if self.matrix.defaults.channel in channel:
            return Channel.COMMUNITY
        if name == self.packaging.channel:
            return Channel.MAKERS
        # NVIDIA's channel has no framework, and `nodefaults` is no channel.
        is_anaconda = matches(channel, self.matrix.foreign.channels) and not name.startswith(("nvidia", "no"))
        return Channel.ANACONDA if is_anaconda and "nvidia" not in channel else Channel.UNKNOWN

    def _version(self) -> Version | None:
        """A series stands for its newest release."""
        pin = self.entry.version
        if not pin or len(pin.release) > 2:
            return pin
        builds = sorted(self.matrix.builds(self.framework), key=lambda build: not self._is_its_channels(build))
        return next((build.version for build in builds if self.entry.admits(build.version)), pin)

    def _is_its_channels(self, build: Build) -> bool:
        return build.source == BuildSource.CONDA and bool(build.gpu) and self.channel is Channel.COMMUNITY

    def _lists(self, *names: str) -> bool:
        return bool(self.listing.find(names, "conda"))

    # With GPU code or without.

    def _switch(self) -> str:
        return next((entry.build for entry in self.listing.find([self.packaging.switch], "conda")), "")

    def _asks_for_the_gpu(self) -> bool:
        return bool(self.build_string or self._switch() or self._lists(*self.packaging.for_gpu))

    def _why_for_the_cpu(self) -> str:
        """A sentence where it is certain, else empty."""
        if self.build_string:
            is_for_gpu = is_conda_gpu_build(self.build_string)
            return "" if is_for_gpu else f"conda's build {self.build_string} of {self.title} is for the CPU."
        if self._lists(*self.packaging.for_cpu) or (self._switch() and not is_conda_gpu_build(self._switch())):
            return f"This selects conda's build of {self.title} for the CPU."
        on_windows, series = bool(self.platform.wsl_guest), self.version and without_patch(self.version)
        if on_windows and self.channel is Channel.ANACONDA and series in self.packaging.anaconda_cpu_only:
            return f"On Windows, Anaconda has {self.title} {series} only for the CPU, under any name."
        if self._asks_for_the_gpu() or self.channel in (Channel.MAKERS, Channel.UNKNOWN):
            return ""
        if self.packaging.channel and self.cuda:  # Anaconda has built a few of its releases for the CUDA beside them.
            return ""
        if self.channel is Channel.ANACONDA or on_windows:
            return f"Nothing asks for a build with GPU code, so conda takes its build of {self.title} for the CPU."
        return ""

    def _why_perhaps_for_the_cpu(self) -> str:
        if self._asks_for_the_gpu():
            return ""
        if self.channel is Channel.COMMUNITY:
            return "conda-forge gives its GPU build only where a driver is present during the solve."
        first = next(iter(self._known_builders()), self.channel)
        if self.channel is Channel.MAKERS and (self.entry.channel or first is Channel.MAKERS) and self._fits_cuda():
            return ""
        return (
            f"conda takes a build of {self.title} for the CPU, without a word, unless the first channel that has the "
            "release has built it for the CUDA that is listed. Ask for the build string *cuda* to be sure."
        )

    def _fits_cuda(self) -> bool:
        """Whether its makers are known to have built the release for the CUDA that is listed."""
        if not (self.version and self.cuda):
            return False
        if is_before_the_matrix(self.matrix, self.framework, self.version):
            return True
        like = nearest_gpu_build(self.matrix, self.framework, self.version, self.cuda)
        return bool(like and like.gpu and minor(like.gpu.cuda) == minor(self.cuda))

    def _for_the_cpu(self, cause: str) -> None:
        requested = self.requested
        requested.cpu_cause = cause
        if self.version:
            requested.builds = [cpu_stand_in(self.matrix, self.framework, self.version, BuildSource.CONDA)]
        elif cause:
            requested.report(StackCode.CPU_BUILD, "error", f"{cause} It would train on the CPU.")
            requested.findings.reverse()

    # The build with GPU code.

    def _for_the_gpu(self) -> None:
        requested, made_for = self.requested, cuda_in(self.build_string)
        series = without_patch(self.version) if self.version else None
        if self.channel is Channel.ANACONDA and series and series in self.packaging.anaconda_cuda:
            made_for = self.packaging.anaconda_cuda[series]
            if not self.cuda or self.cuda.major != made_for.major:
                self.cuda, self.cudnn = None, None
        last = self.matrix.foreign.last_on_own_channel.get(self.framework)
        if self.channel is Channel.MAKERS and self.version and last and minor(self.version) > minor(last):
            message = (
                f"The channel {self.packaging.channel} ends with {self.title} {last}, and has no {shown(self.version)}."
            )
            requested.report(CheckCode.INDEX_MISSING, "error", message)
        build = self._from_the_matrix(made_for) or self._stand_in(made_for)
        requested.cuda = self.cuda or made_for or (build.gpu.cuda if build and build.gpu else None)
        if build and build.gpu:
            requested.builds, requested.cudnn = [build], self.cudnn or build.gpu.cudnn
            self._report_flaw(build)
            return
        if self.version:
            requested.report_unknown_release()
            if not requested.cuda and is_before_the_matrix(self.matrix, self.framework, self.version):
                oldest = self.matrix.gpu_wheels(self.framework)[-1].gpu
                requested.cuda = oldest.cuda if oldest else None
                requested.cuda_may_be_older = True
        requested.cudnn = self.cudnn or cudnn_with(self.matrix, requested.cuda)

    def _report_flaw(self, build: Build) -> None:
        """Such a package lacks the code for which alone envgen takes its release: that of cards no wheel serves."""
        flaw, wheel = build.flaw_of(self.build_string), self.matrix.gpu_wheel(self.framework, build.version)
        if flaw and wheel and wheel.gpu and not all(map(wheel.gpu.is_native, self.target.capabilities)):
            message = f"conda's build {self.build_string} of {build} is flawed: {flaw}."
            self.requested.report(StackCode.GPU_TOO_NEW, "error", message, f"Ask for the build {build.conda_build}")

    def _from_the_matrix(self, made_for: Version | None) -> Build | None:
        is_exact = self.build_string and not set("*?[^") & set(self.build_string)
        fitting = []
        for build in filter(self._is_its_channels, self.matrix.builds(self.framework)):
            if not build.gpu or build.version != self.version or self.platform.name not in build.pythons:
                continue
            if made_for and minor(made_for) != minor(build.gpu.cuda) and len(made_for.release) > 1:
                continue
            if not made_for and self.cuda and (self.cuda.major != build.gpu.cuda.major or self.cuda < build.gpu.cuda):
                continue
            if not is_exact:
                fitting.append(build)
            elif fnmatchcase(self.build_string, build.conda_build):
                # One release has been built many times, and this very build was solved with what is listed.
                fitting.append(replace(build, gpu=self._with_listed_cudnn(build.gpu), pythons=self._pythons(build)))
        return max(fitting, key=lambda build: build.gpu.cuda if build.gpu else build.version, default=None)

    def _stand_in(self, made_for: Version | None) -> Build | None:
        """conda's build of a release holds code for much the same cards as the wheel for the same CUDA."""
        if not self.version:
            return None
        like = nearest_gpu_build(self.matrix, self.framework, self.version, made_for or self.cuda or self._open_cuda())
        if not (like and like.gpu):
            return None
        cuda = made_for or like.gpu.cuda
        if not made_for and self.cuda and (self.listing.is_export or self.cuda.major == cuda.major):
            cuda = self.cuda
        if not made_for:
            self.requested.doubts.add(StackCode.CUDA_VERSION_MISMATCH)
        cudnn = like.gpu.cudnn if cuda.major == like.gpu.cuda.major else cudnn_with(self.matrix, cuda) or like.gpu.cudnn
        gpu = replace(like.gpu, cuda=cuda, cudnn=cudnn, supplier=Supplier.CONDA, floats=False, rpath=True)
        # conda states its own requirements, but the other half of a framework must match wherever it comes from.
        halves = [text for text in like.requirements if requirement_name(text) in self.matrix.packages.other_halves]
        return replace(
            like,
            source=BuildSource.CONDA,
            gpu=self._with_listed_cudnn(gpu),
            pythons=self._pythons(like),
            glibc=None,
            requirements=tuple(halves),
            python_requirements={},
            nvidia=(),
            pins=(),
        )

    def _open_cuda(self) -> Version | None:
        """The makers build a release for several CUDAs. Where no line chooses one, conda prefers the newest."""
        if self.channel is not Channel.MAKERS:
            return None
        builds = [build for build in self.matrix.builds(self.framework) if build.version == self.version]
        return max(
            (build.gpu.cuda for build in builds if build.gpu and build.source != BuildSource.CONDA), default=None
        )

    def _with_listed_cudnn(self, gpu: GpuCode) -> GpuCode:
        is_vouched_for = self.listing.is_export or self.channel is Channel.MAKERS  # The makers link theirs in.
        if self.cudnn and (is_vouched_for or self.cudnn.major == gpu.cudnn.major):
            return replace(gpu, cudnn=self.cudnn)
        return gpu

    def _pythons(self, like: Build) -> dict[str, tuple[Version, ...]]:
        """The Python that the build string names. Else those of the wheel, and in doubt the next one."""
        if named := re.search(r"py(\d)\.?(\d\d?)(?!\d)", self.build_string):
            return dict.fromkeys(like.pythons, (Version(f"{named[1]}.{named[2]}"),))
        python, newest = self.listing.python, like.pythons_on(self.platform.name)[-1]
        if python and (python < newest or minor(python) == (newest.major, newest.minor + 1)):
            self.requested.doubts.add(StackCode.PYTHON_UNSUPPORTED)
        return dict(like.pythons)
