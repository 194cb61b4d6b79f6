"""Codes of findings: locking."""

from envgen.model.codes.base import Code


class LockCode(Code):
    """Locking"""

    LOCK_FAILED = (
        "lock-failed",
        "A channel or index cannot be reached, or a mirror lacks a package. `--no-lock` still writes environment.yml",
    )
    INSTALLED_TWICE = (
        "installed-twice",
        "The lock is right, but `conda env create` would let pip replace a package of conda's",
    )
    PINS_LOST = "pins-lost", "The earlier lock could not be read, so its versions were not kept"
    NOT_LOCKED = "not-locked", "`--update-package` names a package that no lock has"
    NOTHING_NEWER = "nothing-newer", "`--update-package` found no newer version that fits"
    VERSIONS_DIFFER = "versions-differ", "A team's machines have different versions of a package"
    UNBUILT_SOURCE = "unbuilt-source", "A source archive could not be built here, so the lock trusts its metadata"
    NO_WHEEL = "no-wheel", "A compiled package is locked as source, so installing it needs a compiler"
    UNSTATED_NEED = "unstated-need", "A locked package cannot be imported without another, which it does not require"
    NO_UPLOAD_DATES = (
        "no-upload-dates",
        "An index gives no upload dates. That is an error with `--as-of`; otherwise the newest versions are used",
    )
    INDEXES_DISAGREE = (
        "indexes-disagree",
        "Two indexes have different files under one name, or a locked package's index is not in use",
    )
    BUILD_FAILED = "build-failed", "A package that comes only as source could not be built"
    CONDA_NOT_FOUND = "conda-not-found", "`ENVGEN_CONDA` names no program"
    CREDENTIAL_MISSING = "credential-missing", "A `${VARIABLE}` in an address is not set"
    BAD_SETTINGS = "bad-settings", "pip's or conda's settings cannot be read"
