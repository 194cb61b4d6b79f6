"""Puts a lock to the rules. Only a lock shows the packages that others bring, and which releases a range gets."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from envgen.facts.constraints import Constraint
from envgen.frameworks import evaluate
from envgen.lock.lockfile import Locked
from envgen.make.import_checks import NotImportable
from envgen.make.learning import pip_name
from envgen.make.plan import Plan
from envgen.model.findings import EnvgenError, Finding, errors_in
from envgen.model.packages import Extra
from envgen.model.stack import Stack
from envgen.model.text import listed
from envgen.model.versions import requirement_name, specifier_of, version_or_none
from envgen.rules.constraints import Broken, broken_constraints


def fixes_to_try(plan: Plan, packages: Sequence[Locked]) -> Iterator[Extra]:
    """For the rows that the lock breaks, the requirements that would fix one, the best first."""
    matrix, stack = plan.order.resolver.matrix, _locked_stack(plan, packages)
    for broken in _broken_rows(plan, stack):
        row = broken.constraint
        for requirement in row.ways_out():
            name = requirement_name(requirement)
            cause = next((other for other in broken.finding.about if other != name), name)
            brought_by = f"{cause} {stack.packages.get(cause, '').removeprefix('==')}".strip()
            extra = Extra("pip", requirement, name, specifier_of(requirement), brought_by, reason=_sentence(row))
            if not matrix.framework_of(name) and extra not in plan.header.learned:
                yield extra


def judged(plan: Plan, packages: Sequence[Locked]) -> list[Finding]:
    """The warnings of the rules about the versions that were locked. Raises an error of theirs."""
    resolver, stack = plan.order.resolver, _locked_stack(plan, packages)
    findings = []
    for broken in _broken_rows(plan, stack):
        row, finding = broken.constraint, broken.finding
        fix = f"Ask for {listed(row.ways_out(), 'or')}."
        if finding.severity == "error":
            raise NotImportable(row.when[0].package, finding.message, fix)
        findings.append(finding)

    # What the user asked for has been judged already.
    brought = stack.packages.keys() - {extra.name for extra in resolver.extras}
    for finding in evaluate(resolver.matrix, replace(stack, lists_all=False), resolver.target):
        if finding.about and finding.about[0] in brought and finding not in findings:
            findings.append(finding)
    for error in errors_in(findings):
        raise EnvgenError(error.code, error.message)
    return [replace(finding, fix="") for finding in findings]


def _locked_stack(plan: Plan, packages: Sequence[Locked]) -> Stack:
    matrix, versions = plan.order.resolver.matrix, {}
    # Where both managers have a package, pip's copy lies over conda's.
    for package in sorted(packages, key=lambda package: package.manager):
        name = pip_name(matrix, package)
        if not matrix.framework_of(name) and version_or_none(package.version):
            versions[name] = f"=={package.version}"
    return replace(plan.choice, packages=versions, installed=True, lists_all=True)


def _broken_rows(plan: Plan, stack: Stack) -> Iterator[Broken]:
    """Those with a condition on another package than a framework. The plan has applied the others."""
    matrix = plan.order.resolver.matrix
    for broken in broken_constraints(matrix, stack):
        row = broken.constraint
        if row in matrix.constraints.values() and not any(map(row.holds_for, stack.builds)):
            yield broken


def _sentence(row: Constraint) -> str:
    return f"{row.reason[:1].upper()}{row.reason[1:]}."
