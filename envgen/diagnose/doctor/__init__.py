"""Reads a log: what ended the run, why, and the command that fixes it. Start at diagnosis.py."""
