"""Whether an environment must compile CUDA code, and with what."""

from collections.abc import Iterable

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts.extensions import extension_facts
from envgen.facts.matrix import Matrix
from envgen.model.build import Build, Supplier
from envgen.model.packages import Extra, Line
from envgen.model.records import frozen
from envgen.model.stack import Choice, Target
from envgen.model.versions import minor, newest_minor, runs_on, shown
from envgen.resolve.request import Request
from envgen.rules.toolchain import can_lock_nvcc

# The reasons of the requirements that a lock learns about extensions. Generated folders store them.
FROM_SOURCE = "compiled on install"
PREBUILT = "prebuilt for this stack"


@frozen(kw_only=True)
class Toolchain:
    cuda: Version
    is_locked: bool  # Otherwise nvcc must be on the machine.
    architectures: tuple[Version, ...]
    packages: tuple[str, ...]  # Those of the lock that it compiles. The project's own say so themselves.
    users: tuple[str, ...]  # All that it is there for, in words.
    conda: tuple[Line, ...]
    pip: tuple[Line, ...]


def has_kernels(name: str, specifier: str) -> bool:
    """Whether those releases of a pip package are known to."""
    package = extension_facts().packages.get(name)
    if not package:
        return False
    from envgen.model.specs import can_meet

    return can_meet(specifier, package.releases)


def source_packages(extras: Iterable[Extra]) -> list[str]:
    """The names of the pip packages whose kernels must be compiled, for want of a prebuilt one."""
    known = extension_facts().packages
    names, prebuilt = [], set()
    for extra in extras:
        if extra.reason == PREBUILT or extra.manager == "conda" or ".whl" in extra.text:
            prebuilt |= {name for name, package in known.items() if extra.name == package.conda} | {extra.name}
        elif extra.reason == FROM_SOURCE or has_kernels(extra.name, extra.specifier):
            names.append(extra.name)
    return [name for name in dict.fromkeys(names) if name not in prebuilt]


def toolchain_for(
    matrix: Matrix, request: Request, extras: Iterable[Extra], choice: Choice, target: Target
) -> Toolchain | None:
    """None where nothing is compiled."""
    own = [package.name or package.path for package in request.own_packages if package.kernels]
    extras = list(extras)
    if not (choice.cuda and (own or request.nvcc or extras)):
        return None
    facts = extension_facts()
    torch = choice.build_of(facts.framework)
    packages = source_packages(extras) if torch else []
    users = [*own, *packages]
    users += [extra.name for extra in extras if torch and extra.name in facts.at_run_time and extra.name not in users]
    if request.nvcc:
        users.append("code that compiles as it runs")
    if not users:
        return None

    cuda = Version(shown(choice.cuda))
    is_locked, compilers = can_lock_nvcc(cuda), facts.compilers_for(cuda)
    conda = [Line("ninja")]
    if compilers.locked_gcc and matrix.platforms[request.platform].has_glibc:
        conda.insert(0, Line(f"{facts.gcc_package}={compilers.locked_gcc}", "a g++ that this nvcc accepts"))
    if is_locked:
        conda.insert(0, Line(f"{facts.nvcc_package}={cuda}", f"nvcc, for {', '.join(users)}"))
    if is_locked and torch and choice.supplier != Supplier.WHEELS:
        conda += [Line(name, "PyTorch's headers include its own") for name in facts.header_packages]
    return Toolchain(
        cuda=cuda,
        is_locked=is_locked,
        architectures=_architectures(matrix, cuda, target),
        packages=tuple(packages),
        users=tuple(users),
        conda=tuple(conda),
        pip=tuple(_build_tools(torch, packages, request)),
    )


def _build_tools(torch: Build | None, packages: list[str], request: Request) -> Iterable[Line]:
    """A build runs in the environment itself, because it must see the very PyTorch that it will run with."""
    facts = extension_facts()
    for releases, setuptools in facts.setuptools.items():
        if torch and torch.version in SpecifierSet(releases):
            yield from (Line(tool, "to build extensions") for tool in (setuptools, "wheel"))
    for name in filter(facts.packages.__contains__, packages):
        yield from (Line(tool, f"to build {name}") for tool in facts.packages[name].tools)
    for own in request.own_packages:
        yield from (Line(tool, f"to build {own.name or own.path}") for tool in own.tools)


def _architectures(matrix: Matrix, cuda: Version, target: Target) -> tuple[Version, ...]:
    """For each card that the folder serves, the newest architecture that nvcc knows and that runs there."""
    known = [code for code in matrix.architecture_of if minor(matrix.first_toolkit_naming(code)) <= newest_minor(cuda)]
    cards = {
        card for asked in target.capabilities for card in matrix.served_capabilities(matrix.architecture_of[asked])
    }
    chosen = set()
    for card in cards | set(target.capabilities):
        native = [code for code in known if runs_on(code, card)]
        # Otherwise the driver compiles the PTX of an older one, as it does for PyTorch itself.
        chosen.add(max(native or [code for code in known if code <= card], default=card))
    return tuple(sorted(chosen))
