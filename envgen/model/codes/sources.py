"""Codes of findings: reading files and repositories."""

from envgen.model.codes.base import Code


class SourceCode(Code):
    """Reading files and repositories"""

    BAD_FILE = "bad-file", "The file is in no format that envgen reads, or has a mistake at the place that is named"
    FILE_TOO_LARGE = "file-too-large", "The file is past the limit of size or entries"
    FILE_TOO_DEEP = "file-too-deep", "The file is past the limit of nesting, aliases or includes"
    INCLUDE_MISSING = "include-missing", "A file that `-r` or `-c` names is not there"
    INCLUDE_CYCLE = "include-cycle", "A file includes itself"
    NOT_READ = "not-read", "Some lines were not followed or not understood, and are listed"
    CHANGED = "changed", "What `make --from` took in another version than the source names"
    LEFT_OUT = "left-out", "What `make --from` did not carry over, and why"
    NOT_NEEDED = "not-needed", "The whole list of what `make --from` did not use, with files that it did not read"
    TAKEN = "taken", "What `make --from` concluded, and the line that each conclusion rests on"
    DATED = "dated", "The date whose packages `make --from` takes, and why; or that it found none"
    CONTRADICTION = "contradiction", "Two files, or a file and the code, ask for versions that exclude each other"
    UNKNOWN_IMPORT = "unknown-import", "The code imports a module that no list names and envgen's table does not have"
    OTHER_SOURCES = "other-sources", "The indexes, channels and addresses that a repository brings in"
    SET_UP = "set-up", "A step of the project's set-up that envgen does, such as setting a variable"
    BY_HAND = "by-hand", "The project needs a program, a variable, data or a licence that you must supply"
    PYTHON_2 = "python-2", "Some of the code is Python 2, which does not run in the environment"
    NAME_GONE = "name-gone", "The code uses a name that the version for this machine does not have"
    NO_FRAMEWORK = "no-framework", "A directory or a script names and imports no framework that envgen serves"
