"""Will a listing give frameworks that use the card? An error means that it will not; a warning, that it may not."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envgen.diagnose.check.libraries import library_findings
from envgen.diagnose.check.packages import may_be_held_back
from envgen.diagnose.check.resolution import Resolution
from envgen.facts.matrix import Matrix
from envgen.frameworks import evaluate
from envgen.model import wheel
from envgen.model.build import BuildSource, Supplier
from envgen.model.codes import CheckCode, InstallCode, SourceCode, StackCode
from envgen.model.findings import Evidence, Finding, errors_in
from envgen.model.stack import Stack, Target
from envgen.model.text import listed
from envgen.model.versions import minor
from envgen.resolve.toolkits import not_packaged
from envgen.rules.constraints import constraints_are_met
from envgen.sources.listing import Listing, evidence_of

_LONGEST_FILE_NAME = 255
_ON_THE_CPU = (StackCode.CPU_BUILD, StackCode.WINDOWS_NATIVE_CPU_ONLY)
_OF_THE_BUILD_ALONE = (*_ON_THE_CPU, StackCode.NO_WHEEL_FOR_PLATFORM)
_OF_A_SHARED_CUDA = (
    StackCode.CUDA_VERSION_MISMATCH,
    StackCode.CUDNN_VERSION_MISMATCH,
    StackCode.CUDNN_TOO_OLD,
    StackCode.DUPLICATE_CUDA,
)
_OF_A_NEWER_CUDA = (StackCode.DRIVER_TOO_OLD, StackCode.DRIVER_PARTIAL_SUPPORT, StackCode.GPU_TOO_OLD)


def audit(
    matrix: Matrix, listing: Listing, resolution: Resolution, target: Target, *, accepts_jit: bool = False
) -> list[Finding]:
    """Causes come before their effects. `accepts_jit` is for a file that was made with --allow-jit."""
    # Slow is not broken, except on the cards where the compiled code crashes.
    is_only_slow = not any(matrix.architecture_of[capability].jit_warning for capability in target.capabilities)
    findings = [
        *_wrong_platform(listing, target),
        *_no_framework(matrix, listing, resolution),
        *(
            finding
            for requested in resolution.frameworks
            for finding in requested.findings
            if finding.severity == "error"
        ),
        *_runtime_wheel(listing),
        *_cuda_without_cards(resolution, target),
        *rule_findings(matrix, listing, resolution, target, allow_jit=accepts_jit or is_only_slow),
        *library_findings(matrix, listing, resolution, target),
        *(
            finding
            for requested in resolution.frameworks
            for finding in requested.findings
            if finding.severity != "error"
        ),
        *_unpinned(resolution),
        *listing.findings,
        *_skipped(listing),
    ]
    on_the_cpu = {name for finding in errors_in(findings) if finding.code in _ON_THE_CPU for name in finding.about}
    return [_beside_a_gpu_build(resolution, finding, on_the_cpu) for finding in findings]


def _wrong_platform(listing: Listing, target: Target) -> Iterator[Finding]:
    if listing.platform and listing.platform != target.platform_name:
        is_certain = listing.is_export or listing.by_envgen
        message = f"{listing.source} was made for {listing.platform}, not for {target.platform}."
        yield Finding(InstallCode.WRONG_PLATFORM, "error" if is_certain else "warning", message)


def _no_framework(matrix: Matrix, listing: Listing, resolution: Resolution) -> Iterator[Finding]:
    if resolution.frameworks:
        return
    message = f"{listing.source} has no {listed((facts.title for facts in matrix.frameworks.values()), 'or')}."
    if others := listing.find(matrix.foreign.other_gpu_libraries):
        message += f" envgen cannot tell whether {others[0].name} will use the card."
    yield Finding(CheckCode.NO_TENSORFLOW, "warning" if others else "error", message, evidence=evidence_of(*others[:1]))


def _runtime_wheel(listing: Listing) -> Iterator[Finding]:
    if listing.kind == "installed":
        return
    for entry in listing.find([wheel.DISTRIBUTION]):
        beside = Path(listing.source).parent / entry.url.removeprefix("file:")
        if not entry.url and not listing.has_find_links:
            problem = "No index has envgen's runtime wheel, so this exported line cannot install."
        elif entry.url.startswith(("file://", "/")):
            problem = "This line names envgen's runtime wheel by a path of one machine, and installs nowhere else."
        elif entry.url and "://" not in entry.url and not _is_file(beside):
            problem = "envgen's runtime wheel is not beside this file, so the pip section cannot install."
        else:
            continue
        message = f"{problem} Share the generated folder instead."
        yield Finding(CheckCode.RUNTIME_WHEEL_UNINSTALLABLE, "error", message, evidence=entry.evidence)


def _is_file(path: Path) -> bool:
    return len(path.name) <= _LONGEST_FILE_NAME and "\0" not in str(path) and path.is_file()


def _cuda_without_cards(resolution: Resolution, target: Target) -> Iterator[Finding]:
    asked = [entry for entry in (resolution.cuda, resolution.cudnn) if entry and not entry.stated]
    asked += [one.entry for one in resolution.frameworks if any("cuda" in extra for extra in one.entry.extras)]
    if asked and target.platform and target.platform.macos:
        message = f"NVIDIA makes no CUDA for {target.platform}, so {asked[0].text or asked[0].name} cannot install."
        yield Finding(StackCode.NO_WHEEL_FOR_PLATFORM, "error", message, evidence=evidence_of(*asked))


def _unpinned(resolution: Resolution) -> Iterator[Finding]:
    for requested in resolution.frameworks:
        build, entry = resolution.stack.build_of(requested.framework), requested.entry
        if build and len({minor(other.version) for other in requested.builds}) > 1:
            # A companion's pin holds its framework as firmly as a pin of its own.
            said = resolution.packages.said
            if not any(name in said and said[name].version for name in build.bundled):
                message = f"{entry.name} is not pinned to a series. Today pip takes {build.full_version}."
                yield Finding(CheckCode.UNPINNED, "warning", message, evidence=entry.evidence)
    open_lines = [
        one for one in (resolution.cuda, resolution.cudnn) if one and one.manager == "conda" and not one.version
    ]
    builds = resolution.stack.gpu_builds()
    if open_lines and any(
        gpu.supplier == Supplier.CONDA and build.source != BuildSource.CONDA for build, gpu in builds
    ):
        message = "CUDA or cuDNN is not pinned, so the result depends on the date of the install."
        yield Finding(CheckCode.UNPINNED, "warning", message, evidence=evidence_of(*open_lines))


def _skipped(listing: Listing) -> Iterator[Finding]:
    if listing.skipped:
        message = f"{len(listing.skipped)} line(s) name no package of an index, and were not checked."
        yield Finding(SourceCode.NOT_READ, "note", message, evidence=tuple(listing.skipped[:3]))


def _beside_a_gpu_build(resolution: Resolution, finding: Finding, on_the_cpu: set[str]) -> Finding:
    """A second framework is often kept on the CPU by design, to load data or to write logs."""
    if finding.code not in _ON_THE_CPU or finding.severity != "error":
        return finding
    others = [build for build, _ in resolution.stack.gpu_builds() if build.framework not in on_the_cpu]
    if not others:
        return finding
    message = f"{finding.message} That is no fault if only {listed(build.title for build in others)} needs the card."
    return replace(finding, severity="warning", message=message)


# The findings of the rules, told in the file's terms: which lines, and how certain.


def rule_findings(
    matrix: Matrix, listing: Listing, resolution: Resolution, target: Target, *, allow_jit: bool
) -> list[Finding]:
    """Those of the newest stack. An error that another CUDA of the file's ranges would avoid is a warning."""
    results = [
        _evaluated(matrix, listing, resolution, replace(one, allow_jit=allow_jit), target) for one in resolution.stacks
    ]
    findings = []
    for finding in results[0]:
        if finding.severity == "error" and not all(map(errors_in, results)):
            finding = _as_warning(finding, f"With the newest versions that this allows: {finding.message}")
        findings.append(replace(_reworded(matrix, listing, resolution, finding), evidence=_lines(resolution, finding)))
    return findings


def _evaluated(matrix: Matrix, listing: Listing, resolution: Resolution, stack: Stack, target: Target) -> list[Finding]:
    if not any(target.platform_name in build.pythons for build in stack.builds) and stack.builds:
        stack = replace(stack, cuda=None, cudnn=None)  # No CUDA would help a build that is not for the platform.
    findings = list(evaluate(matrix, stack, target))
    if any(requested.cuda_may_be_older for requested in resolution.frameworks):
        findings = list(_for_an_older_cuda(matrix, findings, target))
    findings = [finding for finding in findings if not _is_about_anothers_cuda(resolution, stack, finding)]
    findings += _pip_over_conda(matrix, resolution, stack, target)
    if not errors_in(findings) and (obstacle := _unpackaged_pair(matrix, listing, resolution, stack)):
        findings.append(obstacle)
    return list(dict.fromkeys(findings))


def _is_about_anothers_cuda(resolution: Resolution, stack: Stack, finding: Finding) -> bool:
    """A wheel for which no line installs CUDA never opens that of a second framework. It is told that it has none."""
    if finding.code not in _OF_A_SHARED_CUDA or resolution.cuda or len(list(stack.gpu_builds())) < 2:
        return False
    for build, gpu in stack.gpu_builds():
        if build.framework in finding.about and gpu.supplier == Supplier.CONDA and build.source != BuildSource.CONDA:
            return True
    return False


def _for_an_older_cuda(matrix: Matrix, findings: list[Finding], target: Target) -> Iterator[Finding]:
    """A card that is too new stays so. That a driver or a card is too old follows only from the machine itself."""
    yield from evaluate(matrix, Stack(), target)
    yield from (finding for finding in findings if finding.code not in _OF_A_NEWER_CUDA)


def _pip_over_conda(matrix: Matrix, resolution: Resolution, stack: Stack, target: Target) -> Iterator[Finding]:
    """conda's build is spared some caps only beside conda's own packages."""
    as_wheels = tuple(
        replace(build, source=BuildSource.PYPI) for build in stack.builds if build.source == BuildSource.CONDA
    )
    if not as_wheels:
        return iter(())
    said = resolution.packages.said
    from_pip = {name: wanted for name, wanted in stack.packages.items() if name in said and said[name].manager == "pip"}
    return constraints_are_met(matrix, replace(stack, builds=as_wheels, packages=from_pip, lists_all=False), target)


def _unpackaged_pair(matrix: Matrix, listing: Listing, resolution: Resolution, stack: Stack) -> Finding | None:
    """The matrix knows which pairs conda-forge has. Another channel may have others."""
    managers = {entry.manager if entry else "" for entry in (resolution.cuda, resolution.cudnn)}
    channels = set(listing.channels) - {"nodefaults"}
    if managers != {"conda"} or channels != {matrix.defaults.channel} or listing.is_export:
        return None
    toolkit = matrix.toolkit(stack.cuda) if stack.cuda else None
    cudnn = matrix.cudnn_package(stack.cudnn) if stack.cudnn else None
    return not_packaged(cudnn, toolkit) if toolkit and cudnn else None


def _reworded(matrix: Matrix, listing: Listing, resolution: Resolution, finding: Finding) -> Finding:
    package = finding.about[0] if finding.about else ""
    if listing.kind != "installed":  # The way out is an edit to the file.
        finding = replace(finding, fix=finding.fix.replace("python -m pip install", "Ask for"))
    if package in resolution.packages.open:
        message = f"{package} has no upper version limit. {finding.message}"
        return replace(finding, message=message, severity=resolution.packages.open[package] or finding.severity)
    if package == "python" and resolution.python_is_open:
        message = f"Python is not pinned, so conda takes its newest. {finding.message}"
        is_certain = not may_be_held_back(matrix, listing, "conda")
        return replace(finding, message=message) if is_certain else _as_warning(finding, message)
    if finding.code == StackCode.COMPANION_MISMATCH and _is_an_unknown_patch(matrix, resolution, package):
        return _as_warning(finding, f"envgen does not know this patch of {package}. {finding.message}")
    for requested in resolution.frameworks:
        if requested.framework not in finding.about:
            continue
        if finding.code == StackCode.CPU_BUILD:
            return replace(finding, message=f"{requested.cpu_cause} {finding.message}")
        if finding.code in requested.doubts:
            return _as_warning(finding, f"Going by its wheel, since conda's build is not known: {finding.message}")
    return finding


def _is_an_unknown_patch(matrix: Matrix, resolution: Resolution, companion: str) -> bool:
    """One of the right series that the matrix gives to no release. It may be a second build for the same one."""
    entry = resolution.packages.said.get(companion)
    pin = entry and entry.version
    for build in resolution.stack.builds:
        if pin and companion in build.bundled and minor(Version(build.bundled[companion])) == minor(pin):
            return all(other.bundled.get(companion) != pin.public for other in matrix.builds(build.framework))
    return False


def _as_warning(finding: Finding, message: str) -> Finding:
    return replace(finding, severity="warning", message=message)


def _lines(resolution: Resolution, finding: Finding) -> tuple[Evidence, ...]:
    frameworks = {requested.framework: requested.entry for requested in resolution.frameworks}
    names = finding.about or tuple(frameworks)
    entries = [frameworks.get(name) or resolution.packages.said.get(name) for name in names]
    if frameworks.keys() >= set(names) and finding.code not in _OF_THE_BUILD_ALONE:
        entries += [resolution.cuda, resolution.cudnn]
    return evidence_of(*entries)
