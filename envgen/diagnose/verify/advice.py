"""What would bring back a module or a name that a project lacks: a package, a pin or a date, as a command."""

import re
from datetime import timedelta
from functools import cached_property
from pathlib import Path

import stdlib_list
from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.diagnose.verify.context import Context, root_of
from envgen.diagnose.verify.environment import Distribution
from envgen.diagnose.verify.probing import Step
from envgen.facts.names import Name, look_up
from envgen.facts.system import system_packages
from envgen.frameworks import FRAMEWORKS
from envgen.model.text import command_line
from envgen.model.versions import without_patch
from envgen.resolve.request import LATEST, Request
from envgen.sources.history import history_of
from envgen.sources.known import known_packages, standard_library
from envgen.sources.merge import same_package

YEAR = timedelta(days=365)
# What the user has told `make`, and the project's files do not.
_KEPT = ("gpus", "driver", "wsl", "glibc", "name")
_LACKS = re.compile(r"module '([\w.]+)' has no attribute '(\w+)'")
_CANNOT_IMPORT = re.compile(r"cannot import name '(\w+)' from '([\w.]+)'")
_SYSTEM_LIBRARY = re.compile(r"cannot open shared object|library not found|DLL load failed")


def lacking_name(failure: Step) -> str:
    """The dotted name whose absence made something fail. Empty where the error names none."""
    if lacks := _LACKS.search(failure["error"]):
        return f"{lacks[1]}.{lacks[2]}"
    if lacks := _CANNOT_IMPORT.search(failure["error"]):
        return f"{lacks[2]}.{lacks[1]}"
    return failure.get("absent_module") or ""


class Advice:
    """Each answer is the text of a hint. The packages that they name are remembered for `all_at_once`."""

    def __init__(self, context: Context, project: Path) -> None:
        self.context, self.project = context, project
        self._named: dict[str, list[str]] = {"conda": [], "pip": []}

    def release_of(self, module: str) -> str:
        """Such as "numpy 1.26.4"."""
        if module in standard_library():
            return f"Python {self.context.environment.python}"
        return str(self._installed(module) or module)

    def to_install(self, module: str) -> str:
        known = known_packages()
        if module in known.provided:
            return f"Only its own service or program provides {module}. Take that import out."
        if module in standard_library():
            return self._python_with(module)
        if self._version_of(module):  # As setuptools has dropped pkg_resources.
            return f"{self.release_of(module)} does not have it. {self._by_the_index(module) or self._earlier_date}"
        if module in FRAMEWORKS:
            return self._setting(module, LATEST)
        if module in known.modules:
            return self.adding("pip", known.modules[module][0])
        return f"envgen does not guess which package gives {module}. Once you know:\n{self._with({'pip': ['NAME']})}"

    def to_fix(self, module: str, failure: Step) -> str:
        """For a package that fails because it lacks something else."""
        absent, known = failure.get("absent_module") or "", known_packages()
        if absent in known.modules and not self._version_of(absent):
            return self.adding("pip", known.modules[absent][0])
        if "libcuda.so" in failure["error"]:
            return "It needs the NVIDIA driver even to import. Verify on a machine that has one."
        if _SYSTEM_LIBRARY.search(failure["error"]):
            package = known.modules.get(module, [module])[0]
            if needs := [name for name, row in system_packages().items() if package in row.needed_by]:
                return self.adding("conda", *needs)
            return f"Add the package of conda-forge's that has this library:\n{self._with({'conda': ['NAME']})}"
        library = None if module in FRAMEWORKS else self._installed(module)
        return self.to_bring_back(lacking_name(failure) or module, library)

    def to_simulate(self, simulation: str, failure: Step) -> str:
        """For a name that gym cannot make."""
        simulator = known_packages().simulator_of(simulation)
        if "DeprecatedEnv" in failure["kinds"]:
            return f"Change the name to the version that this gym has. Or: {self._earlier_date}"
        if simulator and simulator.by_hand:
            return simulator.by_hand
        installed = set(map(same_package, self.context.environment.by_name))
        if simulator and (lacking := [name for name in simulator.packages if same_package(name) not in installed]):
            return self.adding("pip", *lacking)
        return self.to_fix("gym", failure)

    def to_bring_back(self, dotted: str, library: Distribution | None = None) -> str:
        """`library` uses the name, where the project itself does not."""
        if dotted.partition(".")[0] in standard_library():
            return self._python_with(dotted)
        name = look_up(dotted)
        version = self._version_of(name.distribution) if name else None
        if not (name and version) or name.exists_in(version):
            return self._by_the_index(dotted) or self._earlier_date
        if name.distribution in FRAMEWORKS and library and library.version:
            # `make` chooses a framework by the project's names, and never sees a library's. So the library must move.
            was_dropped = any(_ends_by(releases, version) for releases in name.ranges)
            other_releases = f"{library.name}{'>' if was_dropped else '<'}{library.version}"
            advice = f"That name is in {name.distribution} {name.describe()}. Try a release that is made for {version}:"
            return f"{advice}\n{self.adding('pip', other_releases)}"
        where = f"It is in {name.distribution} {name.describe()}."
        if name.distribution in FRAMEWORKS:  # Which release suits the card too is for `make` to say.
            return f"{where} This chooses by the names that the code uses:\n{self._make({})}"
        return f"{where}\n{self.adding('pip', name.distribution + _nearest(name, version))}"

    def _by_the_index(self, dotted: str) -> str:
        """Empty where the releases on the index do not tell."""
        installed, lookup = self._installed(known_packages().module_of(dotted)), self.context.lookup
        if not installed or not installed.version or installed.is_from_elsewhere:
            return ""
        release = lookup.release(installed.name, installed.version)
        specifier = lookup.bound_for(release, dotted) if release else None
        if not specifier:
            return ""
        if self.context.matrix.framework_of(installed.name):
            return f"It is in {installed.name}{specifier}. {self._earlier_date}"
        return f"It is in {installed.name}{specifier}.\n{self.adding('pip', installed.name + specifier)}"

    def all_at_once(self) -> str:
        """Each `make` forgets the options of the last. Empty where the answers so far have named just one package."""
        if sum(map(len, self._named.values())) < 2:
            return ""
        return self._with(self._named)

    def _installed(self, module: str) -> Distribution | None:
        installed = self.context.environment.by_name
        names = [*known_packages().modules.get(module, ()), module.replace("_", "-").lower()]
        return next((installed[name] for name in names if name in installed), None)

    def _version_of(self, module: str) -> Version | None:
        installed = self._installed(module)
        return installed.version if installed else None

    def _python_with(self, dotted: str) -> str:
        """The standard library's modules are listed for each Python, and the names in them are not."""
        having = [Version(python) for python in stdlib_list.short_versions if dotted in stdlib_list.stdlib_list(python)]
        own = without_patch(self.context.environment.python)
        if not having:
            return f"Another version of Python may have it. {self._earlier_date}"
        if own in having:
            return f"Python {own} has {dotted}, but not on this system or not in this build of it."
        if having[-1].major < own.major:
            return "Only Python 2 has it, so that line must be converted."
        nearest = min(having, key=lambda python: (own.major - python.major, abs(python.minor - own.minor)))
        return f"Python {nearest} has it.\n{self._setting('python', str(nearest))}"

    @cached_property
    def _earlier_date(self) -> str:
        """Nothing tells which release had it. Most such names were there when the code was written."""
        history, as_of = history_of(root_of(self.project)), self.context.environment.as_of
        if history and not (as_of and as_of <= history.last_change.day):
            advice, day = "Take the packages of the date on which the code was last changed:", history.last_change.day
            return f"{advice}\n{self._setting('as_of', str(day))}"
        if as_of:
            advice = f"The packages are those of {as_of}. Pin that one, or try earlier ones:"
            return f"{advice}\n{self._setting('as_of', str(as_of - YEAR))}"
        return f"Take the packages of a date on which the code worked:\n{self._setting('as_of', 'YYYY-MM-DD')}"

    def adding(self, manager: str, *specs: str) -> str:
        self._named[manager] += [spec for spec in specs if spec not in self._named[manager]]
        return self._with({manager: list(specs)})

    def _with(self, packages: dict[str, list[str]]) -> str:
        """`packages` are by their manager, conda or pip."""
        if not self.context.has_manifest:
            return self._make({manager: tuple(specs) for manager, specs in packages.items()})
        starts = {"conda": ["envgen", "add"], "pip": ["envgen", "add", "--pip"]}
        return "\n".join(command_line(*starts[manager], *specs) for manager, specs in packages.items() if specs)

    def _setting(self, key: str, value: str) -> str:
        if self.context.has_manifest:
            return f'Write {key} = "{value}" in envgen.toml, then: envgen make'
        return self._make({key: value})

    def _make(self, changes: dict[str, object]) -> str:
        made = self.context.made_with or Request()
        # With no change it must be free to choose another day.
        keys = (*_KEPT, "as_of") if changes else _KEPT
        kept = {key: value for key, value in made.given().items() if key in keys}
        return Request().having(kept | changes).command("--from", str(self.project))


def _nearest(name: Name, installed: Version) -> str:
    """The last range of releases before the installed one, or else the first after it."""
    earlier = [specifiers for specifiers in name.ranges if _ends_by(specifiers, installed)]
    chosen = earlier[-1] if earlier else name.ranges[0]
    return ",".join(sorted(map(str, chosen), reverse=True))


def _ends_by(specifiers: SpecifierSet, version: Version) -> bool:
    return any(one.operator == "<" and Version(one.version) <= version for one in specifiers)
