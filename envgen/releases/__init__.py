"""What the published releases of a package hold, read from the user's index. None of their code is run.

Start at `lookup.Lookup`. `bounds` turns its answers into requirements.
"""
