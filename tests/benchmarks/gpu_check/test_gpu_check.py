"""The GPU check, as far as it goes without a GPU. All timings here are synthetic."""

import gzip
import json
import os
import platform
import subprocess
import sys

import pytest

from benchmarks.errors import UsageError
from benchmarks.explaining.profiling import Profile
from benchmarks.gpu_check import criteria, wheels
from benchmarks.judging.outcome import Outcome, Totals
from benchmarks.records.evidence import Side
from benchmarks.records.explanation import Explanation, Share
from benchmarks.records.verdict import Verdict
from tests.support import ROOT, case_plan, stand_in, write_files, zipped

# Enough of torch for the probes. With no torchvision, every suite is skipped.
PROBED = """
    uint8 = None
    held = []
    def ones(size, dtype, device): held[:] = [b"1" * size]
    class Values(list):
        def __eq__(self, other): return Values(each == other for each in self)
        def all(self): return all(self)
    def full(shape, value, device): return Values([value])
    distributed.all_reduce = lambda values: None
"""


def check(tmp_path, *options, files=None, command=("-m", "benchmarks.gpu_check")):
    """`files` come first on the import path."""
    path = write_files(tmp_path / "path", files or {})
    env = os.environ | {"CUDA_VISIBLE_DEVICES": "", "PYTHONPATH": str(path)}
    line = [sys.executable, *command, "--output", str(tmp_path / "out"), *options]
    return subprocess.run(line, cwd=ROOT, env=env, capture_output=True, text=True)


def statuses(tmp_path):
    report = json.loads((tmp_path / "out/report.json").read_text())
    return {each["name"]: each["status"] for each in report["checks"]}


def test_doctor_says_that_there_is_no_gpu_without_django_or_celery(tmp_path):
    absent = dict.fromkeys(["django.py", "celery.py", "rich.py", "httpx.py"], "raise ImportError")
    done = check(tmp_path, files=absent, command=["-m", "paceline", "doctor", "--gpu"])
    assert done.returncode == 1, done.stderr
    assert "found no usable GPU" in done.stdout
    assert statuses(tmp_path) == {"NVML": "fail"}


def test_the_entry_point_needs_only_the_standard_library(tmp_path):
    done = check(tmp_path, command=["-S", "-m", "benchmarks.gpu_check"])
    assert done.returncode == 2
    assert "has no torch" in done.stderr


@pytest.mark.parametrize("options", [["--minutes", "nan"], ["--wheels", "/no/folder"]])
def test_a_bad_option_is_named(tmp_path, options):
    done = check(tmp_path, *options)
    assert done.returncode == 2
    assert options[0] in done.stderr


def test_a_hanging_driver_still_ends_in_a_report(tmp_path):
    files = {"psutil.py": "import time; time.sleep(600)"}
    done = check(tmp_path, "--minutes", "0.02", files=files)
    assert done.returncode == 1
    assert "the time ran out" in (tmp_path / "out/report.txt").read_text()


def test_a_rehearsal_is_labelled_and_finds_a_wrong_all_reduce(tmp_path):
    files = {
        "torch/__init__.py": stand_in(PROBED),
        "sitecustomize.py": "import sys; sys.modules['torchvision'] = None",
    }
    done = check(tmp_path, "--rehearse", files=files)
    found = statuses(tmp_path)
    found.pop("sandbox")
    assert found == {
        **dict.fromkeys(["NVML", "resnet50", "ddp", "dataloader"], "skip"),
        **dict.fromkeys(["context", "synchronisation", "peak memory"], "pass"),
        **dict.fromkeys(["gloo", "suites"], "fail"),
    }, done.stdout + done.stderr
    assert done.returncode == 1
    for words in ("none of this is a GPU result", "needs torchvision", "all_reduce did not give 3"):
        assert words in done.stdout
    [evidence] = json.loads((tmp_path / "out/launches.json").read_text())["the probe"].values()
    assert evidence["launches"][0]["sides"]["head"]["seconds"]


def test_only_missing_packages_are_unpacked_from_wheels_that_fit(tmp_path, monkeypatch):
    monkeypatch.setattr(wheels, "_is_installed", lambda module: module not in ("scipy", "timm"))
    own = f"cp3{sys.version_info.minor}"
    machine = f"manylinux_2_28_{platform.machine()}"
    for name in (f"scipy-1-cp39-cp39-{machine}", "psutil-1-py3-none-any"):
        (tmp_path / f"{name}.whl").write_bytes(zipped({name: ""}))
    with pytest.raises(UsageError, match=f"no wheel of scipy .*GPU_PYTHON=3.{own[3:]}"):
        wheels.unpack_missing(tmp_path, tmp_path / "first")
    fitting = tmp_path / f"scipy-1-{own}-{own}-{machine}.whl"
    fitting.write_bytes(zipped({"scipy/__init__.py": ""}))
    wheels.unpack_missing(tmp_path, tmp_path / "second")
    assert [path.name for path in (tmp_path / "second").iterdir()] == ["scipy"]
    fitting.write_text("cut short")
    with pytest.raises(UsageError, match="cannot unpack"):
        wheels.unpack_missing(tmp_path, tmp_path / "third")


def outcome(verdict="skipped", seconds=0.02, peak=1000):
    totals = {Side.HEAD: Totals(seconds=seconds, steps=1, peak_bytes=peak)} if seconds else {}
    case = case_plan(params={"seconds": 0.02, "bytes": 1000})
    return Outcome(case=case, verdict=verdict, totals=totals)


def test_the_probe_fails_an_unsynchronised_clock_and_a_wrong_peak():
    times = [criteria.synchronisation(outcome(seconds=each))[0] for each in (0.021, 0.0001)]
    peaks = [criteria.peak_memory(outcome(peak=n), on_gpu=True)[0] for n in (1000, 4000, None)]
    assert (times, peaks) == (["pass", "fail"], ["pass", "fail", "fail"])


@pytest.mark.parametrize(
    ("outcomes", "status"),
    [
        ([outcome("slower"), outcome("inconclusive")], "pass"),
        ([outcome("inconclusive")], "fail"),
        ([outcome("slower"), outcome("unchanged")], "fail"),
        ([outcome("slower"), outcome("broken")], "fail"),
        ([outcome("slower"), outcome("inconclusive", seconds=0)], "fail"),
    ],
)
def test_a_planted_change_must_be_caught_and_never_cleared(outcomes, status):
    assert criteria.verdicts(outcomes, Verdict.SLOWER, on_gpu=True)[0] == status


def test_undecided_work_on_the_cpu_neither_passes_nor_fails():
    assert criteria.verdicts([outcome("inconclusive")], Verdict.SLOWER, on_gpu=False)[0] == "skip"


@pytest.mark.parametrize(("kind", "status"), [("Kernel", "pass"), ("cpu_op", "fail")])
def test_a_profile_on_a_gpu_must_have_seen_kernels(kind, status):
    trace = gzip.compress(json.dumps({"traceEvents": [{"cat": kind}]}).encode())
    explanation = Explanation(phases=[Share(name="forward", base_seconds=1, head_seconds=1)])
    profile = Profile(explanation, {Side.HEAD: trace})
    assert criteria.operator_profile(profile, on_gpu=True)[0] == status
