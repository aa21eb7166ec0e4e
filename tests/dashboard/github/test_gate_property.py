"""Whatever happens to a pull request, in whatever order, it is never merged wrongly.

`python -m tools.gate_mutations` takes out each guard in turn, to show that this notices.
"""

import random
import re
from collections import defaultdict

import pytest

from benchmarks.records.evidence import Failure, Side
from dashboard.storage.results.models import Result
from dashboard.storage.runs.models import UNFINISHED, Job, Run
from tests.dashboard.conftest import hidden_fields
from tests.support import CPU, seeds

RULES = """
[suites.ddp]
batch_sizes = [2]
[gate]
mode = "required"
[automerge]
approvals = 0
required_checks = ["test"]
"""
CLEAN, WEAK = {"count": 10}, {"count": 1}
BAD = [
    {"count": 12, "change": 0.3},
    {"count": 0, "failures": [Failure(side=Side.HEAD, kind="crash", message="raised")]},
    {"count": 3, "losses": [9.0] * 3},
]
# How the jobs `build` and `test` end, and another workflow that starts no job.
GREEN = [("success", "success", "success"), ("success", "skipped", "success")]
RED = [
    ("success", "failure", "success"),
    ("success", None, "success"),
    ("cancelled", "skipped", "success"),
    ("success", "success", "action_required"),
    ("success", "success", "startup_failure"),
]
CHECKS = {
    "pending": "in_progress",
    "passed": "success",
    "failed": "failure",
    "not measured": "action_required",
}


class Story:
    """Random events on one pull request, with its own books of what may be merged."""

    def __init__(self, bot, admin, workers, draws, number):
        self.bot, self.world, self.admin, self.workers, self.draws = (
            bot,
            bot.world,
            admin,
            workers,
            draws,
        )
        self.pull = self.world.open(number)
        for _ in range(2):
            self.world.push(self.pull)
        self.url = f"/projects/demo/pulls/{number}/"
        self.green, self.accepted, self.told = set(), set(), []
        # By head and base: the runs that found something, and the suites that runs finished.
        self.findings, self.finished = defaultdict(set), defaultdict(set)
        self.ever_found = set()

    @property
    def pair(self):
        return self.pull.head, self.world.repo.git("merge-base", "main", self.pull.head).strip()

    @property
    def runs(self):
        return Run.objects.filter(pull_request__key=self.pull.number).order_by("pk")

    def any_run(self):
        return self.draws.choice(list(self.runs.filter(head=self.pull.head)))

    def push(self):
        self.world.push(self.pull)

    def move_base(self):
        """The first of its commits lands by itself, so the same head has another merge base."""
        unlanded = self.world.repo.git("rev-list", "--reverse", f"main..{self.pull.head}").split()
        if len(unlanded) > 1:
            self.world.repo.git("merge", "--no-edit", unlanded[0])
            self.world.change(self.pull, "edited")

    def toggle_label(self):
        self.world.label(self.pull, event="unlabeled" if self.pull.labels else "labeled")

    def label(self):
        if not self.pull.labels:
            self.world.label(self.pull)

    def end_ci(self, outcomes=GREEN * 2 + RED):
        outcome = build, test, other = self.draws.choice(outcomes)
        (self.green.add if outcome in GREEN else self.green.discard)(self.pull.head)
        self.world.job(self.pull.head, "test", "cancelled")  # the earlier attempt, if it still runs
        self.world.job(self.pull.head, "build", build)
        self.world.job(self.pull.head, "test", test)
        self.world.workflow(self.pull.head, other, suite=2)

    def measure(self, forced=None):
        for _ in range(2):
            worker = self.draws.choice(self.workers)
            if not (order := worker.claim()):
                return
            evidence = worker.evidence(
                order, **forced or self.draws.choice([CLEAN] * 7 + [WEAK, *BAD])
            )
            state = "running" if self.draws.random() < 0.2 else "done"
            worker.report(order, state, evidence=evidence, spent_seconds=1200)
            job = Job.objects.get(pk=order.job)
            outcome = Result.objects.get(job=job).outcome
            if outcome.verdict in ("slower", "broken") or outcome.different_work:
                self.findings[order.head, order.base].add(job.run_id)
                self.ever_found.add((order.head, order.base))
            if state == "done":
                self.finished[order.head, order.base].add((job.run_id, job.suite))
            else:
                self.admin.post(f"/runs/{job.run_id}/cancel/")

    def rerun(self):
        suite = self.draws.choice(["", "ddp", "resnet50"])
        if self.draws.random() < 0.7:
            self.admin.post(f"/runs/{self.any_run().pk}/rerun/", {"suite": suite})
        else:
            self.world.comment(self.pull, f"/paceline rerun {suite}")

    def cancel(self):
        for run in self.runs.filter(state__in=UNFINISHED):
            self.admin.post(f"/runs/{run.pk}/cancel/")

    def void(self):
        run = self.any_run()
        self.admin.post(f"/runs/{run.pk}/void/", {"reason": "suspect"})
        # A later run's finding may have rested on these samples too.
        found = self.findings[run.head, run.base]
        found -= {number for number in found if number >= run.pk}

    def accept(self):
        if "accept/" in self.admin.get(self.url).text:
            form = hidden_fields(self.admin, self.url, "accept/")
            self.admin.post("/projects/demo/accept/", form | {"reason": "meant"})
            self.accepted.add(self.pull.head)

    def find_and_move_on(self):
        """A finding, and then other commits. By chance alone, this sequence is too rare."""
        self.measure(BAD[0])
        self.bot.settle()
        if self.draws.random() < 0.5:
            self.move_base()
            return
        self.accept()
        self.push()
        self.bot.settle()
        self.measure(BAD[0])

    def lack_only_ci(self):
        self.end_ci(RED)
        self.label()
        self.measure(CLEAN)

    def check_merge(self):
        assert self.pull.labels == ["automerge"], self.told
        assert self.pull.merged in self.green, self.told
        assert not self.runs.filter(note__contains="is merged"), self.told  # it was being measured
        self.check_pass()

    def check_pass(self):
        if self.pull.head not in self.accepted:
            assert not self.findings[self.pair], self.told
            assert {suite for _, suite in self.finished[self.pair]} == {"ddp", "resnet50"}, (
                self.told
            )
            assert Result.objects.filter(job__run__head=self.pull.head, job__void=None), self.told

    def check_agreement(self):
        api = self.admin.get(f"/api/v1{self.url}".rstrip("/")).json()
        gate, page, comment = (
            api["gate"]["result"],
            self.admin.get(self.url).text,
            self.world.summary(self.pull),
        )
        assert self.world.check(self.pull) == CHECKS[gate], self.told
        assert f"Speed gate, required: {gate}" in page
        assert f"**Speed gate (required):** {gate}" in comment
        assert f"automerge: {api['automerge']}" in page
        assert api["automerge"] == "off" or f"**Automerge:** {api['automerge']}" in comment
        latest = self.runs.filter(head=self.pull.head, base=self.pair[1]).last()
        assert (api["head"], api["base"], api["verdict"]) == (*self.pair, latest.status), self.told
        title = re.search(r'class="headline [^"]*"> <div> <h2>(.*?)</h2>', page)[1]
        assert title in comment
        assert title in self.admin.get(latest.get_absolute_url()).text
        listed = self.admin.get("/projects/demo/pulls/", {"q": f"#{self.pull.number}"}).text
        assert f">{api['verdict']}</span>" in listed
        if self.findings[self.pair] and self.pull.head not in self.accepted:
            assert gate == "failed", self.told
            assert api["verdict"] in ("slower", "broken") or "Another result" in title
        assert gate != "failed" or self.pair in self.ever_found, self.told
        if gate == "passed":
            self.check_pass()
            assert not (self.pull.labels and self.pull.head in self.green), api["automerge_reasons"]

    def play(self, steps):
        weights = {
            self.measure: 8, self.rerun: 4, self.end_ci: 4, self.label: 3, self.void: 2,
            self.cancel: 1, self.push: 1, self.move_base: 2, self.accept: 2, self.toggle_label: 1,
            self.find_and_move_on: 2, self.lack_only_ci: 3,
        }  # fmt: skip
        # Some stories are mostly about the evidence, and others about CI.
        if self.draws.random() < 0.5:
            weights |= {self.end_ci: 8, self.label: 6, self.rerun: 1, self.void: 1}
        self.bot.settle()
        for step in range(steps):
            (event,) = self.draws.choices(list(weights), list(weights.values()))
            self.told.append(event.__name__)
            event()
            self.bot.settle()
            if self.pull.merged:
                self.check_merge()
                return step + 1
            self.check_agreement()
        return steps


@pytest.mark.parametrize("seed", seeds(1))
def test_nothing_merges_wrongly_and_everything_agrees(
    bot, github, admin_client, worker_named, seed
):
    github.page_size = 100
    bot.configure(RULES, 'comment = "always"\ncheck = true\nmerge = true')
    other = worker_named("two", testbed=CPU.model_copy(update={"cpu": "Another CPU"}))
    draws, steps, number = random.Random(seed), 45, 0
    while steps > 0:
        story = Story(bot, admin_client, [bot.worker] * 4 + [other], draws, number := number + 1)
        steps -= story.play(min(steps, 20))
        bot.world.change(story.pull, "closed", state="closed")
