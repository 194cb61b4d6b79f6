"""Maintainers' tools: `make matrix`, `make docs` and `make bench`."""
