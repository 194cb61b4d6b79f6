"""The packages of a folder whose CUDA code is compiled on install, and what each build depends on."""

import hashlib
import re
import zipfile
from collections.abc import Sequence
from pathlib import Path

from envgen.install.inventory import pip_name
from envgen.lock.lockfile import Locked
from envgen.model.packages import BUILDER
from envgen.model.records import frozen
from envgen.model.seal import digest
from envgen.project.folder import Folder
from envgen.project.header import Header
from envgen.runtime.build_checkout import C_SUFFIXES, files_in

# A compiled module is tied to these. Other packages may change with no new build.
_DECIDING = re.compile(r"(py|lib)?torch|numpy|cuda-nvcc.*|cuda-cudart-dev.*|gxx_impl.*|sysroot.*")
_BUILD_FILES = ("setup.py", "setup.cfg", "pyproject.toml", "CMakeLists.txt", "Makefile")


@frozen(kw_only=True)
class ExtensionBuild:
    """Either a directory of the project, or a source archive or a checkout of the lock."""

    title: str
    key: str  # A digest of the source, PyTorch, the compilers and the architectures.
    directory: Path | None = None
    is_copied: bool = False  # See Editable.kernels.
    files: Sequence[Path] = ()  # Those of the directory that are in the key.
    package: Locked | None = None

    @property
    def name(self) -> str:
        return str(self.directory) if self.directory else pip_name(self.title)


def extensions_of(folder: Folder, header: Header, packages: Sequence[Locked], groups: set[str]) -> list[ExtensionBuild]:
    """`packages` are those of the `groups`. The lock's come first, for the project's own may need them."""
    if not header.toolchain:
        return []
    stack = _digest_of_the_stack(folder, header, packages)
    extensions = []
    for package in packages:
        is_source = package.manager == "pip" and not package.file.endswith(".whl")
        if is_source and pip_name(package.name) in header.toolchain.packages:
            extensions.append(ExtensionBuild(title=package.name, key=digest([stack, package.sha256]), package=package))
    for own in header.request.own_packages:
        if own.kernels and (not own.group or own.group in groups):
            directory, is_copied = header.directory_of(own, folder.path), own.kernels == "copy"
            paths = [path for path in files_in(str(directory)) if _is_built_from(path, is_copied)]
            key = digest([stack, [(path, _digest_of(directory / path)) for path in paths]])
            files = [directory / path for path in paths]
            title = own.name or directory.name
            extensions.append(
                ExtensionBuild(title=title, key=key, directory=directory, is_copied=is_copied, files=files)
            )
    return extensions


def _digest_of_the_stack(folder: Folder, header: Header, packages: Sequence[Locked]) -> str:
    hashes = sorted(package.sha256 or package.md5 for package in packages if _DECIDING.fullmatch(package.name))
    # The builder, and its settings with the architectures.
    with zipfile.ZipFile(folder.path / header.wheel.file) as wheel:
        builder = [member.CRC for member in wheel.infolist() if member.filename.startswith(BUILDER)]
    return digest([hashes, builder, header.stack.python.release[:2], header.request.variables])


def _is_built_from(path: str, is_copied: bool) -> bool:
    """Python code counts only where the environment gets a copy of it."""
    return path.endswith(C_SUFFIXES) or path in _BUILD_FILES or (is_copied and path.endswith(".py"))


def _digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()
