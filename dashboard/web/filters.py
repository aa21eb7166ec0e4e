"""Template filters. Figures are spelled as in the comment and the terminal."""

from collections.abc import Iterable
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from django import template
from django.urls import reverse
from django.utils import timezone
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString, mark_safe
from markdown_it import MarkdownIt

from benchmarks.git import without_credentials
from benchmarks.records.evidence import Conditions, Samples
from benchmarks.reports import figures
from dashboard.reports import drawings
from dashboard.reports.weekly import describe_goal
from dashboard.services.alerts.grouping import span
from dashboard.services.queue.estimates import describe_wait
from dashboard.storage.results.models import Series
from dashboard.storage.runs.models import Run, State

register = template.Library()
_markdown = MarkdownIt("commonmark", {"html": False}).enable("table").disable("image")
_AGES = ((86400, "d"), (3600, "h"), (60, "min"))

for _spell in (
    figures.change,
    figures.duration,
    figures.memory,
    figures.metric_verdict,
    figures.percent,
    figures.percent_between,
    figures.quantity,
    figures.relative_speed,
    figures.remarks,
    figures.side_time,
    figures.verdict,
    describe_goal,
    describe_wait,
    figures.describe_phases,
    span,
    drawings.turns,
    without_credentials,
):
    register.filter(_spell)
register.simple_tag(drawings.interval)


@register.filter
def badge(label: str, status: str = "") -> SafeString:
    kind = (status or label).replace(" ", "-")
    return format_html('<span class="badge {}">{}</span>', kind, label)


@register.simple_tag(takes_context=True)
def tab(context: template.Context, label: str, route: str, *below: str) -> SafeString:
    match = context["request"].resolver_match
    url = reverse(route, args=[] if route == "workers" else [context["project"].name])
    is_current = match and match.url_name in (route, *below)
    return format_html(
        '<a href="{}"{}>{}</a>', url, mark_safe(' aria-current="page"' if is_current else ""), label
    )


@register.simple_tag
def run_cells(run: Run) -> SafeString:
    """Verdict, worst case and hardware. A tag, as lists draw these many times."""
    verdict, detail, worst = badge(run.status), "", run.worst
    if run.verdict and run.state != State.DONE:
        detail = "still measuring" if run.state == State.RUNNING else f"run {run.state}"
    if run.imported:
        detail = f"{detail}, imported".removeprefix(", ")
    return format_html(
        '<td>{}<small>{}</small></td><td class="wraps">{}<small>{}</small></td>'
        '<td class="wraps"><small>{}<br>pool {}</small></td>',
        verdict,
        detail,
        worst.get("case", figures.NOTHING),
        shorten(worst.get("gist", ""), 80),
        ", ".join(worst.get("devices", [])),
        run.pool,
    )


@register.filter
def shorten(value: object, longest: int) -> str:
    """Django's `truncatechars` weighs every character, which long lists cannot afford."""
    text = str(value)
    return text if len(text) <= longest else text[: longest - 1] + "…"


@register.filter
def chart_query(series: Series) -> str:
    """The query of the charts page that shows this series."""
    fields = {"case": series.case, "metric": series.metric, "testbed": series.testbed_id}
    return urlencode(fields | ({"branch": series.branch} if series.branch else {}))


@register.filter
def describe_import(facts: dict[str, Any]) -> str:
    """The versions and settings that a side reported, which its own code may have made up."""
    listed = [("Python", facts["python"]), *facts["libraries"].items(), *facts["settings"].items()]
    pairs = (f"{shorten(name, 30)} {shorten(value, 30)}" for name, value in listed)
    return ", ".join([shorten(facts["version"] or "no version", 60), *pairs])


@register.filter
def mean_step(samples: Samples) -> str:
    return figures.duration(samples.total_seconds / samples.steps)


@register.filter
def describe_conditions(conditions: Conditions) -> str:
    spellings = {
        "load": "load {:.1f}",
        "foreign_cpu": "other work {:.0%} of our cores",
        "cpu_mhz": "CPU {:.0f} MHz",
        "gpu_mhz": "GPU {} MHz",
        "gpu_celsius": "{} °C",
        "gpu_processes": "{} other GPU processes",
    }
    values = ((form, getattr(conditions, name)) for name, form in spellings.items())
    message = [form.format(value) for form, value in values if value is not None]
    return ", ".join(
        [*message, *(conditions.spoiled or conditions.disturbed_by or conditions.gpu_throttling)]
    )


@register.filter
def stacked(figure: str) -> SafeString:
    """Puts what a figure has in brackets on a small line of its own."""
    value, _, detail = figure.removesuffix(")").partition(" (")
    return format_html("{}<small>{}</small>", value, detail)


@register.filter
def markdown(text: str) -> SafeString:
    html = str(_markdown.render(text))
    html = html.replace(' style="text-align:right"', ' class="number"')  # only a table writes this
    return mark_safe(html.replace("<pre>", '<pre tabindex="0">'))


@register.filter
def whole_percent(fraction: float) -> str:
    return f"{fraction:.0%}"


@register.filter
def moment(at: datetime) -> str:
    return f"{at:%Y-%m-%d %H:%M}"


@register.filter
def age(at: datetime) -> str:
    return rough_span((timezone.now() - at).total_seconds())


@register.filter
def rough_span(seconds: float) -> str:
    return next(
        (f"{seconds // size:.0f} {unit}" for size, unit in _AGES if seconds >= size), "under 1 min"
    )


@register.filter
def signed_duration(seconds: float) -> str:
    return f"{'−' if seconds < 0 else '+'}{figures.duration(abs(seconds))}"


@register.filter
def milliseconds(seconds: Iterable[float]) -> str:
    return " ".join(f"{each * 1000:.4g}" for each in seconds)


@register.filter
def options(values: Iterable[Any], chosen: object = None) -> SafeString:
    """Each value may be a pair, with its label."""
    pairs = (each if isinstance(each, tuple) else (each, each) for each in values)
    rows = ((value, " selected" if value == chosen else "", label) for value, label in pairs)
    return format_html_join("", '<option value="{}"{}>{}</option>', rows)


@register.simple_tag(takes_context=True)
def asked_options(context: template.Context, values: Iterable[Any], key: str) -> SafeString:
    return options(values, context["request"].GET.get(key))


@register.filter
def difference(lines: Iterable[str]) -> SafeString:
    """A unified diff, with its added and removed lines marked."""
    kinds = {"+": "added", "-": "removed"}
    rows = ((kinds.get(line[:1], "kept"), line) for line in lines)
    spans = format_html_join("\n", '<span class="{}">{}</span>', rows)
    return format_html('<pre class="difference" tabindex="0">{}</pre>', spans)


@register.filter
def code_spans(text: str) -> SafeString:
    """Text in which what stands between backticks is code."""
    parts = enumerate(text.split("`"))
    shown = ((format_html("<code>{}</code>", part) if at % 2 else part,) for at, part in parts)
    return format_html_join("", "{}", shown)
