"""What a listing shows of one framework, and builds to stand in for those that the matrix does not have."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.frameworks.base import Packaging
from envgen.model.build import Build, BuildSource
from envgen.model.codes import Code, RequestCode
from envgen.model.findings import Finding, Severity
from envgen.model.specs import can_meet
from envgen.model.versions import matches, minor
from envgen.sources.listing import Entry, Listing, evidence_of, joint_specifier

_WITH_CUDA = ("*cuda*", "*gpu*", "*nvidia*", "pytorch/pytorch*")


@dataclass(kw_only=True)
class RequestedFramework:
    """One framework in a listing."""

    framework: str
    entry: Entry  # The line that decides which build it is.
    builds: list[Build] = field(default_factory=list)  # What the line admits, in the installer's order.
    # The CUDA that comes with it, where a build does not say.
    cuda: Version | None = None
    cudnn: Version | None = None
    cuda_may_be_older: bool = False  # It is from before the matrix, and `cuda` is that of the matrix's first release.
    cpu_cause: str = ""  # A sentence on why the build has no GPU code.
    doubts: set[Code] = field(default_factory=set)  # Errors that a stand-in cannot vouch for.
    findings: list[Finding] = field(default_factory=list)

    def report(self, code: Code, severity: Severity, message: str, fix: str = "") -> None:
        self.findings.append(Finding(code, severity, message, fix, self.entry.evidence, about=(self.framework,)))

    def report_unknown_release(self) -> None:
        entry = self.entry
        message = f"{entry.name}{entry.specifier} is outside envgen's matrix, so only part of it could be checked."
        self.report(RequestCode.UNKNOWN_VERSION, "warning", message)


def packaging_of(matrix: Matrix, framework: str) -> Packaging:
    return FRAMEWORKS[framework].packaging(matrix)


def first_named(listing: Listing, names: Iterable[str]) -> Entry | None:
    """All that is said of the first of those packages that is there. One with a version goes before the others."""
    entries = [entry for name in names for entry in listing.find([name]) if not entry.advised or not entry.stated]
    if not entries:
        return None
    first = min(entries, key=lambda entry: not entry.version)
    return joined(listing, first)


def joined(listing: Listing, entry: Entry) -> Entry:
    """An entry with the bounds and extras of the other lines that ask its manager for the same package."""
    same = [other for other in listing.entries if (other.name, other.manager) == (entry.name, entry.manager)]
    lines = lines_in_force([*same, entry] if entry not in same else same)
    extras = frozenset(extra for line in lines for extra in line.extras)
    first = [entry] if entry in lines else []
    return replace(entry, specifier=joint_specifier(lines), extras=extras, evidence=evidence_of(*first, *lines))


def lines_in_force(entries: list[Entry]) -> list[Entry]:
    """Of one package. Lines with markers that exclude each other are for different Pythons, and the last one counts."""
    if can_meet(joint_specifier(entries)):
        return entries
    alternatives = [entry for entry in entries if entry.marker]
    return [entry for entry in entries if not entry.marker] + alternatives[-1:]


def cuda_in(text: str) -> Version | None:
    """The CUDA that a label, an extra or a build string names: `cu118`, `cuda11.8`, `cuda92` or just `cuda12`."""
    named = re.search(r"cu(?:da)?[_-]?(1[0-9]|[89])(?:\.?([0-9]))?", text)
    return Version(".".join(filter(None, named.groups()))) if named else None


def is_before_the_matrix(matrix: Matrix, framework: str, version: Version) -> bool:
    return minor(version) < minor(matrix.builds(framework)[-1].version)


def cudnn_with(matrix: Matrix, cuda: Version | None) -> Version | None:
    """The cuDNN of a CUDA's time, if that is the oldest family. Each later family has had several majors."""
    if not cuda or cuda.major > min(matrix.families):
        return None
    return min(matrix.cudnn)


def nearest_gpu_build(matrix: Matrix, framework: str, version: Version, cuda: Version | None) -> Build | None:
    """The wheel of the same series that is most like a build of that release for that CUDA."""

    def distance(build: Build) -> tuple[int, int, bool, bool]:
        own = build.gpu.cuda if build.gpu else version
        wanted = cuda or own
        is_elsewhere = build.source != BuildSource.PYPI
        return abs(own.major - wanted.major), abs(own.minor - wanted.minor), build.version != version, is_elsewhere

    series = [build for build in matrix.builds(framework) if minor(build.version) == minor(version)]
    wheels = [build for build in series if build.gpu and build.source != BuildSource.CONDA]
    # A series that began before its wheels had GPU code says nothing of its early releases.
    if not wheels or version < min(build.version for build in wheels):
        return None
    nearest = min(wheels, key=distance)
    alike = [build for build in wheels if distance(build) == distance(nearest)]
    return replace(nearest, version=version, local="", pythons={k: v for b in alike for k, v in b.pythons.items()})


def cpu_stand_in(matrix: Matrix, framework: str, version: Version, source: BuildSource) -> Build:
    """For a release without GPU code of which little else is known. It suits any platform and Python."""
    return Build(
        framework=framework,
        title=matrix.frameworks[framework].title,
        version=version,
        label="",
        source=source,
        distributions=(framework,),
        pythons=dict.fromkeys(matrix.platforms, ()),
        gpu=None,
    )


# What a Dockerfile's image brings along.


def image_of(listing: Listing, entry: Entry) -> str:
    """The image that holds this package already. Empty for one that must be installed."""
    images = (address for address in listing.addresses if address.kind == "image")
    return next((image.value for image in images if entry.stated and image.evidence in entry.evidence), "")


def has_an_image_with_cuda(listing: Listing) -> bool:
    """Such an image has the libraries where the loader looks."""
    return any(address.kind == "image" and matches(address.value, _WITH_CUDA) for address in listing.addresses)
