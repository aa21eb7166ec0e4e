"""Reads and writes result files. docs/formats.md describes them."""
