"""Carries out a sync: finds the folder and the environment that it means, and makes the one match the other."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from envgen.host.conda import prefix_of
from envgen.install import replacing
from envgen.install.choosing import Chooser, origin_of
from envgen.install.comparison import Comparison
from envgen.install.drift import described, difference_findings
from envgen.install.environment import Environment
from envgen.install.progress import Progress
from envgen.install.project_root import MANIFEST
from envgen.install.stamp import Stamp, digests_of, write_stamp
from envgen.install.state import read_installed
from envgen.install.suitability import whole_header
from envgen.install.sync_options import SyncOptions
from envgen.install.wanted import groups_of, wanted_from
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding, errors_in
from envgen.model.text import command_line
from envgen.project.staleness import source_files, staleness


class Sync:
    """Making one reads the lock, and raises where it cannot be trusted. Then call `check` or `carry_out`."""

    def __init__(
        self, options: SyncOptions, bundle: Path | None, progress: Progress, tell: Callable[[Finding], None]
    ) -> None:
        self._options, self._tell = options, tell
        self._chooser = Chooser(options.root)
        named = prefix_of(options.name) if options.name else options.prefix
        if options.folder:
            self.folder = self._chooser.folder_to_install(options.folder, bundle)
        else:
            self.folder = self._chooser.folder_to_sync(named, bundle)
        self._header = whole_header(self.folder)
        self._place = (named or prefix_of(self.folder.environment_name)).absolute()
        self.prefix = self._place.resolve()
        self.wanted = wanted_from(self.folder, self._header, self._groups())
        # Taken now, so that a lock that changes during a long download is not stamped as installed.
        root = self._chooser.root_of(self.folder)
        sources = [*self.wanted.sources, *source_files(self.folder, self._header, root)]
        self._sources = digests_of([*sources, options.root / MANIFEST, self._chooser.output])
        if not options.frozen:
            self._require_current(root)
        self._environment = Environment(
            prefix=self.prefix,
            wanted=self.wanted,
            matrix=self._chooser.project.matrix,
            bundle=bundle,
            progress=progress,
            tell=tell,
        )

    def check(self) -> Comparison:
        """Tells of a difference as an error, and writes nothing."""
        comparison = self._environment.compare()
        for finding in difference_findings(comparison, self.wanted):
            self._tell(finding)
        return comparison

    def carry_out(self) -> Comparison:
        """Returns how the environment differed."""
        objections = self._judge_the_machine()
        comparison = self._environment.compare()
        if not comparison.in_sync:
            self._require_ours()
        comparison = self._environment.sync(comparison)
        if not objections:  # A stamp would silence them.
            stamp = Stamp(
                folder=str(self.folder.path),
                place=str(self._place),
                groups=list(self.wanted.groups),
                by_hand=[described(package) for package in comparison.by_hand],
                sources=self._sources,
            )
            write_stamp(self._options, stamp)
        return comparison

    def _require_current(self, root: Path) -> None:
        """A package that the user has just written down must not be missing in silence."""
        for stale in staleness(self.folder, self._header, root):
            raise EnvgenError(stale.code, stale.message, f"{stale.fix}\nOr add --frozen to use the lock as it is.")

    def _groups(self) -> list[str]:
        groups = list(self._options.groups)
        installed = read_installed(self.prefix)
        if installed and self._options.only_uses:
            groups += [group for group in installed.groups if group in groups_of(self.folder)]
        return groups

    def _judge_the_machine(self) -> list[Finding]:
        """A new environment must suit this machine. One that exists may be kept up from a login node."""
        is_new = replacing.is_vacant(self.prefix)
        objections = self._chooser.objections(self._header)
        errors = errors_in(objections)
        if errors and (is_new or errors[0].code == InstallCode.WRONG_PLATFORM):
            last = errors[-1]
            others = [finding for finding in objections if finding is not last]
            raise EnvgenError(last.code, last.message, last.fix, after=others)
        remarks = self._chooser.remarks_on_the_machine(self._header) if is_new else []
        for finding in [*remarks, *objections]:
            self._tell(replace(finding, severity="warning") if finding.severity == "error" else finding)
        return objections

    def _require_ours(self) -> None:
        """Two projects for the same card have the same default name, and must not undo each other's packages."""
        origin = origin_of(self.prefix)
        if not origin or origin == self.wanted.folder:
            return
        if (self._options.name or self._options.prefix) and not self._options.only_uses:
            return
        take_over = command_line("envgen", "sync", str(self.folder.path), "--prefix", str(self.prefix))
        raise EnvgenError(
            InstallCode.ENVIRONMENT_EXISTS,
            f"The environment {self.prefix} belongs to {origin}, and differs from what {self.folder.path} asks for.",
            f"Give this project its own with --name or --prefix, or with `name` in {MANIFEST}.\n"
            f"Or hand that one over to it: {take_over}",
        )
