"""Errors that every layer of the server may raise."""


class Declined(Exception):
    """What somebody asked for cannot be done now. The message tells them why."""
