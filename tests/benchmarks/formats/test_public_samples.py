"""Real files, where they are at hand, against values that are worked out here."""

import json
import re
from collections import defaultdict
from statistics import fmean

import pytest

from benchmarks.formats.detect import read_results
from tests.support import ROOT

DATA = ROOT.parent / "shared/data"
pytestmark = pytest.mark.skipif(not DATA.is_dir(), reason="the public samples are not here")


def speed_stats(text):
    for total, unit, steps in re.findall(r"time: \S+ \(= ([\d.]+)(m?s?) / (\d+)", text):
        yield float(total) / int(steps) / (1000 if unit == "ms" else 1)


def google(text):
    times = defaultdict(list)
    for row in json.loads(text)["benchmarks"]:
        if not row["name"].endswith(("_mean", "_median", "_stddev", "_BigO", "_RMS")):
            times[row["name"]].append(row["real_time"] * {"ns": 1e-9, "s": 1}[row["time_unit"]])
    return [fmean(each) for each in times.values()]


def pytest_benchmark(text):
    return [row["stats"]["mean"] for row in json.loads(text)["benchmarks"]]


def pytorch(text):
    for name, value in re.findall(r'"([^"]+)", "benchmark_values": \[([\d.]+)\]', text):
        yield float(value) * (1e6 if name.endswith("(mb)") else 1)


@pytest.mark.parametrize(
    ("folder", "expected"),
    [
        ("speed-stats", speed_stats),
        ("result-formats/google-benchmark", google),
        ("result-formats/pytest-benchmark", pytest_benchmark),
        ("result-formats/pytorch-v3", pytorch),
    ],
)
def test_every_value(folder, expected):
    for path in (DATA / folder).iterdir():
        parsed = read_results(path.read_bytes())
        is_google = expected is google  # whose counters are results as well
        readings = [each for each in parsed.readings if each.metric == "time" or not is_google]
        values = [0 if each.broken else each.value for each in readings]
        assert parsed.format == path.parent.name
        assert values == pytest.approx(list(expected(path.read_text())), rel=1e-12, abs=0)
        assert len({(each.case, each.framework) for each in readings}) == len(values)
