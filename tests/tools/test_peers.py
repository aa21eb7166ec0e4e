"""The bookkeeping of the live benchmark. All figures here are synthetic."""

from tools.peers.asv import read_verdicts
from tools.peers.report import report
from tools.peers.trials import Answer, Journal, Round, Trial


def one_round(seconds, same, planted):
    answers = {
        case: Answer(change=change, verdict=verdict)
        for case, (change, verdict) in {"same": same, "planted": planted}.items()
    }
    return Round(
        condition="quiet", seconds=1, trials=[Trial(method="M", seconds=seconds, answers=answers)]
    )


def test_kept_rounds_add_up_to_counts_with_intervals(tmp_path):
    path = tmp_path / "rounds.jsonl"
    Journal(path).add(one_round(10, (-0.04, "faster"), (0.09, "slower")))
    Journal(path).add(one_round(30, (0.04, "inconclusive"), (0.01, "slower")))
    assert report(Journal(path).read()).splitlines()[-1] == (
        "| quiet | M | 20 s (10–30) | 1 of 2 (1%–99%) | 2 of 2 (16%–100%) | 4.0% (2.4%–11.5%) |"
    )


def test_asvs_marks_become_verdicts():
    table = (
        "| Change | Before | After | Ratio | Benchmark (Parameter) |\n"
        "| +      | 1±0ms  | 2±0ms | 2.0   | Planted.time_step     |\n"
        "|        | 1±0ms  | 1±0ms | ~1.1  | Same.time_step        |\n"
    )
    assert read_verdicts(table) == {"planted": "slower", "same": "unchanged"}
