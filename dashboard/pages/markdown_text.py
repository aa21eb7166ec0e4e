"""Puts other people's text into Markdown, where it must stay text."""

import re

_INVISIBLE = "\N{ZERO WIDTH SPACE}"


def plain(raw: str, longest: int = 500) -> str:
    """One line that GitHub shows as it is: no markup, link, mention or issue reference."""
    line = " ".join(raw.split())
    line = line if len(line) <= longest else line[: longest - 1] + "…"
    line = re.sub(r"[@#]|:(?=\S)|www(?=\.)|\bGH(?=-)", rf"\g<0>{_INVISIBLE}", line, flags=re.I)
    return re.sub(r"[\\`*\[\]<>|~&!$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]", r"\\\g<0>", line)


def fenced(raw: str) -> str:
    fence = "`" * max(3, max(map(len, re.findall(r"`+", raw)), default=0) + 1)
    return f"{fence}\n{raw}\n{fence}"
