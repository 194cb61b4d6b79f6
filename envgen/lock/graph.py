"""Who needs whom among a lock's packages, across both halves."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter

from packaging.version import Version

from envgen.lock.job import GroupSpecs, LockJob
from envgen.lock.lockfile import MAIN, Locked
from envgen.model.specs import parse_conda
from envgen.model.versions import requirement_name, version_or_none

Key = tuple[str, str]  # A manager, and its name for a package.


def is_virtual(name: str) -> bool:
    """conda's word for a property of the machine, such as __glibc."""
    return name.startswith("__")


def python_among(conda: Iterable[Locked]) -> Version:
    return next(Version(package.version) for package in conda if package.name == "python")


def supplied_by(job: LockJob, conda: Iterable[Locked]) -> dict[str, Locked]:
    """The Python distributions among conda's packages, by pip's name."""
    return {
        job.pip_name(package.name): package
        for package in sorted(conda, key=lambda package: package.name)
        if "python" in package.depends and version_or_none(package.version) and package.name[0].isalnum()
    }


def reached(packages: Iterable[Locked], roots: Iterable[str], *, avoiding: Collection[str] = ()) -> list[Locked]:
    """Within one half: the packages of those names and all that they need, but for what only `avoiding` need."""
    by_name = {package.name: package for package in packages if package.name not in avoiding}
    found: dict[str, Locked] = {}
    waiting = list(roots)
    while waiting:
        name = waiting.pop()
        if name in by_name and name not in found:
            found[name] = by_name[name]
            waiting += by_name[name].depends
    return list(found.values())


def dependencies_first(packages: Iterable[Locked]) -> list[Locked]:
    """Within one half: each after those that it needs, and always in the same order."""
    by_name = {package.name: package for package in packages}
    graph = {name: sorted(by_name.keys() & by_name[name].depends.keys()) for name in sorted(by_name)}
    while True:
        try:
            return [by_name[name] for name in TopologicalSorter(graph).static_order()]
        except CycleError as error:  # Such as python and pip.
            needed, needing, *_ = error.args[1]
            graph[needing].remove(needed)


def missing_from(job: LockJob, packages: Sequence[Locked]) -> Iterator[str]:
    """In words, each package that something needs and that is not there. A sound lock has none."""
    conda, pip = _halves(packages)
    conda_names = {package.name for package in conda}
    names = {"conda": conda_names, "pip": {package.name for package in pip} | supplied_by(job, conda).keys()}
    for spec in job.all_conda:
        if parse_conda(spec).name not in conda_names:
            yield parse_conda(spec).name
    for package in packages:
        for name in package.depends:
            if name not in names[package.manager] and not is_virtual(name):
                yield f"{name} (for {package.name})"


def with_categories(job: LockJob, packages: Sequence[Locked]) -> list[Locked]:
    """Each package is in the main category, or else in those of the groups that need it."""
    if not job.groups:
        return [replace(package, categories=(MAIN,)) for package in packages]
    needed = {name: _needed_by(job, group, packages) for name, group in sorted(job.groups.items())}
    always = _needed_by(job, GroupSpecs(conda=job.conda, pip=job.pip), packages)
    sorted_out = []
    for package in packages:
        key = (package.manager, package.name)
        groups = () if key in always else tuple(name for name, keys in needed.items() if key in keys)
        sorted_out.append(replace(package, categories=groups or (MAIN,)))
    return sorted_out


def _needed_by(job: LockJob, group: GroupSpecs, packages: Sequence[Locked]) -> set[Key]:
    conda, pip = _halves(packages)
    pip_names = {requirement_name(text) for text in group.pip}
    from_pip = reached(pip, pip_names)
    pip_names.update(name for package in from_pip for name in package.depends)
    roots = [parse_conda(spec).name for spec in group.conda]
    roots += [package.name for name, package in supplied_by(job, conda).items() if name in pip_names]
    return {(package.manager, package.name) for package in [*from_pip, *reached(conda, roots)]}


def _halves(packages: Sequence[Locked]) -> tuple[list[Locked], list[Locked]]:
    return [p for p in packages if p.manager == "conda"], [p for p in packages if p.manager == "pip"]
