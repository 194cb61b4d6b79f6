"""Readers of files, logs, installed environments and this machine."""
