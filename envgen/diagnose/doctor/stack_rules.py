"""Hands what a log shows of a stack to the rules that every command runs."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from packaging.version import Version

from envgen.diagnose.doctor.log_facts import LogFacts, in_order
from envgen.diagnose.doctor.remedy import Fault
from envgen.diagnose.doctor.signatures import version_key
from envgen.frameworks import evaluate
from envgen.model.build import Build, BuildSource
from envgen.model.codes import StackCode
from envgen.model.findings import Evidence, Finding
from envgen.model.stack import Stack, Target
from envgen.model.versions import is_conda_gpu_build, starts_with


def against_the_rules(facts: LogFacts) -> Iterator[Fault]:
    """What the rules say of every stack that could have written the log."""
    for framework in facts.frameworks or [""]:
        results = [list(evaluate(facts.matrix, stack, target)) for stack, target in _readings(facts, framework)]
        for finding in results[0]:
            if all(_has_its_like(finding, others) for others in results):
                yield Fault(replace(finding, evidence=_evidence(facts, framework, finding)), framework)
        if framework and _is_cpu_build(facts, framework) and not facts.target.cpu_only:
            title = facts.title(framework)
            message = f"This {title} was built without GPU code, whatever is installed beside it. It uses the CPU."
            evidence = facts.evidence("cpu_build", "conda_build") or facts.evidence(version_key(framework))
            yield Fault(Finding(StackCode.CPU_BUILD, "error", message, evidence=evidence), framework)


def possible_builds(facts: LogFacts, framework: str) -> list[Build]:
    """The GPU builds that the log's release may be. Empty where it may be one that the matrix lacks."""
    version = facts.installed(framework)
    builds = [build for build in facts.stated_builds(framework) if build.gpu]
    if not version or facts.series(framework) != [f"{version.major}.{version.minor}"]:
        return []
    if facts.signatures.framework_logs[framework].version_settles_build:
        return [build for build in builds if build.source == BuildSource.PYPI and not version.local]
    cuda = _built_with(facts, framework)
    return [build for build in builds if cuda and build.gpu and starts_with(build.gpu.cuda, cuda)]


def with_gpu_code(build: Build, **stated: Any) -> Build:
    """The build as a log describes it, which lets the rules judge one that the matrix lacks."""
    return replace(build, gpu=replace(build.gpu, **stated)) if build.gpu else build


def _readings(facts: LogFacts, framework: str) -> list[tuple[Stack, Target]]:
    """Each stack that the log allows, with as much of the machine as it can be held against."""
    loaded = facts.cudnn("cudnn_loaded")
    base = Stack(cudnn=loaded, packages=_packages(facts), installed=True, allow_jit=True)
    # A release that is there was installed somehow, whatever the matrix says of its glibc.
    target = replace(facts.target, glibc=None)
    if not target.cpu_only and (builds := possible_builds(facts, framework)):
        return [(replace(base, builds=(build,)), target) for build in builds]
    if inferred := [build.gpu for build in facts.inferred_builds(framework) if build.gpu]:
        # No build is named here, because the log names no version.
        return [(replace(base, cuda=gpu.cuda, cudnn=loaded or gpu.cudnn), target) for gpu in inferred]
    base = replace(base, cuda=_built_with(facts, framework), cudnn=loaded or _cudnn_by_name(facts))
    if base.cuda and not base.cudnn and (cudnns := _cudnns_built_with(facts, framework, base.cuda)):
        return [(replace(base, cudnn=cudnn), target) for cudnn in cudnns]
    if stated := facts.stated_builds(framework):
        # The build is unknown, so only what holds for the whole release is judged.
        release = replace(stated[0], gpu=None, pythons=dict.fromkeys(facts.matrix.platforms, ()))
        return [(replace(base, builds=(release,)), replace(target, cpu_only=True))]
    return [(base, target)]


def _packages(facts: LogFacts) -> dict[str, str]:
    packages = {}
    for lines in facts.signatures.tables.values():
        for name in lines.packages:
            if (version := facts.installed(name)) and name not in facts.signatures.framework_logs:
                packages[name] = f"=={version}"
    return packages


def _built_with(facts: LogFacts, framework: str) -> Version | None:
    """The CUDA that the framework says it was built with, or that its version's tag names."""
    version = facts.installed(framework)
    if version and (tag := re.match(r"cu(?:da)?(\d\d|9)(\d)?", version.local or "")):
        return Version(".".join(filter(None, tag.groups())))
    stated = [hit.value for hit in facts.hits.get("built_with_cuda", []) if hit.framework == framework]
    return Version(stated[-1]) if stated else None


def _cudnns_built_with(facts: LogFacts, framework: str, cuda: Version) -> set[Version]:
    """A build that the matrix lacks has the cuDNN of some other build for its family of CUDA."""
    codes = [build.gpu for build in facts.matrix.builds(framework) if build.gpu]
    return {gpu.cudnn for gpu in codes if gpu.cuda.major == cuda.major}


def _cudnn_by_name(facts: LogFacts) -> Version | None:
    """A release that is older than the matrix can still be judged by the cuDNN that it opens."""
    platform = facts.matrix.cuda_platform(facts.target).name
    named = (*facts.opened, *facts.missing)
    fitting = [version for version in facts.matrix.cudnn if facts.matrix.cudnn_library(version, platform) in named]
    # Only the major is known, and that would stand for its newest minor, which may have dropped the card.
    return max(fitting) if fitting and fitting[0].major == min(facts.matrix.cudnn).major else None


def _is_cpu_build(facts: LogFacts, framework: str) -> bool:
    version = facts.installed(framework)
    conda_builds = [hit.value for hit in facts.hits.get("conda_build", []) if hit.framework == framework]
    if any(hit.framework == framework for hit in facts.hits.get("cpu_build", [])):
        return True
    if version and version.local:
        return version.local == "cpu"
    return bool(conda_builds) and not any(map(is_conda_gpu_build, conda_builds))


def _has_its_like(finding: Finding, others: list[Finding]) -> bool:
    return any((finding.code, finding.severity) == (other.code, other.severity) for other in others)


def _evidence(facts: LogFacts, framework: str, finding: Finding) -> tuple[Evidence, ...]:
    versions = facts.evidence(*map(version_key, (framework, *finding.about)))
    if finding.about[:1] and finding.about[0] in _packages(facts):
        return versions
    is_about_driver = finding.code.startswith("driver")
    machine = facts.evidence("driver") if is_about_driver else facts.evidence("card", "capability", "cudnn_loaded")
    libraries = [name for name in (*facts.opened, *facts.missing) if "cud" in name]
    opened = facts.evidence_of("opened", libraries) + facts.evidence_of("missing", libraries)
    return in_order([*machine, *versions, *facts.evidence("built_with_cuda"), *opened[:2]])
