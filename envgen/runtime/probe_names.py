"""The probe's steps for `verify --from`. They import other people's packages, and never the project's own code."""

import contextlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
import traceback
import warnings
from typing import Any, Dict, List, Set

Failure = Dict[str, Any]


class OwnCodeError(ImportError):
    """The import would work, for the project is installed in the environment."""


class Gate:
    """Finds the probe's own modules, and refuses the project's, which a plug-in or a namesake could bring in."""

    def __init__(self, probe: str, project: str) -> None:
        self.probe = probe
        self.sought: Set[str] = set()
        self.project = _as_folder(project) if project else ""
        # The environment, or the Python that it was made from, may lie inside the project.
        prefixes = {_as_folder(sys.prefix), _as_folder(sys.base_prefix)} - {self.project}
        self.environments = tuple(prefix for prefix in prefixes if prefix.startswith(self.project))

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if name.startswith("probe_"):
            return importlib.machinery.PathFinder.find_spec(name, [self.probe])
        # Other finders, such as the runtime wheel's, also ask all the rest, and so come back here.
        if not self.project or name in self.sought:
            return None
        self.sought.add(name)
        try:
            return self._ask_the_others(name, path, target)
        finally:
            self.sought.discard(name)

    def _ask_the_others(self, name: str, path: Any, target: Any) -> Any:
        for finder in sys.meta_path:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                self._refuse_if_own(spec)
                return spec
        return None

    def _refuse_if_own(self, spec: Any) -> None:
        file = _as_folder(spec.origin) if spec.has_location else ""
        if not file.startswith(self.project):
            return
        is_installed = "site-packages" in file[len(self.project) :] or file.startswith(self.environments)
        if not is_installed:
            raise OwnCodeError("{} is the project's own code, which envgen does not run".format(spec.origin))


def _as_folder(path: str) -> str:
    return os.path.join(os.path.normcase(os.path.realpath(path)), "")


def syntax_errors(files: List[str]) -> Dict[str, Any]:
    """Compiling runs nothing, and only this Python knows which syntax it has."""
    errors = {}
    for path in files:
        try:
            with open(path, "rb") as file, warnings.catch_warnings():
                warnings.simplefilter("ignore")
                compile(file.read(), path, "exec", dont_inherit=True)
        except SyntaxError as error:
            errors[path] = {"line": error.lineno or 1, "error": error.msg}
        except (OSError, ValueError, RecursionError, MemoryError) as error:
            errors[path] = {"line": 1, "error": str(error)}
    return {"errors": errors}


def failed_imports(imports: Dict[str, str]) -> Dict[str, Any]:
    """Each statement was written by envgen from a dotted name, and comes with a file that would run it."""
    failures: Dict[str, Failure] = {}
    for statement, file in imports.items():
        try:
            _run_as(file, statement)
        except (Exception, SystemExit) as error:
            _note(failures, statement, error)
    return {"failures": failures}


def missing_attributes(names: Dict[str, str]) -> Dict[str, Any]:
    failures: Dict[str, Failure] = {}
    for name, file in names.items():
        top, *rest = name.split(".")
        try:
            _follow(_run_as(file, "import " + top)[top], top, rest)
        except (Exception, SystemExit) as error:
            _note(failures, name, error)
    return {"failures": failures}


def absent_modules(names: List[str]) -> Dict[str, Any]:
    """To find a top-level module runs none of its code."""
    absent = []
    for name in names:
        with contextlib.suppress(OwnCodeError):
            if not importlib.util.find_spec(name):
                absent.append(name)
    return {"modules": absent}


def unmade(gyms: List[str], names: List[str], well_known: List[str]) -> Dict[str, Any]:
    """A name that no gym has in any version may be of something else, unless it is well known."""
    failures: Dict[str, Failure] = {}
    made: Set[str] = set()
    for gym in map(importlib.import_module, gyms):
        registry = getattr(gym.envs.registry, "env_specs", gym.envs.registry)  # Later gyms have a plain dict.
        without_versions = {name.rpartition("-v")[0] for name in registry}
        for name in names:
            if name in well_known or name.rpartition("-v")[0] in without_versions:
                try:
                    simulation = gym.make(name)
                    simulation.reset()
                    simulation.step(simulation.action_space.sample())
                except (Exception, SystemExit) as error:
                    _note(failures, name, error)
                else:
                    made.add(name)
    return {"failures": {name: failure for name, failure in failures.items() if name not in made}}


def _follow(value: Any, name: str, rest: List[str]) -> None:
    # What another kind of object holds, such as parsed flags, is known only when the program runs.
    if not rest or not (inspect.ismodule(value) or inspect.isclass(value)):
        return
    inner = name + "." + rest[0]
    try:
        _follow(getattr(value, rest[0]), inner, rest[1:])
    except AttributeError:
        # `from a.b import c` reaches a module also where the package `a` does not show it.
        if inner not in sys.modules:
            raise
        _follow(sys.modules[inner], inner, rest[1:])


def _run_as(file: str, statement: str) -> Dict[str, Any]:
    """--tf1 gives the user's files another TensorFlow than it gives to libraries, so this poses as one of them."""
    names: Dict[str, Any] = {"__name__": "__main__", "__file__": file}
    exec(compile(statement, file, "exec"), names)
    return names


def _note(failures: Dict[str, Failure], key: str, error: BaseException) -> None:
    if not isinstance(error, OwnCodeError):
        failures[key] = {
            "error": "".join(traceback.format_exception_only(type(error), error)).strip(),
            "kinds": [kind.__name__ for kind in type(error).__mro__],
            "absent_module": error.name if isinstance(error, ModuleNotFoundError) else None,
        }
