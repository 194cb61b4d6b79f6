"""What one release holds: whether it has a name, and what it needs of other packages when it is imported."""

import contextlib
import re
from collections import deque

from envgen.releases.archive import Archive
from envgen.releases.needs import needs_of
from envgen.releases.outline import Outline, defined_in, keywords_of, outline_of
from envgen.releases.release import Answer, Found, TooLarge

MAX_MODULES_READ = 300  # For one question. Those that are nearest to the top come first.
MANY_STARS = 50  # A lazy package with more `import *` gets the quick reading.
_MAX_STEPS = 30
_PLAIN_BASES = {"object", "ABC", "abc.ABC", "Generic", "typing.Generic"}
_NOT_THE_PRODUCT = re.compile(r"tests?|testing|docs?|examples?|scripts|tools|benchmarks?|setup|conftest|build|_.*")


class ReleaseReader:
    """Raises NotFetched and TooLarge."""

    def __init__(self, package: str, archive: Archive) -> None:
        self.package, self.archive = package, archive
        self._outlines: dict[str, Outline] = {}
        self._lazy: dict[str, bool] = {}
        self._defined_under: dict[str, set[str]] = {}
        self._visited: set[tuple[str, str]] = set()  # By the question in hand.

    def top_modules(self) -> list[str]:
        """What can be imported from it. Under a namespace such as `google`, that is `google.protobuf`."""
        modules = self.archive.modules
        tops = []
        for module, path in modules.items():
            parents = _parents(module)
            if path and not any(modules[parent] for parent in parents):
                tops.append(module)
        return sorted(tops)

    def _outline(self, module: str, stub: bool = False) -> Outline:
        archive = self.archive
        path = archive.modules[module]
        is_package = archive.is_package(module)
        if stub:
            path = module.replace(".", "/") + ("/__init__.pyi" if is_package else ".pyi")
        if path not in self._outlines:
            outline = Outline()
            if path.endswith(".py") or (stub and archive.has_file(path)):
                try:
                    outline = outline_of(archive.read(path), module, is_package, stub)
                except TooLarge:
                    outline = Outline(is_open=True, changes_path=True)
            elif path:  # Compiled code.
                outline = Outline(is_open=True, changes_path=True)
            self._outlines[path] = outline
        return self._outlines[path]

    # Whether it has a name.

    def find(self, name: str) -> Found:
        """`name` is dotted. If it has a colon, as in `torch._six:inf`, what comes before must be a module."""
        self._visited = set()
        if call := re.fullmatch(r"([\w.]+)\((\w+)=\)", name):
            return self._find_keyword(call[1], call[2])
        module, colon, attributes = name.partition(":")
        parts = module.split(".")
        if colon:
            for depth in range(len(parts)):
                if ".".join(parts[: depth + 1]) not in self.archive.modules:
                    parent = ".".join(parts[:depth])
                    if parent and self._outline(parent).adds_finder:
                        return Found(Answer.UNKNOWN, depth)
                    return Found(self._lacks_module(parent, parts[depth]), depth)
            return self._follow(module, attributes.split(".") if attributes else [], len(parts))
        if parts[0] not in self.archive.modules:
            return Found(self._lacks_module("", parts[0]), 0)
        return self._follow(parts[0], parts[1:], 1)

    def _find_keyword(self, function: str, keyword: str) -> Found:
        found = self.find(function)
        if found.answer != Answer.YES:
            return found
        target, *parts = function.split(".")
        while parts and target in self.archive.modules:
            target = self._definition(self._attribute(target, parts.pop(0))[1])
        module, _, name = target.partition(":")
        keywords = keywords_of(self._source(module), [name, *parts]) if name else None
        if keywords and keyword in keywords:
            return Found(Answer.YES, found.depth + 1)
        return Found(Answer.UNKNOWN if keywords is None or "**" in keywords else Answer.NO, found.depth)

    def _lacks_module(self, parent: str, child: str) -> Answer:
        """No file is there for the module. That is NO, unless something else may provide it."""
        archive = self.archive
        if not archive.is_wheel and (not parent or archive.builds_modules or re.search("version|_pb2", child)):
            return Answer.UNKNOWN
        if not parent:
            # A wheel with no code stands for another package.
            return Answer.NO if archive.modules else Answer.UNKNOWN
        ancestors = [*_parents(parent), parent]
        if not any(archive.modules[ancestor] for ancestor in ancestors):
            return Answer.UNKNOWN  # A namespace, which other packages add to.
        if self._outline(parent).changes_path:
            return Answer.UNKNOWN
        for outline in map(self._outline, ancestors):
            is_spelled = child in outline.possible or child in outline.defined or child in outline.imported
            if outline.registers_modules and (is_spelled or not archive.is_package(parent)):
                return Answer.UNKNOWN
        # Code elsewhere in the package may register what its __init__.py binds.
        return Answer.UNKNOWN if child in self._outline(parent).imported else Answer.NO

    def _follow(self, module: str, parts: list[str], depth: int) -> Found:
        """Follows attributes from a module. `depth` parts of the name have been found so far."""
        for position, part in enumerate(parts):
            answer, target = self._attribute(module, part)
            if answer != Answer.YES:
                return Found(answer, depth + position)
            rest = parts[position + 1 :]
            if not rest:
                break
            target = self._definition(target)
            if target not in self.archive.modules:
                member = self._member(target, rest[0])
                if member != Answer.YES:
                    return Found(member, depth + position + 1)
                return Found(Answer.UNKNOWN if rest[1:] else Answer.YES, depth + position + 2)
            module = target
        return Found(Answer.YES, depth + len(parts))

    def _attribute(self, module: str, name: str, seen: frozenset[str] = frozenset()) -> tuple[Answer, str]:
        """Whether a module has a name, and what it stands for: a dotted name, `module:name` if it is defined there."""
        if module not in self.archive.modules or len(self._visited) > MAX_MODULES_READ:
            return Answer.UNKNOWN, ""
        if module in seen:
            return Answer.NO, ""
        self._visited.add((module, name))
        outline = self._outline(module)
        submodule = f"{module}.{name}"
        is_submodule = submodule in self.archive.modules
        if target := _bound_in(outline, module, name):
            if is_submodule and outline.is_lazy and name not in outline.imported:
                return Answer.YES, submodule
            return Answer.YES, target if target != "?" else ""
        if is_submodule:
            return Answer.YES, submodule
        if name.startswith("__"):
            return Answer.UNKNOWN, ""

        stars = outline.stars
        if outline.is_open or outline.uses_stub:
            stub = self._outline(module, stub=True)
            if name not in stub.defined and name in stub.imported and outline.uses_stub:
                return Answer.YES, stub.imported[name][0]
            if name in stub.defined or name in (stub.exported or ()):
                return Answer.YES, ""
            stars = [*stars, *stub.stars]
        is_unsure = outline.is_open or name in outline.possible or name in (outline.exported or ())
        for source in reversed(stars):
            answer, target = self._starred(source, name, outline.is_lazy, seen | {module})
            if answer == Answer.YES:
                return answer, target
            is_unsure |= answer == Answer.UNKNOWN
        if is_unsure or (self.archive.is_package(module) and self._lacks_module(module, name) == Answer.UNKNOWN):
            return Answer.UNKNOWN, ""
        return Answer.NO, ""

    def _starred(self, source: str, name: str, is_lazy: bool, seen: frozenset[str]) -> tuple[Answer, str]:
        """Whether `from source import *` brings a name."""
        modules = self.archive.modules
        if source not in modules:
            return Answer.UNKNOWN, ""
        if is_lazy and len(self._outline(source).stars) > MANY_STARS:
            if source not in self._defined_under:
                self._defined_under[source] = set().union(*map(defined_in, self.archive.sources_under(source)))
            is_there = name in self._defined_under[source] or f"{source}.{name}" in modules
            return Answer.YES if is_there else Answer.NO, ""
        exported = self._outline(source).exported
        if exported is None:
            answer, target = self._attribute(source, name, seen)
            if answer == Answer.YES and name.startswith("_"):
                return Answer.UNKNOWN, ""
            return answer, target
        if name in exported:
            return Answer.YES, f"{source}.{name}"
        return Answer.NO, ""

    def _definition(self, target: str) -> str:
        """Follows re-exports to a module, or to `module:name`. Empty if they lead out of sight."""
        for _ in range(_MAX_STEPS):
            if not target or ":" in target:
                return target
            module, _, name = target.rpartition(".")
            if module not in self.archive.modules:
                return target if target in self.archive.modules else ""
            following = self._attribute(module, name)[1]
            if following == target:
                return target if target in self.archive.modules else ""
            target = following
        return ""

    def _member(self, target: str, name: str, steps: int = 0) -> Answer:
        """Whether the class at `module:name` has a member, of its own or from a base."""
        module, _, class_name = target.partition(":")
        defined = self._outline(module).classes.get(class_name) if class_name else None
        if not defined or steps > _MAX_STEPS or len(self._visited) > MAX_MODULES_READ:
            return Answer.UNKNOWN
        self._visited.add((target, f"{name} {len(self._visited)}"))
        if name in defined.members:
            return Answer.YES
        is_unsure = defined.is_open or name.startswith("__")
        for base in defined.bases:
            if base in _PLAIN_BASES:
                continue
            first, *rest = base.split(".")
            base_target = self._definition(self._attribute(module, first)[1]) if first else ""
            for part in rest:
                base_target = self._definition(f"{base_target}.{part}") if ":" not in base_target else ""
            answer = self._member(base_target, name, steps + 1)
            if answer == Answer.YES:
                return answer
            is_unsure |= answer == Answer.UNKNOWN
        return Answer.UNKNOWN if is_unsure else Answer.NO

    # What it needs.

    def needs(self, used: list[str]) -> dict[str, str]:
        """The names of other packages that importing it and the `used` names always runs into, with file and line."""
        modules = self.archive.modules
        waiting = deque(self._main_modules())
        for name in used:
            waiting += self._modules_loaded_by(name)
        read: set[str] = set()
        needs: dict[str, str] = {}
        while waiting and len(read) < MAX_MODULES_READ:
            module = waiting.popleft()
            if module in read:
                continue
            read.add(module)
            for name, line in self._needs_of(module).items():
                parts = re.split("[.:]", name)
                if parts[0] in modules and (modules[parts[0]] or ".".join(parts[:2]) in modules):
                    waiting += self._modules_loaded_by(name) if ":" in name else []
                else:
                    needs.setdefault(name, f"{modules[module]}:{line}")
        return needs

    def _needs_of(self, module: str) -> dict[str, int]:
        package = module if self.archive.is_package(module) else module.rpartition(".")[0]
        return needs_of(self._source(module), package)

    def _source(self, module: str) -> bytes:
        """Empty for compiled code, and for a file that is too large."""
        path = self.archive.modules[module]
        with contextlib.suppress(TooLarge):
            return self.archive.read(path) if path.endswith(".py") else b""
        return b""

    def _is_lazy(self, module: str) -> bool:
        """Most files show at a glance that they are not, which spares their outline."""
        if module not in self._lazy:
            may_be = re.search(rb"\n(def )?__getattr__|modules\[__name__\]", self._source(module))
            self._lazy[module] = bool(may_be and self._outline(module).is_lazy)
        return self._lazy[module]

    def _main_modules(self) -> list[str]:
        tops = [top for top in self.top_modules() if not _NOT_THE_PRODUCT.fullmatch(top.partition(".")[0])]
        namesakes = [top for top in tops if re.sub(r"[._]", "-", top.lower()) == self.package]
        # Where there are several, nothing tells which of them gets imported.
        return namesakes or (tops if len(tops) == 1 else [])

    def _modules_loaded_by(self, name: str) -> list[str]:
        """The modules on the way to a name, and those that a lazy module loads for it."""
        modules = self.archive.modules
        loaded: list[str] = []
        for _ in range(_MAX_STEPS):
            module, rest = "", re.split("[.:]", name.rstrip(":"))
            while rest and (inner := f"{module}.{rest[0]}".lstrip(".")) in modules:
                module = inner
                loaded.append(module)
                rest.pop(0)
            if not module or not rest or not self._is_lazy(module):
                break
            origins = self._outline(module).imported.get(rest[0])
            if not origins:
                break
            name = origins[0]
        return loaded


def _bound_in(outline: Outline, module: str, name: str) -> str:
    """What a name of the module stands for: "?" if it may be several things, and empty if it is not bound."""
    origins = set(outline.imported.get(name, []))
    if name in outline.defined and not (origins and outline.is_lazy):
        origins.add(f"{module}:{name}")
    if len(origins) > 1:
        return "?"
    return origins.pop() if origins else ""


def _parents(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:depth]) for depth in range(1, len(parts))]
