"""Which package a failed statement called. Python's errors name a function or a class, and not where it is from."""

import re

from envgen.diagnose.doctor.failure import Failure, Frame
from envgen.diagnose.doctor.log_facts import LogFacts
from envgen.sources.known import known_packages

SHORT_NAMES = {
    "np": "numpy",
    "pd": "pandas",
    "tf": "tensorflow",
    "jnp": "jax.numpy",
    "pl": "pytorch_lightning",
    "gr": "gradio",
}
_CALL = re.compile(r"(?<![\w.])([A-Za-z_][\w.]*)\(")
_WRONG_CALL = re.compile(r"TypeError: ([\w.]+)\(\) (?:got|missing|takes)")
_WRAPPERS = 3  # So many frames of decorators may lie between a call and its error.


def called_wrongly(facts: LogFacts, failure: Failure) -> list[tuple[str, Frame]]:
    """The full names that the function of a TypeError may have, each with the frame that calls it."""
    error = _WRONG_CALL.match(failure.lines[0])
    if not error:
        return []
    # Before Python 3.10, the error says only `__init__` or the method's name.
    function = error[1].removesuffix(".__init__")
    found = []
    for frame in reversed(failure.frames[-_WRAPPERS:] or [failure.innermost]):
        for call in _CALL.findall(frame.statement):
            last = call.rpartition(".")[2]
            is_meant = last[:1].isupper() if function == "__init__" else last == function.rpartition(".")[2]
            if is_meant and (name := full_name(facts, frame, call)):
                found.append((name, frame))
        if "." in error[1] and (home := home_of_class(facts, frame, function.partition(".")[0])):
            found.append((f"{home}.{function}", frame))
    return found


def full_name(facts: LogFacts, frame: Frame, spelled: str) -> str:
    """Such as `numpy.array` for `np.array`. Empty where its first part may be a variable."""
    first, dot, rest = spelled.partition(".")
    if imports := _imports(facts, frame):
        return imports[first] + dot + rest if first in imports else ""
    first = SHORT_NAMES.get(first, first)
    return f"{first}.{rest}" if rest and first.partition(".")[0] in known_packages().modules else ""


def home_of_class(facts: LogFacts, frame: Frame, name: str) -> str:
    """The module that a class is from. Empty where that is not known."""
    imported = _imports(facts, frame).get(name, "")
    return imported.rpartition(".")[0] or facts.signatures.common.classes.get(name, "")


def _imports(facts: LogFacts, frame: Frame) -> dict[str, str]:
    return facts.project.imports_of(frame) if facts.project and frame.path else {}
