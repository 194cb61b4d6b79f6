"""Spares the user a compile: the other plans to try for one that would build packages of the index from source."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import replace

from packaging.version import Version

from envgen.facts.extensions import KernelPackage, extension_facts
from envgen.host.indexes import search_order
from envgen.lock.job import SearchPlaces
from envgen.lock.lockfile import Locked
from envgen.lock.uv_solver import best_file
from envgen.make.locking import job_for
from envgen.make.plan import Order, Plan, plan_folder
from envgen.model.build import Build, BuildSource
from envgen.model.codes import RequestCode
from envgen.model.findings import EnvgenError
from envgen.model.packages import Extra
from envgen.model.records import frozen
from envgen.model.specs import can_meet
from envgen.model.versions import short
from envgen.resolve.shortages import PYTHON
from envgen.resolve.toolchain import PREBUILT

SETTING = "ENVGEN_PREBUILT"
MAKERS, CONDA, NONE = "makers", "conda-forge", "none"
MOST_TRIES = 3  # Each costs a lock.
FARTHEST_MOVE = 2  # In minor releases, for a PyTorch that a project's date has chosen.


def plans_with_prebuilt(plan: Plan, locked: Sequence[Locked]) -> Iterator[Plan]:
    """Best first. `locked` is the plan's own lock, or empty where that has failed."""
    toolchain, torch = plan.contents.toolchain, plan.choice.build_of(extension_facts().framework)
    known = extension_facts().packages
    packages = {name: known[name] for name in toolchain.packages if name in known} if toolchain else {}
    # A package that is named by its address, or that a private index may have, is not the public one.
    by_address = {extra.name for extra in plan.order.resolver.extras if "@" in extra.text}
    packages = {name: package for name, package in packages.items() if name not in by_address}
    if not (torch and packages) or plan.request.indexes:
        return
    places = _places()
    if MAKERS in places and torch.source != BuildSource.CONDA:
        versions = {package.name: package.version for package in locked}
        wheels = [_makers_wheel(plan, torch, name, versions[name]) for name in packages if name in versions]
        if found := [wheel for wheel in wheels if wheel]:
            yield plan_folder(plan.order.with_learned([*plan.header.learned, *found]))
    if CONDA in places:
        for count, other in enumerate(_plans_with_condas(plan, torch, packages), 1):
            yield other
            if count == MOST_TRIES:
                return


def plans_with_a_lockable_nvcc(plan: Plan) -> list[Plan]:
    """For a project that turned out to need an nvcc only once its packages were locked."""
    if not plan.contents.toolchain or plan.contents.toolchain.is_locked:
        return []
    order = _inferred_again(plan.order, {"nvcc": True}, may_break=True)
    other = plan_folder(order) if order else None
    return [other] if other and other.choice.cuda != plan.choice.cuda else []


def _places() -> list[str]:
    places = os.environ.get(SETTING, "").replace(",", " ").lower().split() or [MAKERS, CONDA]
    if not {MAKERS, CONDA, NONE}.issuperset(places):
        message = f"{SETTING} must be {MAKERS}, {CONDA} or {NONE}."
        raise EnvgenError(RequestCode.BAD_OPTION, message, "Unset it to use both.")
    return places


def _inferred_again(order: Order, options: dict[str, str | bool], *, may_break: bool) -> Order | None:
    again = order.inference.having(options, may_break=may_break) if order.inference else None
    if not again:
        return None
    inference, request = again
    return replace(order, inference=inference).with_request(replace(request, nvcc=order.resolver.request.nvcc))


def _makers_wheel(plan: Plan, torch: Build, name: str, version: str) -> Extra | None:
    """None where they have none for this stack, or cannot be reached."""
    facts, python = extension_facts(), plan.choice.python
    assert torch.gpu
    package, cuda = facts.packages[name], torch.gpu.cuda
    values = {
        "version": version,
        "torch": short(torch.version),
        "cuda": f"{cuda.major}{cuda.minor}",
        "cuda_major": cuda.major,
        "abi": "TRUE" if torch.version >= facts.first_new_abi else "FALSE",
        "python": f"cp{python.major}{python.minor}",
    }
    if not (package.wheel or package.page):
        return None
    job = replace(job_for(plan.order.resolver.matrix, plan), search=SearchPlaces(search_order()))
    requirement = f"{name} @ {package.wheel.format(**values)}" if package.wheel else f"{name}=={version}"
    try:
        file = best_file(job, python, requirement, package.page.format(**values))
    except EnvgenError:
        return None
    if not file or file.is_source:
        return None
    return Extra("pip", f"{name} @ {file.url}", name, "", brought_by="its makers", reason=PREBUILT)


@frozen()
class _CondaBuild:
    spec: str
    python: Version
    torch: str  # The releases that it was built for, as a specifier.


def _plans_with_condas(plan: Plan, torch: Build, packages: dict[str, KernelPackage]) -> Iterator[Plan]:
    """conda-forge builds them for its own PyTorch. First comes the same release, and then the nearest."""
    resolver = plan.order.resolver
    builds = {name: _gpu_builds(plan, name, package.conda) for name, package in packages.items() if package.conda}
    others = [one for one in resolver.matrix.builds(torch.framework) if one.source == BuildSource.CONDA and one.gpu]
    others = [one for one in others if not one.unproven and one.version.major == torch.version.major]
    for other in sorted(others, key=lambda one: abs(one.version.minor - torch.version.minor)):
        fitting = {
            name: [build for build in own if can_meet(build.torch, f"=={other.version}")]
            for name, own in builds.items()
        }
        pythons = {build.python for own in fitting.values() for build in own}
        for python in sorted(pythons, key=lambda one: abs(one.minor - plan.choice.python.minor)):
            chosen = {name: next((one for one in own if one.python == python), None) for name, own in fitting.items()}
            specs = {name: build.spec for name, build in chosen.items() if build}
            if candidate := _plan_with(plan, other, python, specs):
                yield candidate
                break


def _plan_with(plan: Plan, torch: Build, python: Version, specs: dict[str, str]) -> Plan | None:
    """None where the user, the project or the machine rules out that PyTorch or that Python."""
    framework, order = torch.framework, plan.order
    own = plan.choice.build_of(framework)
    assert own
    options: dict[str, str | bool] = {}
    if own.version != torch.version:
        options[framework] = str(torch.version)
    if options or (order.resolver.request.python and plan.choice.python != python):
        options |= {"python": str(python)} if order.resolver.request.python else {}
        is_near = abs(own.version.minor - torch.version.minor) <= FARTHEST_MOVE
        order = (is_near and _inferred_again(order, options, may_break=False)) or order

    def learned(text: str, name: str, specifier: str) -> Extra:
        return Extra("conda", text, name, specifier, brought_by=next(iter(specs)), reason=PREBUILT)

    conda_name = torch.distributions[0]
    extras = [learned(f"{conda_name}={torch.version}", conda_name, f"=={torch.version}")]
    extras += [learned(f"{PYTHON}<={python}", PYTHON, f"<={python}")]
    extras += [learned(spec, spec.partition("=")[0], "") for spec in specs.values()]
    order = order.with_learned(extras)
    choice = order.resolver.best
    return plan_folder(order) if choice and choice.build_of(framework) is torch and choice.python == python else None


def _gpu_builds(plan: Plan, name: str, conda_name: str) -> list[_CondaBuild]:
    """Those of the releases that the user accepts, the newest first."""
    from rattler import MatchSpec

    from envgen.lock.channels import Channels

    resolver = plan.order.resolver
    wanted = ",".join(extra.specifier for extra in resolver.extras if extra.name == name and extra.specifier)
    subdirs = Channels(plan.request.platform).repodata([resolver.matrix.defaults.channel], [conda_name])
    records = [record for subdir in subdirs for record in subdir.load_matching_records([MatchSpec(conda_name)])]
    builds = []
    for record in sorted(records, key=lambda record: (record.version, record.build_number), reverse=True):
        needs: dict[str, str] = {}
        for text in record.depends:
            package, versions, *_ = [*text.split(), "*"]
            if versions != "*" or package not in needs:
                needs[package] = versions
        is_for_a_card = "cuda-version" in needs or "cudatoolkit" in needs or "cuda" in str(record.build)
        torch = needs.get("pytorch") or needs.get("pytorch-gpu") or ""
        if (
            is_for_a_card
            and torch.startswith(">")
            and "python_abi" in needs
            and can_meet(wanted, f"=={record.version}")
        ):
            python = Version(needs["python_abi"].removesuffix(".*"))
            builds.append(_CondaBuild(f"{conda_name}={record.version}={record.build}", python, torch))
    return builds
