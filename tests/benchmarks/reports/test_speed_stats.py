from benchmarks.judging.outcome import Outcome, Totals
from benchmarks.records.evidence import Side
from benchmarks.reports.speed_stats import speed_stats
from tests.support import CPU, GPU, case_plan


def outcome(verdict, head, reference=None, **case):
    totals = {Side.HEAD: Totals(seconds=head, steps=100)}
    totals |= {Side.REFERENCE: Totals(seconds=reference, steps=50)} if reference else {}
    return Outcome(case=case_plan(**case), verdict=verdict, totals=totals)


def test_the_block_has_the_classic_form_and_order():
    outcomes = [
        outcome("unchanged", 4.1234, 2.75),
        outcome("slower", 5.0, 3.0, world_size=2),
        outcome("inconclusive", 21.0, 7.0, kind="loading", params={"num_workers": 4}),
    ]
    assert speed_stats(outcomes, GPU, "OneFlow", "PyTorch").split("\n") == [
        "GPU Name: Test GPU ",
        "",
        "✔️ OneFlow resnet50 time: 41.2ms (= 4123.4ms / 100, input_shape=[16, 3, 224, 224])",
        "PyTorch resnet50 time: 55.0ms (= 2750.0ms / 50, input_shape=[16, 3, 224, 224])",
        "✔️ Relative speed: 1.33 (= 55.0ms / 41.2ms)",
        "",
        "OneFlow swin dataloader time: 0.210s (= 21.000s / 100, num_workers=4)",
        "PyTorch swin dataloader time: 0.140s (= 7.000s / 50, num_workers=4)",
        "Relative speed: 0.667 (= 0.140s / 0.210s)",
        "",
        "❌ OneFlow resnet50 time: 50.0ms (= 5000.0ms / 100, input_shape=[16, 3, 224, 224], "
        "ddp, world size=2)",
        "PyTorch resnet50 time: 60.0ms (= 3000.0ms / 50, input_shape=[16, 3, 224, 224], "
        "ddp, world size=2)",
        "❌ Relative speed: 1.20 (= 60.0ms / 50.0ms)",
    ]


def test_a_cpu_is_never_passed_off_as_a_gpu():
    lines = speed_stats([outcome("faster", 1.0)], CPU, "PyTorch", "").split("\n")
    assert lines[0] == "GPU Name: none (CPU: Test CPU, 4 cores) "
    assert len(lines) == 3
