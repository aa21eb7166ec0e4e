"""Sums the rounds up, as a Markdown table."""

import math
import statistics
from collections import defaultdict
from collections.abc import Sequence

from tools.peers.trials import CHANGES, Round, Trial

_HEADINGS = [
    "Machine", "Change", "Method", "Right", "False alarms", "Wall time", "Bias", "Error",
    "Covered", "Timed steps",
]  # fmt: skip


def report(rounds: Sequence[Round]) -> str:
    groups: defaultdict[tuple[str, str, str], list[Trial]] = defaultdict(list)
    for each in rounds:
        for trial in each.trials:
            groups[each.condition, trial.change, trial.method].append(trial)
    rows = [_HEADINGS, ["---"] * len(_HEADINGS)]
    for condition, change, method in sorted(groups, key=_order):
        cells = _cells(groups[condition, change, method])
        rows.append([condition, CHANGES[change].label, method, *cells])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _order(group: tuple[str, str, str]) -> tuple[bool, int, str]:
    condition, change, method = group
    return condition != "quiet", list(CHANGES).index(change), method


def _cells(trials: Sequence[Trial]) -> list[str]:
    change = CHANGES[trials[0].change]
    false = ["faster"] if change.size else ["faster", "slower"]
    seconds = [trial.seconds for trial in trials]
    errors = [trial.estimate - change.size for trial in trials]
    intervals = [(t.low, t.high) for t in trials if t.low is not None and t.high is not None]
    covered = sum(low <= change.size <= high for low, high in intervals)
    shares = [trial.timed_share for trial in trials if trial.timed_share is not None]
    return [
        f"{sum(trial.verdict == change.right_verdict for trial in trials)} of {len(trials)}",
        str(sum(trial.verdict in false for trial in trials)),
        f"{statistics.mean(seconds):.0f} s ({min(seconds):.0f}–{max(seconds):.0f})",
        f"{statistics.mean(errors):+.1%}".replace("-", "−"),
        f"{math.sqrt(statistics.mean(error**2 for error in errors)):.1%}",
        f"{covered} of {len(intervals)}" if intervals else "–",
        f"{statistics.mean(shares):.0%}" if shares else "–",
    ]
