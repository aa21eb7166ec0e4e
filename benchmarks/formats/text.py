"""Turns a file's bytes into text, and takes away what terminals and CI logs add."""

import json
import re

from benchmarks.formats.readings import UnreadableResults

_COLOUR = re.compile(r"\x1b(?:\[[0-9;?]{0,40}[A-Za-z]|\(B)")
_CLOCK = r"(?:\d{4}-\d\d-\d\d[T ])?\d\d:\d\d:\d\d(?:[.,]\d{1,9})?(?:Z|[+-]\d\d:?\d\d)?"
# `gh run view --log` puts the job and the step in front.
_STAMP = re.compile(
    rf"^(?:[^\t\n]{{0,200}}+\t[^\t\n]{{0,200}}+\t)?\ufeff?(?:{_CLOCK}|\[{_CLOCK}\])(?: |\r?$)",
    re.MULTILINE,
)
_HUMP = re.compile(r"(?:(?<=[a-z]{2})|(?<=Is))(?=[A-Z][a-z])")
_WORD = re.compile(r"[^\W_]+")


def decode(content: bytes) -> str:
    encoding = json.detect_encoding(content)
    try:
        return content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content[: error.start].decode(encoding, errors="replace").count("\n") + 1
        raise UnreadableResults(f"not valid {encoding}; save the file as UTF-8", line) from error


def with_plain_newlines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def without_log_marks(text: str) -> str:
    text = _COLOUR.sub("", text)
    return _STAMP.sub("", text) if _STAMP.match(text.lstrip()) else text


def shown(value: object) -> str:
    """A short, printable quotation for a message."""
    if isinstance(value, dict | list):
        return "an object" if isinstance(value, dict) else "a list"
    text = repr(value[:61]) if isinstance(value, str) else json.dumps(value)
    return text if len(text) <= 60 else text[:59] + "…"


def words_of(name: str) -> list[str]:
    """A name's words in lower case, whether spaces, marks or capitals divide them."""
    return _WORD.findall(_HUMP.sub(" ", name).lower())
