"""Searches text whatever its letter case. SQLite, and some PostgreSQL locales, fold only ASCII."""

import re

from django.db import connection
from django.db.models import Q
from django.db.models.functions import Collate, Upper
from django.db.models.lookups import Contains

_LONGEST = 200


def containing(field: str, text: str) -> Q:
    text = text[:_LONGEST]
    if text.lower() == text.upper():  # it has no letter case, as digits and Chinese have none
        return Q(**{f"{field}__contains": text})
    if text.isascii() and connection.vendor == "postgresql":  # where this is twice as fast
        return Q(Contains(Upper(Collate(field, "C")), text.upper()))
    if text.isascii():
        return Q(**{f"{field}__icontains": text})
    return Q(**{f"{field}__regex": _in_any_case(text)})


def equalling(field: str, text: str) -> Q:
    return Q(**{f"{field}__regex": f"^{_in_any_case(text[:_LONGEST])}$"})


def _in_any_case(text: str) -> str:
    def choices(letter: str) -> str:
        forms = {letter, letter.lower(), letter.upper(), letter.upper().lower(), letter.casefold()}
        forms |= {"ς"} if "σ" in forms else set()  # its form at a word's end
        return f"({'|'.join(map(re.escape, sorted(forms)))})"

    return "".join(map(choices, text))
