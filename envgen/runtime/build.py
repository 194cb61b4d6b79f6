"""Builds a package with CUDA code, for this environment's PyTorch and cards. It needs no card and no network."""

import argparse
import ctypes
import glob
import json
import os
import re
import runpy
import shutil
import subprocess
import sys
import tempfile
import types
import zipfile
from typing import Any, Dict, List

import _envgen_runtime_build_bridges as old_sources  # type: ignore[import-not-found]
import _envgen_runtime_build_checkout as checkout  # type: ignore[import-not-found]
import _envgen_runtime_build_hook as hook  # type: ignore[import-not-found]

# A setup.py must not fetch a wheel, a submodule or a tool that the lock does not have.
OFFLINE = {"PIP_NO_INDEX": "1", "GIT_ALLOW_PROTOCOL": "file"}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m _envgen_runtime_build", description=__doc__)
    parser.add_argument("source", help="a directory with a setup.py, or a source archive")
    parser.add_argument("--project", default=".", help="the directory that holds it")
    parser.add_argument("--editable", action="store_true", help="run its Python code from the directory")
    parser.add_argument("--output", help="leave the wheel in this directory, and install nothing")
    options = parser.parse_args()
    source, output = os.path.realpath(options.source), options.output and os.path.abspath(options.output)
    scratch = os.path.realpath(tempfile.mkdtemp(prefix="envgen-"))
    try:
        if os.path.isdir(source):
            copy = checkout.copy_for_building(source, os.path.realpath(options.project), scratch)
        else:
            shutil.unpack_archive(source, scratch)
            copy = os.path.dirname(min(glob.glob(glob.escape(scratch) + "/*/setup.py")))
        print("envgen: building in", copy, flush=True)
        wheel = build(copy, output or os.path.join(scratch, "wheel"), scratch)
        if not output:
            install(wheel, source if options.editable else "", scratch)
    finally:
        os.chdir(tempfile.gettempdir())
        shutil.rmtree(scratch, ignore_errors=True)


def build(directory: str, output: str, scratch: str) -> str:
    """Runs the setup.py of a copy, and returns the wheel."""
    settings = hook.settings()
    os.environ.update(OFFLINE, TORCH_CUDA_ARCH_LIST=";".join(settings["architectures"]), FORCE_CUDA="1")
    for name, value in {"SETUPTOOLS_SCM_PRETEND_VERSION": "0+envgen", **settings["variables"]}.items():
        os.environ.setdefault(name, value)
    hook.set_variables()
    _link_libraries(os.path.join(scratch, "envgen-libraries"))

    import setuptools  # type: ignore[import-untyped]
    import torch
    from torch.utils import cpp_extension

    _pretend_a_card(torch.cuda, settings["architectures"][-1])
    _refuse_downloads(setuptools)
    bridges = old_sources.Bridges(settings, cpp_extension)
    layout: Dict[str, Any] = {"packages": {}, "modules": {}}
    _prepare_each_extension(cpp_extension.BuildExtension, bridges, layout, directory)

    os.chdir(directory)
    sys.path.insert(0, directory)
    sys.argv = ["setup.py", "bdist_wheel", "--dist-dir", output]
    try:
        runpy.run_path(os.path.join(directory, "setup.py"), run_name="__main__")
    except SystemExit as stop:
        if stop.code:
            raise
    wheels = glob.glob(os.path.join(glob.escape(output), "*.whl"))
    if not wheels:
        sys.exit("error: setup.py ended without making a wheel.")
    _require_loadable(wheels[0], os.path.join(scratch, "envgen-unpacked"))
    with open(os.path.join(output, "layout.json"), "w", encoding="utf-8") as file:
        json.dump({**layout, "bridged": sorted(bridges.used)}, file)
    return wheels[0]


def install(wheel: str, directory: str, scratch: str) -> None:
    if directory:
        editable = os.path.join(scratch, os.path.basename(wheel))
        checkout.write_editable_wheel(wheel, checkout.read_layout(os.path.dirname(wheel)), directory, editable)
        wheel = editable
    subprocess.check_call([sys.executable, "-I", "-m", "pip", "install", "--no-deps", "--force-reinstall", wheel])


def _link_libraries(folder: str) -> None:
    """NVIDIA's wheels have libcublas.so.12, and -lcublas looks for libcublas.so."""
    os.mkdir(folder)
    for library in glob.glob(os.path.join(glob.escape(hook.SITE), "nvidia", "*", "lib", "lib*.so.*")):
        link = os.path.join(folder, os.path.basename(library).partition(".so.")[0] + ".so")
        if not os.path.lexists(link):
            os.symlink(library, link)
    os.environ["LIBRARY_PATH"] = os.pathsep.join(filter(None, [os.environ.get("LIBRARY_PATH"), folder]))


def _pretend_a_card(cuda: Any, architecture: str) -> None:
    """Many a setup.py builds its kernels only where it sees a card. This holds only in the process of the build."""
    major, minor = map(int, architecture.split("."))
    card = types.SimpleNamespace(name="NVIDIA", major=major, minor=minor)
    cuda.is_available = lambda: True
    cuda.device_count = lambda: 1
    cuda.current_device = lambda: 0
    cuda.get_device_properties = lambda device=None: card
    cuda.get_device_capability = lambda device=None: (major, minor)
    cuda.get_device_name = lambda device=None: card.name


def _refuse_downloads(setuptools: Any) -> None:
    """This stops an honest setup.py. It is no sandbox."""
    import socket

    def refuse(host: object, *rest: object, **options: object) -> None:
        raise OSError("setup.py tries to download from {}, and a build may use only what the lock has".format(host))

    socket.getaddrinfo = refuse  # type: ignore[assignment]
    setuptools.dist.Distribution.fetch_build_eggs = lambda self, requires: []


def _prepare_each_extension(command: Any, bridges: Any, layout: Dict[str, Any], directory: str) -> None:
    """Has PyTorch's command bridge the sources and flags first, and note where the packages are."""
    build_extensions = command.build_extensions

    def prepare_and_build(self: Any) -> None:
        folder_of = self.get_finalized_command("build_py").get_package_dir
        for package in self.distribution.packages or []:
            top = package.partition(".")[0]
            layout["packages"][top] = os.path.relpath(folder_of(top) or ".")
        for extension in self.extensions:
            layout["modules"][extension.name] = os.path.relpath(folder_of(extension.name.rpartition(".")[0]) or ".")
            _bridge(extension, bridges, directory)
        build_extensions(self)

    command.build_extensions = prepare_and_build


def _bridge(extension: Any, bridges: Any, directory: str) -> None:
    def is_in_the_copy(path: str) -> bool:
        return os.path.realpath(path).startswith(directory + os.sep)

    flags = extension.extra_compile_args
    if not isinstance(flags, dict):  # One list is for both compilers.
        flags = {"cxx": flags, "nvcc": flags}
    for_nvcc = bridges.nvcc_flags(flags.get("nvcc"))
    extension.extra_compile_args = {**flags, "cxx": bridges.compiler_flags(flags.get("cxx")), "nvcc": for_nvcc}

    folders: List[str] = [*map(str, extension.include_dirs), *(flag[2:] for flag in for_nvcc if flag[:2] == "-I")]
    own_folders = [folder for folder in folders if is_in_the_copy(os.path.join(folder, "header"))]
    changed, _ = bridges.texts(extension.sources, own_folders)
    for path, text in changed.items():
        if is_in_the_copy(path):  # A link may lead to the user's own file.
            old_sources.write(path, text)


def _require_loadable(wheel: str, folder: str) -> None:
    """The linker lets a missing function pass, which would show only at the first import."""
    with zipfile.ZipFile(wheel) as archive:
        names = [name for name in archive.namelist() if name.endswith((".so", ".pyd"))]
        archive.extractall(folder, [name for name in archive.namelist() if re.search(r"\.(so|pyd|dll)\b", name)])
    if not names:
        sys.exit("envgen: setup.py made no compiled module.")
    for name in names if hasattr(os, "fork") else []:  # Windows' linker lets none pass.
        error = _error_of_loading(os.path.join(folder, name))
        # Anything else is a library that is not here, such as the driver, or that the package loads itself.
        if "undefined symbol" in error or "version `" in error:
            sys.exit("error: {} was built, but cannot be loaded: {}".format(name, error.split(": ", 1)[-1]))


def _error_of_loading(library: str) -> str:
    """In a process of its own, because two libraries of one package may register the same operators, and abort."""
    outlet, inlet = os.pipe()
    child = os.fork()
    if not child:
        try:
            ctypes.CDLL(library)
        except OSError as error:
            os.write(inlet, str(error).encode())
        finally:
            os._exit(0)
    os.close(inlet)
    with open(outlet, encoding="utf-8", errors="replace") as answer:
        text = answer.read()
    os.waitpid(child, 0)
    return text


if __name__ == "__main__":
    main()
