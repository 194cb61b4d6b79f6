"""Packages beside the stack: what the user adds, and the limits that the stack sets."""

import re

from envgen.model.records import frozen
from envgen.model.text import command_line

# The module that compiles CUDA extensions inside an environment. The runtime wheel has it where it is needed.
BUILDER = "_envgen_runtime_build"


@frozen()
class Extra:
    """One --conda or --pip, or a package that one of those brings along."""

    manager: str
    text: str
    name: str  # As its manager calls it.
    specifier: str  # In pip's syntax; empty for any version.
    brought_by: str = ""
    group: str = ""  # Empty for what is always installed.
    is_own: bool = False  # `brought_by` is one of the project's own packages, which is installed without pip's help.
    reason: str = ""  # Why a look-up in the releases added this bound. It is the comment on its line.

    def __str__(self) -> str:
        if self.brought_by:
            return f"{self.brought_by} (which needs {self.text if self.is_own else self.name})"
        if self.group:
            return f"{self.text} (of the group {self.group})"
        return command_line(f"--{self.manager}", self.text)


@frozen(kw_only=True)
class Editable:
    """A package of the project's own, which is installed from its directory, and what its files say that it needs."""

    path: str  # With forward slashes, from the project's directory.
    name: str = ""  # Empty where only running its setup.py would tell.
    requires: tuple[str, ...] = ()  # pip's requirements, with those of the extras that were asked for.
    python: str = ""  # The Pythons that it runs on, as a specifier.
    group: str = ""  # Empty for one that is always installed.
    unread: tuple[str, ...] = ()  # What its files ask for in a way that envgen cannot follow, in words.
    no_deps: bool = False  # What it requires is not read, as with pip's --no-deps.
    # Where it has CUDA code: "editable", or "copy" if its Python code works only beside the compiled files.
    kernels: str = ""
    tools: tuple[str, ...] = ()  # The packages that the build of its kernels needs.

    def build_command(self, directory: str) -> list[str]:
        """What compiles and installs its kernels inside the environment, with no envgen."""
        return ["python", "-m", BUILDER, *(["--editable"] if self.kernels == "editable" else []), directory]

    def __str__(self) -> str:
        return command_line("--editable-no-deps" if self.no_deps else "--editable", self.path)


@frozen()
class Limit:
    """The versions of a package that a stack can live with."""

    specifier: str
    reason: str

    @property
    def has_ceiling(self) -> bool:
        return any(clause.startswith(("<", "==", "~=")) for clause in self.specifier.split(","))


@frozen()
class Line:
    """A line of environment.yml: a spec or a requirement, and why it is there."""

    text: str
    reason: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether it is a name with at most bounds that pip and conda spell alike."""
        return bool(re.fullmatch(r"[\w.-]+(,?([<>]=?|[=~!]=)[\w.*+]+)*", self.text))


@frozen(kw_only=True)
class Lines:
    conda: tuple[Line, ...]
    pip: tuple[Line, ...]
