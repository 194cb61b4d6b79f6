"""Finds a project's CUDA code: the packages whose setup.py compiles some, and code that compiles it as it runs."""

import contextlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import field, replace
from pathlib import Path

import tomli

from envgen.facts.matrix import Matrix
from envgen.host.files import text_or_nothing
from envgen.model.findings import Evidence
from envgen.model.records import frozen
from envgen.model.versions import requirement_name
from envgen.runtime.build_checkout import files_in
from envgen.sources.code import ScannedCode
from envgen.sources.document import quoted
from envgen.sources.known import known_packages
from envgen.sources.listing import DirectReference, Listing
from envgen.sources.references import is_inside, package_directory
from envgen.sources.subprojects import with_real_names
from envgen.sources.tree import Tree

_EXTENSION = re.compile(r"^[^#\n]*\bCUDAExtension\b", re.MULTILINE)
_NAME = re.compile(r"""(?:\bname\s*=|Extension\s*\()\s*["']([\w.-]+)["']""")
# As in os.getenv("BASICSR_EXT"). With a default that is true, the kernels are not optional.
_SWITCH = re.compile(
    r"""(?:getenv|environ\.get)\(\s*["'](?!\w*(?:NO|SKIP|DISABLE)_)(\w+_(?:EXTS?|EXTENSIONS?|OPS))["']"""
    r"""(?!\s*,\s*["']?(?:1|(?i:true|on|yes)))"""
)
_IMPORT = re.compile(r"^[ \t]*(?:from|import)\s+([\w.]+)(.*)", re.MULTILINE)
_LOAD = re.compile(r"cpp_extension\.load(_inline)?\s*\(|cpp_extension\s+import\s+(\([^)]*|.*)\bload(_inline)?\b")
_LOAD_BY_PATH = re.compile(r"\bload_library\s*\(")
# A build has these anyway. NumPy is there as PyTorch's, in the version that the extension will run with.
_PROVIDED = ("torch", "setuptools", "wheel", "ninja", "pip", "numpy", "oldest-supported-numpy")


@frozen(kw_only=True)
class Extension:
    """A directory whose setup.py compiles CUDA code."""

    directory: Path
    names: frozenset[str]  # Of the package and its compiled modules, as far as setup.py spells them out.
    tools: tuple[str, ...]  # The other packages that its build needs.
    switch: str  # The variable without which its authors build no kernels. Mostly there is none.
    evidence: Evidence


@frozen()
class CudaCode:
    """What a project has of it."""

    used: list[Extension] = field(default_factory=list)
    unused: list[Extension] = field(default_factory=list)  # Nothing imports these, or says to build them.
    run_time: list[Evidence] = field(default_factory=list)  # The lines that compile while the program runs.


def compiles_kernels(setup: str) -> bool:
    """For the text of a setup.py."""
    return bool(_EXTENSION.search(setup))


def switch_in(setup: str) -> str:
    match = _SWITCH.search(setup)
    return match[1] if match else ""


def extension_in(directory: Path) -> Extension | None:
    file = directory / "setup.py"
    setup = text_or_nothing(file)
    match = _EXTENSION.search(setup)
    if not match or not _has_cuda_files(directory):
        return None
    return Extension(
        directory=directory,
        names=frozenset(_NAME.findall(setup)),
        tools=tuple(sorted(set(_tools(directory, setup)).difference(_PROVIDED))),
        switch=switch_in(setup),
        evidence=_line_at(file, setup, match.end()),
    )


def loads_by_path(directory: Path) -> bool:
    """Whether its Python code opens the compiled files that lie beside it, and does not import them."""
    scripts = (directory / path for path in files_in(str(directory)) if path.endswith(".py"))
    return any(_LOAD_BY_PATH.search(text_or_nothing(script)) for script in scripts)


def empty_submodules(directory: Path) -> list[Path]:
    """Those that the directory's own .gitmodules lists."""
    paths = re.findall(r"^\s*path\s*=\s*(\S.*?)\s*$", text_or_nothing(directory / ".gitmodules"), re.MULTILINE)
    places = [directory / path for path in paths if is_inside(directory / path, directory)]
    return [place for place in places if place.is_dir() and not any(place.iterdir())]


def add_extensions(matrix: Matrix, root: Path, tree: Tree, listing: Listing, code: ScannedCode) -> CudaCode:
    """Requires the extensions that the project uses. Their modules are then never looked for on an index."""
    directories = [path.parent for path in tree.modules.get("setup", []) if path.name == "setup.py"]
    extensions = [extension_in(directory) for directory in directories if package_directory(directory, root)]
    if not any(extensions) and "torch" not in {use.module for use in code.uses}:
        return CudaCode()
    texts = {path: text_or_nothing(path) for path in tree.code}
    found = CudaCode(run_time=list(_run_time_lines(texts)))
    imported = _imported_words(texts.values())
    required = {reference.directory for reference in listing.references if reference.is_required}
    # What a list names comes first, because a project may hold two copies of one extension.
    for extension in sorted(filter(None, extensions), key=lambda one: one.directory not in required):
        directory = extension.directory
        modules = {name.partition(".")[0].replace("-", "_") for name in extension.names}
        modules |= {path.parent.name for path in directory.glob("*/__init__.py") if not extension.names}
        is_asked_for = directory in required or directory == root
        is_used = bool(modules & imported) or not extension.names or _is_built_by_the_readme(root, directory)
        is_a_copy = any(extension.names & other.names for other in found.used)
        if not is_asked_for and (is_a_copy or not is_used):
            found.unused.append(extension)
            continue
        found.used.append(extension)
        if not is_asked_for:
            reference = DirectReference(
                location=str(directory),
                names=frozenset(map(requirement_name, modules or {directory.name})),
                evidence=extension.evidence,
                directory=directory,
            )
            listing.references.append(with_real_names(matrix, reference))
        own = modules - known_packages().modules.keys()
        code.uses = [use for use in code.uses if use.module not in own]
    return replace(found, run_time=found.run_time if _has_cuda_code(root, found.run_time, texts) else [])


def _run_time_lines(texts: dict[Path, str]) -> Iterator[Evidence]:
    for path, text in texts.items():
        if "cpp_extension" in text and (match := _LOAD.search(text)):
            yield _line_at(path, text, match.end())


def _has_cuda_code(root: Path, lines: list[Evidence], texts: dict[Path, str]) -> bool:
    """cpp_extension.load also compiles plain C++."""
    return bool(lines) and (any("cuda_sources" in texts[Path(line.file)] for line in lines) or _has_cuda_files(root))


def _has_cuda_files(directory: Path) -> bool:
    return any(path.endswith(".cu") for path in files_in(str(directory)))


def _imported_words(texts: Iterable[str]) -> set[str]:
    """Every name in an import statement. A module that is built in place may be imported in many ways."""
    return {word for text in texts for line in _IMPORT.findall(text) for word in re.findall(r"\w+", " ".join(line))}


def _is_built_by_the_readme(root: Path, directory: Path) -> bool:
    """Or by a script beside it."""
    way = re.escape(directory.relative_to(root).as_posix())
    command = re.compile(rf"\bcd\s+\S*{way}/?(\s|;|$)|{way}/(setup\.py|\w+\.sh)")
    files = [path for path in root.iterdir() if path.suffix == ".sh" or path.stem.lower() in ("readme", "install")]
    return any(command.search(text_or_nothing(path)) for path in files if is_inside(path, root))


def _tools(directory: Path, setup: str) -> Iterator[str]:
    for module in re.findall(r"^(?:from|import)\s+(\w+)", setup, re.MULTILINE):
        if not ((directory / module).exists() or (directory / f"{module}.py").exists()):
            yield from known_packages().modules.get(module, [])[:1]
    with contextlib.suppress(ValueError, LookupError, TypeError):
        for text in tomli.loads(text_or_nothing(directory / "pyproject.toml"))["build-system"]["requires"]:
            if re.fullmatch(r"[A-Za-z0-9][\w.-]*[\w<>=!~.,* ]*", text):  # With no address and no marker.
                yield requirement_name(text)


def _line_at(file: Path, text: str, position: int) -> Evidence:
    number = text.count("\n", 0, position)
    return Evidence(str(file), number + 1, quoted(text.split("\n")[number]))
