"""Says what a file that cannot be read looks like, and what to do about it."""

import re

from benchmarks.formats.text import shown

_WHAT_TO_DO = "docs/formats.md lists what is read, and any table of names and metrics will do"
_LOOKS = [
    (
        r'\A\{"format": \d+, "(?:pulls|runs|cases|launches|alerts|uploads)"'
        r"|\Aurl,(?:id|key),|\Arun,(?:case|worker),",
        "one of Paceline's exports that hold no history; upload the export `results`, or move "
        "everything with `paceline backup` and `paceline restore`",
    ),
]


def describe_lookalike(text: str) -> str | None:
    """What the file seems to be and what to do, if it is of a known kind that is not read."""
    start = text.lstrip()[:20_000]
    told = next((told for look, told in _LOOKS if re.search(look, start, re.MULTILINE)), None)
    return told and f"this looks like {told}"


def describe_text(first_line: str) -> str:
    if re.search(r"[^ ][,;\t|][^ ].*[,;\t|]", first_line[:1000]):
        return (
            f"this looks like a table headed {shown(first_line)}, but no column is clearly a "
            "benchmark's name and another a measurement; head them like `name` and `latency (ms)`"
        )
    return f"{shown(first_line)} starts no known format; {_WHAT_TO_DO}"


def describe_object(keys: list[str]) -> str:
    listed = ", ".join(map(shown, keys[:5])) + ", …" * (len(keys) > 5)
    return f"this is JSON of no known format, with the keys {listed or 'missing'}; {_WHAT_TO_DO}"
