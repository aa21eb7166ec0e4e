"""Finds change points, groups them into alerts, bisects those, and tells people."""
