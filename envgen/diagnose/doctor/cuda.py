"""Faults of CUDA in a log: libraries that did not open, and builds with no code for the card."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from envgen.diagnose.doctor.log_facts import LogFacts, is_cudnn
from envgen.diagnose.doctor.native_code import how_to_rebuild
from envgen.diagnose.doctor.remedy import NO_ENVIRONMENT, Fault
from envgen.diagnose.doctor.signatures import Role
from envgen.diagnose.doctor.stack_rules import possible_builds, with_gpu_code
from envgen.model.build import Build, GpuCode
from envgen.model.codes import Code, StackCode, VerifyCode
from envgen.model.findings import Finding
from envgen.model.stack import Stack, Target
from envgen.model.text import listed
from envgen.model.versions import short
from envgen.rules.card import card_has_native_code, card_is_still_supported
from envgen.rules.cuda import cudnn_is_accepted

_CALLS_AN_EXTENSION = re.compile(r"(?:\b_C|\b_ext|\bext_module|\b_backend|\w_cuda|\w_gpu)\.\w+\(")
_SIDES: dict[Code, str] = {
    StackCode.GPU_TOO_NEW: "newer than",
    StackCode.GPU_TOO_OLD: "older than, or left out of,",
}


def library_faults(facts: LogFacts) -> Iterator[Fault]:
    """Libraries that did not open, and a cuDNN that opened and was turned down."""
    hits = [*facts.hits.get("missing", []), *facts.hits.get("registration_skipped", [])]
    framework = next((hit.framework for hit in hits if hit.framework), facts.framework)
    if finding := _missing(facts, framework):
        yield Fault(finding, framework)
    if finding := _cudnn_turned_down(facts):
        yield Fault(finding, facts.framework)


def _cudnn_turned_down(facts: LogFacts) -> Finding | None:
    loaded, compiled = facts.cudnn("cudnn_loaded"), facts.cudnn("cudnn_compiled")
    if not (loaded and compiled):
        return None
    any_build = facts.matrix.gpu_wheels(facts.matrix.defaults.framework)[0]
    stack = Stack(builds=(with_gpu_code(any_build, cudnn=compiled),), cudnn=loaded)
    for finding in cudnn_is_accepted(facts.matrix, stack, Target()):
        # The rule's own words would name a release that the log does not.
        needs = f"{short(compiled)} or a later {compiled.major}.x"
        message = f"cuDNN {loaded} was loaded, and {facts.title(facts.framework)} was compiled for {needs}."
        return replace(finding, message=message, evidence=facts.evidence("cudnn_compiled"))
    return None


def _missing(facts: LogFacts, framework: str) -> Finding | None:
    missing, evidence, title = facts.missing, facts.evidence_of("missing", facts.missing), facts.title(framework)
    if not missing and "registration_skipped" in facts.hits and not facts.lists_gpu(framework):
        message = f"{title} could not open all of its CUDA libraries, so it uses the CPU. The log does not say which."
        evidence = facts.evidence("registration_skipped")
        return Finding(StackCode.CUDA_LIBRARIES_NOT_FOUND, "error", message, evidence=evidence)
    if not missing:
        return None
    codes = [build.gpu for build in facts.inferred_builds(framework) if build.gpu]
    toolkits = sorted({gpu.cuda for gpu in codes})
    own = f"CUDA {_span(toolkits)}" if toolkits else "the right CUDA"
    result = f"Without it, {title} cannot use the GPU."
    lost = [name for name in missing if not is_cudnn(name)]
    if not lost:
        message = f"{missing[0]}, a part of cuDNN, is not installed or not on the search path. {result}"
        return Finding(StackCode.CUDNN_MISSING, "error", message, evidence=evidence)
    if other := _other_toolkit(facts, codes, lost):
        message = (
            f"Another CUDA is installed, {other}, and {facts.release_text(framework)} opens {listed(lost)}, from {own}."
        )
        return Finding(StackCode.CUDA_VERSION_MISMATCH, "error", message, evidence=evidence + facts.evidence("toolkit"))
    message = f"{listed(missing)} cannot be opened, so {own} is not installed, or not searched. {result}"
    return Finding(StackCode.CUDA_LIBRARIES_NOT_FOUND, "error", message, evidence=evidence)


def _other_toolkit(facts: LogFacts, codes: list[GpuCode], lost: list[str]) -> str:
    """A toolkit that has all the libraries that opened and none that did not."""
    matrix = facts.matrix
    platform = matrix.cuda_platform(facts.target).name
    if stated := facts.version("toolkit"):
        has_them = set(lost) <= set(matrix.cuda_libraries(stated, platform))
        return str(stated) if codes and not has_them else ""
    opened = [{name for name in facts.opened if not is_cudnn(name)}]
    if not opened[0] and "registration_skipped" in facts.hits:
        # Later releases name only the libraries that fail.
        opened = [set(matrix.cuda_libraries(gpu.cuda, platform)) - set(lost) for gpu in codes]
    fitting = []
    for first, by_platform in matrix.libraries.items():
        shipped = set(by_platform[platform])
        if shipped.isdisjoint(lost) and any(found and found <= shipped for found in opened):
            fitting.append(first)
    return _span([version for version in matrix.cuda if matrix.library_set(version) in fitting] or fitting)


def _span(versions: Sequence[Version]) -> str:
    return " to ".join(dict.fromkeys(map(str, [*versions[:1], *versions[-1:]])))


# No code for the card. The same messages come from a card that is too new and from one that is too old.


def kernel_faults(facts: LogFacts) -> Iterator[Fault]:
    """What the log's own complaints about the card mean."""
    capabilities = facts.card[1]
    if "unsupported_card" in facts.hits:
        capabilities = (*facts.stated_capabilities, *capabilities)  # The complaint names its own card.
    capability = next(iter(capabilities), None)
    card = facts.matrix.card_title(capability) if capability else "this card"
    evidence = facts.evidence("capability", "built_for", "jit", "no-kernel", "unsupported_card")
    has_no_code = facts.hits.keys() & {"no-kernel", "unsupported_card"}
    if "no-kernel" in facts.hits and (extension := _extension_that_failed(facts)):
        yield _lacks_the_card(facts, extension, capability)
    elif has_no_code and capability and (code := _why_no_code(facts, capability)):
        message = (
            f"This build of {facts.release_text(facts.framework)} has no code that runs on {card}, "
            f"which is {_SIDES[code]} the cards that it was built for."
        )
        yield Fault(Finding(code, "error", message, evidence=evidence), facts.framework)
    if "jit" in facts.hits:
        framework = facts.hits["jit"][0].framework
        warning = facts.matrix.architecture_of[capability].jit_warning if capability else ""
        message = (
            f"This {facts.title(framework)} has no native code for {card}. It compiles every kernel first, "
            f"which can take half an hour. {warning}"
        )
        yield Fault(Finding(StackCode.JIT_SLOW_START, "warning", message.strip(), evidence=evidence), framework)


def _extension_that_failed(facts: LogFacts) -> str:
    """The module whose own compiled code was running. Empty where the framework may be the one that lacks code."""
    if "unsupported_card" in facts.hits or not facts.failures:
        return ""
    failure = facts.failures[0]
    is_library = facts.signatures.package_of(failure.raiser).role == Role.LIBRARY
    return failure.raiser if is_library and _CALLS_AN_EXTENSION.search(failure.statement) else ""


def _lacks_the_card(facts: LogFacts, extension: str, capability: Version | None) -> Fault:
    message = f"{extension} has its own GPU code, and that was not compiled for this card."
    setting = f"TORCH_CUDA_ARCH_LIST={capability}" if capability else "TORCH_CUDA_ARCH_LIST to its compute capability"
    fix = f"{how_to_rebuild(facts, extension, facts.framework)}\nTo compile for this card, set {setting}"
    finding = Finding(VerifyCode.EXTENSION_LACKS_CODE, "error", message, fix, facts.evidence("no-kernel"))
    return Fault(finding, facts.framework, NO_ENVIRONMENT)


def _why_no_code(facts: LogFacts, capability: Version) -> Code | None:
    """The rules' objection to every build that could have failed so. None where they differ."""
    codes: set[Code] = set()
    target = Target(capabilities=(capability,))
    for build in _builds_in_question(facts):
        # The failure shows that whatever PTX the build holds was of no use.
        stack = Stack(builds=(with_gpu_code(build, ptx=()),))
        for rule in (card_is_still_supported, card_has_native_code):
            codes.update(finding.code for finding in rule(facts.matrix, stack, target))
    return codes.pop() if len(codes) == 1 else None


def _builds_in_question(facts: LogFacts) -> list[Build]:
    framework = facts.framework
    all_wheels = facts.matrix.gpu_wheels(framework or facts.matrix.defaults.framework)
    for text in facts.values("built_for"):
        numbers = re.findall(r"(?:sm_(\d\d?)|(\d\d?)\.)(\d)", text)
        if sass := tuple(Version(f"{sm or major}.{minor}") for sm, major, minor in numbers):
            return [with_gpu_code(all_wheels[0], sass=sass)]
    builds = possible_builds(facts, framework) or facts.inferred_builds(framework) or facts.stated_builds(framework)
    return builds or all_wheels
