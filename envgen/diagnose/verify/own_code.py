"""Tells a project's own modules from other people's, and finds names in them by reading. None of them is run."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import cache, cached_property
from pathlib import Path

from envgen.diagnose.verify.import_time import Import
from envgen.diagnose.verify.probing import Probe
from envgen.host.files import text_or_nothing
from envgen.model.codes import VerifyCode
from envgen.model.findings import Finding
from envgen.sources.known import known_packages, standard_library
from envgen.sources.tree import Tree

# With one of these, a module can have names that its text does not show.
_DYNAMIC = re.compile(r"import \*|__getattr__|globals\(\)|locals\(\)|setattr\(|sys\.modules|exec\(|__path__")
_REROUTING = re.compile(r"sys\.modules|__path__")
SHOWN_PLACES = 3
HOW_TO_INSTALL_ITSELF = "In the environment, in the project's directory: python -m pip install --no-deps --editable ."


class OwnCode:
    """A module that is found in a folder which was not read, such as a vendored one, is added to `tree.code`."""

    def __init__(self, root: Path, tree: Tree) -> None:
        self.root, self.tree = root, tree
        self._known = set(tree.code)
        self.text_of = cache(text_or_nothing)

    def homes(self, dotted: str, importer: Path) -> list[Path]:
        """The project's folders from which that import may be answered. Empty where only the environment can."""
        top, *rest = dotted.split(".")
        is_well_known = _is_well_known(dotted)
        homes = []
        for module in self.tree.modules.get(top, []):
            is_plain_folder = module.is_dir() and not _is_package(module)
            if is_plain_folder and not (_module_in(module, rest[0]) if rest else not is_well_known):
                continue  # An installed package wins over it.
            if module != importer and self._may_be_on_the_path(module.parent, importer, is_well_known):
                homes.append(module.parent)
        return homes

    def may_be_a_namesake(self, dotted: str, home: Path) -> bool:
        """A plain folder inside a package may be a part of that, and then its typing.py hides nothing."""
        above = [folder for folder in home.parents if folder.is_relative_to(self.root)]
        return _is_well_known(dotted) and any(map(_is_package, above))

    def _may_be_on_the_path(self, home: Path, importer: Path, is_well_known: bool) -> bool:
        """That is the folder of whichever script is run, and those that the project adds."""
        if home in (self.root, self.root / "src") or home.resolve() in python_path():
            return True
        is_above = importer.resolve().is_relative_to(home.resolve())
        if is_well_known:
            return is_above and not _is_package(home)
        is_to_be_installed = (home / "setup.py").is_file()
        return is_above or home.name in self._words_near_sys_path or not (_is_package(home) or is_to_be_installed)

    @cached_property
    def _words_near_sys_path(self) -> set[str]:
        texts = [text for path in self.tree.code if "sys.path" in (text := self.text_of(path))]
        return {word for text in texts for word in re.findall(r"(?<=['\"/\\])[\w-]+(?=['\"/\\])", text)}

    def has(self, home: Path, module: str, name: str) -> bool:
        """Whether `from module import name` works in that folder. With no name, `import module`."""
        place = home
        for part in filter(None, module.split(".")):
            if not place.is_dir():
                return bool(_DYNAMIC.search(self.text_of(place)))
            inner = self._enter(place, part)
            if not inner:
                return bool(_REROUTING.search(self.text_of(place / "__init__.py")))
            place = inner
        return not name or self._defines(place, name)

    def _defines(self, module: Path, name: str) -> bool:
        if module.is_dir():
            if self._enter(module, name):
                return True
            # `from . import _C` in a package's own __init__.py does not give it that name.
            text = re.sub(r"(?m)^from \. import .*(?<![(,\\])$", _only_aliases, self.text_of(module / "__init__.py"))
        elif module.suffix == ".py":
            text = self.text_of(module)
        else:
            return True  # It is compiled.
        return bool(re.search(rf"\b{name}\b", text) or _DYNAMIC.search(text))

    def _enter(self, folder: Path, name: str) -> Path | None:
        module = _module_in(folder, name)
        if not module:
            return None
        source = module / "__init__.py" if module.is_dir() else module
        if source.suffix == ".py" and source.is_file() and source.resolve().is_relative_to(self.root.resolve()):
            source = self.root / source.resolve().relative_to(self.root.resolve())
            if source not in self._known:
                self._known.add(source)
                self.tree.code.append(source)
        return module


def _is_well_known(dotted: str) -> bool:
    known = known_packages()
    return dotted.partition(".")[0] in standard_library() or known.module_of(dotted) in known.modules


def python_path() -> list[Path]:
    return [Path(folder).resolve() for folder in os.environ.get("PYTHONPATH", "").split(os.pathsep) if folder]


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


def _only_aliases(line: re.Match[str]) -> str:
    return " ".join(re.findall(r" as (\w+)", line[0]))


def _module_in(folder: Path, name: str) -> Path | None:
    """In Python's own order: a package, a compiled module, a source file, and last a plain folder."""
    if _is_package(folder / name):
        return folder / name
    compiled = [path for path in folder.glob(f"{name}.*") if path.suffix in (".so", ".pyd")]
    plain = [folder / name] if (folder / name).is_dir() else []
    return next((path for path in [*compiled, folder / f"{name}.py", *plain] if path.exists()), None)


# A project that is meant to be installed, and is not. Python finds its package only for the scripts beside that.


def uninstalled_packages(probe: Probe, own: OwnCode, imports: Sequence[Import]) -> Iterator[Finding]:
    """`imports` are those of the project's own modules."""
    if not _is_installable(own):
        return
    imported = {part for item in imports for part in item.dotted.split(".")} | {"__init__"}
    stranded: dict[str, list[Import]] = defaultdict(list)
    for item in imports:
        is_in_a_script = Path(item.evidence.file).stem not in imported
        if is_in_a_script and _is_out_of_reach(own, item):
            stranded[item.module.partition(".")[0]].append(item)
    if not stranded:
        return
    for package in probe.run("absent", {"modules": list(stranded)}).steps.get("absent", {}).get("modules", ()):
        message = f"The project's own package, {package}, is not installed. Run as scripts, these files cannot find it."
        places = {item.evidence.file: item.evidence for item in reversed(stranded[package])}
        shown = tuple(places[file] for file in sorted(places)[:SHOWN_PLACES])
        yield Finding(VerifyCode.OWN_MODULE_MISSING, "warning", message, HOW_TO_INSTALL_ITSELF, shown)


def _is_installable(own: OwnCode) -> bool:
    """A pyproject.toml may hold only the settings of tools."""
    tables = ("[project]", "[build-system]")
    return (own.root / "setup.py").is_file() or any(one in own.text_of(own.root / "pyproject.toml") for one in tables)


def _is_out_of_reach(own: OwnCode, item: Import) -> bool:
    """Whether it is of a package that an install would bring, and that Python does not find from its file."""
    package, file = item.module.partition(".")[0], Path(item.evidence.file)
    homes = own.homes(item.dotted, file) if package else []
    if homes not in ([own.root], [own.root / "src"]) or not (homes[0] / package / "__init__.py").is_file():
        return False
    return file.parent != homes[0] and homes[0].resolve() not in python_path() and "sys.path" not in own.text_of(file)
