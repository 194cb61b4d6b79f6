"""What is to be verified: an environment, the machine that it must suit, and perhaps a project's code."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from packaging.version import Version

from envgen.diagnose.index import quick_lookup
from envgen.diagnose.verify.environment import Environment
from envgen.diagnose.verify.probing import Probe, Step, active_prefix
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS
from envgen.host.machine import Gpu, Machine, detect_or_warn
from envgen.host.process import last_words, python_of
from envgen.host.system import host_target
from envgen.install.choosing import default_prefix
from envgen.install.ownership import origin_of
from envgen.install.project_root import is_project, project_root
from envgen.model.codes import VerifyCode
from envgen.model.findings import EnvgenError
from envgen.model.records import frozen
from envgen.model.stack import Target
from envgen.model.versions import matches
from envgen.project.folder import Folder
from envgen.releases.lookup import Lookup
from envgen.resolve.request import Request

_SITES = ("lib/python*/site-packages", "Lib/site-packages")


@frozen(kw_only=True)
class Options:
    """The command's options."""

    no_gpu: bool = False
    machine: Request  # What --gpu and --driver say of another machine than this one.
    project: Path | None = None
    timeout: float | None = None
    allow_jit: bool = False
    offline: bool = False


@frozen(kw_only=True)
class Context:
    matrix: Matrix
    probe: Probe
    lookup: Lookup
    environment: Environment
    made_with: Request | None  # For an environment that envgen installed, from a folder that is still there.
    has_manifest: bool  # That folder was made from an envgen.toml.
    machine: Machine
    driver: Step  # What the driver itself answered. Empty where it was not asked.
    device: str  # To compute on: "gpu", "cpu", or empty.
    project: Path | None

    @property
    def target(self) -> Target:
        return self.machine.target

    @property
    def tensor_cores(self) -> tuple[str, ...]:
        """The number formats that all usable cards have Tensor Cores for."""
        formats = [self._tensor_cores_of(gpu.name, gpu.capability) for gpu in self.machine.gpus if gpu.usable]
        return min(formats, key=len, default=())

    def _tensor_cores_of(self, name: str, capability: Version | None) -> tuple[str, ...]:
        architecture = self.matrix.architecture_of.get(capability) if capability else None
        if not architecture or matches(name, [f"*{plain}*" for plain in architecture.without_tensor_cores]):
            return ()
        return architecture.tensor_cores


def context_of(matrix: Matrix, python: Path, options: Options, progress: Callable[[str], None]) -> Context:
    """Raises where that Python does not run."""
    root = root_of(options.project).resolve() if options.project else None
    probe = Probe(python=python, timeout=options.timeout, project=root, progress=progress)
    environment = _environment(probe)
    probe = replace(probe, allow_jit=options.allow_jit or environment.allows_jit)
    origin = origin_of(environment.prefix)
    header = Folder(origin).header if origin else None
    made_with = header.request if header else None

    here, named = host_target(matrix), options.machine
    driver: Step = {}
    has_no_cuda = here.platform and not here.platform.has_cuda
    if named.cpu_only or (not named.gpus and (environment.is_for_the_cpu or has_no_cuda)):
        machine, device = Machine(target=replace(here, cpu_only=True)), "cpu"
    elif options.no_gpu:
        # With no card named, it is judged for the one that it was made for.
        if made_with and not named.gpus:
            named = replace(named, gpus=made_with.gpus)
        elsewhere = named.target(matrix)
        target = replace(here, capabilities=elsewhere.capabilities, driver=elsewhere.driver)
        machine, device = Machine(target=target), ""
    else:
        steps = probe.run("driver", {}).steps
        driver = steps.get("driver") or steps["start"]
        machine, device = _as_the_driver_shows(matrix, detect_or_warn(matrix), driver), "gpu"
    return Context(
        matrix=matrix,
        probe=probe,
        lookup=quick_lookup(offline=options.offline),
        environment=environment,
        made_with=made_with,
        has_manifest=bool(header and header.manifest),
        machine=machine,
        driver=driver,
        device=device,
        project=options.project,
    )


def root_of(project: Path) -> Path:
    """A project may be a single file."""
    return project if project.is_dir() else project.parent


def _environment(probe: Probe) -> Environment:
    run = probe.run("inventory", {})
    inventory = run.steps.get("inventory") or run.steps["start"]
    if "failure" in inventory:
        message = f"{probe.python} does not run envgen's probe, which needs Python 3.6 or later: {inventory['failure']}"
        raise EnvgenError(VerifyCode.PYTHON_BROKEN, f"{message}\n{last_words(run.log)}".strip())
    return Environment(inventory)


def _as_the_driver_shows(matrix: Matrix, machine: Machine, driver: Step) -> Machine:
    """The driver names the very cards that the frameworks get, also in a container that has no nvidia-smi."""
    gpus = []
    for card in driver.get("cards", ()):
        capability = Version(card["capability"])
        gpus.append(Gpu(card["name"], capability, usable=matrix.is_served(capability)))
    if not gpus:
        return machine
    # An old card that only drives the screen is no fault, unless it is the only one.
    judged = [gpu for gpu in gpus if gpu.usable] or gpus
    known = {gpu.capability for gpu in judged if gpu.capability and gpu.capability in matrix.architecture_of}
    return replace(machine, gpus=tuple(gpus), target=replace(machine.target, capabilities=tuple(sorted(known))))


# Which Python is examined.


def default_environment() -> Path:
    """The active one. But conda's base, or envgen's own, is often active where the project's is meant."""
    active, root = active_prefix(), project_root()
    if active and (_has_a_framework(active) or not is_project(root)):
        return active
    fix = "Activate one, or add --name NAME, --prefix DIR or --python PROGRAM."
    if not is_project(root):
        raise EnvgenError(VerifyCode.NO_ENVIRONMENT, "No environment is active.", fix)
    try:
        own = default_prefix(root)
    except EnvgenError as error:
        if active:
            return active
        raise EnvgenError(VerifyCode.NO_ENVIRONMENT, f"No environment is active. {error}", fix) from None
    return active if active and not own.exists() else own


def _has_a_framework(prefix: Path) -> bool:
    return any(any(prefix.glob(f"{site}/{name}")) for site in _SITES for name in FRAMEWORKS)


def python_in(prefix: Path) -> Path:
    """Raises where there is none. A system's own prefix, such as /usr, may have only python3."""
    for python in (python_of(prefix), prefix / "bin" / "python3"):
        if python.is_file():
            return python
    raise EnvgenError(VerifyCode.NO_ENVIRONMENT, f"{prefix} is not an environment: it has no Python.", "envgen install")
