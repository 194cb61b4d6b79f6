"""Reads a file or a whole directory. This is where the other parts of envgen start."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from packaging.specifiers import SpecifierSet
from packaging.version import Version

from envgen.facts.matrix import Matrix
from envgen.host.files import UnfinishedMergeError
from envgen.model.codes import SourceCode
from envgen.model.findings import EnvgenError, Evidence, Finding
from envgen.model.text import command_line, first_of
from envgen.model.versions import requirement_name
from envgen.sources.bounds import add_bounds
from envgen.sources.code import ScannedCode, Use, read_code
from envgen.sources.entry_points import reached_files
from envgen.sources.extensions import CudaCode, add_extensions
from envgen.sources.files import WHAT_IS_READ, read_file
from envgen.sources.formats import README, format_by_name
from envgen.sources.imports import add_imports, add_simulators, distributions_imported
from envgen.sources.instructions import Instructions, read_instructions
from envgen.sources.listing import Entry, LeftOut, Listing, Strength
from envgen.sources.lists import lists_to_read
from envgen.sources.markers import keep_what_applies
from envgen.sources.merge import ListFile, merge
from envgen.sources.references import is_public
from envgen.sources.subprojects import add_subprojects, with_real_names
from envgen.sources.tree import CODE_SUFFIXES, Tree, walk
from envgen.sources.unneeded import guard_optional_imports, leave_out_unlisted, leave_out_unreached


@dataclass(kw_only=True)
class Source:
    """All that a file or a directory says of its needs."""

    path: Path
    listing: Listing  # For a directory: what its files agree on, and what its code imports.
    uses: list[Use] = field(default_factory=list)  # Empty for a list of packages.
    cuda_code: CudaCode = field(default_factory=CudaCode)
    code_files: Sequence[Path] = ()  # Those that were read.
    starts: Sequence[Path] = ()  # Where a command starts. Empty where the whole project is judged.
    instructions: Instructions = field(default_factory=Instructions)

    @property
    def own_package(self) -> str:
        """Its name, or else a description."""
        return self.listing.project_name or "own package"

    @property
    def is_directory(self) -> bool:
        return self.path.is_dir()


def read_source(matrix: Matrix, path: Path, wanted_platform: str | None, starts: Sequence[Path] = ()) -> Source:
    """Runs none of its code. `wanted_platform` chooses among the platforms of a lock, and among markers.

    With the files where a command `starts`, only the code of a directory that those reach is judged.
    """
    if path.is_dir():
        tree = walk(path)
        if starts:
            tree.code = reached_files(path, tree, starts)
        return _read_tree(matrix, path, path, tree, wanted_platform, starts)
    if path.suffix.lower() in CODE_SUFFIXES and not format_by_name(path):
        path.stat()
        return _read_tree(matrix, path, path.parent, _tree_of_one(path), wanted_platform)
    listing, file_format = read_file(matrix, path, wanted_platform)
    if not listing.entries:
        message = f"{path} lists no package. {WHAT_IS_READ}"
        raise EnvgenError(SourceCode.BAD_FILE, message, "For a log, use: envgen doctor FILE", after=listing.findings)
    if file_format.strength < Strength.PACKAGE:
        listing = merge(matrix, str(path), [ListFile(listing, file_format.strength)], set())
    listing.references = [with_real_names(matrix, reference) for reference in listing.references]
    return Source(path=path, listing=listing)


def names_used(matrix: Matrix, path: Path) -> ScannedCode:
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


def _read_tree(
    matrix: Matrix, path: Path, root: Path, tree: Tree, wanted_platform: str | None, starts: Sequence[Path] = ()
) -> Source:
    code = read_code(matrix, root, tree)
    lists = lists_to_read(root, tree, starts)
    files = _read_lists(matrix, root, tree, lists, wanted_platform, code)
    files += [ListFile(listing, Strength.NOTEBOOK) for listing in code.notebooks]
    files.append(ListFile(_needed_by_syntax(path, code), Strength.SYNTAX))
    if wanted_platform:
        for file in files:
            keep_what_applies(file.listing, matrix.platforms[wanted_platform], None)
    guard_optional_imports(files, code)
    leave_out_unlisted(matrix, files, code, starts)
    listing = merge(matrix, str(path), files, distributions_imported(code.uses))
    listing.findings += code.findings
    add_subprojects(matrix, root, tree, listing)
    cuda_code = add_extensions(matrix, root, tree, listing, code)
    if starts:
        leave_out_unreached(matrix, listing, code)
    add_bounds(matrix, listing, code)
    unknown = add_imports(listing, code.uses)
    add_simulators(listing, code.simulations)
    if unknown:
        listing.findings.append(_unknown_imports(matrix, listing, unknown))
    for reason, paths in tree.passed_over.items():
        listing.left_out += [LeftOut(f"not read ({reason})", str(one)) for one in sorted(paths)]
    if not listing.entries:
        message = f"{path} names and imports no package that envgen knows. {WHAT_IS_READ}"
        raise EnvgenError(SourceCode.BAD_FILE, message, after=listing.findings)
    system = matrix.platforms[wanted_platform or matrix.defaults.platform].markers["sys_platform"]
    instructions = read_instructions(root, [one for one in lists if format_by_name(one) is README], system)
    return Source(
        path=path,
        listing=listing,
        uses=code.uses,
        cuda_code=cuda_code,
        code_files=tree.code,
        starts=starts,
        instructions=instructions,
    )


def _needed_by_syntax(path: Path, code: ScannedCode) -> Listing:
    listing = Listing(source=str(path), kind="requirements")
    if newest := max(code.pythons, key=Version, default=None):
        bound, evidence = SpecifierSet(f">={newest}"), (code.pythons[newest],)
        python = Entry(name="python", manager="conda", specifier=bound, text=f"python{bound}", evidence=evidence)
        listing.entries.append(python)
    return listing


def _read_lists(
    matrix: Matrix, root: Path, tree: Tree, lists: list[Path], wanted_platform: str | None, code: ScannedCode
) -> list[ListFile]:
    files = []
    neighbours = frozenset(tree.lists)
    for path in lists:
        try:
            listing, file_format = read_file(matrix, path, wanted_platform, root, neighbours)
        except UnfinishedMergeError:
            raise
        except (EnvgenError, OSError) as error:
            message = f"{error} The file was skipped, so what it lists may be missing."
            code.findings.append(
                Finding(SourceCode.NOT_READ, "warning", message, evidence=(Evidence(str(path), 1, ""),))
            )
            continue
        if listing.by_envgen:
            tree.pass_over("written by envgen", path)
        else:
            files.append(ListFile(listing, file_format.strength))
    return files


def _unknown_imports(matrix: Matrix, listing: Listing, unknown: dict[str, Use]) -> Finding:
    message = (
        f"The code imports {first_of(list(unknown), 8)}, but no list says which package that is. "
        "It is not installed, because a package of the same name may be a stranger's."
    )
    fix = "Find the package for each module, and add it with --pip."
    # Where the project has sources of its own, an unknown module is as likely to be from one of those.
    places = [address.value for address in listing.addresses if address.kind not in ("image", "address")]
    has_own_sources = not all(is_public(matrix, value) for value in places)
    if not has_own_sources and not any(one.is_required and not one.directory for one in listing.references):
        options = [word for module in unknown for word in ("--pip", requirement_name(module))]
        fix = f"Find the package for each module. If it has the same name, add: {command_line(*options)}"
    evidence = tuple(use.evidence[0] for use in unknown.values())
    return Finding(SourceCode.UNKNOWN_IMPORT, "warning", message, fix, evidence, about=tuple(unknown))
