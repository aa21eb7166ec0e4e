"""Finds `/paceline` commands in a comment as rendered, so quoted or hidden ones do not count."""

import itertools

from markdown_it import MarkdownIt
from markdown_it.token import Token

PREFIX = "/paceline"
_MOST_COMMANDS = 5
_LONGEST_COMMAND = 1000
_markdown = MarkdownIt("commonmark")

HELP = """\
Commands, for people with write access, each at the start of a line:

- `/paceline rerun [SUITE]` measures again, and adds to the evidence.
- `/paceline run SUITE` measures a suite that does not run on every pull request.
- `/paceline cancel` stops the measuring.
- `/paceline approve SHA` lets that exact commit of a fork run on the workers.
- `/paceline accept SHA REASON` declares its slowdown intended, or waives a missing measurement.
- `/paceline help` shows this."""


def find_commands(body: str) -> list[str]:
    """The commands that start a line of a plain paragraph, not of a quote, list, code or HTML."""
    if PREFIX not in body.lower():
        return []
    tokens, lines = _markdown.parse(body), []
    for opening, inline in itertools.pairwise(tokens):
        if opening.type == "paragraph_open" and opening.level == 0:
            lines += "".join(map(_as_text, inline.children or [])).split("\n")
    words = [line.split() for line in lines]
    commands = [" ".join(each[1:]) for each in words if each and each[0].lower() == PREFIX]
    return [command[:_LONGEST_COMMAND] for command in commands[:_MOST_COMMANDS]]


def _as_text(token: Token) -> str:
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    if token.type == "code_inline":
        return f"`{token.content}`"
    if token.type == "html_inline":  # on one line, so that no command can start inside it
        return " ".join(token.content.split())
    return token.content or token.markup
