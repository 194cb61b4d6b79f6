"""Has the probe try imports and attributes. One package that crashes or hangs Python does not stop the rest."""

from collections import defaultdict
from pathlib import Path

from envgen.diagnose.verify.import_time import Import
from envgen.diagnose.verify.probing import Probe, Step
from envgen.frameworks import FRAMEWORKS
from envgen.model.codes import VerifyCode
from envgen.model.findings import EnvgenError
from envgen.sources.code import Use
from envgen.sources.known import known_packages

# To import one of these is to run a program.
_PROGRAMS = {"__main__", "antigravity", "idlelib"}
# These get their names when the project loads its own compiled operations.
_FILLED_LATER = ("torch.classes.", "torch.ops.")


class ProbeImports:
    """Add what is wanted, `run`, and then ask for the failures."""

    def __init__(self, probe: Probe) -> None:
        self.probe = probe
        self.syntax_errors: dict[str, Step] = {}  # By file.
        # By module: each statement or dotted name, with a file that has it.
        self._imports: dict[str, dict[str, str]] = defaultdict(dict)
        self._attributes: dict[str, dict[str, str]] = defaultdict(dict)
        self._failures: dict[str, Step] = {}

    @property
    def count(self) -> int:
        return sum(map(len, [*self._imports.values(), *self._attributes.values()]))

    def add_import(self, item: Import) -> None:
        self._add(self._imports, item.dotted, item.statement, item.evidence.file)

    def add_use(self, use: Use) -> None:
        self._add(self._imports if use.is_import else self._attributes, use.name, _key(use), use.evidence[0].file)

    def _add(self, table: dict[str, dict[str, str]], dotted: str, key: str, file: str) -> None:
        if _PROGRAMS.isdisjoint(dotted.split(".")) and not dotted.startswith(_FILLED_LATER):
            module, place = known_packages().module_of(dotted), str(Path(file).absolute())
            self._imports[module].setdefault(f"import {module}", place)
            table[module].setdefault(key, place)

    def failure_of_module(self, module: str) -> Step | None:
        return self._failures.get(f"import {module}")

    def failure_of_import(self, item: Import) -> Step | None:
        return self.failure_of_module(known_packages().module_of(item.dotted)) or self._failures.get(item.statement)

    def failure_of_use(self, use: Use) -> Step | None:
        return self.failure_of_module(use.module) or self._failures.get(_key(use))

    def run(self, files: list[Path]) -> None:
        if files:
            self._compile(files)
        # A compiled extension expects its framework to be loaded.
        modules = sorted(self._imports, key=lambda module: module not in FRAMEWORKS)
        while ended_by := self._try(modules):
            modules.remove(ended_by)

    def failed_simulations(self, gyms: list[str], names: list[str]) -> dict[str, Step]:
        """Of the names that a gym knows, or should know, those that none of them can make. Call `run` first."""
        gyms = [gym for gym in gyms if not self.failure_of_module(gym)]
        if not gyms or not names:
            return {}
        settings = {
            # Packages add their simulations when they are imported.
            "imports": {module: its for module, its in self._imports.items() if not self.failure_of_module(module)},
            "gyms": gyms,
            "names": names,
            "well_known": [name for name in names if known_packages().simulator_of(name)],
        }
        steps = self.probe.run("simulations", settings).steps
        if "failures" not in steps.get("simulations", {}):
            raise self._lost(next((step for step in steps.values() if "failure" in step), {}))
        return dict(steps["simulations"]["failures"])

    def _compile(self, files: list[Path]) -> None:
        paths = {str(path.absolute()): str(path) for path in files}
        step = self.probe.run("syntax", {"files": list(paths)}).steps.get("syntax", {})
        if "errors" not in step:
            raise self._lost(step)
        self.syntax_errors = {paths[file]: error for file, error in step["errors"].items()}

    def _try(self, modules: list[str]) -> str | None:
        """Returns the module at which Python crashed or hung, if it did."""
        settings = {
            "imports": {module: self._imports[module] for module in modules},
            "attributes": {module: self._attributes[module] for module in modules if module in self._attributes},
        }
        steps = self.probe.run("names", settings).steps
        for name, step in steps.items():
            module = name.partition(" ")[2]
            if "failure" in step and module:
                self._failures[f"import {module}"] = {"error": step["failure"], "kinds": []}
                return module
            self._failures |= step.get("failures", {})
        if "end" not in steps:
            raise self._lost(steps.get("start", {}))
        return None

    def _lost(self, step: Step) -> EnvgenError:
        message = f"The project's names could not be looked up: {step.get('failure', 'Python ended early')}."
        return EnvgenError(VerifyCode.PYTHON_BROKEN, message)


def _key(use: Use) -> str:
    """`from a import b` also finds the module a.b, so it stands for both ways to import that."""
    if not use.is_import:
        return use.name
    module, _, name = use.name.rpartition(".")
    if not module or f"import {use.name}" in use.evidence[0].text or f"from {use.name} " in use.evidence[0].text:
        return f"import {use.name}"
    return f"from {module} import {name}"
