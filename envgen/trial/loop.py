"""Runs the command, and after each failure that the environment caused, adds one fix and runs it again."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from envgen.diagnose.doctor.explanation import Blame, Explanation
from envgen.make.changes import Outcome, remove_folder
from envgen.model.codes import InstallCode, TrialCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.specs import can_meet
from envgen.model.tried import Fix, Tried
from envgen.model.versions import requirement_name, specifier_of
from envgen.project.folder import Folder
from envgen.releases.lookup import Lookup
from envgen.trial.failures import explanation_of, installed_in
from envgen.trial.fixes import FixFinder
from envgen.trial.folders import FolderMaker
from envgen.trial.runs import CommandRun, Runner
from envgen.trial.snapshot import Snapshot, restore, snapshot_of

MOST_ROUNDS = 5


@dataclass
class Round:
    fix: Fix
    outcome: str = "did not help"  # Or "helped", "could not be locked", "could not be installed", "not run yet".


@dataclass
class Ending:
    run: CommandRun  # The one that counts: the last, or the one that got furthest.
    explanation: Explanation | None = None  # Of a failure.
    unrun: Fix | None = None  # It is in the environment, and the command has not been run with it.


@dataclass
class _State:
    """A folder in which the command failed."""

    tried: Tried
    snapshot: Snapshot
    run: CommandRun
    explanation: Explanation
    fixes: Iterator[tuple[Fix, bool]]  # Those that are left to try, each with whether it is a guess.
    asked: set[str] = field(default_factory=set)  # Those that have been tried from here, whatever their reason.


@dataclass(kw_only=True)
class Trial:
    maker: FolderMaker
    runner: Runner
    show: Callable[[Outcome, list[Finding]], None]  # A folder that was made.
    rerun_within: float  # Seconds. A command that has worked for longer may have written results.
    rounds: list[Round] = field(default_factory=list)
    _lookup: Lookup = field(default_factory=Lookup)
    _seen: set[object] = field(default_factory=set)  # What each folder so far has held.
    _made: set[Path] = field(default_factory=set)  # The folders that did not exist before.

    def carry_out(self, failed: CommandRun | None) -> Ending:
        """`failed` is a first run that was made without reading the project."""
        header = Folder(failed.folder).header if failed else None
        if failed and header:
            tried, run = header.request.tried, failed
            self._seen.add(_contents(failed.folder))
        else:
            tried, folder = self._installed(self.maker.earlier_or_new())
            run = self.runner.run_in(folder)
        ending = self._fixed(tried, run) if run.has_failed else Ending(run)
        for path in self._made - {ending.run.folder}:
            remove_folder(Folder(path))
        return ending

    def _fixed(self, tried: Tried, run: CommandRun) -> Ending:
        """Goes on from each new failure. Where one has no fix left, it goes back to the failure before."""
        best = self._state(tried, run)
        states, failures = [best], {_signature(best)}
        while states and self._runs_again() < MOST_ROUNDS:
            state = states[-1]
            try:
                fix, is_a_guess = next(state.fixes)
            except StopIteration:
                if state is best:  # The earlier failures are fixed, and need no other fix.
                    break
                states.pop()
                continue
            except EnvgenError:  # The user has not agreed to a package.
                self._return_to(best)
                raise
            is_long = state.run.result.seconds > self.rerun_within
            if is_a_guess and is_long:
                continue
            following = self._with(state, fix)
            if not following:
                continue
            tried, folder = following
            if is_long:
                self.rounds[-1].outcome = "not run yet"
                return Ending(replace(state.run, folder=folder), state.explanation, unrun=fix)

            this_round = next(one for one in reversed(self.rounds) if one.fix == fix)
            run = self.runner.run_in(folder)
            if not run.has_failed:
                this_round.outcome = "not run yet" if run.result.was_stopped else "helped"
                return Ending(run)
            new = self._state(tried, run)
            if _signature(new) in failures or (is_a_guess and not state.run.failed_before(run)):
                continue
            failures.add(_signature(new))
            states.append(new)
            if not run.failed_before(best.run):
                this_round.outcome, best = "helped", new
        self._return_to(best)
        return Ending(best.run, best.explanation)

    def _runs_again(self) -> int:
        return sum(one.outcome != "could not be locked" for one in self.rounds)

    def _state(self, tried: Tried, run: CommandRun) -> _State:
        explanation = explanation_of(self.maker.project.matrix, run, self._lookup)
        # Code that was imported by a computed name shows only in a traceback.
        known = set(self.maker.source(tried).code_files)
        unread = sorted({file.as_posix() for file, _ in run.frames if file not in known and file.suffix == ".py"})
        if tried.files and unread:
            tried = replace(tried, files=(*tried.files, *unread))

        fixes: Iterator[tuple[Fix, bool]] = iter(())
        if explanation.blame in (Blame.ENVIRONMENT, Blame.UNKNOWN):
            finder, installed = self._finder(tried), installed_in(run.prefix)
            certain = ((fix, False) for fix in finder.for_a_run(explanation, run.directory))
            fixes = chain(certain, ((fix, True) for fix in finder.guesses(explanation, installed)))
        return _State(tried, snapshot_of(self.maker.output), run, explanation, fixes)

    def _with(self, state: _State, fix: Fix) -> tuple[Tried, Path] | None:
        """Locks and installs that state under one more fix. None where that fails, or gives nothing new."""
        if str(fix) in state.asked | set(map(str, state.tried.fixes)):
            return None
        state.asked.add(str(fix))
        restore(self.maker.output, state.snapshot)
        tried = replace(state.tried, fixes=(*state.tried.fixes, fix))
        self.runner.tell(Finding(TrialCode.FIX_ADDED, "note", f"{state.explanation.finding.message} Trying {fix}."))
        this_round = Round(fix, "could not be locked")
        self.rounds.append(this_round)
        try:
            outcome, findings = self._make(tried)
            if _contents(outcome.directory) in self._seen or not self._holds(fix, outcome):
                message = f"{fix} does not fit this machine and the other packages, or it changes nothing."
                raise EnvgenError(TrialCode.FIX_REJECTED, message)
            this_round.outcome = "could not be installed"
            following = self._installed(tried, (outcome, findings))
        except EnvgenError as error:
            self.runner.tell(replace(error.finding, severity="warning", fix=""))
            return None
        this_round.outcome = "did not help"
        return following

    def _holds(self, fix: Fix, outcome: Outcome) -> bool:
        """The card may rule out the release that a fix asks for. The nearest one would fail as the last one did."""
        for text in fix.pip:
            framework = self.maker.project.matrix.framework_of(requirement_name(text))
            version = outcome.header.stack.builds.get(framework or "")
            if version and not can_meet(specifier_of(text), f"=={version}"):
                return False
        return True

    def _installed(self, tried: Tried, made: tuple[Outcome, list[Finding]] | None = None) -> tuple[Tried, Path]:
        """Makes and installs the folder. A package that cannot be built is left out or moved, if that is possible."""
        while True:
            outcome, findings = made or self._make(tried)
            self.show(outcome, findings)
            self._seen.add(_contents(outcome.directory))
            try:
                self.runner.sync(outcome.directory)
                return tried, outcome.directory
            except EnvgenError as error:
                locked = Folder(outcome.directory).packages
                fixes = self._finder(tried).for_an_install(error, outcome.header, locked)
                fix = next((fix for fix in fixes if fix not in tried.fixes), None)
                if not fix or error.finding.code != InstallCode.TOOL_FAILED or self._runs_again() >= MOST_ROUNDS:
                    raise
            self.runner.tell(Finding(TrialCode.FIX_ADDED, "warning", f"{fix.reason}. Trying again with: {fix}."))
            self.rounds.append(Round(fix, "helped"))
            tried, made = replace(tried, fixes=(*tried.fixes, fix)), None

    def _make(self, tried: Tried) -> tuple[Outcome, list[Finding]]:
        before = set(self.maker.output.glob("*"))
        outcome, findings = self.maker.make(tried)
        self._made |= {outcome.directory} - before
        return outcome, findings

    def _return_to(self, state: _State) -> None:
        if snapshot_of(self.maker.output) != state.snapshot:
            restore(self.maker.output, state.snapshot)
        if self.rounds:
            self.runner.sync(state.run.folder)

    def _finder(self, tried: Tried) -> FixFinder:
        maker = self.maker
        return FixFinder(
            matrix=maker.project.matrix,
            source=maker.source(tried),
            typed=maker.typed.resolver.request,
            lookup=self._lookup,
            consent=maker.consent,
            tell=self.runner.tell,
        )


def _signature(state: _State) -> object:
    """Equal for two runs that failed in the same way."""
    return state.explanation.finding.code, state.explanation.line, tuple(state.run.frames)


def _contents(path: Path) -> object:
    folder = Folder(path)
    request = folder.header.request if folder.header else None
    packages = frozenset((package.name, package.version) for package in folder.packages)
    return packages, request and (request.variables, request.switches, request.own_packages)
