"""Errors that every layer of the server may raise."""


class Declined(Exception):
    """A user's request cannot be carried out now. The message tells them why."""
