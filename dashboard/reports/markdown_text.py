"""Escapes untrusted text for Markdown."""

import re
from collections.abc import Iterable, Sequence

_INVISIBLE = "\N{ZERO WIDTH SPACE}"


def plain(raw: str, longest: int = 500) -> str:
    """One line that GitHub shows as it is: no markup, link, mention or issue reference."""
    line = " ".join(raw.split())
    line = line if len(line) <= longest else line[: longest - 1] + "…"
    line = re.sub(r"[@#]|:(?=\S)|www(?=\.)|\bGH(?=-)", rf"\g<0>{_INVISIBLE}", line, flags=re.I)
    return re.sub(r"[\\`*\[\]<>|~&!$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]", r"\\\g<0>", line)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], text_columns: int) -> str:
    """A table of Markdown cells. The columns after the first `text_columns` align right."""
    rules = ["---" if place < text_columns else "---:" for place in range(len(headings))]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (headings, rules, *rows))


def fenced(raw: str) -> str:
    fence = "`" * max(3, max(map(len, re.findall(r"`+", raw)), default=0) + 1)
    return f"{fence}\n{raw}\n{fence}"


def with_code(text: str) -> str:
    """Like `plain`, but a name or a command between backticks stays code."""
    parts = re.split(r"(`[\w ./\[\]-]{1,100}`)", text)
    return "".join(
        part
        if place % 2
        else " " * part.startswith(" ") + plain(part, 2000) + " " * part.endswith(" ")
        for place, part in enumerate(parts)
    )
