"""Runs `make` for a command, and prints the result, then what may go wrong, then the next step."""

from collections.abc import Callable, Iterable
from dataclasses import replace

from envgen.cli.hints import corrected_command
from envgen.cli.report import Report
from envgen.frameworks import FRAMEWORKS
from envgen.host.trust import Consent
from envgen.install.remembered import remember_folder
from envgen.make.changes import Outcome
from envgen.make.plan import Order
from envgen.make.run import MakeRun, Settings
from envgen.model.findings import Finding, errors_in
from envgen.model.text import command_line
from envgen.project.folder import ENVIRONMENT, Folder
from envgen.project.manifest import FILE, Project


def make_folders(
    report: Report, project: Project, settings: Settings, consent: Consent, orders: list[Order], *,
    is_whole_manifest: bool = False, show: Callable[[str], None] | None = None,
) -> list[Outcome]:  # fmt: skip
    """Returns what became of each folder that did not fail. `show` gets the result, where that is not the output."""
    show = show or report.result
    remarks = _Remarks(report, orders)
    try:
        run = MakeRun(project, settings, consent, remarks.add, report.progress)
        made = run.carry_out(orders, is_whole_manifest=is_whole_manifest)
        for outcome in made.outcomes:
            show_outcome(report, project, outcome, show)
            remarks.add(outcome.findings)
        for folder in made.removed:
            show(f"{folder}: removed, because {FILE} no longer asks for it")
    finally:
        remarks.show()
    if len(made.outcomes) == 1 and not (settings.check or errors_in(report.findings)):
        remember_folder(made.outcomes[0].directory)
    return made.outcomes


def show_how_to_install(report: Report, outcomes: list[Outcome], *, with_lock: bool) -> None:
    if len(outcomes) != 1:
        step = "envgen install" if with_lock else f"conda env create -f FOLDER/{ENVIRONMENT}"
        report.progress(f"Next, on each machine: {step}")
        return
    directory, header = outcomes[0].directory, outcomes[0].header
    with_conda = command_line("conda", "env", "create", "-f", str(directory / ENVIRONMENT))
    if not with_lock:
        report.progress(f"Next: {with_conda}")
        return
    if header.wheel.file not in (Folder(directory).lock or ""):
        add_wheel = command_line("python", "-m", "pip", "install", "--no-deps", str(directory / header.wheel.file))
        report.progress(f"If you use `conda-lock install`, this old Python then also needs: {add_wheel}")
    report.progress(f"Next: {command_line('envgen', 'install', str(directory))}")
    if not (header.request.as_of or header.toolchain):  # conda would take today's packages, and compile nothing.
        report.detail(f"  or: {with_conda}")


def show_inferred(report: Report, findings: Iterable[Finding]) -> None:
    """What --from has changed or left out is said by default. How it came to the rest is for --verbose."""
    from envgen.infer.notes import is_detail  # Slow to import, and most commands read no project.

    for finding in findings:
        report.add([finding], as_detail=is_detail(finding))


class _Remarks:
    """Holds notes and warnings back until the result is printed, so that they are the last thing on the screen."""

    def __init__(self, report: Report, orders: list[Order]) -> None:
        self._report = report
        self._inferences = [order.inference for order in orders if order.inference]
        self._held: list[Finding] = []

    def add(self, findings: Iterable[Finding]) -> None:
        self._held += findings
        if errors_in(self._held):
            self.show()

    def show(self) -> None:
        for inference in self._inferences:
            show_inferred(self._report, inference.findings)
        for finding in self._held:
            if command := corrected_command(finding.corrections):
                finding = replace(finding, fix=f"{command}\n{finding.fix}")
            self._report.add([finding])
        self._held = []


def show_outcome(
    report: Report, project: Project, outcome: Outcome, show: Callable[[str], None], *, with_changes: bool = True
) -> None:
    request, stack = outcome.header.request, outcome.header.stack
    show(f"{outcome.directory}: {stack.in_words(project.matrix)} ({outcome.status})")
    for line in outcome.changes if with_changes else []:
        show(f"  {line}")
    if outcome.driver and with_changes and outcome.status in ("written", "updated"):
        show(f"  needs NVIDIA driver {outcome.driver}")
    report.data["environments"].append(
        {
            "directory": str(outcome.directory),
            "architecture": stack.architecture,
            "platform": request.platform,
            **{framework: stack.builds.get(framework) for framework in FRAMEWORKS},
            "python": stack.python,
            "cuda": stack.cuda,
            "cudnn": stack.cudnn,
            "driver": outcome.driver,
            "as_of": request.as_of,
            "status": outcome.status,
            "changes": outcome.changes,
        }
    )
