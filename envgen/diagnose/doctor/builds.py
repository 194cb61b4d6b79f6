"""Builds that failed: what the rules for compiling say of the versions that the log shows."""

from collections.abc import Iterable
from dataclasses import replace

from packaging.version import Version

from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.facts.extensions import extension_facts
from envgen.model.codes import LogCode
from envgen.model.findings import Finding
from envgen.model.text import command_line
from envgen.model.versions import requirement_name
from envgen.rules import toolchain


def with_versions(facts: LogFacts, cause: str, finding: Finding) -> Finding:
    """The finding for that cause in the rule's own words, where the log shows all that the rule compares."""
    for exact in _by_the_rule(facts, cause):
        return replace(finding, message=exact.message, fix=exact.fix)
    return finding


def _by_the_rule(facts: LogFacts, cause: str) -> Iterable[Finding]:
    building = facts.values("building")
    if cause == "isolated-build" and building and "torch" in facts.values(cause):
        return [toolchain.build_needs_torch(requirement_name(building[-1]))]
    nvcc = facts.version("nvcc")
    if not nvcc:
        return []
    if cause == "other-compiler" and (torch_cuda := facts.version("built_with_cuda")):
        return toolchain.nvcc_matches_torch(nvcc, torch_cuda)
    if cause == "gcc-too-new" and (gcc := facts.version("gcc")):
        return toolchain.nvcc_accepts_gcc(nvcc, gcc)
    if cause == "msvc-too-new" and (toolset := facts.version("msvc")):
        return toolchain.nvcc_accepts_msvc(nvcc, 1900 + toolset.minor)
    if cause == "nvcc-lacks-card":
        for architecture in facts.values(cause)[:1]:
            return toolchain.nvcc_knows_the_card(facts.matrix, nvcc, Version(architecture))
    return []


def unexplained_build(facts: LogFacts) -> Finding | None:
    """A compiler's first error is the cause. What follows it is the build giving up."""
    # Of several source archives, any may be the one that failed.
    archives = {requirement_name(name) for name in facts.values("from_source")}
    if len(archives) == 1 and not archives & extension_facts().packages.keys():
        return _has_no_wheel(facts, archives.pop())
    if "compiler_error" not in facts.hits:
        return None
    message = "A package does not compile, and envgen does not know why. This is the compiler's first error."
    fix = "Take a ready wheel of it. An old package often has wheels only for an older Python or an older framework."
    return Finding(LogCode.UNDETERMINED, "error", message, fix, facts.evidence("compiler_error"))


def _has_no_wheel(facts: LogFacts, name: str) -> Finding:
    message = f"pip found no wheel of this {name} for your Python and system, and could not build it from its source."
    command = command_line("python", "-m", "pip", "install", "--only-binary", name, name)
    fix = f"Take a version that has a wheel: {command}\nIf there is none, use an older Python, or install a compiler."
    return Finding(LogCode.UNDETERMINED, "error", message, fix, facts.evidence("from_source", "compiler_error"))
