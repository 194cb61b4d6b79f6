"""`make --check`: says what differs, with no network and without writing."""

import difflib
from collections.abc import Iterator

from envgen.lock.lockfile import Locked, packages_of
from envgen.make.changes import Outcome, outcome_of
from envgen.make.drafts import from_older_envgen
from envgen.make.plan import Plan
from envgen.model.codes import code_named
from envgen.model.findings import Finding
from envgen.model.versions import requirement_name
from envgen.project.folder import ENVIRONMENT, LOCK, Drift, Folder, Output
from envgen.project.known_failures import known_failures


def check_folder(output: Output, plan: Plan, remake: str, *, with_lock: bool) -> Outcome:
    if older := from_older_envgen(output, plan, with_lock=with_lock):
        return outcome_of(older, with_lock=with_lock)
    folder = output.folder(plan.name)
    drift = folder.drift(plan.header, plan.environment, with_lock=with_lock)
    findings = known_failures(
        plan.order.resolver.matrix, output.home_of(plan.name, plan.header), remake, planned=plan.environment
    )
    findings += [drift_finding(folder, item, remake) for item in drift]
    diff: list[str] = []
    if any(item.file == ENVIRONMENT for item in drift):
        path, now = (folder.path / ENVIRONMENT).as_posix(), (folder.environment or "").splitlines()
        diff += difflib.unified_diff(
            now, plan.environment.splitlines(), path, f"{path} (as it should be)", n=1, lineterm=""
        )
    if folder.lock and not folder.is_conflicted and any(item.file == LOCK for item in drift):
        diff += _unmet(plan, folder.lock)
    return Outcome(folder.path, plan.header, plan.driver, "differs" if drift else "up to date", diff, findings)


def drift_finding(folder: Folder, drift: Drift, remake: str) -> Finding:
    fix = f"{remake} --force" if drift.kind == "edited" else remake
    return Finding(code_named(f"file-{drift.kind}"), "error", f"{folder.path / drift.file} {drift.problem}.", fix)


def _unmet(plan: Plan, lock: str) -> Iterator[str]:
    """The lines of environment.yml that the lock does not satisfy, as a diff."""
    from yaml import YAMLError

    try:
        locked = {(package.manager, requirement_name(package.name)): package for package in packages_of(lock)}
        for manager, lines in (("conda", plan.contents.conda), ("pip", plan.contents.pip)):
            for line in lines:
                name = requirement_name(line.text.rpartition("::")[2])
                package = locked.get((manager, name)) or locked.get(("conda", name))
                if not (package and _satisfies(package, manager, line.text)):
                    yield f"- {LOCK}: {package.exact_spec if package else f'no {name}'}"
                    yield f"+ {ENVIRONMENT}: {line.text}"
    except (YAMLError, LookupError, TypeError, AttributeError, ValueError):
        yield f"- {LOCK} cannot be read as a lockfile"


def _satisfies(package: Locked, manager: str, text: str) -> bool:
    from envgen.model.specs import parse_conda, parse_pip

    spec = parse_conda(text) if manager == "conda" else parse_pip(text)
    return spec.specifier.contains(package.version, prereleases=True)
