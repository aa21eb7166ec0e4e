"""Template filters. Figures are spelled as in the comment and the terminal."""

from django import template
from django.utils.html import format_html
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from benchmarks.git import without_credentials
from benchmarks.reports import figures
from benchmarks.reports.terminal import describe_phases

register = template.Library()
_markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")

for _spell in (
    figures.change,
    figures.gist,
    figures.memory,
    figures.relative_speed,
    figures.remarks,
    figures.side_time,
    figures.verdict,
    describe_phases,
    without_credentials,
):
    register.filter(_spell)


@register.filter
def badge(label: str, status: str = "") -> SafeString:
    kind = (status or label).replace(" ", "-")
    return format_html('<span class="badge {}">{}</span>', kind, label)


@register.filter
def stacked(figure: str) -> SafeString:
    """Puts what a figure has in brackets on a small line of its own."""
    value, _, detail = figure.removesuffix(")").partition(" (")
    return format_html("{}<small>{}</small>", value, detail)


@register.filter
def markdown(text: str) -> SafeString:
    return mark_safe(str(_markdown.render(text)))


@register.filter
def whole_percent(fraction: float) -> str:
    return f"{fraction:.0%}"
