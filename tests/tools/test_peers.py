"""The bookkeeping of the live benchmark. All figures here are synthetic."""

from tools.peers.asv import read_verdicts
from tools.peers.report import report
from tools.peers.trials import Journal, Round, Trial


def test_kept_rounds_add_up_to_counts_bias_and_coverage(tmp_path):
    path = tmp_path / "rounds.jsonl"
    for seconds, verdict, estimate in ((10, "slower", 0.08), (30, "faster", -0.02)):
        bounds = {"low": estimate - 0.04, "high": estimate + 0.01, "timed_share": seconds / 40}
        trial = Trial(
            method="M",
            change="work5",
            seconds=seconds,
            verdict=verdict,
            estimate=estimate,
            **bounds,
        )
        Journal(path).add(Round(condition="quiet", method="M", trials=[trial]))
    assert report(Journal(path).read()).splitlines()[-1] == (
        "| quiet | 5% more work | M | 1 of 2 | 1 | 20 s (10–30) | −2.0% | 5.4% | 1 of 2 | 50% |"
    )


def test_asvs_marks_become_verdicts():
    table = (
        "| Change | Before | After | Ratio | Benchmark (Parameter) |\n"
        "| +      | 1±0ms  | 2±0ms | 2.0   | Planted.time_step     |\n"
        "|        | 1±0ms  | 1±0ms | ~1.1  | Same.time_step        |\n"
    )
    assert read_verdicts(table) == {"planted": "slower", "same": "unchanged"}
