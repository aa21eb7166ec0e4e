import pytest

from benchmarks.judging.outcome import Outcome, Totals
from benchmarks.records.evidence import Side
from dashboard.reports.pull_comment import write_pull_comment
from dashboard.reports.pull_view import PullView
from dashboard.reports.run_view import CaseRow, RunView, TestbedRows
from dashboard.services.automerge.gate import Gate, GateResult
from dashboard.services.automerge.state import reason
from tests.support import CPU, case_plan


def row(name, verdict):
    totals = {Side.HEAD: Totals(seconds=1, steps=1)}
    return CaseRow(
        Outcome(case=case_plan(id=name), verdict=verdict, reason=name * 20, totals=totals)
    )


@pytest.mark.parametrize(("pools", "cases"), [(1, 2000), (300, 2)])
def test_any_result_fits_with_its_worst_cases_first(pools, cases):
    rows = [row(f"{'融' * 100}{number}", "unchanged") for number in range(cases)]

    def run(pool, verdict, *more):
        machine = TestbedRows(CPU, "quick", "", "", [*rows, *more])
        return RunView("a", "b", pool, "/", "Ember", "", "done", verdict, machines=[machine])

    runs = [run("first", "slower", row("worst", "slower"))]
    runs += [run(f"p{n}", "unchanged") for n in range(1, pools)]
    view = PullView(
        "a",
        "",
        "",
        Gate(GateResult.FAILED, True),
        runs,
        phase="blocked",
        reasons=[reason("x" * 9000)] * 500,
    )
    text = write_pull_comment(view).markdown
    assert len(text.encode()) <= 65_000
    assert text.startswith("### ❌ Slower")
    assert "on the page" in text
    assert "| worst | slower |" in text
    assert text.count("| unchanged |") < pools * cases
