"""Carries out a sync: finds the folder and the environment that are meant, and makes the one match the other."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from envgen.host.conda import prefix_of
from envgen.host.trust import Consent
from envgen.install import import_check, ownership, replacing
from envgen.install.choosing import Chooser
from envgen.install.comparison import Comparison
from envgen.install.drift import described, difference_findings
from envgen.install.environment import Installer
from envgen.install.progress import Progress
from envgen.install.project_root import MANIFEST
from envgen.install.stamp import Stamp, SyncOptions, digests_of, write_stamp
from envgen.install.state import read_installed
from envgen.install.suitability import require_no_known_failure, whole_header
from envgen.install.wanted import groups_of, wanted_from
from envgen.make.staleness import source_files, staleness
from envgen.model.codes import InstallCode
from envgen.model.findings import EnvgenError, Finding, errors_in


class Sync:
    """Making one reads the lock, and raises where it cannot be trusted. Then call `check` or `carry_out`."""

    def __init__(
        self,
        options: SyncOptions,
        bundle: Path | None,
        progress: Progress,
        tell: Callable[[Finding], None],
        consent: Consent,
    ) -> None:
        self._options, self._tell = options, tell
        self._chooser = Chooser(options.root)
        named = prefix_of(options.name) if options.name else options.prefix
        if options.folder:
            self.folder = self._chooser.folder_to_install(options.folder, bundle)
        else:
            self.folder = self._chooser.folder_to_sync(named, bundle)
        if self._chooser.choice:
            tell(self._chooser.choice)
        self._header = whole_header(self.folder)
        require_no_known_failure(self._chooser.project.matrix, self.folder, self._header)
        self._bundle, self._progress, self._consent = bundle, progress, consent
        self._is_named = named is not None
        self._settle_on(named or ownership.default_place(self.folder))
        # Taken now, so that a lock that changes during a long download is not stamped as installed.
        root = self._chooser.root_of(self.folder)
        sources = [*self.wanted.sources, *source_files(self.folder, self._header, root)]
        self._sources = digests_of([*sources, options.root / MANIFEST, self._chooser.output])
        if not options.frozen:
            self._require_current(root)

    def check(self) -> Comparison:
        """Tells of a difference as an error, and writes nothing."""
        comparison = self._compare()
        fix = self.wanted.sync_command(self.prefix)
        findings = difference_findings(comparison, self.wanted) or import_check.due_findings(self.prefix, fix)
        for finding in findings:
            if ownership.other_owner(self.prefix, self.folder):
                finding = replace(finding, fix=self._environment.hint_for_its_own())
            self._tell(finding)
        return comparison

    def carry_out(self) -> Comparison:
        """Returns how the environment differed."""
        comparison = self._compare()
        objections = self._judge_the_machine()
        if not comparison.in_sync:
            self._require_ours()
        if comparison.is_new and not self._is_named:
            for finding in ownership.name_findings(self._place, self.folder):
                self._tell(finding)
        comparison = self._environment.sync(comparison)
        if not objections:  # A stamp would silence them.
            stamp = Stamp(
                folder=str(self.folder.path),
                place=str(self._place),
                groups=list(self.wanted.groups),
                by_hand=[described(package) for package in comparison.by_hand],
                sources=self._sources,
                choice=[choice.message, choice.fix] if (choice := self._chooser.choice) else [],
            )
            write_stamp(self._options, stamp)
        return comparison

    def _settle_on(self, place: Path) -> None:
        self._place = place.absolute()
        self.prefix = self._place.resolve()
        self.wanted = wanted_from(self.folder, self._header, self._groups())
        self._environment = Installer(
            prefix=self.prefix,
            wanted=self.wanted,
            matrix=self._chooser.project.matrix,
            bundle=self._bundle,
            progress=self._progress,
            tell=self._tell,
            has_driver=self._chooser.has_driver,
            consent=self._consent,
        )

    def _compare(self) -> Comparison:
        """Another project's environment serves only as long as it needs no change. Then this one gets its own."""
        comparison = self._environment.compare()
        if not comparison.in_sync and not self._is_named and ownership.other_owner(self.prefix, self.folder):
            self._settle_on(ownership.default_place(self.folder, may_share=False))
            comparison = self._environment.compare()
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
        """Only a `sync` that names the place hands another project's environment over to this one."""
        owner = ownership.other_owner(self.prefix, self.folder)
        if not owner or (self._is_named and not self._options.only_uses):
            return
        raise EnvgenError(
            InstallCode.ENVIRONMENT_EXISTS,
            f"The environment {self.prefix} belongs to {owner}, and differs from what {self.folder.path} asks for.",
            self._environment.hint_for_its_own(),
        )
