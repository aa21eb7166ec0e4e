"""Finds the steps in history, groups them into alerts, bisects those, and tells people."""
