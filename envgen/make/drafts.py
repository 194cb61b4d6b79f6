"""Works out what each folder should become, and locks it. Nothing is written here."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from envgen.facts.matrix import Matrix
from envgen.host.trust import Consent
from envgen.lock.lockfile import Locked
from envgen.make import pins
from envgen.make.compiling import require_usable_kernels, toolchain_findings
from envgen.make.consent import allow_new_downloads, require_for_plan
from envgen.make.framework_fit import with_fitting_frameworks
from envgen.make.learning import pip_name
from envgen.make.patches import with_later_patches
from envgen.make.pins import Member
from envgen.make.plan import Plan, plan_folder, read_back
from envgen.model import seal
from envgen.model.codes import LockCode, ProjectCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.records import frozen
from envgen.model.text import did_you_mean
from envgen.project.folder import LOCK, Folder, Output
from envgen.project.known_failures import known_failures
from envgen.resolve.remarks import remarks

if TYPE_CHECKING:
    from envgen.lock.job import Pins
    from envgen.make.import_checks import ImportChecks
    from envgen.make.locking import Lock


@frozen()
class Draft:
    """A folder as it is about to be."""

    plan: Plan
    folder: Folder
    lock: "Lock | None" = None  # None where the folder's own lock stays, or none is wanted.
    findings: list[Finding] = field(default_factory=list)
    is_kept: bool = False  # Another envgen made the folder from the same request, and it stays as it is.


def from_older_envgen(output: Output, plan: Plan, *, with_lock: bool) -> Draft | None:
    """A whole folder that the same request made, where this envgen would write something else."""
    folder = output.home_of(plan.name, plan.header)
    header = folder.header
    if not header or folder.is_copy or (header.origin, header.templates) != (plan.header.origin, plan.header.templates):
        return None
    if header.inferred and header.inferred != plan.header.inferred:  # The user has typed something else.
        return None
    if not folder.drift(plan.header, plan.environment, with_lock=False) or not folder.is_whole(with_lock=with_lock):
        return None
    if known_failures(plan.order.resolver.matrix, folder, planned=plan.environment):
        return None
    message = f"{folder.path} comes from another version of envgen, and is kept. --update renews it."
    return Draft(plan, folder, findings=[Finding(ProjectCode.OLDER_ENVGEN, "note", message)], is_kept=True)


def _as_repaired(failure: Finding) -> Finding:
    return replace(failure, severity="note", message=f"This is being fixed: {failure.message}")


@dataclass(kw_only=True)
class Maker:
    matrix: Matrix
    output: Output
    with_lock: bool
    update: bool
    freed: Sequence[str]  # Packages that move to their newest versions, by normalised names.
    force: bool
    progress: Callable[[str], None]
    consent: Consent
    _locks: "dict[str, Lock | EnvgenError]" = field(default_factory=dict)  # Each distinct stack is solved once.
    _locked: dict[str, Member] = field(default_factory=dict)  # What this run has locked, by the folder's name.
    _checks: "ImportChecks | None" = None

    def check_freed(self, plans: Sequence[Plan]) -> None:
        """Refuses a name that none of the folders' locks has."""
        if not self.freed:
            return
        packages = [package for plan in plans for package in self.output.home_of(plan.name, plan.header).pins or []]
        known = {name for package in packages for name in pins.names_of(self.matrix, package)}
        for name in self.freed:
            if name not in known:
                hint = did_you_mean(name, sorted(known)) if known else "There is no lock yet."
                raise EnvgenError(LockCode.NOT_LOCKED, f"No lock here has a package {name}. {hint}")

    def draft(self, plan: Plan) -> Draft:
        """Raises where the folder was edited, or cannot be locked."""
        home = self.output.home_of(plan.name, plan.header)
        has_freed = bool(self.freed) and self._unfreed(home) != (home.pins or [])
        older = from_older_envgen(self.output, plan, with_lock=self.with_lock)
        if older and not (self.update or has_freed):
            return older
        folder = self._replaceable_folder(plan)
        require_usable_kernels(plan)
        repairs = [_as_repaired(failure) for failure in known_failures(self.matrix, home, planned=plan.environment)]
        if not self.with_lock or not (folder.lock_drift(plan.header) or self.update or has_freed or repairs):
            said = remarks(plan.order.resolver, plan.choice, mention_newer=False)
            return Draft(plan, folder, findings=[*repairs, *said, *toolchain_findings(plan, is_locked=False)])
        kept = {} if self.update else {p.name: p.version for p in self._unfreed(home) if p.manager == "pip"}
        plan, on_the_fit = with_fitting_frameworks(plan, kept)
        plan, on_patches = with_later_patches(plan, kept)
        folder = self._replaceable_folder(plan)
        read_back(plan)
        plan, lock, found = self._search(plan, folder)
        findings = [
            *repairs,
            *on_the_fit,
            *on_patches,
            *found,
            *toolchain_findings(plan, is_locked=True),
            *remarks(plan.order.resolver, plan.choice, mention_newer=False),
            *lock.findings,
        ]
        findings += [*self._lost_pins(folder), *self._unmoved(plan, folder, lock)]
        folder = self._replaceable_folder(plan)  # The lock may have changed the stack, and with it the name.
        self._locked[plan.name] = Member(folder.path, plan.header, lock.packages)
        return Draft(plan, folder, lock, findings)

    def _search(self, plan: Plan, folder: Folder) -> "tuple[Plan, Lock, list[Finding]]":
        # These bring the solvers, which a folder that is up to date has no use for.
        from envgen.make.import_checks import ImportChecks
        from envgen.make.search import Search

        def lock(candidate: Plan) -> "Lock":
            own = self.output.folder(candidate.name)
            return self._lock(candidate, own if own.lock else folder)

        self._checks = self._checks or ImportChecks(self.progress)
        earlier = folder.header.learned if folder.header else ()
        kept_python = folder.header.stack.python if folder.header and folder.lock and not self.update else None
        found, findings = Search(lock, self._checks, earlier, kept_python).find(plan)
        plan = found.plan
        if found.lock.pip_files != plan.header.pip_files:
            plan = plan_folder(replace(plan.order, pip_files=found.lock.pip_files))
        return plan, found.lock, findings

    def aligned(self, draft: Draft) -> Draft:
        """Locks again where a machine that came later could not have a version that this one has just taken."""
        if not draft.lock:
            return draft
        team = self._team_pins(draft.plan)
        settled = set() if self.update else {package.exact_spec for package in self._unfreed(draft.folder)}
        for package in draft.lock.packages:
            shared = team.get(pip_name(self.matrix, package))
            if shared and shared.version != package.version and package.exact_spec not in settled:
                return self.draft(draft.plan)
        return draft

    def differences(self, drafts: Sequence[Draft]) -> Iterator[Finding]:
        """Within each team for which something was locked."""
        teams = {draft.plan.request.name: draft.plan.header for draft in drafts if draft.lock}
        for header in teams.values():
            members = [self._member(draft) for draft in drafts if pins.are_teammates(header, draft.plan.header)]
            yield from pins.differences(self.matrix, members)

    def _member(self, draft: Draft) -> Member:
        return Member(draft.folder.path, draft.plan.header, (draft.lock or draft.folder).packages)

    def _replaceable_folder(self, plan: Plan) -> Folder:
        folder = self.output.folder(plan.name)
        drift = folder.drift(plan.header, plan.environment, with_lock=self.with_lock)
        edited = [f"{folder.path / item.file} {item.problem}." for item in drift if item.kind == "edited"]
        if edited and not self.force:
            raise EnvgenError(
                ProjectCode.FILE_EDITED,
                f"{' '.join(edited)} Nothing was changed.",
                "Add --force to replace it, or write elsewhere with --name or --output.",
            )
        return folder

    def _lock(self, plan: Plan, folder: Folder) -> "Lock":
        from envgen.make.locking import lock_plan

        require_for_plan(self.consent, plan)
        start = self._pins(plan, folder)
        key = seal.digest([plan.header.inputs, repr(start)])
        if key not in self._locks:
            try:
                self._locks[key] = lock_plan(
                    self.matrix, plan, start, lambda step: self.progress(f"{plan.name}: {step}")
                )
            except EnvgenError as error:
                self._locks[key] = error
        lock = self._locks[key]
        if isinstance(lock, EnvgenError):
            cause = lock.finding
            without_lock = "" if cause.corrections else "Add --no-lock to write environment.yml without a lockfile."
            raise EnvgenError(
                cause.code,
                f"{plan.name} could not be locked, so nothing was written for it. {cause.message}",
                f"{cause.fix}\n{without_lock}".strip(),
                about=cause.about,
                python=cause.python,
                corrections=cause.corrections,
            )
        allow_new_downloads(self.output, lock.packages)
        return lock

    def _pins(self, plan: Plan, folder: Folder) -> "Pins":
        from envgen.lock.job import Pins

        team = self._team_pins(plan)
        if self.update:
            return Pins(team=team)
        if folder.lock is None:
            # A machine that joins others of its very stack gets their lock.
            folder = next((twin for twin in self.output.folders if not twin.lock_drift(plan.header)), folder)
        own = pins.own_pins(plan, folder)
        freed = [package.name for package in own if pins.names_of(self.matrix, package) & set(self.freed)]
        return Pins(own=own, are_a_solution=pins.is_a_solution_for(plan, folder), team=team, freed=freed)

    def _team_pins(self, plan: Plan) -> dict[str, Locked]:
        if not plan.header.manifest:
            return {}
        members = dict(self._locked)
        for folder in [] if self.update else self.output.folders:
            if folder.header and not folder.is_copy and folder.path.name not in members:
                members[folder.path.name] = Member(folder.path, folder.header, self._unfreed(folder))
        # Those with the same inputs can have nothing else than this one, and share its solve.
        others = [member for name, member in members.items() if name != plan.name]
        others = [member for member in others if member.header.inputs != plan.header.inputs]
        teammates = [member for member in others if pins.are_teammates(plan.header, member.header)]
        return pins.team_pins(self.matrix, plan.header, teammates)

    def _unfreed(self, folder: Folder) -> list[Locked]:
        return pins.without(self.matrix, folder.pins or [], self.freed)

    def _lost_pins(self, folder: Folder) -> Iterator[Finding]:
        if folder.pins is None and not self.update:
            message = f"The versions in {folder.path / LOCK} could not be read, so every package was chosen anew."
            yield Finding(LockCode.PINS_LOST, "warning", message, "To keep them, restore that file and make again.")

    def _unmoved(self, plan: Plan, folder: Folder, lock: "Lock") -> Iterator[Finding]:
        before = {package.sha256 for package in folder.pins or []}
        for package in lock.packages:
            if package.sha256 in before and pins.names_of(self.matrix, package) & set(self.freed):
                day = f" as of {plan.request.as_of}" if plan.request.as_of else ""
                message = f"{package.name} stays at {package.version} in {folder.path}: nothing newer fits{day}."
                yield Finding(LockCode.NOTHING_NEWER, "note", message)
