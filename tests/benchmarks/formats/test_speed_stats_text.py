"""Reading Speed stats. All timings are synthetic."""

import pytest

from benchmarks.formats.detect import read_results
from benchmarks.formats.readings import UnreadableResults
from benchmarks.formats.speed_stats import docs_links, has_speed_stats, label_removals
from benchmarks.judging.outcome import Outcome, Totals
from benchmarks.records.evidence import Side
from benchmarks.reports.speed_stats import speed_stats
from tests.support import CPU, case_plan

BLOCK = """GPU Name: Test GPU

❌ OneFlow resnet50 time: 41.2ms (= 4123.4ms / 100, input_shape=[16, 3, 224, 224])
PyTorch resnet50 time: 55.0ms (= 2750.0ms / 50, input_shape=[8, 3, 224, 224], ddp, world size=2)
✔️ Relative speed: 1.33 (= 55.0ms / 41.2ms)

OneFlow swin dataloader time: 0.210s (= 42.050s / 200, num_workers=4)
"""
EXPECTED = [
    ("OneFlow", "resnet50/16x3x224x224", 0.041234, "Test GPU"),
    ("PyTorch", "ddp/8x3x224x224", 0.055, "Test GPU"),
    ("OneFlow", "dataloader/swin-workers4", 0.21025, "Test GPU"),
]


def comment(block):
    return f"<details>\n<summary>Speed stats:</summary>\n\n```\n{block}\n```\n\n</details>\n"


def each_line(template):
    return "".join(template.format(line) + "\n" for line in BLOCK.splitlines())


def summary(parsed):
    return [(each.framework, each.case, each.value, each.device) for each in parsed.readings]


@pytest.mark.parametrize(
    "text",
    [
        comment(BLOCK),
        "[github-actions]\n\nSpeed stats:\n" + BLOCK.replace("\n", "\r\n"),
        BLOCK.replace(" ", "\u00a0"),
        each_line("> {}"),
        each_line("2025-03-14T10:00:00.1234567Z \x1b[32m{}\x1b[0m"),
        each_line("Speed test\tRun it\t2025-03-14T10:00:00.1234567Z {}"),
        "Build time: 12s\n" + each_line("[rank 0] 10:00:00 INFO {}"),
        '{"event": "start"}\n' + BLOCK,
    ],
)
def test_wrappers_change_nothing(text):
    parsed = read_results(text.encode())
    assert (parsed.format, summary(parsed), parsed.notes) == ("speed-stats", EXPECTED, [])
    assert has_speed_stats(text)


def test_parameters_are_kept_as_given():
    params = read_results(BLOCK.encode()).readings[1].params
    assert params == {"input_shape": [8, 3, 224, 224], "ddp": True, "world_size": 2}


def test_each_block_has_its_own_gpu():
    blocks = [BLOCK, "", BLOCK.replace("Test", "Other"), BLOCK.partition("\n")[2]]
    parsed = read_results("".join(map(comment, blocks)).encode())
    assert [each.device for each in parsed.readings[::3]] == ["Test GPU", "Other GPU", None]
    assert parsed.notes == ["line 17: this Speed stats block has no results"]


def test_the_oldest_form_is_in_seconds():
    line = "OneFlow resnet50 time: 0.05 (= 1.0 / 20, input_shape=[1, 3, 8, 8], backward is enabled)"
    assert summary(read_results(line.encode())) == [("OneFlow", "resnet50/1x3x8x8", 0.05, None)]


def test_a_line_cut_anywhere_is_reported_and_never_read():
    whole, _, last = BLOCK.rstrip().rpartition("\n")
    for length in range(1, len(last)):
        parsed = read_results(f"{whole}\n{last[:length]}".encode())
        assert summary(parsed) == EXPECTED[:2]
        assert parsed.notes[0].startswith("line 7: left out, as it is cut off")


@pytest.mark.parametrize(
    ("figures", "cause"),
    [("0.0ms (= 0.0ms / 9", "zero"), ("nanms (= nanms / 9", "NaN"), ("1s (= 1s / 0", "iterations")],
)
def test_bad_timings_are_broken(figures, cause):
    (reading,) = read_results(f"OneFlow resnet50 time: {figures})".encode()).readings
    assert reading.value is None
    assert cause in reading.broken


def test_a_mean_that_contradicts_its_total_is_noted():
    parsed = read_results(BLOCK.replace("41.2ms (", "14.2ms (").encode())
    assert summary(parsed) == EXPECTED
    assert "line 3: the time shown is not" in parsed.notes[0]


def test_an_empty_block_has_no_stats():
    assert not has_speed_stats(comment(""))
    with pytest.raises(UnreadableResults, match="line 2: this Speed stats block has no results"):
        read_results(comment("").encode())


def test_pacelines_own_block_reads_back():
    totals = {Side.HEAD: Totals(seconds=2, steps=100), Side.REFERENCE: Totals(seconds=3, steps=50)}
    plans = [
        case_plan(world_size=4),
        case_plan(kind="file", suite="matmul", params={"n": 64, "dtype": "half", "p": 0.5}),
    ]
    outcomes = [Outcome(case=plan, verdict="slower", totals=totals) for plan in plans]
    parsed = read_results(speed_stats(outcomes, CPU, "My Flow", "PyTorch 2.5").encode())
    assert summary(parsed) == [
        (framework, case, value, CPU.label)
        for case in ["ddp/16x3x224x224-ranks4", "matmul/dtype=half,n=64,p=0.5"]
        for framework, value in [("My Flow", 0.02), ("PyTorch 2.5", 0.06)]
    ]


def test_the_bots_other_comments():
    thread = (
        "View latest API docs preview at: https://docs.example/pr/7/\r\n"
        "CI failed when running job: Build cu11.2. PR label automerge has been removed\n"
    )
    assert docs_links(thread) == ["https://docs.example/pr/7/"]
    assert label_removals(thread) == ["Build cu11.2"]
    assert docs_links("View latest API docs preview at: javascript:alert(1)") == []


def test_results_that_lost_their_line_breaks_are_refused():
    with pytest.raises(UnreadableResults, match="several results stand on one line"):
        read_results(BLOCK.replace("\n", " ").encode())
