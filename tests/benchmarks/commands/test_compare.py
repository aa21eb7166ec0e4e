import json
import subprocess
import sys

import pytest

from benchmarks.commands.dispatch import STANDALONE, dispatch
from tests.support import ROOT, STAND_IN_SUITE, stand_in, write_files

SLOW = stand_in("def work(case): time.sleep(0.008)")
CONFIG = 'name = "own"\nrepository = "."\n[suites.own]\nfile = "own.py"\n'


@pytest.fixture
def compare(repo, tmp_path, monkeypatch, capsys, short_turns):
    repo.commit("First", {"torch/__init__.py": stand_in()})
    write_files(tmp_path, {"own.py": STAND_IN_SUITE, "own.toml": CONFIG})
    monkeypatch.chdir(repo.path)

    def run(*arguments, config=True):
        own = ["--config", str(tmp_path / "own.toml")] if config else []
        status = dispatch("paceline", STANDALONE, ["compare", *own, *map(str, arguments)])
        return status, *capsys.readouterr()

    return run


def test_a_slower_revision_exits_1(compare, repo):
    repo.commit("Slow", {"torch/__init__.py": SLOW})
    status, out, err = compare("--base", "HEAD~1", "--head", "HEAD", "--json")
    (case,) = json.loads(out)["cases"]
    assert (status, case["name"], case["verdict"]) == (1, "own/default", "slower")
    assert case["low"] <= case["change"] <= case["high"]
    assert "own/default: launch 1" in err
    (cause,) = json.loads(out)["explanations"]["own/default"]["causes"]
    assert "this build has no torch.profiler" in cause


def test_a_revision_that_changes_only_a_document_is_the_same_code(compare, repo):
    repo.commit("Reword", {"README.md": "Other"})
    status, out, _ = compare("--base", "HEAD~1", "--head", "HEAD", "--json")
    (case,) = json.loads(out)["cases"]
    assert (status, case["verdict"], case["same_code"], case["launches"]) == (
        0,
        "unchanged",
        True,
        0,
    )
    assert "unchanged (same code)" in compare("--base", "HEAD~1", "--head", "HEAD")[1]


def test_a_faster_folder_exits_0_with_a_table(compare, tmp_path):
    slow = write_files(tmp_path / "slow", {"src/torch/__init__.py": SLOW})
    status, out, _ = compare("--base", slow, "--head", ".", "--reference", slow)
    assert status == 0
    assert "Relative speed" in out
    assert out.endswith("Verdict: faster\n")


def test_a_failed_build_is_broken_and_shows_its_log(compare, tmp_path):
    (tmp_path / "own.toml").write_text(CONFIG + '[subject]\nbuild = "echo no compiler; exit 1"')
    status, out, err = compare("--base", ".", "--head", "main")
    assert status == 1
    assert "head did not build" in out
    assert "no compiler" in err


def test_the_package_in_a_folder_is_found(compare, tmp_path):
    folder = write_files(tmp_path / "side", {"ember/__init__.py": "1/0", "tests/__init__.py": ""})
    arguments = ["--base", folder, "--head", folder, "--case", "resnet50/1x3x64x64"]
    status, _, err = compare(*arguments, "--profile", "quick", "--always-measure", config=False)
    assert status == 1
    assert "ember/__init__.py" in err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["--head", "nowhere"],
            "--head: 'nowhere' is not a Python interpreter, a folder, a wheel, or a rev",
        ),
        (["--head", ""], "--head: '' is not"),
        (["--head", "/bin/true"], "not a working Python"),
        (["--head", ".", "--suite", "resnet"], "--suite: there is no 'resnet'; choose from own"),
        (["--head", ".", "--case", "x"], "choose from own/default"),
        (["--head", ".", "--budget-minutes", "nan"], "--budget-minutes must be a number above 0"),
    ],
)
def test_a_usage_error_exits_2(compare, arguments, message):
    status, out, err = compare("--base", ".", *arguments)
    assert (status, out) == (2, "")
    assert message in err


def test_it_runs_from_a_bare_checkout_without_django():
    script = """
import runpy, sys
sys.modules["django"] = sys.modules["celery"] = None
sys.argv = ["benchmarks", "compare", "--help"]
runpy.run_module("benchmarks", run_name="__main__")
"""
    assert "--reference" in subprocess.check_output(
        [sys.executable, "-c", script], cwd=ROOT, text=True
    )


def test_a_head_that_computes_another_result_exits_1(compare, repo):
    for loss in (1.0, 2.0):
        work = f"def work(case):\n    time.sleep(0.002)\n    return {loss}"
        repo.commit("Another loss", {"torch/__init__.py": stand_in(work)})
    status, out, _ = compare("--base", "HEAD~1", "--head", "HEAD")
    assert (status, "other result" in out) == (1, True)
