"""Uploaded files, their results and their verdicts."""
