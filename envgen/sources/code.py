"""What the code of a project takes from other packages: its imports, and the dotted names that it uses."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from envgen.facts.matrix import Matrix
from envgen.host.files import read_text
from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError, Evidence, Finding
from envgen.model.records import frozen
from envgen.model.versions import requirement_name
from envgen.sources.document import Document, quoted, refuse_too_many_items
from envgen.sources.known import known_packages, prefixes, standard_library
from envgen.sources.listing import Listing
from envgen.sources.python_code import Mention, Scanner
from envgen.sources.readers.notebook import read_notebook
from envgen.sources.simulations import simulations_in, steps_in
from envgen.sources.tree import Tree

MAX_NOTEBOOK_BYTES = 32 * 2**20  # Their outputs hold pictures.
MAX_PLACES = 10  # That are kept for each name.


@frozen()
class Use:
    """A name of another package, with aliases spelled out: `tf.Session` is `tensorflow.Session`."""

    name: str
    is_import: bool  # It is imported, and not just looked up. `from a import b` imports `a.b`.
    guarded: bool  # The code goes on without it: it is in a `try`, or behind a test of the version.
    fallback: bool  # It is guarded, but imported where another import has failed.
    evidence: tuple[Evidence, ...]  # Its first line in each of the first files.

    @property
    def module(self) -> str:
        """The part that one distribution gives: mostly the first."""
        return known_packages().module_of(self.name)

    @property
    def for_lookup(self) -> str:
        """The name as `releases` reads it. In an import, a colon says that all but the last part must be a module."""
        if not self.is_import:
            return self.name
        module, _, last = self.name.rpartition(".")
        return f"{module}:{last}" if module else f"{last}:"


@dataclass
class ScannedCode:
    uses: list[Use] = field(default_factory=list)
    imported: set[str] = field(default_factory=set)  # Each part of each name that any file imports.
    imported_at_once: dict[str, set[str]] = field(default_factory=dict)  # By file: those outside functions and guards.
    notebooks: list[Listing] = field(default_factory=list)  # What each one installs and states.
    pythons: dict[str, Evidence] = field(default_factory=dict)  # Each that its syntax or its names need at least.
    gyms: list[str] = field(default_factory=list)  # The modules that it asks for simulations,
    simulations: dict[str, Evidence] = field(default_factory=dict)  # and the names that it may give them.
    steps: dict[int, Evidence] = field(default_factory=dict)  # By the number of values that it takes from one.
    findings: list[Finding] = field(default_factory=list)


def read_code(matrix: Matrix, root: Path, tree: Tree, *, with_standard_library: bool = False) -> ScannedCode:
    """Leaves out the project's own modules, the standard library, and what a service such as Colab provides."""
    reader = _CodeReader(matrix, root, tree, frozenset() if with_standard_library else standard_library())
    for path in tree.code:
        reader.read(path)
    return reader.finish()


class _CodeReader:
    def __init__(self, matrix: Matrix, root: Path, tree: Tree, ignored: frozenset[str]) -> None:
        self.matrix, self.root, self.tree, self.ignored = matrix, root, tree, ignored
        self.directory_name = requirement_name(root.resolve().name)
        self.code = ScannedCode()
        self.places: dict[tuple[str, bool, bool, bool], list[Evidence]] = {}
        self.assigned: set[str] = set()
        self.simulations: dict[str, Evidence] = {}
        self.own_simulations: set[str] = set()
        self.unparsed: list[Evidence] = []
        self.python_2: list[Evidence] = []

    def read(self, path: Path) -> None:
        scanner = Scanner()
        try:
            if path.suffix.lower() == ".ipynb":
                lines = self._read_notebook(path, scanner)
            else:
                text = read_text(path)
                refuse_too_many_items(path, text, "\n")
                lines = dict(enumerate(text.split("\n"), 1))
                self._scan(path, scanner, text, None)
        except (EnvgenError, OSError) as error:
            self.unparsed.append(Evidence(str(path), 1, quoted(str(error).removeprefix(f"{path}: "))))
            return
        self.assigned |= scanner.assigned
        self.code.imported |= scanner.imported
        self.code.imported_at_once[str(path)] = scanner.imported_at_once

        def evidence(line: int) -> Evidence:
            return Evidence(str(path), line, quoted(lines.get(line, "")))

        for python, line in scanner.pythons.items():
            self.code.pythons.setdefault(python, evidence(line))
        first_pythons = known_packages().first_pythons
        for mention in scanner.mentions.values():
            if mention.name in first_pythons and not mention.guarded:
                self.code.pythons.setdefault(first_pythons[mention.name], evidence(mention.line))
            if mention.name.partition(".")[0] in self.ignored:
                continue
            key = (mention.name, mention.is_import, mention.guarded, mention.fallback)
            if len(self.places.get(key, ())) < MAX_PLACES and not self._is_own(mention, path):
                self.places.setdefault(key, []).append(evidence(mention.line))

    def finish(self) -> ScannedCode:
        provided = known_packages().provided
        downloaded = {module for listing in self.code.notebooks for module in listing.downloaded}
        for (name, is_import, guarded, fallback), evidence in self.places.items():
            use = Use(name, is_import, guarded, fallback, tuple(evidence))
            if (
                use.module not in provided
                and use.module not in downloaded
                and not self.assigned.intersection(prefixes(name)[:-1])
            ):
                self.code.uses.append(use)
        makers = [use for use in self.code.uses if use.name in known_packages().gym.makers and not use.guarded]
        if makers:
            self.code.gyms = sorted({use.module for use in makers})
            self.code.simulations = {
                name: line for name, line in self.simulations.items() if name not in self.own_simulations
            }
        if self.python_2:
            message = f"{len(self.python_2)} file(s) are Python 2, and will not run until you convert them to Python 3."
            self.code.findings.append(Finding(SourceCode.PYTHON_2, "warning", message, evidence=tuple(self.python_2)))
        if self.unparsed:
            message = f"{len(self.unparsed)} file(s) cannot be parsed, so what they need may be missing."
            self.code.findings.append(Finding(SourceCode.NOT_READ, "warning", message, evidence=tuple(self.unparsed)))
        return self.code

    def _read_notebook(self, path: Path, scanner: Scanner) -> dict[int, str]:
        listing = Listing(source=str(path), kind="requirements")
        document = Document(
            matrix=self.matrix,
            path=path,
            text=read_text(path, MAX_NOTEBOOK_BYTES),
            listing=listing,
            root=self.root,
            neighbours=frozenset(self.tree.lists),
        )
        lines: dict[int, str] = {}
        for cell in read_notebook(document):
            for number, text in zip(cell.lines, cell.source.split("\n"), strict=False):
                lines[number] = lines.get(number) or text  # A notebook may be written on one line.
            self._scan(path, scanner, cell.source, cell.lines)
        self.code.notebooks.append(listing)
        return lines

    def _scan(self, path: Path, scanner: Scanner, source: str, lines: list[int] | None) -> None:
        """`lines` numbers the source's lines in its file."""
        if error := scanner.scan(source, lines):
            self._note_error(path, error, scanner.line_in_file(error.lineno or 1))
        steps, simulations = steps_in(source), simulations_in(source)
        texts = source.split("\n") if steps or simulations.asked_for else []

        def evidence(line: int) -> Evidence:
            return Evidence(str(path), scanner.line_in_file(line), quoted(texts[line - 1]))

        for count, line in steps.items():
            self.code.steps.setdefault(count, evidence(line))
        self.own_simulations |= simulations.registered
        for name, line in simulations.asked_for.items():
            self.simulations.setdefault(name, evidence(line))

    def _note_error(self, path: Path, error: SyntaxError, line: int) -> None:
        is_python_2 = error.msg.startswith(("Missing parentheses in call", "multiple exception types", "leading zeros"))
        found = self.python_2 if is_python_2 else self.unparsed
        if not found or found[-1].file != str(path):
            found.append(Evidence(str(path), line, error.msg))

    def _is_own(self, mention: Mention, importer: Path) -> bool:
        top, _, rest = mention.name.partition(".")
        candidates = self.tree.modules.get(top, [])
        known = known_packages()
        if known.module_of(mention.name) not in known.modules:
            # Scripts extend sys.path in too many ways to follow, and nobody is installed on a guess.
            return bool(candidates) or self._is_the_directory(top)
        return any(self._shadows(candidate, rest.partition(".")[0], importer) for candidate in candidates)

    def _is_the_directory(self, module: str) -> bool:
        """A repository may be imported by its name, also where it was unpacked as NAME-main."""
        return self.directory_name in (f"{requirement_name(module)}-{branch}" for branch in ("main", "master"))

    def _shadows(self, module: Path, submodule: str, importer: Path) -> bool:
        """Whether an import finds this module of the project before the well-known package of the same name."""
        if module == importer:
            return False
        if submodule and ((module / submodule).is_dir() or (module / f"{submodule}.py").is_file()):
            return True
        if module.is_dir() and not (module / "__init__.py").is_file():
            return False  # An installed package wins over a plain directory.
        home = module.parent
        if home in (self.root, self.root / "src"):
            return True
        return importer.is_relative_to(home) and not (home / "__init__.py").is_file()


def names_in(uses: Iterable[Use]) -> frozenset[str]:
    """For `Stack.uses`."""
    return frozenset(name for use in uses if not use.guarded for name in prefixes(use.name))
