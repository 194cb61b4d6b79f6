"""How a prefix differs from what it should hold. This reads, and changes nothing."""

from collections.abc import Iterable
from dataclasses import field, replace
from pathlib import Path
from typing import Literal

from packaging.utils import canonicalize_version

from envgen.install.inventory import CondaPackage, Inventory, Package, PipPackage, pip_name
from envgen.install.state import Installed, Unfinished, read_installed, read_unfinished, stored_variables
from envgen.install.wanted import Wanted
from envgen.lock.lockfile import Locked
from envgen.model.records import frozen

# Unrelated packages share a stray tests/__init__.py. One that shares this many files has taken another's place.
OVERWRITTEN_FILES = 10
_BUILD_AGAIN = "its CUDA sources, PyTorch, the compiler or the card has changed"

Kind = Literal["missing", "changed", "damaged", "unwanted", "overwrites"]


@frozen(kw_only=True)
class Difference:
    kind: Kind
    manager: str  # conda, pip, editable or variable.
    name: str
    installed: str | None = None  # Versions.
    locked: str | None = None
    why: str = ""

    @property
    def is_removal(self) -> bool:
        return self.kind in ("unwanted", "overwrites")

    def __str__(self) -> str:
        if self.kind == "missing":
            sign, versions = "+", self.locked
        elif self.is_removal:
            sign, versions = "-", self.installed
        elif self.installed != self.locked:
            sign, versions = "~", f"{self.installed} -> {self.locked}"
        else:
            sign, versions = "~", self.locked
        line = f"{sign} {self.name} ({self.manager}) {versions or ''}".rstrip()
        return f"{line}: {self.why}" if self.why else line


@frozen()
class Comparison:
    prefix: Path
    inventory: Inventory
    before: Installed
    unfinished: Unfinished | None
    differences: list[Difference] = field(default_factory=list)
    by_hand: list[Package] = field(default_factory=list)

    @property
    def in_sync(self) -> bool:
        return not self.differences and not self.unfinished

    @property
    def is_new(self) -> bool:
        return not self.inventory.conda

    @property
    def only_adds(self) -> bool:
        """Whether the change leaves alone every package that is there."""
        of_packages = [each for each in self.differences if each.manager != "variable"]
        return not self.unfinished and all(each.kind == "missing" for each in of_packages)

    def to_install(self, packages: Iterable[Locked]) -> list[Locked]:
        keys = {(each.manager, each.name) for each in self.differences if not each.is_removal}
        return [package for package in packages if (package.manager, name_of(package)) in keys]

    def to_remove(self, manager: str) -> set[str]:
        return {each.name for each in self.differences if each.is_removal and each.manager == manager}


def name_of(package: Locked) -> str:
    return pip_name(package.name) if package.manager == "pip" else package.name


def compare(prefix: Path, wanted: Wanted) -> Comparison:
    """Reads the records of every package, and lists the directories that they name."""
    return _Comparer(prefix, wanted).compare()


def comparison_with_nothing(prefix: Path, wanted: Wanted) -> Comparison:
    """As if the prefix were not there."""
    return replace(compare(prefix / "conda-meta" / "no-such-prefix", wanted), prefix=prefix)


class _Comparer:
    def __init__(self, prefix: Path, wanted: Wanted) -> None:
        self.wanted = wanted
        self.inventory = Inventory(prefix)
        self.before = read_installed(prefix) or Installed()
        self.unfinished = read_unfinished(prefix)
        touched = self.unfinished or Unfinished()
        self.touched = {"conda": set(touched.conda), "pip": set(touched.pip)}
        self.differences: list[Difference] = []
        self.by_hand: list[Package] = []

    def compare(self) -> Comparison:
        locked = {(package.manager, name_of(package)): package for package in self.wanted.packages}
        present: dict[tuple[str, str], list[Package]] = {}
        for package in self._packages_present():
            present.setdefault((package.manager, package.name), []).append(package)
        editables = self._compare_editables()
        ours = [package for key in locked for package in present.get(key, [])]
        overwritten: set[Package] = set()
        unlocked = [found[0] for key, found in present.items() if key not in locked and found[0] not in editables]
        dropped = [package for package in unlocked if self._envgen_put_it_there(package)]
        for package in unlocked:
            if package not in dropped:
                overwritten.update(self._judge_added(package, ours))
        self._judge_dropped(dropped)
        for key, entry in locked.items():
            self._judge_locked(entry, present.get(key, []), overwritten)
        self._compare_variables()
        self.differences.sort(key=lambda difference: (difference.name, difference.manager))
        return Comparison(
            self.inventory.prefix, self.inventory, self.before, self.unfinished, self.differences, self.by_hand
        )

    def _packages_present(self) -> list[Package]:
        """Each once: the Python metadata of a conda package is no pip package, unless the lock has it as one."""
        locked = {name_of(package) for package in self.wanted.pip}
        packages: list[Package] = list(self.inventory.conda.values())
        for package in self.inventory.pip:
            if package.name in locked or not self.inventory.is_from_conda(package):
                packages.append(package)
        return packages

    def _judge_dropped(self, dropped: list[Package]) -> None:
        """What the lock no longer has goes, unless a package that was added by hand needs it."""
        leaving = list(dropped)
        for kept in self.by_hand:  # This list grows meanwhile, so what those need in turn stays too.
            for package in list(leaving):
                if pip_name(package.name) in kept.requires and package.name not in self.touched[package.manager]:
                    leaving.remove(package)
                    self.by_hand.append(package)
        for package in leaving:
            self._add("unwanted", package, None)

    def _judge_added(self, package: Package, ours: list[Package]) -> list[Package]:
        """Returns the locked packages that this one wrote over."""
        victims = [other for other in ours if _took_the_place(package, other)]
        if victims:
            self._add(
                "overwrites", package, None, f"it was added by hand, and wrote over the files of {victims[0].name}"
            )
        else:
            self.by_hand.append(package)
        return victims

    def _envgen_put_it_there(self, package: Package) -> bool:
        if package.name in self.touched[package.manager]:
            return True
        recorded = self.before.conda if package.manager == "conda" else self.before.pip
        return package.name in recorded

    def _judge_locked(self, locked: Locked, present: list[Package], overwritten: set[Package]) -> None:
        if not present:
            missing = Difference(kind="missing", manager=locked.manager, name=name_of(locked), locked=locked.version)
            self.differences.append(missing)
            return
        package = present[0]
        if not self._is_that_file(package, locked):
            why = "another build" if package.version == locked.version else ""
            self._add("changed", package, locked, why)
        elif self._needs_building(package.name):
            self._add("changed", package, locked, _BUILD_AGAIN)
        elif self._goes_with_condas(package):
            self._add("changed", package, locked, "it now comes from pip, and not from conda")
        elif len(present) > 1:
            self._add("damaged", package, locked, "another version is installed beside it")
        elif package.name in self.touched[package.manager]:
            self._add("damaged", package, locked, "it was being installed when envgen was stopped")
        elif package in overwritten:
            self._add("damaged", package, locked, "another package wrote over it")
        elif lost := self._lost_files(package):
            more = f" and {len(lost) - 1} more of its files are" if len(lost) > 1 else " is"
            self._add("damaged", package, locked, f"{lost[0]}{more} missing")

    def _needs_building(self, name: str) -> bool:
        return self.wanted.built.get(name) != self.before.built.get(name)

    def _goes_with_condas(self, package: Package) -> bool:
        """What looks like the locked pip package may be a conda package of the same version, which is leaving."""
        if not (isinstance(package, PipPackage) and self.inventory.is_from_conda(package)):
            return False
        leaving = [each.name for each in self.differences if each.is_removal and each.manager == "conda"]
        return any(path.startswith(package.metadata) for name in leaving for path in self.inventory.conda[name].files)

    def _is_that_file(self, package: Package, locked: Locked) -> bool:
        if isinstance(package, CondaPackage):
            return bool(package.hashes & {locked.sha256, locked.md5})
        # pip's records hold no hash of the wheel, so envgen's own record speaks, while the package is still that one.
        if recorded := self.before.pip.get(package.name):
            return recorded == pip_record(package, locked)
        return canonicalize_version(package.version) == canonicalize_version(locked.version) and not locked.is_checkout

    def _lost_files(self, package: Package) -> list[str]:
        if isinstance(package, PipPackage) and package.metadata.endswith(".dist-info") and not package.files:
            return [f"{package.metadata}/RECORD"]
        if isinstance(package, PipPackage) and not self.before.is_checked:
            return self.inventory.missing(package.files)
        return self.inventory.missing(package.files.difference(self.before.absent))

    def _compare_editables(self) -> list[Package]:
        """Returns the installed packages that are, or were, envgen's editables."""
        found: list[Package] = []
        for directory in {**self.before.editables, **self.wanted.editables}:
            package = self.inventory.editable_at(directory)
            if package:
                found.append(package)
            if directory not in self.wanted.editables:
                if package and not any(name_of(locked) == package.name for locked in self.wanted.pip):
                    self._add("unwanted", package, None)
            elif not package:
                self.differences.append(Difference(kind="missing", manager="editable", name=directory))
            elif self.before.editables.get(directory) != self.wanted.editables[directory]:
                why = "its metadata has changed"
                self.differences.append(Difference(kind="changed", manager="editable", name=directory, why=why))
            elif self._needs_building(directory):
                self.differences.append(
                    Difference(kind="changed", manager="editable", name=directory, why=_BUILD_AGAIN)
                )
            elif directory in self.wanted.built and (lost := self.inventory.missing(package.files)):
                why = f"{lost[0]} is missing"
                self.differences.append(Difference(kind="damaged", manager="editable", name=directory, why=why))
        return found

    def _compare_variables(self) -> None:
        present = stored_variables(self.inventory.prefix)
        for name, value in self.wanted.variables.items():
            if present.get(name) != value:
                kind: Kind = "changed" if name in present else "missing"
                self.differences.append(Difference(kind=kind, manager="variable", name=name))
        for name in (self.before.variables.keys() - self.wanted.variables.keys()) & present.keys():
            self.differences.append(Difference(kind="unwanted", manager="variable", name=name))

    def _add(self, kind: Kind, package: Package, locked: Locked | None, why: str = "") -> None:
        self.differences.append(
            Difference(
                kind=kind,
                manager=package.manager,
                name=package.name,
                installed=package.version,
                locked=locked.version if locked else None,
                why=why,
            )
        )


def pip_record(package: PipPackage, locked: Locked) -> dict[str, str]:
    """What envgen notes of a pip package that it has installed."""
    return {"version": package.version, "hash": locked.sha256, "source": package.source}


def _took_the_place(package: Package, other: Package) -> bool:
    shared = [path for path in package.files & other.files if not path.endswith(".pyc")]
    if not shared:
        return False
    own = [path for path in other.files if "-info/" not in path and not path.endswith(".pyc")]
    return len(shared) >= min(OVERWRITTEN_FILES, len(own) / 2)
