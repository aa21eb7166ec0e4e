"""Whether what was measured passes, and the sentence that says why."""

import gzip
import re
from collections.abc import Sequence

from benchmarks.explaining.profiling import Profile
from benchmarks.gpu_check.report import Status
from benchmarks.judging.outcome import Outcome
from benchmarks.records.evidence import Side
from benchmarks.records.verdict import Verdict
from benchmarks.reports import figures

Finding = tuple[Status, str]

_LEAST_TIME_SHARE = 0.8  # of the known time; the GPU's clock rate varies a little
_MOST_MEMORY_FACTOR = 1.5


def ran(outcome: Outcome, success: str) -> Finding:
    if outcome.verdict is Verdict.BROKEN:
        return "fail", outcome.reason
    if Side.HEAD not in outcome.totals:
        return "fail", "no launch ended in the time; try more --minutes"
    return "pass", success


def synchronisation(probe: Outcome) -> Finding:
    known, read = probe.case.params["seconds"], probe.totals[Side.HEAD].step_seconds
    detail = f"a step of at least {figures.duration(known)} was read as {figures.duration(read)}"
    return "pass" if read >= _LEAST_TIME_SHARE * known else "fail", detail


def peak_memory(probe: Outcome, *, on_gpu: bool) -> Finding:
    """Check the probe's peak memory. On a CPU it includes libraries, so it has no upper bound."""
    known, read = probe.case.params["bytes"], probe.totals[Side.HEAD].peak_bytes or 0
    right = known <= read and (not on_gpu or read <= _MOST_MEMORY_FACTOR * known)
    detail = f"a step that holds {figures.size(known)} was read as {figures.size(read)}"
    return "pass" if right else "fail", detail


def verdicts(outcomes: Sequence[Outcome], expected: Verdict, *, on_gpu: bool) -> Finding:
    """Check that no case has a wrong verdict, and on a GPU that at least one is decided."""
    for outcome in outcomes:
        if outcome.verdict not in (expected, Verdict.INCONCLUSIVE):
            return "fail", f"{outcome.case.id} is {outcome.verdict}: {figures.gist(outcome)}"
        if outcome.lacks_evidence:
            return "fail", f"no launch of {outcome.case.id} ended in the time; try more --minutes"
    found = [outcome.verdict for outcome in outcomes]
    if expected in found:
        return "pass", figures.count_verdicts(found)
    return (
        "fail" if on_gpu else "skip",
        f"nothing was decided in the time: {figures.count_verdicts(found)}",
    )


def operator_profile(profile: Profile, *, on_gpu: bool) -> Finding:
    if problem := profile.explanation.problem:
        return "fail", problem
    if not profile.explanation.phases or Side.HEAD not in profile.traces:
        return "fail", "the profile lacks its phases or its trace"
    kind = "kernel" if on_gpu else "cpu_op"
    trace = gzip.decompress(profile.traces[Side.HEAD]).decode(errors="replace")
    events = len(re.findall(rf'"cat":\s*"{kind}"', trace, re.IGNORECASE))
    detail = f"{len(profile.explanation.phases)} phases, and {events} `{kind}` events in the trace"
    return "pass" if events else "fail", detail
