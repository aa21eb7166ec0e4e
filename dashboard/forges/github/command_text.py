"""Finds commands in a comment, as its readers see it."""

import itertools

from markdown_it import MarkdownIt
from markdown_it.token import Token

PREFIX = "/paceline"
_MOST_COMMANDS = 5
_markdown = MarkdownIt("commonmark")

HELP = """\
Commands, for people with write access, each at the start of a line:

- `/paceline rerun [SUITE]` measures again, and adds to the evidence.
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
            lines += "".join(map(_visible, inline.children or [])).split("\n")
    words = [line.split() for line in lines]
    commands = [" ".join(each[1:]) for each in words if each and each[0].lower() == PREFIX]
    return [command[:1000] for command in commands[:_MOST_COMMANDS]]


def _visible(token: Token) -> str:
    if token.type in ("softbreak", "hardbreak"):
        return "\n"
    if token.type == "code_inline":
        return f"`{token.content}`"
    return (
        " ".join(token.content.split())
        if token.type == "html_inline"
        else token.content or token.markup
    )
