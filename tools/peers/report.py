"""Sums the rounds up, as a Markdown table. Intervals are 95%."""

import math
from collections import defaultdict
from collections.abc import Sequence

from scipy import stats

from tools.peers.trials import TRUTH, Round, Trial


def report(rounds: Sequence[Round]) -> str:
    groups: defaultdict[tuple[str, str], list[Trial]] = defaultdict(list)
    for each in rounds:
        for trial in each.trials:
            groups[each.condition, trial.method].append(trial)
    rows = [["Machine", "Method", "Wall time", "False alarms", "5% caught", "Error"], ["---"] * 6]
    for (condition, method), trials in groups.items():
        seconds = [trial.seconds for trial in trials]
        rows.append(
            [
                condition,
                method,
                f"{sum(seconds) / len(seconds):.0f} s ({min(seconds):.0f}–{max(seconds):.0f})",
                _count([t.answers["same"].verdict in ("slower", "faster") for t in trials]),
                _count([t.answers["planted"].verdict == "slower" for t in trials]),
                _error(trials),
            ]
        )
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _count(events: Sequence[bool]) -> str:
    interval = stats.binomtest(sum(events), len(events)).proportion_ci()
    return f"{sum(events)} of {len(events)} ({interval.low:.0%}–{interval.high:.0%})"


def _error(trials: Sequence[Trial]) -> str:
    """Root mean square of estimate minus truth. Its interval assumes normal errors."""
    errors = [trial.answers[case].change - TRUTH[case] for trial in trials for case in TRUTH]
    squares = sum(error**2 for error in errors)
    low, high = (math.sqrt(squares / stats.chi2.ppf(q, len(errors))) for q in (0.975, 0.025))
    return f"{math.sqrt(squares / len(errors)):.1%} ({low:.1%}–{high:.1%})"
