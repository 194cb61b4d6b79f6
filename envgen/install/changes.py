"""Carries out a comparison. All that can be fetched is fetched before the prefix is touched."""

import contextlib
import json
import time
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from envgen.host.files import replace_files
from envgen.install import editables, pip_half, replacing, state
from envgen.install.bundle import Bundle
from envgen.install.cache import PackageCache
from envgen.install.comparison import Comparison, comparison_with_nothing, name_of, pip_record
from envgen.install.inventory import Inventory, PipPackage, conda_packages
from envgen.install.own_copies import make_own_copies, status_of
from envgen.install.own_index import from_any_index
from envgen.install.progress import Progress
from envgen.install.wanted import Wanted
from envgen.install.workers import Workers
from envgen.lock.lockfile import Locked
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.text import listed

if TYPE_CHECKING:
    from envgen.install.building import Builder


class Changes:
    """Call `fetch`, then `apply`."""

    def __init__(self, comparison: Comparison, wanted: Wanted, bundle: Bundle | None, progress: Progress) -> None:
        self._comparison, self._wanted, self._bundle, self._progress = comparison, wanted, bundle, progress
        self._began = time.time_ns()
        self._workers = Workers()
        self._cache = PackageCache(progress, self._workers.require_wanted)
        old_python = comparison.inventory.conda.get("python")
        self._python = next(package.version for package in wanted.conda if package.name == "python")
        # Everything that lies in site-packages has to move with it.
        self._python_moves = bool(old_python and _series(old_python.version) != _series(self._python))
        self._conda = wanted.conda if self._python_moves else comparison.to_install(wanted.conda)
        self._pip = wanted.pip if self._python_moves else comparison.to_install(wanted.pip)
        due = {*map(name_of, self._pip), *self._editables()}
        self._extensions = [extension for extension in wanted.extensions if extension.name in due]

    @property
    def packages(self) -> list[Locked]:
        """Those that will be installed."""
        return [*self._conda, *self._pip]

    def fetch(self) -> None:
        """Both halves at once."""
        archives: dict[str, Path] = {}
        if self._bundle:
            with self._progress.doing("checking the bundle"):
                archives = {package.name: self._bundle.checked_file(package) for package in self._conda}
                self._pip = [self._bundle.local(package) for package in self._pip]
        self._require_compilers()
        lacking = [package for package in self._conda if not self._cache.holds(package)]
        # With nothing to wait for and nothing to lose, uv may as well download when it installs.
        changes_more = self._conda or not self._comparison.only_adds
        if not lacking and not (self._comparison.inventory.conda and changes_more):
            return
        self._progress.say(f"fetching {len(lacking)} conda and {len(self._pip)} pip packages")
        lacking.sort(key=lambda package: package.file.endswith(".conda"))  # bzip2 is slow to unpack, so it goes first.
        with (
            self._progress.doing("conda packages", len(lacking), counts_bytes=False) as counter,
            self._workers.running(lambda package: self._add_to_cache(package, archives.get(package.name)), lacking),
        ):

            def attend() -> None:
                counter.done = self._workers.count_finished()
                self._progress.beat()

            self._pip = from_any_index(lambda pip: self._prefetch(pip, attend), self._pip)
            self._workers.wait(attend)

    @cached_property
    def _builder(self) -> "Builder":
        from envgen.install.building import Builder

        return Builder(self._wanted, {package.name: package for package in self._pip}, self._progress)

    def _require_compilers(self) -> None:
        """Before gigabytes are downloaded."""
        if self._extensions and self._builder.lacking(self._extensions):
            for error in self._missing_tools():
                raise EnvgenError(error.code, error.message, error.fix)

    def _missing_tools(self) -> list[Finding]:
        if not (toolchain := self._wanted.header.toolchain):
            return []
        from envgen.install.build_failures import missing_tools

        return list(missing_tools(toolchain))

    def build_ahead(self, prefix: Path) -> None:
        """For an environment that is changed in place, so that a build which fails leaves it as it was.

        Where the packages are to change too, the builds run in a temporary environment that has the new ones.
        """
        lacking = self._builder.lacking(self._extensions) if self._extensions else []
        if not lacking:
            return
        with contextlib.ExitStack() as stack:
            if self._conda or self._not_compiled(self._pip):
                self._progress.say("making a temporary environment to compile in")
                prefix = stack.enter_context(replacing.temporary_beside(prefix))
                whole = Changes(
                    comparison_with_nothing(prefix, self._wanted), self._wanted, self._bundle, self._progress
                )
                whole.fetch()
                whole._change_packages(prefix, is_temporary=True)
            for extension in lacking:
                self._builder.build(extension, prefix)

    def _not_compiled(self, packages: list[Locked]) -> list[Locked]:
        return [package for package in packages if name_of(package) not in self._wanted.built]

    def _prefetch(self, packages: list[Locked], attend: Callable[[], None]) -> None:
        scratch = self._cache.scratch_for(self._comparison.prefix)
        pip_half.prefetch(packages, self._python, scratch, self._progress, attend)

    def _add_to_cache(self, package: Locked, archive: Path | None) -> None:
        try:
            self._cache.add(package, archive)
        except EnvgenError as error:
            from envgen.install.conda_half import FAILURE

            # Programs know a failed install by the code tool-failed. The finding before it has the cause.
            raise EnvgenError(InstallCode.TOOL_FAILED, FAILURE, after=error.findings) from None

    def apply(self, prefix: Path) -> list[Finding]:
        """Leaves the prefix marked as unfinished, for the caller has the last word."""
        findings = self._change_packages(prefix)
        for extension in self._extensions:
            findings += self._builder.install(extension, prefix)
        for directory in self._editables():
            if directory not in self._wanted.built:
                self._progress.say(f"installing {directory} as an editable package")
                package, offline = self._wanted.own_package_at(directory), bool(self._bundle)
                findings += editables.install(prefix, package, Path(directory), self._progress, offline=offline)
        self._set_variables(prefix)
        # Nothing had to be compiled now, but the program may compile as it runs.
        findings += [replace(error, severity="warning") for error in self._missing_tools()]
        return findings + self._overwriters() + self._left_by_the_old_python()

    def _change_packages(self, prefix: Path, *, is_temporary: bool = False) -> list[Finding]:
        inventory = Inventory(prefix)
        conda_out, pip_out = self._comparison.to_remove("conda"), self._comparison.to_remove("pip")
        if self._python_moves:
            pip_out |= self._comparison.before.pip.keys()
        self._mark_unfinished(prefix, conda_out, pip_out)
        pip_half.uninstall(inventory, self._to_uninstall(inventory, pip_out))
        findings = self._change_conda(inventory, conda_out, is_temporary)
        if self._pip:
            self._progress.say(f"installing {len(self._pip)} pip packages with uv")
        from_any_index(lambda pip: self._install_pip(prefix, pip), self._not_compiled(self._pip))
        return findings

    def _to_uninstall(self, inventory: Inventory, pip_out: set[str]) -> list[PipPackage]:
        """Also the old versions of the wheels that come. If uv were stopped in removing one, its files would stay."""
        replaced = {name_of(package) for package in self._pip if pip_half.is_wheel(package)}
        packages = []
        for package in inventory.pip:
            if package.name in pip_out or (package.name in replaced and not inventory.is_from_conda(package)):
                packages.append(package)
        return packages

    def _install_pip(self, prefix: Path, packages: list[Locked]) -> None:
        pip_half.install(prefix, packages, self._progress, offline=bool(self._bundle), began=self._began)

    def _mark_unfinished(self, prefix: Path, conda_out: set[str], pip_out: set[str]) -> None:
        earlier = state.read_unfinished(prefix) or state.Unfinished()
        conda = {*earlier.conda, *conda_out, *map(name_of, self._conda)}
        pip = {*earlier.pip, *pip_out, *map(name_of, self._pip)}
        state.write(prefix, replace(earlier, conda=sorted(conda), pip=sorted(pip)))

    def _change_conda(self, inventory: Inventory, conda_out: set[str], is_temporary: bool) -> list[Finding]:
        if not self._conda and not conda_out:
            return []
        from envgen.install import conda_half  # It brings rattler, which a change of pip's packages has no use for.

        leaving = (conda_out | {package.name for package in self._conda}) & inventory.conda.keys()
        removed = [conda_half.history_entry(inventory.conda[name]) for name in sorted(leaving)]
        if self._conda:
            self._progress.say(f"installing {len(self._conda)} conda packages")
        with self._progress.doing("linking the conda packages"):
            conda_half.link(inventory.prefix, self._conda, conda_out, self._cache)
        with self._progress.doing("copying the conda packages"):
            self._copy_conda_files(inventory.prefix)
        conda_half.write_history(inventory.prefix, removed, self._conda, self._wanted.conda_specs)
        if not is_temporary:
            conda_half.register(inventory.prefix)
        return conda_half.run_post_link_scripts(inventory.prefix, self._conda, self._progress)

    def _copy_conda_files(self, prefix: Path) -> None:
        present = conda_packages(prefix)
        files = status_of(prefix, {path for package in self._conda for path in present[package.name].files})
        entries = [self._cache.entry(package) for package in self._conda]
        make_own_copies(prefix, files, [*entries, *replacing.going_away(prefix)])

    def _editables(self) -> list[str]:
        differing = {each.name for each in self._comparison.differences if each.manager == "editable"}
        return [directory for directory in self._wanted.editables if directory in differing or self._python_moves]

    def _set_variables(self, prefix: Path) -> None:
        """Where `conda env config vars` keeps them. The user's own stay."""
        if not any(difference.manager == "variable" for difference in self._comparison.differences):
            return
        document = state.read_json_object(prefix / "conda-meta" / "state")
        variables = state.stored_variables(prefix)
        for name in self._comparison.before.variables:
            variables.pop(name, None)
        document["env_vars"] = variables | self._wanted.variables
        replace_files(prefix / "conda-meta", {"state": json.dumps(document, indent=1).encode()})

    def _overwriters(self) -> list[Finding]:
        findings = []
        for difference in self._comparison.differences:
            if difference.kind == "overwrites":
                message = f"{difference.name} {difference.installed} was removed: {difference.why}."
                findings.append(Finding(InstallCode.PACKAGE_OVERWRITTEN, "warning", message))
        return findings

    def _left_by_the_old_python(self) -> list[Finding]:
        if not self._python_moves:
            return []
        by_hand = self._comparison.by_hand
        names = [package.name for package in by_hand if any("site-packages/" in path for path in package.files)]
        if not names:
            return []
        series = _series(self._python)
        message = f"Python is now {series}. What was added by hand for the old one needs installing again: "
        return [Finding(InstallCode.LEFT_BY_OLD_PYTHON, "warning", f"{message}{listed(names)}.")]


def record_installed(inventory: Inventory, wanted: Wanted) -> None:
    """Notes what envgen has put into the prefix."""
    present = {package.name: package for package in inventory.pip}
    conda = {package.name: {"version": package.version, "hash": _hash(package)} for package in wanted.conda}
    pip, files = {}, set()
    for package in wanted.conda:
        files |= inventory.conda[package.name].files
    for package in wanted.pip:
        name = name_of(package)
        if name not in present:
            raise EnvgenError(
                InstallCode.TOOL_FAILED, f"uv reported no error, but {name} is not in {inventory.prefix}."
            )
        pip[name] = pip_record(present[name], package)
        files |= present[name].files
    installed = state.Installed(
        folder=str(wanted.folder),
        groups=list(wanted.groups),
        conda=conda,
        pip=pip,
        editables=wanted.editables,
        built=wanted.built,
        variables=wanted.variables,
        absent=inventory.missing(files),
        is_checked=True,
        directories=sorted({path.rpartition("/")[0] for path in files if not path.endswith(".pyc")}),
    )
    state.write(inventory.prefix, installed)


def _hash(package: Locked) -> str:
    return package.sha256 or package.md5


def _series(version: str) -> str:
    return ".".join(version.split(".")[:2])
