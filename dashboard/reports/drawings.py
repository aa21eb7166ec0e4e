"""Small SVG drawings. They carry no inline style, which the pages' policy forbids."""

from collections.abc import Sequence
from dataclasses import dataclass

from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString

from benchmarks.records.evidence import Launch, Side
from benchmarks.records.verdict import Judgement

_WIDTH = 160
_REACHES = (0.1, 0.2, 0.5, 1.0, 2.0)


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    def __str__(self) -> str:
        return f"from −{-self.low:.0%} to +{self.high:.0%}"

    def x(self, change: float) -> str:
        share = (change - self.low) / (self.high - self.low)
        return f"{4 + (_WIDTH - 8) * max(0, min(1, share)):.1f}"


def scale_for(judgements: Sequence[Judgement | None]) -> Scale:
    """One scale for all of a table's intervals, so that its rows can be compared by eye."""
    largest = max((abs(each.change or 0) for each in judgements if each), default=0)
    reach = next((reach for reach in _REACHES if 1.25 * largest <= reach), _REACHES[-1])
    return Scale(-min(reach, 1), reach)  # nothing falls by more than all of it


def interval(judgement: Judgement | None, threshold: float, scale: Scale) -> SafeString:
    """An SVG of a change, its interval and the threshold zone. An arrow means off the scale."""
    if judgement is None or judgement.change is None:
        return SafeString("")
    low = scale.low if judgement.low is None else judgement.low
    high = scale.high if judgement.high is None else judgement.high
    mark = "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0"
    if not scale.low <= judgement.change <= scale.high:
        mark = "m4 0l-8-5v10z" if judgement.change > 0 else "m-4 0l8-5v10z"
    # Only numbers and a verdict's name go in, so nothing needs escaping.
    return SafeString(
        (
            '<svg class="interval {}" viewBox="0 0 160 18" role="img"><title>{}</title>'
            '<path class="zone" d="M{} 0H{}V18H{}z"/><path class="zero" d="M{} 0V18"/>'
            '<path class="reach" d="M{} 9H{}"/><path d="M{} 9{}"/></svg>'
        ).format(
            judgement.verdict,
            f"Drawn {scale}; shaded: the threshold, ±{threshold * 100:g}%",
            *map(scale.x, (-threshold, threshold, -threshold, 0, low, high, judgement.change)),
            mark,
        )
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
