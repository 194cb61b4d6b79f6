"""Rules on the NVIDIA driver, which must be new enough for the card and for the CUDA."""

from collections.abc import Iterator

from envgen.facts.matrix import Matrix
from envgen.model.codes import StackCode
from envgen.model.findings import Finding
from envgen.model.records import frozen
from envgen.model.stack import Stack, Target
from envgen.model.text import listed
from envgen.model.versions import Driver, shown
from envgen.rules.card import needs_jit


@frozen()
class DriverNeed:
    who: str
    driver: Driver


def driver_needs(matrix: Matrix, stack: Stack, target: Target) -> list[DriverNeed]:
    """The oldest driver for each part of the stack and for each card. The highest is what the whole needs."""
    platform = matrix.driver_platform(target)
    needs = []
    if stack.cuda and not stack.builds and (minimum := matrix.minimum_driver(stack.cuda, platform)):
        needs.append(DriverNeed(f"CUDA {shown(stack.cuda)}", minimum))
    compiles = needs_jit(matrix, stack, target)
    for build, gpu in stack.gpu_builds():
        cuda = stack.cuda or gpu.cuda
        if compiles and (built_with := matrix.toolkit(gpu.cuda)):
            needs.append(DriverNeed(f"compiling the PTX of {build}", built_with.driver[platform]))
        elif minimum := matrix.minimum_driver(cuda, platform):
            needs.append(DriverNeed(f"CUDA {shown(cuda)}, which {build} runs on,", minimum))
    for capability in target.capabilities:
        if first := matrix.first_driver(capability, platform):
            needs.append(DriverNeed(f"a card of {matrix.card_title(capability)}", first))
    return needs


def driver_for_all_features(matrix: Matrix, stack: Stack, target: Target) -> Driver | None:
    """The driver that can also compile the PTX of the stack's CUDA. None where no build holds any."""
    if stack.builds and not any(gpu.ptx for _, gpu in stack.gpu_builds()):
        return None
    toolkit = matrix.toolkit(stack.cuda) if stack.cuda else None
    return toolkit.driver[matrix.driver_platform(target)] if toolkit else None


def driver_is_new_enough(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    driver = target.driver
    if not driver:
        return
    unmet = {need.driver: need for need in driver_needs(matrix, stack, target) if not driver.at_least(need.driver)}
    if unmet:
        causes = listed(f"{need.who} needs driver {need.driver} or later" for need in unmet.values())
        message = f"{causes[0].upper()}{causes[1:]}, and this one is {driver}."
        yield Finding(StackCode.DRIVER_TOO_OLD, "error", message, f"Update the NVIDIA driver to {max(unmet)} or later.")
        return
    full = driver_for_all_features(matrix, stack, target)
    if full and stack.cuda and not driver.at_least(full):
        yield Finding(
            StackCode.DRIVER_PARTIAL_SUPPORT,
            "warning",
            f"Driver {driver} runs the native code of CUDA {shown(stack.cuda)}, but cannot compile its PTX, "
            "which a few operations need.",
            f"Update the NVIDIA driver to {full} or later.",
        )


def driver_knows_the_card(matrix: Matrix, stack: Stack, target: Target) -> Iterator[Finding]:
    for architecture in dict.fromkeys(matrix.architecture_of[capability] for capability in target.capabilities):
        last = architecture.last_driver
        if target.driver and last and target.driver.past_branch(last):
            yield Finding(
                StackCode.DRIVER_TOO_NEW,
                "error",
                f"Driver {target.driver} does not support {architecture.title} cards, whose last branch is {last}.",
                f"Install a driver of branch {last}.",
            )
