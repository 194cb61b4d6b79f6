"""Codes of findings: the manifest and generated folders."""

from envgen.model.codes.base import Code


class ProjectCode(Code):
    """The manifest and generated folders"""

    BAD_MANIFEST = "bad-manifest", "envgen.toml has a mistake at the place that is named"
    BAD_EDITABLE = "bad-editable", "What `--editable` names is no package, or its requirements cannot be read"
    UNREAD_REQUIREMENTS = "unread-requirements", "An editable package computes requirements, which the lock then lacks"
    BAD_TEMPLATE = "bad-template", "One of the team's own templates has a mistake at the place that is named"
    NOT_LISTED = "not-listed", "`remove` was given a package that is not in that list of envgen.toml"
    STILL_LISTED = "still-listed", "A package that `remove` took out of one list of envgen.toml is in another too"
    FILE_MISSING = "file-missing", "A generated file is missing. Run `envgen make`"
    FILE_STALE = "file-stale", "A generated file no longer follows from its request. Run `envgen make`"
    STALE_LOCK = "stale-lock", "The lock was made for another environment.yml. Run `envgen make`"
    FILE_EDITED = (
        "file-edited",
        "It was edited, or envgen did not write it. Move the edit to the options or the manifest, then add `--force`",
    )
    MERGE_MENDED = "merge-mended", "A merge left conflict markers, and the folder was made from both sides' versions"
    PINS_LOST = "pins-lost", "Part or all of the earlier lock could not be read, so those versions were chosen afresh"
    OLDER_ENVGEN = "older-envgen", "The folder comes from another version of envgen and is kept. `--update` moves it on"
    NO_REVISION = "no-revision", "`diff` needs git, a repository and a revision that it has"
    NEEDS_MORE = "needs-more", "Since that revision, a folder needs a newer driver or serves fewer cards"
    HASH_CHANGED = "hash-changed", "Since that revision, a locked file has got other contents under the same name"
    NOT_EXPORTABLE = "not-exportable", "That format cannot hold this lock, or a part of it"
    NEEDS_SECRETS = "needs-secrets", "The exported file holds no login, so the tool that reads it must be given them"
    LIMIT_ADDED = "limit-added", "A package is kept at versions that have the names which another package imports"
    NOT_CHECKED = "not-checked", "The index could not tell whether some packages have what is imported from them"
    NOT_TRUSTED = "not-trusted", "The project's files name addresses, variables or paths that you have not allowed"
    MANIFEST_FOLDER = "manifest-folder", "The options would replace a folder that envgen.toml makes"
    FILE_ERROR = "file-error", "The system refused to read or write a file"
