"""Refuses a filter's unknown value, which would otherwise look like an empty result."""

import difflib
from collections.abc import Iterable

from django.core.exceptions import BadRequest

_MOST_NAMED = 30


class UnknownChoice(BadRequest):
    pass


def require_known(name: str, value: str | None, known: Iterable[str]) -> None:
    if value and value not in (choices := list(dict.fromkeys(known))):
        nearest = difflib.get_close_matches(value[:300], choices, _MOST_NAMED, cutoff=0)
        listed = ", ".join(choices if len(choices) <= _MOST_NAMED else [*nearest, "and more"])
        raise UnknownChoice(
            f"{name}: there is no {value!r:.80}; choose from {listed or 'none yet'}"
        )
