"""Which of a lock's packages have CUDA code to compile, and what the user must know before installing them."""

import contextlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace

from envgen.facts.extensions import extension_facts
from envgen.host.cache import cache_folder
from envgen.host.files import replace_files
from envgen.lock.lockfile import Locked
from envgen.make.plan import Plan
from envgen.model.codes import InstallCode, ProjectCode
from envgen.model.findings import EnvgenError, Finding
from envgen.model.packages import Extra
from envgen.model.text import listed
from envgen.model.versions import sm_name
from envgen.resolve.toolchain import FROM_SOURCE, PREBUILT, has_kernels
from envgen.rules.toolchain import can_lock_nvcc, kernels_run_on_the_card


def kernels_in(plan: Plan, packages: Sequence[Locked]) -> list[Extra]:
    """What a lock shows and the plan does not know yet: packages that must be compiled, or that need not be."""
    facts, toolchain = extension_facts(), plan.contents.toolchain
    if not (plan.choice.cuda and plan.choice.build_of(facts.framework)):
        return []
    planned = toolchain.packages if toolchain else ()
    learned = []
    for package in (package for package in packages if package.manager == "pip"):
        name, is_source = package.name, package.is_source or package.is_checkout
        if name in planned and not is_source:
            learned.append(Extra("pip", name, name, "", brought_by="the index", reason=PREBUILT))
        elif name not in planned and is_source and _has_kernels(package):
            learned.append(Extra("pip", name, name, "", brought_by="the lock", reason=FROM_SOURCE))
    return learned


def _has_kernels(package: Locked) -> bool:
    """The answer is kept, because it costs a download."""
    facts = extension_facts()
    if package.name in facts.packages:
        return has_kernels(package.name, f"=={package.version}")
    if package.name in facts.at_run_time or not package.sha256.isalnum():
        return False
    note = cache_folder() / "kernels" / package.sha256
    with contextlib.suppress(OSError, ValueError):
        return bool(json.loads(note.read_bytes()))
    from envgen.lock.downloads import setup_and_names
    from envgen.sources.extensions import compiles_kernels, switch_in

    contents = setup_and_names(package) if package.is_source else None
    if not contents:
        return False
    setup, names = contents
    answer = compiles_kernels(setup) and not switch_in(setup) and any(name.endswith(".cu") for name in names)
    with contextlib.suppress(OSError):
        replace_files(note.parent, {note.name: json.dumps(answer).encode()})
    return answer


def require_usable_kernels(plan: Plan) -> None:
    """Raises for a package whose kernels cannot run on the folder's cards."""
    resolver = plan.order.resolver
    for extra in resolver.extras if plan.header.capabilities else ():
        card = min(resolver.target.capabilities)
        for error in kernels_run_on_the_card(resolver.matrix, extra.name, extra.specifier, card):
            request, fix = resolver.request, error.fix
            if extra.text in request.pip and not plan.order.manifest:
                others = tuple(text for text in request.pip if text != extra.text)
                fix += f"\n{replace(request, pip=others).command(*plan.order.flags)}"
            raise EnvgenError(error.code, error.message, fix)


def toolchain_findings(plan: Plan, *, is_locked: bool) -> Iterator[Finding]:
    """Raises where a folder for this very machine could not be installed on it."""
    toolchain, matrix = plan.contents.toolchain, plan.order.resolver.matrix
    yield from _prebuilt_notes(plan)
    if not toolchain:
        return
    compiled = [*toolchain.packages, *(own.name or own.path for own in plan.request.own_packages if own.kernels)]
    if compiled:
        message = f"The install compiles {listed(compiled)} for {listed(map(sm_name, toolchain.architectures))}."
        yield Finding(InstallCode.EXTENSION_BUILT, "note", f"{message} That needs no card, and may take minutes.")
    platform = matrix.platforms[plan.request.platform]
    if not platform.has_glibc:
        message = "CUDA code is compiled with Microsoft's C++ compiler, which cannot be locked."
        fix = f"Before you install, get {extension_facts().build_tools_for(toolchain.cuda)}."
        yield Finding(InstallCode.NO_MSVC, "warning", message, fix)
    if not toolchain.is_locked:
        yield _unlocked_nvcc(plan, is_binding=is_locked and not plan.order.manifest)


def _prebuilt_notes(plan: Plan) -> Iterator[Finding]:
    for extra in (extra for extra in plan.header.learned if extra.reason == PREBUILT):
        if extra.manager == "pip":
            message = f"{extra.name} comes prebuilt from {extra.brought_by}."
        elif not extra.specifier:  # The others are limits that make the stack suit it.
            message = f"{extra.name} comes prebuilt from conda-forge, so PyTorch is conda-forge's build too."
        else:
            continue
        yield Finding(ProjectCode.LIMIT_ADDED, "note", message)


def _unlocked_nvcc(plan: Plan, *, is_binding: bool) -> Finding:
    from envgen.host.system import host_platform
    from envgen.runtime.build_toolchain import find_toolkit

    assert plan.contents.toolchain
    cuda, matrix = plan.contents.toolchain.cuda, plan.order.resolver.matrix
    users = listed(plan.contents.toolchain.users)
    message = f"CUDA code must be compiled, for {users}, and the nvcc of CUDA {cuda} cannot be locked."
    is_for_here = host_platform(matrix).name == plan.request.platform
    if is_for_here and (toolkit := find_toolkit(str(cuda))):
        fix = f"Each machine that installs this folder needs its own CUDA Toolkit {cuda.major}."
        return Finding(InstallCode.NO_NVCC, "warning", f"{message} This machine's will be used: {toolkit}", fix)
    choices = [f"Install or load NVIDIA's CUDA Toolkit {cuda}, and set CUDA_HOME to its folder."]
    choices += _command_with_a_lockable_nvcc(plan)
    if is_for_here and is_binding:
        raise EnvgenError(InstallCode.NO_NVCC, f"{message} This machine has none.", "\n".join(choices))
    return Finding(InstallCode.NO_NVCC, "warning", message, "\n".join(choices))


def _command_with_a_lockable_nvcc(plan: Plan) -> list[str]:
    """With the nearest later PyTorch that has one."""
    resolver, framework = plan.order.resolver, extension_facts().framework
    own = plan.choice.build_of(framework)
    versions = {build.version for build in resolver.matrix.builds(framework) if own and build.version >= own.version}
    for version in sorted(versions):
        request = resolver.request.having({framework: str(version), "python": None, "cuda": None, "cudnn": None})
        choice = resolver.on(request).best
        if choice and choice.cuda and can_lock_nvcc(choice.cuda) and not any(one.unproven for one in choice.builds):
            return [f"Or use {choice.build_of(framework)}, whose nvcc can be: {request.command(*plan.order.flags)}"]
    return []
