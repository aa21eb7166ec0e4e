"""Reach, results, metrics and leaks, through `compare` on a stand-in framework."""

import json
import textwrap

import pytest

from benchmarks.commands.dispatch import STANDALONE, dispatch
from tests.support import stand_in, write_files

OPTIMIZERS = """
def sgd(fused=False):
    if fused:
        return 2
    return 1
def adamw():
    return 3
def in_worker():
    return 4
"""
USUAL = {"flow/__init__.py": stand_in("from . import optim, limits"), "flow/optim.py": OPTIMIZERS}
USUAL |= {"flow/limits.py": "MOST = 1"}


@pytest.fixture
def compare(tmp_path, capsys, short_turns):
    """The framework is called `flow`, and stands on its own."""

    def run(step, head, minutes=1e-6, setup="pass"):
        suite = f"""
        import os, time
        def setup(case, context):
            flow = context.framework
            {setup}
            def step():
                flow.work(case)
                {step}
            return step
        """
        config = 'name = "a"\nrepository = "."\nsubject.module = "flow"\nsuites.own.file = "own.py"'
        write_files(tmp_path, {"own.py": textwrap.dedent(suite), "a.toml": config})
        sides = write_files(tmp_path / "base", USUAL), write_files(tmp_path / "head", USUAL | head)
        options = ["--base", sides[0], "--head", sides[1], "--config", tmp_path / "a.toml"]
        options += ["--budget-minutes", minutes, "--json"]
        dispatch("paceline", STANDALONE, ["compare", *map(str, options)])
        return json.loads(capsys.readouterr().out)

    return run


def edited(*numbers):
    text = OPTIMIZERS
    for number in numbers:
        text = text.replace(f"return {number}", f"return {number}0")
    return {"flow/optim.py": text}


def with_code(code):
    return {"flow/__init__.py": stand_in(f"from . import optim, limits\n{code}")}


@pytest.mark.parametrize(
    ("numbers", "extent"),
    [([1], "run"), ([2], "not run"), ([3], "not run"), ([1, 2], "partly run")],
)
def test_only_a_changed_line_that_ran_counts(compare, numbers, extent):
    result = compare("flow.optim.sgd()", edited(*numbers))
    assert [each["extent"] for each in result["reach"]] == [extent]
    assert result["not_run"] == ["flow/optim.py"] * (extent == "not run")


def test_a_forked_worker_is_traced_and_a_constant_cannot_be(compare):
    setup = "os.wait() if os.fork() else os._exit(flow.optim.in_worker())"
    result = compare("pass", edited(4) | {"flow/limits.py": "MOST = 2", "a.cpp": ""}, setup=setup)
    extents = {each["path"]: each["extent"] for each in result["reach"]}
    assert extents == {"a.cpp": "unknown", "flow/limits.py": "unknown", "flow/optim.py": "run"}


def test_an_exact_count_is_judged(compare):
    step = 'context.record("graph breaks", flow.optim.adamw(), exact=True)'
    (case,) = compare(step, edited(3), 0.5)["cases"]
    assert case["metrics"]["graph breaks"]["verdict"] == case["verdict"] == "slower"
    assert case["recorded"]["head"]["graph breaks"]["value"] == 30


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ('"time", 1', "'time' cannot name a metric"),
        ('"a", -1', "from zero up"),
        ('"a", 1, better="low"', "must be 'lower' or 'higher'"),
    ],
)
def test_a_bad_metric_names_its_fault(compare, call, cause):
    assert cause in compare(f"context.record({call})", edited(3))["cases"][0]["reason"]


def test_another_output_is_found(compare):
    (case,) = compare("return [flow.optim.adamw(), 1.0]", edited(3), 0.5)["cases"]
    assert case["different_work"] == "with the same seed, head's outputs differ from base's"


def test_a_leak_is_found_and_a_cache_is_not(compare):
    keeps = "kept = []\ndef work(case): time.sleep(0.002); kept.append(bytes(100_000))"
    (case,) = compare("pass", with_code(keeps), 0.5)["cases"]
    assert case["verdict"] == "slower" and case["leak_bytes"] == pytest.approx(100_000, rel=0.1)
    (case,) = compare("pass", with_code(f"{keeps}; del kept[12:]"), 0.05)["cases"]
    assert case["leak_bytes"] == 0


def test_a_speed_up_with_nothing_to_check_says_so(compare):
    (case,) = compare("pass", with_code("def work(case): time.sleep(0.0001)"), 0.5)["cases"]
    assert (case["verdict"], case["unchecked"]) == ("faster", True)
    assert "gives no result to check" in " ".join(case["remarks"])
