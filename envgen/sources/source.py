"""Reads a file or a whole directory. This is where the other parts of envgen start."""

from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.host.reading import UnfinishedMergeError
from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError, Evidence, Finding
from envgen.model.text import command_line, listed
from envgen.model.versions import requirement_name
from envgen.sources.bounds import add_bounds
from envgen.sources.code import Code, Use, read_code
from envgen.sources.files import WHAT_IS_READ, read_file, read_listing
from envgen.sources.formats import Strength, format_by_name
from envgen.sources.imports import add_imports, add_simulators, distributions_imported
from envgen.sources.listing import Entry, LeftOut, Listing
from envgen.sources.lists import lists_to_read
from envgen.sources.markers import keep_what_applies
from envgen.sources.merge import Witness, merge
from envgen.sources.tree import CODE_SUFFIXES, Tree, walk


@dataclass(kw_only=True)
class Source:
    """All that a file or a directory says of its needs."""

    path: Path
    listing: Listing  # For a directory: what its files agree on, and what its code imports.
    uses: list[Use] = field(default_factory=list)  # Empty for a list of packages.

    @property
    def is_directory(self) -> bool:
        return self.path.is_dir()


def read_source(matrix: Matrix, path: Path, wanted_platform: str | None) -> Source:
    """Runs none of its code. `wanted_platform` chooses among the platforms of a lock, and among markers."""
    if path.is_dir():
        return _read_tree(matrix, path, path, walk(path), wanted_platform)
    if path.suffix.lower() in CODE_SUFFIXES and not format_by_name(path):
        path.stat()
        return _read_tree(matrix, path, path.parent, _tree_of_one(path), wanted_platform)
    listing, file_format = read_file(matrix, path, wanted_platform)
    if file_format.strength < Strength.PACKAGE and listing.entries:
        return Source(path=path, listing=merge(str(path), [Witness(listing, file_format.strength)], set()))
    return Source(path=path, listing=listing if listing.entries else read_listing(matrix, path, wanted_platform))


def names_used(matrix: Matrix, path: Path) -> Code:
    """The names of other packages that a directory, a script or a notebook uses. No list of packages is read."""
    if path.is_dir():
        return read_code(matrix, path, walk(path))
    path.stat()
    if path.suffix.lower() not in CODE_SUFFIXES:
        raise EnvgenError(SourceCode.BAD_FILE, f"{path} holds no code. Name a directory, a .py file or a notebook.")
    return read_code(matrix, path.parent, _tree_of_one(path))


def _tree_of_one(path: Path) -> Tree:
    """A script, which may import the modules beside it."""
    tree = Tree(code=[path])
    for neighbour in path.parent.iterdir():
        if neighbour.suffix == ".py" or (neighbour.is_dir() and any(neighbour.glob("*.py"))):
            tree.add_module(neighbour)
    return tree


def _read_tree(matrix: Matrix, path: Path, root: Path, tree: Tree, wanted_platform: str | None) -> Source:
    code = read_code(matrix, root, tree)
    witnesses = _read_lists(matrix, root, tree, wanted_platform, code)
    witnesses += [Witness(listing, Strength.NOTEBOOK) for listing in code.notebooks]
    witnesses.append(Witness(_needed_by_syntax(path, code), Strength.SYNTAX))
    if wanted_platform:
        for witness in witnesses:
            keep_what_applies(witness.listing, matrix.platforms[wanted_platform], None)
    listing = merge(str(path), witnesses, distributions_imported(code.uses))
    listing.findings += code.findings
    add_bounds(listing, code)
    unknown = add_imports(listing, code.uses)
    add_simulators(listing, code.simulations)
    if unknown:
        listing.findings.append(_unknown_imports(unknown))
    for reason, paths in tree.passed_over.items():
        listing.left_out += [LeftOut(f"not read ({reason})", str(one)) for one in sorted(paths)]
    if not listing.entries:
        message = f"{path} names and imports no package that envgen knows. {WHAT_IS_READ}"
        raise EnvgenError(SourceCode.BAD_FILE, message, after=listing.findings)
    return Source(path=path, listing=listing, uses=code.uses)


def _needed_by_syntax(path: Path, code: Code) -> Listing:
    listing = Listing(source=str(path), kind="requirements")
    if newest := max(code.pythons, key=Version, default=None):
        bound, evidence = SpecifierSet(f">={newest}"), (code.pythons[newest],)
        python = Entry(name="python", manager="conda", specifier=bound, text=f"python{bound}", evidence=evidence)
        listing.entries.append(python)
    return listing


def _read_lists(matrix: Matrix, root: Path, tree: Tree, wanted_platform: str | None, code: Code) -> list[Witness]:
    witnesses = []
    neighbours = frozenset(tree.lists)
    for path in lists_to_read(root, tree):
        try:
            listing, file_format = read_file(matrix, path, wanted_platform, root, neighbours)
        except UnfinishedMergeError:
            raise
        except (EnvgenError, OSError) as error:
            message = f"{error} The file was passed over, so what it lists may be missing."
            code.findings.append(
                Finding(SourceCode.NOT_READ, "warning", message, evidence=(Evidence(str(path), 1, ""),))
            )
            continue
        if listing.by_envgen:
            tree.pass_over("written by envgen", path)
        else:
            witnesses.append(Witness(listing, file_format.strength))
    return witnesses


def _unknown_imports(unknown: dict[str, Use]) -> Finding:
    message = (
        f"The code imports {listed(unknown)}, which no list names and envgen's table does not have. "
        "envgen installs nothing on a guess: a package of the same name may be a stranger's."
    )
    options = [word for module in unknown for word in ("--pip", requirement_name(module))]
    fix = f"Look up which package gives each. Where it has the module's name, add: {command_line(*options)}"
    evidence = tuple(use.evidence[0] for use in unknown.values())
    return Finding(SourceCode.UNKNOWN_IMPORT, "warning", message, fix, evidence, about=tuple(unknown))
