"""Checks and stores archives of built API docs."""
