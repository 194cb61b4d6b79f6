"""The registry of finding codes, one module a topic. `make docs` writes the manual's tables from it."""

from envgen.model.codes.base import Code
from envgen.model.codes.check import CheckCode
from envgen.model.codes.install import InstallCode
from envgen.model.codes.lock import LockCode
from envgen.model.codes.log import LogCode
from envgen.model.codes.machine import MachineCode
from envgen.model.codes.project import ProjectCode
from envgen.model.codes.request import RequestCode
from envgen.model.codes.sources import SourceCode
from envgen.model.codes.stack import StackCode
from envgen.model.codes.trial import TrialCode
from envgen.model.codes.verify import VerifyCode

__all__ = [
    "TOPICS",
    "CheckCode",
    "Code",
    "InstallCode",
    "LockCode",
    "LogCode",
    "MachineCode",
    "ProjectCode",
    "RequestCode",
    "SourceCode",
    "StackCode",
    "TrialCode",
    "VerifyCode",
    "code_named",
]

TOPICS: tuple[type[Code], ...] = (
    MachineCode,
    StackCode,
    RequestCode,
    ProjectCode,
    LockCode,
    InstallCode,
    SourceCode,
    CheckCode,
    LogCode,
    VerifyCode,
    TrialCode,
)
_BY_NAME = {code.value: code for topic in TOPICS for code in topic}


def code_named(name: str) -> Code:
    """The code that a data file names. Raises KeyError for one that is not registered."""
    return _BY_NAME[name]
