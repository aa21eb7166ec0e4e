"""A run's verdict in one line, and what to do about it."""

from collections.abc import Sequence
from dataclasses import dataclass

from benchmarks.judging.outcome import LEAK, Outcome
from benchmarks.judging.summary import counts, severity
from benchmarks.reach.matching import Extent
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import BASE_BROKEN, Limits, Verdict
from benchmarks.reports import figures
from dashboard.reports.run_view import RunView


@dataclass(frozen=True)
class Headline:
    status: str
    title: str
    advice: list[str]


def headline(run: RunView, *, accepted: bool = False) -> Headline:
    outcomes = sorted((row.outcome for row in run.rows if counts(row.outcome)), key=severity)
    if run.verdict:
        title, advice = _verdict_words(run, outcomes)
    elif run.awaits_build:
        title, advice = "Waiting for the build", "There is no verdict yet."
    else:
        title, advice = _STATE_WORDS[run.state]
    status = run.verdict or run.state
    if status == BASE_BROKEN and all(_is_fixed(each) for each in outcomes if each.at_fault):
        status = "fixed"
    if accepted:
        return Headline("accepted", f"{title}, and accepted", [])
    more = [run.note, *_earlier_findings(run), *_caveats(run, outcomes)]
    return Headline(status, title, [line for line in (advice, *more) if line])


_STATE_WORDS = {
    "queued": ("Waiting for a worker", ""),
    "running": ("Measuring", "There is no verdict yet."),
    "cancelled": ("Cancelled", "This run gives no verdict."),
    "done": ("Calibrated", "The testbed's page sums it up."),
}


def _verdict_words(run: RunView, outcomes: Sequence[Outcome]) -> tuple[str, str]:
    alike = [outcome for outcome in outcomes if outcome.verdict == run.verdict]
    if run.verdict == BASE_BROKEN or (alike and alike[0].at_fault is Side.BASE):
        return _broken_base_words(outcomes)
    alike = [outcome for outcome in alike if outcome.at_fault is not Side.BASE]
    if run.verdict == Verdict.INCONCLUSIVE:
        alike = [outcome for outcome in alike if outcome.different_work] or alike
    causes = {outcome.slower_by for outcome in alike}
    share = f"in {len(alike)} of {_cases(len(outcomes))}" + (" so far" if run.pending else "")
    match run.verdict:
        case Verdict.SLOWER if causes == {LEAK}:
            return f"Leaks memory {share}", "Find what each step keeps alive."
        case Verdict.SLOWER if len(causes) == 1 and alike[0].slower_by in alike[0].recorded:
            return (
                f"Worse {alike[0].slower_by} {share}",
                "Mend it, or say why it is worth its cost.",
            )
        case Verdict.SLOWER if len(causes) == 1 and not alike[0].takes_longer:
            return (
                f"More {alike[0].slower_by} {share}",
                "Mend the rise, or say why it is worth its cost.",
            )
        case Verdict.SLOWER if causes == {"floor"}:
            return f"Below the floor {share}", "Mend the slowdown, or have the floor lowered."
        case Verdict.SLOWER:
            return f"Slower {share}", "Mend the slowdown, or say why it is worth its cost."
        case Verdict.BROKEN:
            return f"Broken {share}", "Head fails where base does not. The log says why."
        case Verdict.INCONCLUSIVE if alike and alike[0].different_work:
            return f"Another result {share}", "Times of different work prove nothing."
        case Verdict.INCONCLUSIVE if unclear := [each for each in alike if each.unattributed]:
            return (
                f"Worse than an older commit in {len(unclear)} of {_cases(len(outcomes))}",
                "The cause is not known. Update the branch, or have CI build its base.",
            )
        case Verdict.INCONCLUSIVE:
            return f"Inconclusive {share}", _what_is_known(alike)
        case Verdict.FASTER if any(each.dropped_operators or each.unchecked for each in alike):
            return (
                f"Faster {share}",
                "Check that it still does all of its work; the remarks say why.",
            )
        case Verdict.FASTER:
            return f"Faster {share}", "No case is slower."
        case Verdict.UNCHANGED if alike and all(outcome.same_code for outcome in alike):
            advice = "The change is in nothing that the cases load. A rerun compares them anyway."
            return "Unchanged: same code", advice
        case Verdict.UNCHANGED:
            margin = max((outcome.case.margin for outcome in alike), default=Limits.margin)
            if run.reach and all(each.extent is Extent.NOT_RUN for each in run.reach):
                return f"Unchanged {share}, but none runs the change", ""
            return f"Unchanged {share}", f"A slowdown beyond {margin * 100:g}% is ruled out."
        case Verdict.NEW:
            return f"New {share}", "There is nothing to compare them with."
        case Verdict.CHANGED:
            return f"Changed benchmark {share}", ""
        case Verdict.SKIPPED:
            return "Skipped", "No case was compared."
    return "Not measured", "This is not a pass. Rerun it when the cause is mended."


def _broken_base_words(outcomes: Sequence[Outcome]) -> tuple[str, str]:
    baseless = [outcome for outcome in outcomes if outcome.at_fault is Side.BASE]
    share = f"{len(baseless)} of {_cases(len(outcomes))}"
    rest = "No other case is slower." if len(baseless) < len(outcomes) else ""
    if all(map(_is_fixed, baseless)):
        return f"Fixes {share}", rest
    return f"Base is broken in {share}", rest


def _is_fixed(outcome: Outcome) -> bool:
    return Side.HEAD in outcome.totals and Side.HEAD not in outcome.broken_sides


def _earlier_findings(run: RunView) -> list[str]:
    if not (numbers := sorted({row.found_by for row in run.rows if row.found_by})):
        return []
    return [
        f"What run {' and run '.join(map(str, numbers))} found still stands. A rerun cannot lift "
        "it: push a new commit, accept it, or void those samples."
    ]


def _what_is_known(undecided: Sequence[Outcome]) -> str:
    times = [outcome.time for outcome in undecided]
    highs = [time.high for time in times if time and time.high is not None]
    known = "No slowdown was shown, but one is not ruled out."
    if highs and len(highs) == len(undecided):
        known = f"No slowdown was shown, and one above {max(*highs, 0):.1%} is ruled out."
    needed = [outcome.seconds_to_settle for outcome in undecided if outcome.seconds_to_settle]
    if not needed or len(needed) < len(undecided):
        return f"{known} A rerun adds evidence."
    more = figures.rough_duration(sum(needed))
    return f"{known} A rerun adds evidence, and about {more} more should settle it."


def _caveats(run: RunView, outcomes: Sequence[Outcome]) -> list[str]:
    caveats = []
    baseless = [outcome for outcome in outcomes if outcome.at_fault is Side.BASE]
    if count := sum(map(_is_fixed, baseless)):
        caveats.append(
            f"Head runs {_cases(count)} that base cannot, so there is nothing to compare."
        )
    if count := len(baseless) - count:
        caveats.append(
            f"The base commit is broken in {_cases(count)}, which could not be compared. "
            "That is not this pull request's fault, and does not block it."
        )
    if count := sum(each.verdict is Verdict.NEW != run.verdict for each in outcomes):
        caveats.append(f"It has a first figure for {_cases(count)} that base cannot run.")
    if count := sum(each.verdict is Verdict.CHANGED for each in outcomes):
        caveats.append(
            f"It changes the benchmark of {_cases(count)}. Base's version decides, and once this "
            "is merged, their history starts a new segment."
        )
    if count := sum(Side.REFERENCE in row.outcome.broken_sides for row in run.rows):
        caveats.append(
            f"The reference is broken in {_cases(count)}. That is not this pull request's fault, "
            "and does not affect the verdict."
        )
    if count := sum(bool(row.outcome.different_work) for row in run.rows):
        caveats.append(
            f"With the same seed, head computes another result than base in {_cases(count)}. "
            "Check that this is meant."
        )
    caveats += [f"Suite {suite} was not measured: {why}." for suite, why in run.unmeasured.items()]
    return caveats


def _cases(count: int) -> str:
    return f"{count} case" if count == 1 else f"{count} cases"
