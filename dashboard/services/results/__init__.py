"""Stores launches, judges them, and keeps the history of the default branch."""
