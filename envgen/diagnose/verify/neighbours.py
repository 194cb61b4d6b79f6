"""Whether the installed packages can import what they need of each other. `make` applies the same bounds."""

from envgen.diagnose.index import not_looked_up
from envgen.diagnose.verify.context import Context
from envgen.diagnose.verify.import_time import Import
from envgen.diagnose.verify.probe_imports import ProbeImports
from envgen.diagnose.verify.results import CheckResult
from envgen.model import wheel
from envgen.model.codes import StackCode
from envgen.model.findings import Evidence, Finding, Severity
from envgen.model.text import command_line
from envgen.model.versions import matches, requirement_name
from envgen.releases.bounds import Bound, bounds_of_neighbours


def judge_neighbours(context: Context) -> CheckResult | None:
    """None where there is nothing to tell."""
    matrix, versions = context.matrix, {}
    for name, installed in context.environment.by_name.items():
        # What came from a folder or an address is not the index's release, and its name may be private.
        is_published = name != wheel.DISTRIBUTION and not installed.is_from_elsewhere
        if installed.version and is_published and (matrix.framework_of(name) or not matches(name, ["nvidia-*"])):
            versions[name] = installed.version
    frameworks = [name for name in versions if matrix.framework_of(name)]
    bounds = _confirmed(context, bounds_of_neighbours(context.lookup, versions, skip=frameworks))
    notes = not_looked_up(context.lookup)
    if bounds:
        return CheckResult(
            f"{len(bounds)} cannot be imported", [*(_finding(context, bound) for bound in bounds), *notes]
        )
    return CheckResult("not compared with their releases", notes, ran=False) if notes else None


def _confirmed(context: Context, bounds: list[Bound]) -> list[Bound]:
    """People patch installed packages, and so does conda. So the module is really imported."""
    imports = {}
    tried = ProbeImports(context.probe)
    for bound in bounds:
        path = bound.origin.rpartition(":")[0]
        module = path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")
        imports[bound] = Import(module, "", Evidence(str(context.environment.prefix / path), 0, ""))
        tried.add_import(imports[bound])
    if bounds:
        tried.run([])
    return [bound for bound in bounds if tried.failure_of_import(imports[bound])]


def _finding(context: Context, bound: Bound) -> Finding:
    """An error for a package that the user asked for. Any other may never be imported."""
    user = bound.needed_by.split()[0]
    asked = [*context.made_with.pip, *context.made_with.conda] if context.made_with else []
    severity: Severity = "error" if user in map(requirement_name, asked) else "warning"
    if context.matrix.framework_of(bound.package):
        fix = f"It needs {bound.requirement}. Or install a version of {user} that is made for {bound.version}."
    elif context.made_with:
        fix = command_line("envgen", "add", "--pip", bound.requirement)
    else:
        fix = command_line(str(context.probe.python), "-m", "pip", "install", bound.requirement)
    code = StackCode.PACKAGE_CONFLICT if bound.specifier.startswith(">") else StackCode.PACKAGE_TOO_NEW
    return Finding(code, severity, bound.reason, fix, about=(bound.package,))
