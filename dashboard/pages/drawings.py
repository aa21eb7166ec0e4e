"""Small SVG drawings. They carry no inline style, which the pages' policy forbids."""

from collections.abc import Sequence

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from benchmarks.evidence import Launch, Side
from benchmarks.judging.verdict import Judgement

_WIDTH = 160
_SCALES = (0.1, 0.2, 0.5, 1.0)


def scale_for(judgements: Sequence[Judgement | None]) -> float:
    """One for a whole table, so that its rows can be compared by eye."""
    largest = max((abs(each.change or 0) for each in judgements if each), default=0)
    return next((scale for scale in _SCALES if 1.25 * largest <= scale), _SCALES[-1])


def interval(judgement: Judgement | None, threshold: float, scale: float) -> SafeString:
    """The change on its interval, over the zone too small to count. An arrow is off scale."""
    if judgement is None or judgement.change is None:
        return SafeString("")

    def x(change: float) -> str:
        return f"{_WIDTH / 2 + (_WIDTH / 2 - 4) * max(-1, min(1, change / scale)):.1f}"

    low = -scale if judgement.low is None else judgement.low
    high = scale if judgement.high is None else judgement.high
    mark = "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0"
    if abs(judgement.change) > scale:
        mark = "m4 0l-8-5v10z" if judgement.change > 0 else "m-4 0l8-5v10z"
    return format_html(
        '<svg class="interval {}" viewBox="0 0 160 18" role="img"><title>{}</title>'
        '<path class="zone" d="M{} 0H{}V18H{}z"/><path class="zero" d="M80 0V18"/>'
        '<path class="reach" d="M{} 9H{}"/><path d="M{} 9{}"/></svg>',
        judgement.verdict,
        f"Drawn from −{scale:.0%} to +{scale:.0%}; shaded: the threshold, ±{threshold * 100:g}%",
        *(x(-threshold), x(threshold), x(-threshold), x(low), x(high), x(judgement.change)),
        mark,
    )


def turns(launch: Launch, side: Side) -> SafeString:
    """One side's turns as ticks. Head and base share a scale."""
    alike = [
        each
        for name, each in launch.sides.items()
        if (name is Side.REFERENCE) == (side is Side.REFERENCE)
    ]
    everything = [seconds for each in alike for seconds in each.seconds]
    low, span = min(everything), (max(everything) - min(everything)) or 1
    places = (
        (f"{2 + (_WIDTH - 4) * (each - low) / span:.0f}",) for each in launch.sides[side].seconds
    )
    ticks = format_html_join("", "M{} 2v12", places)
    return format_html(
        '<svg class="turns {}" viewBox="0 0 160 16" aria-hidden="true"><path d="{}"/></svg>',
        side,
        ticks,
    )
