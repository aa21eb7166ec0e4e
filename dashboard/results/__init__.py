"""Samples, verdicts, history and calibrations."""
