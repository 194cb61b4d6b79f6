"""The user's files: the manifest, generated folders, and the project's own packages."""
