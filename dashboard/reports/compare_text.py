"""A comparison of two commits as Markdown, for release notes."""

from collections.abc import Sequence

from benchmarks.reports import figures
from dashboard.reports.charts.comparing import Difference
from dashboard.reports.comment import run_parts
from dashboard.reports.markdown_text import plain, table
from dashboard.reports.run_view import RunView
from dashboard.services.git.revisions import Revision

_HEADINGS = [
    "Case",
    "Metric",
    "Framework",
    "Device",
    "Verdict",
    "Change",
    "Before",
    "After",
    "Remark",
]


def write_comparison(
    old: Revision,
    new: Revision,
    runs: Sequence[RunView],
    differences: Sequence[Difference],
    site: str,
) -> str:
    parts = [f"## {plain(old.name)} (`{old.sha[:10]}`) to {plain(new.name)} (`{new.sha[:10]}`)"]
    for run in runs:
        parts += run_parts(run, site, len(run.rows), name_pool=len(runs) > 1)
    if differences:
        summary = figures.count_verdicts(each.word for each in differences)
        parts += ["### From the history", f"Of {len(differences):,} series: {summary}."]
        parts.append(table(_HEADINGS, map(_cells, differences), text_columns=5))
    elif not runs:
        parts.append("There are no results for these commits.")
    return "\n\n".join(parts) + "\n"


def _cells(each: Difference) -> list[str]:
    series = each.series
    remark = "; ".join(filter(None, [each.judgement.reason, each.stand_ins]))
    return [
        *map(plain, (series.case, series.metric, series.framework, str(series.testbed))),
        each.word + " (muted)" * each.muted,
        figures.change(each.judgement),
        *(plain(figures.quantity(value, series.unit)) for value in (each.before, each.after)),
        plain(remark),
    ]
