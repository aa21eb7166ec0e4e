"""The pull-request comment, as a pure function of a run."""

import re
from collections import defaultdict
from dataclasses import dataclass

from benchmarks.evidence import Side
from benchmarks.judging.summary import severity
from benchmarks.reports import figures
from benchmarks.reports.speed_stats import speed_stats
from dashboard.pages.headline import headline
from dashboard.pages.run_view import Machine, Row, RunView

_SIGNS = {
    "slower": "❌",
    "broken": "❌",
    "faster": "✔️",
    "unchanged": "✔️",
    "queued": "⏳",
    "running": "⏳",
}
_INVISIBLE = "\N{ZERO WIDTH SPACE}"


@dataclass(frozen=True)
class Comment:
    """In two parts, so that the page can show `summary` with raw HTML switched off."""

    summary: str
    speed_stats: str

    @property
    def markdown(self) -> str:
        if not self.speed_stats:
            return self.summary + "\n"
        fence = "`" * max(3, _longest_backticks(self.speed_stats) + 1)
        folded = f"<summary>Speed stats:</summary>\n\n{fence}\n{self.speed_stats}\n{fence}\n"
        return f"{self.summary}\n\n<details>\n{folded}\n</details>\n"


def write_comment(run: RunView, site: str) -> Comment:
    top = headline(run)
    against = f" against `{run.base[:10]}`" if run.base else ""
    parts = [
        f"### {_SIGNS.get(top.status, '⚠️')} {top.title}",
        *map(_text, top.advice),
        f"`{run.head[:10]}`{against} · [details and logs]({site}{run.url})",
    ]
    stats = []
    for machine in run.machines:
        parts += [_table(run, machine), *_remarks(machine), _footer(machine)]
        outcomes = [row.outcome for row in machine.rows]
        if any(Side.HEAD in outcome.totals for outcome in outcomes):
            stats.append(speed_stats(outcomes, machine.hardware, run.subject, run.reference))
    if run.pending:
        doing = "; ".join(f"{suite} ({activity})" for suite, activity in run.pending.items())
        parts.append(_text(f"Still to come: {doing}."))
    return Comment("\n\n".join(parts), "\n\n".join(stats))


def _table(run: RunView, machine: Machine) -> str:
    headings = ["Case", "Verdict", "Change", "Head", "Base", "Peak memory"]
    headings += [_text(run.reference), "Relative speed"] if run.reference else []
    rules = ["---", "---"] + ["---:"] * (len(headings) - 2)
    rows = sorted(machine.rows, key=lambda row: severity(row.outcome))
    lines = [headings, rules, *(_cells(row)[: len(headings)] for row in rows)]
    return "\n".join(f"| {' | '.join(cells)} |" for cells in lines)


def _cells(row: Row) -> list[str]:
    outcome = row.outcome
    return [
        _text(outcome.case.id),
        "measuring" if row.undecided else figures.verdict(outcome),
        figures.change(outcome.time),
        figures.side_time(outcome, Side.HEAD),
        figures.side_time(outcome, Side.BASE),
        figures.memory(outcome),
        figures.side_time(outcome, Side.REFERENCE),
        figures.relative_speed(outcome),
    ]


def _remarks(machine: Machine) -> list[str]:
    cases_by_remark = defaultdict(list)
    for row in machine.rows:
        for remark in [] if row.undecided else figures.remarks(row.outcome):
            cases_by_remark[remark].append(row.outcome.case.id)
    lines = [f"- {_text(f'{_list(cases)}: {remark}')}" for remark, cases in cases_by_remark.items()]
    return ["\n".join(lines)] if lines else []


def _list(cases: list[str]) -> str:
    return ", ".join(cases) if len(cases) <= 3 else f"{cases[0]} and {len(cases) - 1} more"


def _footer(machine: Machine) -> str:
    return _text(
        f"Measured on {machine.hardware.label}, profile {machine.profile} ({machine.calibration})."
    )


def _text(raw: str) -> str:
    """One line that GitHub shows as it is: no markup, link, mention or issue reference."""
    line = " ".join(raw.split())
    line = re.sub(r"[@#]|:(?=\S)|www(?=\.)|\bGH(?=-)", rf"\g<0>{_INVISIBLE}", line, flags=re.I)
    return re.sub(r"[\\`*_\[\]<>|~&!$#]|^[-+=]", r"\\\g<0>", line)


def _longest_backticks(text: str) -> int:
    return max(map(len, re.findall(r"`+", text)), default=0)
