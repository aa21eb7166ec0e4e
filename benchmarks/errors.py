"""Errors that end a command with a message in place of a traceback."""


class UsageError(Exception):
    """The user's input is at fault. The message names the cause; the exit status is 2."""
