"""Imported at every start of Python in an environment that compiles CUDA code, so it imports almost nothing.

It hands the toolchain to torch.utils.cpp_extension, and lets a checkout import the kernels that were built from it.
"""

import os
import sys

SITE = os.path.dirname(os.path.abspath(__file__))
BUILDER = "torch.utils.cpp_extension"


def settings() -> "dict[str, object]":
    import json

    with open(os.path.join(SITE, "_envgen_runtime_build.json"), encoding="utf-8") as file:
        return dict(json.load(file))


def set_variables() -> None:
    import _envgen_runtime_build_toolchain as toolchain  # type: ignore[import-not-found]

    own = settings()
    os.environ.update(toolchain.variables_for(own, sys.base_prefix, SITE))
    os.environ.setdefault("TORCH_CUDA_ARCH_LIST", ";".join(own["architectures"]))  # type: ignore[arg-type]
    os.environ.setdefault("MAX_JOBS", str(toolchain.most_jobs()))


class BuilderWatcher:
    """An import finder that finds nothing itself. PyTorch looks for nvcc once, while this module of its is loaded."""

    def __init__(self) -> None:
        self.is_searching = False

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        is_off = os.environ.get("ENVGEN_RUNTIME", "").strip().lower() in ("0", "off", "false", "no")
        if name != BUILDER or is_off or self.is_searching:
            return None
        from importlib.util import find_spec

        self.is_searching = True
        try:
            spec = find_spec(name)
        finally:
            self.is_searching = False
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def prepare_and_execute(module: object) -> None:
                set_variables()
                execute(module)  # type: ignore[arg-type]
                _bridge_load(module)

            spec.loader.exec_module = prepare_and_execute  # type: ignore[method-assign]
        return spec


def _bridge_load(cpp_extension: object) -> None:
    import functools
    import inspect

    load = cpp_extension.load  # type: ignore[attr-defined]

    @functools.wraps(load)
    def bridged_load(*values: object, **options: object) -> object:
        import _envgen_runtime_build_bridges as old_sources  # type: ignore[import-not-found]

        arguments = dict(inspect.signature(load).bind(*values, **options).arguments)
        name, bridges = arguments["name"], old_sources.Bridges(settings(), cpp_extension)
        # Only what the user has set outside the program counts. The program's own list is as old as the program.
        keeps_architectures = os.environ.get("TORCH_CUDA_ARCH_LIST", "") == _USERS_ARCHITECTURES
        for_nvcc = bridges.compiler_flags if keeps_architectures else bridges.nvcc_flags
        arguments["extra_cuda_cflags"] = for_nvcc(arguments.get("extra_cuda_cflags"))
        arguments["extra_cflags"] = bridges.compiler_flags(arguments.get("extra_cflags"))

        def folder_for_copies() -> str:
            folder = arguments.get("build_directory") or cpp_extension._get_build_directory(name, False)  # type: ignore[attr-defined]
            return os.path.join(os.path.abspath(folder), "bridged")

        old_sources.for_load(bridges, arguments, folder_for_copies)
        if bridges.used:
            sys.stderr.write("envgen: compiling {} with changes: {}\n".format(name, "; ".join(sorted(bridges.used))))
        module = load(**arguments)
        if inspect.ismodule(module):  # Old releases did this, and old code imports the module by its name.
            sys.modules.setdefault(name, module)
        return module

    cpp_extension.load = bridged_load  # type: ignore[attr-defined]


class BuiltFiles:
    """Finds the modules that a build made. Python would look for them in the checkout, which has none."""

    def __init__(self, files: "dict[str, str]", folders: "dict[str, str]") -> None:
        self.files, self.folders = files, folders

    def find_spec(self, name: str, path: "list[str] | None" = None, target: object = None) -> object:
        file = self.files.get(name)
        if not file and path:
            # A project may import the same folder under another name than its setup.py gives it.
            for own_name, folder in self.folders.items():
                if own_name.rpartition(".")[2] == name.rpartition(".")[2] and folder in map(os.path.realpath, path):
                    file = self.files[own_name]
        if not file:
            return None
        from importlib.util import spec_from_file_location

        return spec_from_file_location(name, os.path.join(SITE, file))


class CheckoutPackages:
    """Finds a package's Python code in its checkout, so that edits take effect at once."""

    def __init__(self, places: "dict[str, str]") -> None:
        self.places = places

    def find_spec(self, name: str, path: object = None, target: object = None) -> object:
        if name not in self.places:
            return None
        from importlib.machinery import PathFinder
        from importlib.util import spec_from_file_location

        place = self.places[name]
        if os.path.isfile(os.path.join(place, "__init__.py")):
            return spec_from_file_location(name, os.path.join(place, "__init__.py"))
        return PathFinder.find_spec(name, [os.path.dirname(place)])


def serve(places: "dict[str, str]", files: "dict[str, str]", folders: "dict[str, str]") -> None:
    """Called by the .pth file of each package that was built from a checkout. See build_checkout.py."""
    # First, so that a file which was once built in the checkout for another PyTorch is not taken.
    sys.meta_path.insert(0, BuiltFiles(files, folders))  # type: ignore[arg-type]
    sys.meta_path.append(CheckoutPackages(places))  # type: ignore[arg-type]


_USERS_ARCHITECTURES = os.environ.get("TORCH_CUDA_ARCH_LIST") or None
sys.meta_path.insert(0, BuilderWatcher())  # type: ignore[arg-type]
