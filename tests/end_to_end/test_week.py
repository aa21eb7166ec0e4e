"""A framework team's week: CI's wheels, stacks, a release branch, its own suites and a goal.

Git, the server's HTTP, the worker's builds and its timings are real. GitHub and the framework are
stand-ins, and the scheduler's tasks are called by hand, so that a night takes no time.
"""

import json
import os
import shlex
import subprocess
import sys
import venv
from datetime import timedelta

import pytest
from django.utils import timezone

from benchmarks.messages import REVISION, Hello
from dashboard import tasks
from dashboard.forges.polling import poll
from dashboard.services.configuration import apply_project
from dashboard.storage.projects.models import ApiToken
from dashboard.storage.runs.models import Worker
from tests.dashboard.github.conftest import Bot
from tests.fake_github.server import FakeGitHub
from tests.support import CPU, ROOT, GitRepo, project_file, write_files, zipped
from tests.workers.support import do_job, station_for
from workers.client import Server

CONFIG = """
release_branches = ["release/*"]
suites_file = "bench/suites.toml"
calibration_days = 0
threshold_percent = 25
margin_percent = 50
memory_threshold_percent = 100
[subject]
name = "Ember"
[reference]
python = "{reference}/bin/python"
goal = 0.9
[builds]
artifact = "wheel"
fallback = 'cp -r torch third "$PACELINE_OUTPUT"'
[gate]
mode = "required"
[automerge]
approvals = 0
[alerts]
report = "0 8 * * MON"
[github]
repository = "acme/ember"
api_url = "{api}"
comment = "always"
check = true
merge = true
"""
# Each file in costs/ adds milliseconds to a step, so that no two changes conflict.
FRAMEWORK = """
import pathlib, time
__version__ = "{version}"
_costs = list(pathlib.Path(__file__).parent.glob("costs/*"))
def set_num_threads(count): pass
def manual_seed(seed): pass
def cost(name): return sum(int(f.read_text()) for f in _costs if f.name.startswith(name)) / 1000
"""
SUITE = """
import time
def setup(case, context):
    seconds = context.framework.cost("{name}")
    assert seconds, "there is no such operator"
    return lambda: time.sleep(seconds)
"""
SUITES = """
[suites.conv]
file = "conv.py"
[suites.huge]
file = "huge.py"
label = "huge"
schedule = "0 2 * * *"
"""


def cost(name, milliseconds):
    return {f"torch/costs/{name}": str(milliseconds)}


class Team(Bot):
    def wheel(self, commit):
        git = self.world.repo.git
        names = git("ls-tree", "-r", "--name-only", commit, "torch").split()
        files = {name: git("show", f"{commit}:{name}") for name in names}
        return zipped({"torch-1.0-py3-none-any.whl": zipped(files)})

    def build(self, commit, *, wheel=True):
        """CI's workflow for a push."""
        self.world.end_build(self.world.start_build(commit), wheel and self.wheel(commit))
        return commit

    def propose(self, number, files, **fields):
        pull = self.world.open(number, files, title=f"Change {number}", **fields)
        trial = self.world.make_trial_merge(pull)
        self.settle()
        self.world.end_build(self.world.start_build(pull.head, pull), self.wheel(trial))
        self.world.job(pull.head, "test")
        return pull

    def merge(self, pull):
        self.world.label(pull)
        self.catch_up()
        assert pull.merged, self.state(pull)
        self.build(pull.merge_commit)
        self.catch_up()

    def catch_up(self):
        for _ in range(20):
            for _ in range(2):
                self.settle()
                poll(self.project)
                self.project.refresh_from_db()
                assert self.project.poll_error == ""
            tasks.check_history()
            tasks.advance_bisections()
            tasks.notify()
            self.settle()
            if not (order := self.worker.claim(Hello(testbed=CPU, revision=REVISION))):
                return
            do_job(order, station_for(self.worker))
        raise AssertionError("the queue never empties")

    def night(self):
        tasks.follow_schedules()
        self.project.schedule_marks.update(at=timezone.now() - timedelta(days=8))
        tasks.follow_schedules()
        self.catch_up()

    def verdict(self, pull):
        return self.project.pull_requests.get(key=pull.number).verdict, self.world.check(pull)


def install_reference(folder, version, milliseconds):
    (packages,) = folder.glob("lib/*/site-packages")
    costs = {k: v for name in ("conv", "huge", "gelu") for k, v in cost(name, milliseconds).items()}
    write_files(packages, {"torch/__init__.py": FRAMEWORK.format(version=version), **costs})
    (packages / f"torch-{version}.dist-info").mkdir()


@pytest.fixture
def team(repo, live_server, client, short_turns, settings, tmp_path, monkeypatch):
    settings.PACELINE_HOME, settings.PACELINE_URL = tmp_path, live_server.url
    settings.PACELINE_NOTIFY = {"EMAIL": "team@paceline.invalid"}
    monkeypatch.setenv("PACELINE_HOME", str(tmp_path / "worker"))
    monkeypatch.setenv("PACELINE_SANDBOX", "none")
    kernels = GitRepo(tmp_path / "kernels").commit("First", {"add.py": ""})
    (repo.path / "third").mkdir()
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{kernels},third")
    files = {f"bench/{name}.py": SUITE.format(name=name) for name in ("conv", "huge")}
    files |= {"bench/suites.toml": SUITES, "torch/__init__.py": FRAMEWORK.format(version="1.0")}
    files |= {".gitmodules": '[submodule "third"]\npath = third\nurl = ../kernels\n'}
    first = repo.commit("First", files | cost("conv", 3) | cost("huge", 3))
    venv.create(reference := tmp_path / "reference", symlinks=True)
    install_reference(reference, "2.13", 30)
    github = FakeGitHub(repo)
    team = Team(github, client, Server(live_server.url, Worker.issue_token("one", "default")))
    team.connect()
    team.build(first)
    text = CONFIG.format(reference=reference, api=github.url)
    team.project = apply_project(project_file(text, repo.path))[0]
    team.night()
    yield team
    github.close()
    assert not github.violations, github.violations[0]


def paceline(tmp_path, *arguments, **env):
    (author := tmp_path / "author").mkdir(exist_ok=True)
    env = os.environ | {"PACELINE_HOME": str(author / "home")} | env
    command = [sys.executable, ROOT / "manage.py", *arguments]
    return subprocess.run(command, cwd=author, env=env, capture_output=True, text=True)


def test_no_harmless_pull_request_is_blamed_and_no_slow_one_passes(
    team, repo, tmp_path, live_server, mailoutbox
):
    world, passed, failed = team.world, ("unchanged", "success"), ("slower", "failure")
    start = team.project.tip
    team.night()

    # Monday: main gets slower, and CI builds trial merges of branches that are older than that.
    team.build(repo.commit("Check every index", cost("conv-checks", 3)))
    harmless = team.propose(1, {"torch/note.py": ""}, start=start)
    slow = team.propose(2, cost("conv-copy", 6), start=start)
    world.label(slow)
    team.catch_up()
    assert (team.verdict(harmless), team.verdict(slow), slow.merged) == (passed, failed, "")
    assert f"trial merge {harmless.trial_merge[:10]}" in world.summary(harmless)

    # Its author pastes the comment's command, and an agent asks for the whole finding.
    (command,) = [line for line in world.summary(slow).splitlines() if line.startswith("paceline")]
    again = paceline(tmp_path, *shlex.split(command)[1:], "--json")
    assert json.loads(again.stdout or "{}").get("verdict") == "slower", again.stderr
    told = paceline(tmp_path, "finding", f"{live_server.url}/projects/demo/pulls/2/").stdout
    assert all(
        each in told
        for each in ("Gate (required): failed", "conv/default: slower", "def setup", command)
    )

    # Tuesday: a base without a wheel. One changes only the docs, and one is built from source.
    docs = team.build(repo.commit("Mend a typo", {"README.md": "Ember"}), wheel=False)
    after_docs = team.propose(3, cost("conv-sync", 6))
    team.catch_up()
    assert team.verdict(after_docs) == failed
    assert f"Base {docs[:10]} has no build" in world.summary(after_docs)
    team.build(repo.commit("Slow down what runs at night", cost("huge-copy", 9)), wheel=False)
    from_source = team.propose(4, {"torch/other.py": ""})
    world.label(from_source, "huge")
    team.catch_up()
    assert team.verdict(from_source) == passed
    assert "Unchanged in 2 of 2 cases" in world.summary(from_source)
    assert "from source" in world.summary(from_source)

    # Wednesday: a stack, whose parent is accepted as slower and squashed.
    team.build(repo.commit("Mend CI", {"torch/ci.py": ""}))
    parent = team.propose(5, cost("conv-safe", 8), branch="safe")
    child = team.propose(6, {"torch/child.py": ""}, target="safe")
    team.catch_up()
    assert team.verdict(parent) == failed
    assert team.verdict(child) == passed
    team.say(parent, f"/paceline accept {parent.head} It was unsafe")
    team.merge(parent)
    world.change(child, "edited", target="main")
    team.catch_up()
    assert team.verdict(child) == passed
    team.night()

    # Thursday: a new operator comes with its benchmark, and the release branch gets a bad backport.
    files = {"bench/gelu.py": SUITE.format(name="gelu"), **cost("gelu", 3)}
    operator = team.propose(
        7, files | {"bench/suites.toml": SUITES + '[suites.gelu]\nfile = "gelu.py"'}
    )
    team.build(repo.propose("refs/heads/release/1.0", "Bad backport", cost("conv-old", 6), start))
    backport = team.propose(8, {"torch/fix.py": ""}, target="release/1.0")
    team.catch_up()
    assert (team.verdict(operator), team.verdict(backport)) == (passed, passed)
    assert "| gelu/default | new |" in world.summary(operator)
    team.merge(operator)

    # Friday: the reference is upgraded, and somebody asks for a run by hand.
    install_reference(tmp_path / "reference", "2.14", 2)
    team.build(repo.commit("Tidy up", {"torch/tidy.py": ""}))
    token = ApiToken.issue("lead", team.project, ["run"])
    asked = paceline(
        tmp_path,
        "run",
        "main",
        "--base",
        start,
        "--suite",
        "conv",
        PACELINE_URL=live_server.url,
        PACELINE_TOKEN=token,
    )
    assert "is queued" in asked.stdout, asked.stderr
    team.night()
    assert team.project.runs.get(kind="comparison").verdict == "slower"

    alerts = {(a.kind, a.case, a.branch, a.status) for a in team.project.alerts.all()}
    assert alerts - {
        ("goal", "huge/default", "", "open"),
        ("goal", "conv/default", "", "open"),
    } == {
        ("step", "conv/default", "", "open"),
        ("step", "conv/default", "", "intended"),
        ("step", "conv/default", "release/1.0", "open"),
        ("step", "huge/default", "", "open"),
    }
    assert "since its upgrade from 2.13" in team.project.alerts.get(kind="goal").title
    assert (
        len(set(team.project.series.filter(case="conv/default").values_list("points__segment")))
        == 1
    )
    report = team.client.get("/projects/demo/report.md").text
    assert all(
        each in report
        for each in ("0.9, missed", "PyTorch 2.13 to 2.14", "Change 5", "It was unsafe")
    )
    assert any("Ember's speed" in each.subject for each in mailoutbox)
    assert 'suite="huge",trigger="schedule"' in team.client.get("/metrics").text
    assert [pull.number for pull in world.pulls.values() if pull.merged] == [5, 7]
