"""Checks a GPU machine from a bare checkout. `command`, `wheels` and `report` need no package."""
