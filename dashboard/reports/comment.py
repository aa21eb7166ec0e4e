"""The parts of a comment that tell of one run, as pure functions of it."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from benchmarks.judging.summary import severity
from benchmarks.records.evidence import Side
from benchmarks.reports import figures
from benchmarks.reports.speed_stats import speed_stats
from dashboard.reports.headline import headline
from dashboard.reports.markdown_text import fenced, plain, table, with_code
from dashboard.reports.run_view import CaseRow, RunView, TestbedRows

# GitHub takes 65,536 characters in a comment, and 65,535 bytes in a check's summary.
LARGEST_BYTES = 65_000
_MOST_ADVICE = 15
_MOST_CAUSES = 3
SIGNS = {
    "slower": "❌",
    "broken": "❌",
    "faster": "✔️",
    "fixed": "✔️",
    "accepted": "✔️",
    "unchanged": "✔️",
    "new": "✔️",
    "changed": "✔️",
    "queued": "⏳",
    "running": "⏳",
}


@dataclass(frozen=True)
class Comment:
    """A Comment is Markdown in two parts, so that a page can show `summary` without raw HTML."""

    summary: str
    speed_stats: str

    @property
    def markdown(self) -> str:
        if not self.speed_stats:
            return self.summary + "\n"
        folded = f"<summary>Speed stats:</summary>\n\n{fenced(self.speed_stats)}\n"
        return f"{self.summary}\n\n<details>\n{folded}\n</details>\n"


def write_comment(run: RunView, site: str) -> Comment:
    def write(most: int) -> Comment:
        return Comment("\n\n".join(run_parts(run, site, most)), classic_block([run], most))

    return fit(write, len(run.rows))


def fit(write: Callable[[int], Comment], rows: int) -> Comment:
    """Write a comment within GitHub's size limit, by dropping cases and at last truncating."""
    while len((comment := write(rows)).markdown.encode()) > LARGEST_BYTES:
        if rows <= 1:
            kept = comment.summary.encode()[: LARGEST_BYTES - 100].decode(errors="ignore")
            return Comment(kept.rpartition("\n\n")[0] + "\n\nThe rest is on the page.", "")
        rows = rows * 3 // 4
    return comment


def run_parts(
    run: RunView, site: str, most_rows: int, *, name_pool: bool = False, accepted: bool = False
) -> list[str]:
    top = headline(run, accepted=accepted)
    against = f" against `{run.base[:10]}`" if run.base else ""
    pool = f" (pool {plain(run.pool)})" if name_pool else ""
    title = f"{SIGNS.get(top.status, '⚠️')} {top.title}"
    parts = [
        f"### {title}{pool}",
        *map(plain, top.advice[:_MOST_ADVICE]),
        *map(with_code, run.reach_lines),
        f"`{run.head[:10]}`{against} · [details and logs]({site}{run.url})",
        *([" ".join(map(plain, run.sides))] if run.sides else []),
    ]
    for machine in run.machines:
        if all(row.outcome.same_code and not row.outcome.totals for row in machine.rows):
            continue
        rows = _worst(machine, most_rows)
        left_out = len(machine.rows) - len(rows)
        parts += [_table(run, rows)] if rows else []
        parts += [f"{left_out} more cases are on the page."] if left_out else []
        parts += [*_causes(rows), *_remarks(rows), _footer(machine)]
    if run.pending and run.state != "queued":
        doing = "; ".join(f"{suite} ({activity})" for suite, activity in run.pending.items())
        parts.append(plain(f"Still to come: {doing}."))
    return parts


def classic_block(runs: Sequence[RunView], most_rows: int) -> str:
    blocks = []
    for run in runs:
        for machine in run.machines:
            shown = {row.outcome.case.id for row in _worst(machine, most_rows)}
            outcomes = [row.outcome for row in machine.rows if row.outcome.case.id in shown]
            if any(Side.HEAD in outcome.totals for outcome in outcomes):
                blocks.append(speed_stats(outcomes, machine.hardware, run.subject, run.reference))
    return "\n\n".join(blocks)


def _worst(machine: TestbedRows, most: int) -> list[CaseRow]:
    return sorted(machine.rows, key=lambda row: severity(row.outcome))[:most]


def _table(run: RunView, rows: Sequence[CaseRow]) -> str:
    headings = ["Case", "Verdict", "Change", "Head", "Base", "Peak memory"]
    headings += [plain(run.reference), "Relative speed"] if run.reference else []
    return table(headings, (_cells(row)[: len(headings)] for row in rows), text_columns=2)


def _causes(rows: Sequence[CaseRow]) -> list[str]:
    explained = [row for row in rows if row.explanation and row.why]
    return [
        f"**Why {plain(row.outcome.case.id)} is slower:** {' '.join(map(plain, row.why))}"
        for row in explained[:_MOST_CAUSES]
    ]


def _cells(row: CaseRow) -> list[str]:
    outcome = row.outcome
    return [
        plain(outcome.case.id),
        "measuring" if row.undecided else figures.verdict(outcome),
        figures.change(outcome.time),
        figures.side_time(outcome, Side.HEAD),
        figures.side_time(outcome, Side.BASE),
        figures.memory(outcome),
        figures.side_time(outcome, Side.REFERENCE),
        figures.relative_speed(outcome),
    ]


def _remarks(rows: Sequence[CaseRow]) -> list[str]:
    cases_by_remark = defaultdict(list)
    for row in rows:
        for remark in [] if row.undecided else figures.remarks(row.outcome):
            cases_by_remark[remark].append(row.outcome.case.id)
    lines = [
        f"- {plain(_list(cases))}: {plain(remark)}" for remark, cases in cases_by_remark.items()
    ]
    return ["\n".join(lines)] if lines else []


def _list(cases: list[str]) -> str:
    return ", ".join(cases) if len(cases) <= 3 else f"{cases[0]} and {len(cases) - 1} more"


def _footer(machine: TestbedRows) -> str:
    return plain(
        f"Measured on {machine.hardware.label}, profile {machine.profile} ({machine.calibration})."
    )
