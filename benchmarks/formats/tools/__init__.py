"""Reads what other benchmark tools write, a module for each. See docs/tool-formats.md."""
