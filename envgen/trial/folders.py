"""Makes the generated folder for a command, under the fixes that have been learned."""

import os
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from envgen.host.trust import Consent
from envgen.infer.fixes import with_typed
from envgen.make.changes import Outcome
from envgen.make.from_source import inferred_headers, inferred_order, with_tried
from envgen.make.plan import Order, plan_folder
from envgen.make.run import MakeRun, Settings
from envgen.model.findings import EnvgenError, Finding, errors_in
from envgen.model.tried import Tried
from envgen.project.folder import ENVIRONMENT, LOCK, Folder, Output
from envgen.project.manifest import FILE, Project
from envgen.sources.entry_points import entry_files
from envgen.sources.source import Source, read_source
from envgen.trial.command import Command
from envgen.trial.project_directory import LISTS


@dataclass(kw_only=True)
class FolderMaker:
    project: Project
    directory: Path  # Of the project's code.
    command: Command
    typed: Order  # The user's options, for this machine.
    settings: Settings
    consent: Consent
    progress: Callable[[str], None]
    _sources: dict[tuple[str, ...], Source] = field(default_factory=dict)

    @property
    def output(self) -> Path:
        return self.settings.given_output or self.project.output

    @cached_property
    def starts(self) -> tuple[str, ...]:
        """Empty where the whole project must be judged."""
        files = (
            entry_files(self.directory, self.command.words, self.command.directory) if self.directory.is_dir() else []
        )
        return tuple(sorted(Path(os.path.normpath(file)).as_posix() for file in files))

    def source(self, tried: Tried) -> Source:
        if tried.files not in self._sources:
            starts = [Path(file) for file in tried.files if Path(file).is_file()]
            platform = self.typed.resolver.request.platform
            self._sources[tried.files] = read_source(self.project.matrix, self.directory, platform, starts)
        return self._sources[tried.files]

    def source_of(self, folder: Path) -> Source:
        header = Folder(folder).header
        return self.source(header.request.tried if header else Tried())

    def files_behind(self, folder: Path) -> list[Path]:
        """While these stay the same, the folder is still what the project asks for. A change of code shows in a run."""
        source = self.source_of(folder)
        usual = [self.directory / name for name in LISTS] if source.is_directory else []
        lines = [line for entry in source.listing.entries if not entry.imported for line in entry.evidence]
        lists = [Path(line.file) for line in [*lines, *(one.evidence for one in source.instructions.assignments)]]
        return list(dict.fromkeys([folder / ENVIRONMENT, folder / LOCK, Path(FILE), *usual, *lists]))

    def earlier_or_new(self) -> Tried:
        """What earlier commands have learned, as far as it serves this one."""
        request = self.typed.resolver.request
        return with_typed(self._earlier_or_new(), request.conda, request.pip)

    def _earlier_or_new(self) -> Tried:
        alone = Tried(files=self.starts)
        records = [header.request.tried for header in inferred_headers(self.typed, self.output)]
        for tried in records:
            is_for_all = not tried.files and tried.fixes
            if is_for_all or (self.starts and set(self.starts) <= set(tried.files)):
                return self._as_updated(tried)

        # This command's folder may be there already. Then it is extended, so that what worked goes on working.
        name = self._folder_name(alone)
        header = Folder(self.output / name).header
        if not header or header.manifest:
            return alone
        if not header.inferred:
            return with_typed(alone, header.request.conda, header.request.pip)
        earlier = header.request.tried
        files = tuple(sorted({*earlier.files, *self.starts})) if earlier.files and self.starts else ()
        both = self._as_updated(replace(earlier, files=files))
        try:
            return both if self._folder_name(both) == name else alone
        except EnvgenError:
            return alone

    def make(self, tried: Tried) -> tuple[Outcome, list[Finding]]:
        """The folder, and what there is to say of it. Raises where it cannot be locked."""
        order, told = self._order(tried), list[Finding]()
        made = MakeRun(self.project, self.settings, self.consent, told.extend, self.progress).carry_out([order])
        findings = [*(order.inference.findings if order.inference else []), *told]
        if errors := errors_in(findings):
            others = [finding for finding in findings if finding is not errors[-1]]
            raise EnvgenError.of(errors[-1], after=others)
        return made.outcomes[0], [*findings, *made.outcomes[0].findings]

    def _order(self, tried: Tried) -> Order:
        return inferred_order(with_tried(self.typed, tried), self.source(tried), self.settings.flags)

    def _folder_name(self, tried: Tried) -> str:
        return plan_folder(self._order(tried).placed_in(Output(self.output))).name

    def _as_updated(self, tried: Tried) -> Tried:
        return Tried(files=tried.files) if self.settings.update else tried
