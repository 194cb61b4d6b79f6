"""Rendering, locking, writing and installing the generated folders."""
