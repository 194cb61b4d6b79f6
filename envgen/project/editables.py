"""What the project's own packages require, read from their files. None of their code is run."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from envgen.facts.matrix import Matrix
from envgen.model.codes import ProjectCode
from envgen.model.findings import EnvgenError
from envgen.model.packages import Editable
from envgen.model.versions import requirement_name
from envgen.resolve.request import Request
from envgen.resolve.values import clean_value, directory_and_extras

if TYPE_CHECKING:
    from envgen.sources.listing import Entry


def with_own_packages(matrix: Matrix, request: Request, base: Path) -> Request:
    """The request with `own_packages` as the files say now. `base` is the directory where its paths start."""
    packages = _Workspace(matrix, request, base).packages()
    return replace(request, own_packages=tuple(_with_kernels(package, request, base) for package in packages))


def _with_kernels(package: Editable, request: Request, base: Path) -> Editable:
    """A package with CUDA code needs PyTorch and its build tools, though its files seldom list them."""
    from envgen.facts.extensions import extension_facts
    from envgen.sources.extensions import extension_in, loads_by_path

    extension = extension_in(base / package.path)
    if not extension or (extension.switch and extension.switch not in dict(request.variables)):
        return package
    framework, requires = extension_facts().framework, package.requires
    if framework not in map(requirement_name, requires):
        requires += (framework,)
    kernels = "copy" if loads_by_path(extension.directory) else "editable"
    return replace(package, requires=requires, kernels=kernels, tools=extension.tools)


def files_of_own_packages(matrix: Matrix, request: Request, base: Path) -> list[Path]:
    """While these stay the same, so does the answer of `with_own_packages`."""
    return [file for package in _Workspace(matrix, request, base).by_path.values() for file in package.files]


class _Workspace:
    """The packages are read together, because they may require each other."""

    def __init__(self, matrix: Matrix, request: Request, base: Path) -> None:
        self.matrix, self.request = matrix, request
        self.asked = [(text, "") for text in request.editable]
        self.asked += [(text, name) for name, group in request.groups for text in group.editable]
        self.by_path = {}
        for text in [*request.editable_no_deps, *(text for text, _ in self.asked)]:
            from envgen.project.package_files import PackageFiles  # Slow to import, and most requests have none.

            path, _ = directory_and_extras(text)
            self.by_path[path] = PackageFiles(matrix, base / path)
        self.by_name = {files.name: files for files in self.by_path.values() if files.name}

    def packages(self) -> Iterator[Editable]:
        for text in self.request.editable_no_deps:
            path, _ = directory_and_extras(text)
            yield Editable(path=path, name=self.by_path[path].name, no_deps=True)
        always_installed: set[str] = set()
        for text, group in self.asked:
            path, extras = directory_and_extras(text)
            files = self.by_path[path]
            if self.by_name.get(files.name, files) is not files:
                message = f"{files.directory} and {self.by_name[files.name].directory} both hold {files.name}."
                raise EnvgenError(ProjectCode.BAD_EDITABLE, message, "An environment can have only one of them.")
            entries = [entry for extra in ("", *extras) for entry in files.requirements(extra)]
            requires = dict.fromkeys(map(self._checked, self._from_outside(entries, set())))
            if not group:
                always_installed.update(requires)
            yield Editable(
                path=path,
                name=files.name,
                requires=tuple(text for text in requires if not (group and text in always_installed)),
                python=files.python,
                group=group,
                unread=tuple(files.unread(self.by_name, self.request.indexes)),
            )

    def _from_outside(self, entries: "Iterable[Entry]", followed: set[tuple[str, str]]) -> "Iterator[Entry]":
        """A package of the project is never looked for on an index, where its name may be a stranger's."""
        for entry in entries:
            if entry.name not in self.by_name:
                yield entry
                continue
            for extra in sorted(entry.extras):
                if (entry.name, extra) not in followed:
                    followed.add((entry.name, extra))
                    yield from self._from_outside(self.by_name[entry.name].requirements(extra), followed)

    def _checked(self, entry: "Entry") -> str:
        try:
            return clean_value(self.matrix, "pip", entry.text)
        except ValueError as error:
            where = entry.evidence[0]
            fix = "Give its directory with --editable too." if entry.url.startswith(("file:", ".", "{")) else ""
            raise EnvgenError(ProjectCode.BAD_EDITABLE, f"{where.file}, line {where.line}: {error}", fix) from None
