"""What a lock's compiled extensions need, beyond the requirements that they state."""

from collections.abc import Iterator, Sequence

from envgen.lock.lockfile import Locked
from envgen.make.plan import Plan
from envgen.model.codes import LockCode
from envgen.model.findings import Finding
from envgen.model.text import listed, variable_command
from envgen.model.versions import short
from envgen.sources.known import known_packages


def unbuilt_kernels(plan: Plan, packages: Sequence[Locked]) -> Iterator[Finding]:
    """Such a package installs and imports without GPU code, and fails only when it is first used on the card."""
    sources = [package for package in packages if package.is_source or package.is_checkout]
    at_risk = [one for one in sources if known_packages().has_optional_kernels(one.name, one.version)]
    if not at_risk or not plan.choice.cuda:
        return
    names = listed(f"{package.name} {package.version}" for package in at_risk)
    message = f"The install must compile {names}. If it lacks nvcc or a card, the GPU code is silently left out."
    cards = " ".join(map(short, plan.header.capabilities))
    fix = (
        f"Install with a C++ compiler and the nvcc of CUDA {short(plan.choice.cuda)} on PATH. "
        f"With no card, also set:\n{variable_command('FORCE_CUDA', '1')}\n"
        f"{variable_command('TORCH_CUDA_ARCH_LIST', cards)}\n"
        f'Or name a wheel that was built for this stack: --pip "{at_risk[0].name} @ ADDRESS".\n'
        "Either way, `envgen verify` tells whether the code is there."
    )
    yield Finding(LockCode.NO_WHEEL, "warning", message, fix)
