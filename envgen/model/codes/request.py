"""Codes of findings: requests."""

from envgen.model.codes.base import Code


class RequestCode(Code):
    """Requests"""

    BAD_OPTION = "bad-option", "An option's value has the wrong form"
    UNKNOWN_GPU = "unknown-gpu", "No card of the matrix has that name or capability"
    AMBIGUOUS_GPU = "ambiguous-gpu", "Cards of several architectures have that name"
    UNKNOWN_VERSION = "unknown-version", "The matrix has no such release"
    NEWER_RELEASE = "newer-release", "A newer release fits too"
    NEAREST_RELEASE = (
        "nearest-release",
        "The release that was asked for has no build for this machine, so it gets the nearest that has",
    )
    CHANNEL_LACKS = "channel-lacks", "The channel lacks conda's newest build, so the Python or the release is older"
    LEFT_OUT = "bundled-left-out", "conda's build of a framework comes without the packages that are released with it"
    KERAS_BACKEND = "keras-backend", "Keras must be told which of the environment's frameworks to run on"
    MIXED_FLEET = "mixed-fleet", "No one release suits all of a team's machines"
    HELD_BACK = "held-back", "A package, or one of a team's machines, keeps the framework from a newer release"
    NOT_JUDGED = "not-judged", "An extra package names a framework's build itself, so the rules cannot vouch for it"
    FRAMEWORK_ADDED = "framework-added", "An extra package brings a framework, and envgen chose its build"
    AFTER_THE_DATE = "after-the-date", "With `--as-of`, the card or the stack needs a release from after that day"
