"""What holds for every framework.

A rule is a pure function from a stack and a target to findings. Each is silent about what it does not know, so the
resolver and the readers of files, logs and environments share them. Call them through `frameworks.evaluate`.
"""

from collections.abc import Callable, Iterator

from envgen.facts.matrix import Matrix
from envgen.model.findings import Finding
from envgen.model.stack import Stack, Target
from envgen.rules import card, constraints, cuda, driver, system

Rule = Callable[[Matrix, Stack, Target], Iterator[Finding]]

# In the order of their causes: the finding that explains the others comes first.
RULES: tuple[Rule, ...] = (
    system.platform_has_the_card,
    system.platform_has_build,
    card.build_has_gpu_code,
    card.card_is_still_supported,
    card.card_has_native_code,
    system.python_has_build,
    cuda.builds_share_one_cuda,
    cuda.cuda_has_the_libraries,
    cuda.cudnn_is_accepted,
    cuda.packages_are_for_this_cuda,
    cuda.companions_are_for_this_cuda,
    driver.driver_is_new_enough,
    driver.driver_knows_the_card,
    system.glibc_is_new_enough,
    constraints.builds_agree_on_packages,
    constraints.constraints_are_met,
)
