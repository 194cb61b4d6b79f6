"""What `envgen make` answers for every card, system, framework, series and driver.

Many cards get the same answers, so each is stored once and named by its position in a table:

    machines   for each compute capability: [system][framework] -> [history of `latest`, position in `lists`]
    lists      one history for each series of the framework
    histories  [driver, outcome, driver, outcome, ...], the newest driver first. An outcome holds from its driver on
    outcomes   a stack, or the reason why there is none
"""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

from packaging.version import Version

from envgen.facts.cards import capabilities_of, catalogue, is_arm, short_names, squashed
from envgen.facts.matrix import Matrix
from envgen.frameworks import FRAMEWORKS, evaluate
from envgen.model.build import BuildSource, Supplier
from envgen.model.codes import StackCode
from envgen.model.findings import EnvgenError, errors_in
from envgen.model.stack import Choice, Stack
from envgen.model.versions import Driver, short, sm_name
from envgen.resolve.causes import causes
from envgen.resolve.remarks import driver_range, minimum_driver
from envgen.resolve.request import LATEST, Request
from envgen.resolve.resolver import Resolver
from tests.proof import results

SYSTEMS = {
    "Linux": Request(platform="linux-64"),
    "Windows": Request(platform="win-64"),
    "WSL2": Request(platform="linux-64", wsl=True),
}
ANY_DRIVER = "0"


class Table:
    """A list that holds each value once."""

    def __init__(self) -> None:
        self.values: list[Any] = []
        self._positions: dict[str, int] = {}

    def position(self, value: Any) -> int:
        key = json.dumps(value)
        if key not in self._positions:
            self._positions[key] = len(self.values)
            self.values.append(value)
        return self._positions[key]


class Answers:
    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        self.drivers, self.texts, self.outcomes, self.histories, self.lists = (Table() for _ in range(5))
        self.proofs = [proof for name, proof in results.recorded().items() if name != results.WINDOWS.name]

    def machine(self, capability: Version) -> dict[str, Any]:
        answers, too_new = [], []
        for system in SYSTEMS.values():
            resolver = Resolver(self.matrix, replace(system, gpus=(sm_name(capability),)))
            answers.append([self._framework(resolver, name) for name in FRAMEWORKS])
            too_new.append(self._too_new(resolver))
        return {"title": self.matrix.card_title(capability), "answers": answers, "tooNew": too_new}

    def _framework(self, machine: Resolver, framework: str) -> list[int]:
        histories = []
        for pin in (LATEST, *series_of(self.matrix, framework)):
            histories.append(self._history(machine.on(machine.request.having({framework: pin}))))
        return [histories[0], self.lists.position(histories[1:])]

    def _history(self, resolver: Resolver) -> int:
        """Starts with no driver given. Then asks again, just below each driver that the last answer relied on."""
        steps: list[int] = []
        while choice := resolver.best:
            floor = oldest_driver_with_this_answer(resolver, choice)
            outcome = self.outcomes.position(self._stack(resolver, choice))
            if steps and steps[-1] == outcome:
                del steps[-2:]
            steps += [self.drivers.position(str(floor)), outcome]
            resolver = resolver.on(replace(resolver.request, driver=just_below(floor)))
        steps += [self.drivers.position(ANY_DRIVER), self.outcomes.position(self._refusal(resolver))]
        return self.histories.position(steps)

    def _stack(self, resolver: Resolver, choice: Choice) -> list[int]:
        """The positions in `texts` of: version, CUDA, cuDNN, Python, driver, source, kind of proof, its words."""
        (build,) = choice.builds
        sources = {BuildSource.PYPI: "PyPI", BuildSource.CONDA: self.matrix.defaults.channel}
        source = sources.get(build.source, f"{build.title}'s own index")
        versions = [build.full_version, choice.cuda, choice.cudnn, choice.python]
        fields = [*versions, driver_range(resolver, choice), source, *self._proof(resolver, choice)]
        return [self.texts.position(str(field)) for field in fields]

    def _proof(self, resolver: Resolver, choice: Choice) -> tuple[str, str]:
        (build,) = choice.builds
        if build.unproven:
            return "Not tested", f"{build.unproven[0].upper()}{build.unproven[1:]}."
        stack = {build.framework: build.version, "python": choice.python, "cuda": choice.cuda, "cudnn": choice.cudnn}
        for proof in self.proofs if resolver.request.platform == self.matrix.defaults.platform else []:
            if proof["proven"] and all(proof.get(key) == str(value) for key, value in stack.items()):
                return (
                    "Tested",
                    "This was installed on Linux, listed a simulated GPU and trained on the CPU.",
                )
        return "Not tested", "The published files say that these versions fit. This exact set was not installed."

    def _refusal(self, resolver: Resolver) -> list[int]:
        """The position of one text. It names neither the card nor the series, so that many can share it."""
        cause = causes(resolver)[0]
        text = cause.message
        if cause.code == StackCode.JIT_SLOW_START:
            text += " envgen accepts that only with --allow-jit."
        if resolver.request.driver:
            text = text.replace(resolver.request.driver, "{driver}")
        ((framework, pin),) = resolver.request.frameworks
        if pin != LATEST:
            release = rf"(This build of )?{self.matrix.frameworks[framework].title} {re.escape(pin)}(\.[\w+]+)*"
            text = re.sub(release, "this version", text)
            text = re.sub(r"(^|(?<=\. ))this version", "This version", text)
        text = text.replace(self.matrix.card_title(resolver.target.capabilities[0]), "{card}")
        return [self.texts.position(text)]

    def _too_new(self, machine: Resolver) -> list[str] | None:
        """The first driver branch that has dropped the card, and what the rules say of it."""
        last = self.matrix.architecture_of[machine.target.capabilities[0]].last_driver
        for branch in range(last.parts[0], last.parts[0] + 20) if last else []:
            for error in errors_in(evaluate(self.matrix, Stack(), replace(machine.target, driver=Driver(str(branch))))):
                return [str(branch), f"{error.message.replace(str(branch), '{driver}', 1)} {error.fix}"]
        return None


def oldest_driver_with_this_answer(resolver: Resolver, choice: Choice) -> Driver:
    """Below it, the stack stops working, or a toolkit that the driver fully supports may be preferred."""
    floor, given = minimum_driver(resolver, choice), resolver.target.driver
    toolkit = resolver.matrix.toolkit(choice.cuda)
    if toolkit and choice.supplier == Supplier.CONDA:
        full = toolkit.driver[resolver.matrix.driver_platform(resolver.target)]
        if not given or given.at_least(full):
            return max(floor, full)
    return floor


def just_below(driver: Driver) -> str:
    """580.65.06 gives 580.65.5, and 580 gives 579.999.999."""
    parts = list(driver.parts)
    while parts[-1] == 0:
        parts.pop()
    parts[-1] -= 1
    return ".".join(map(str, [*parts, 999, 999][:3]))


@cache
def series_of(matrix: Matrix, framework: str) -> list[str]:
    """The newest first."""
    return list(dict.fromkeys(short(build.version) for build in matrix.builds(framework) if build.gpu))


def cards(matrix: Matrix) -> list[list[Any]]:
    """For each card: its name, its place in `machines`, its value for --gpu, and perhaps its bare number."""
    capabilities, known = list(matrix.architecture_of), short_names(matrix)
    named = [(card.name, card.capability) for card in catalogue(matrix) if not is_arm(matrix, card.name)]
    # The driver knows the A100 only by longer names, such as A100-PCIE-40GB.
    for name in sorted(set(known) - {without_brand(name) for name, _ in named}):
        if (model := re.fullmatch(r"(rtx|gtx|)([a-z]?\d+s?)", name)) and (capability := meaning(matrix, name)):
            named.append((" ".join(model.groups()).strip().upper(), capability))

    entries = []
    for name, capability in named:
        if capability not in capabilities:
            continue
        entry, brief = [name, capabilities.index(capability)], without_brand(name)
        if brief in known and meaning(matrix, brief) == capability:
            entry.append(brief)
            number = re.sub("^(rtx|gtx)", "", brief)
            if number != brief and meaning(matrix, number) == capability:
                entry.append(number)
        elif meaning(matrix, name) == capability:
            entry.append(f'"{name}"')
        else:  # Several chips were sold under this name.
            entry.append(sm_name(capability))
        entries.append(entry)
    return entries


def without_brand(name: str) -> str:
    return re.sub("^(geforce|tesla)", "", squashed(name))


def meaning(matrix: Matrix, name: str) -> Version | None:
    """The one compute capability that envgen takes a name for."""
    try:
        capabilities = capabilities_of(matrix, name)
    except EnvgenError:
        return None
    return capabilities[0] if len(capabilities) == 1 else None


def page_data(matrix: Matrix, only: Sequence[Version] = ()) -> dict[str, list[Any]]:
    """All capabilities take half a minute. With `only`, the other places in `machines` are None."""
    answers = Answers(matrix)
    machines = [answers.machine(cc) if cc in only or not only else None for cc in matrix.architecture_of]
    return {
        "systems": [{"title": title, "platform": own.platform, "wsl": own.wsl} for title, own in SYSTEMS.items()],
        "frameworks": [
            {"name": name, "title": matrix.frameworks[name].title, "series": series_of(matrix, name)}
            for name in FRAMEWORKS
        ],
        "cards": cards(matrix),
        "machines": machines,
        "lists": answers.lists.values,
        "histories": answers.histories.values,
        "outcomes": answers.outcomes.values,
        "drivers": answers.drivers.values,
        "texts": answers.texts.values,
    }
