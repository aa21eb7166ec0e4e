"""Finds change points and drift in a series of values. All are pure functions."""
