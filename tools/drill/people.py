"""Synthetic authors, reviewers and CI. They know which pull requests may merge."""

import itertools
import random
from collections import Counter
from collections.abc import Iterator
from typing import Any

from tools.drill import books
from tools.drill.forge import FakeForge

_GOOD = "good"
_KINDS = [
    _GOOD, "slow", "broken", "red", _GOOD, "abandoned", _GOOD, "unapproved", _GOOD, "unlabelled",
]  # fmt: skip
_REQUIRED_JOBS = ("build", "lint", "test", "docs")
_AT_ONCE = 4


class People:
    def __init__(self, forge: FakeForge, seed: int, ci_jobs: int) -> None:
        self.events = 0
        self.interventions: Counter[str] = Counter()
        more = [f"job {number}" for number in range(len(_REQUIRED_JOBS), ci_jobs)]
        self._jobs = [*more, *_REQUIRED_JOBS]
        self.kinds: dict[int, str] = {}  # by number
        self.wrong_merges: list[str] = []
        self._forge, self._world, self._draws = forge, forge.world, random.Random(seed)
        self._next_kinds = itertools.cycle(_KINDS)
        self._stories: list[Iterator[object]] = []
        forge.github.on_merge = self._judge_merge

    def act(self) -> None:
        """One event."""
        with self._forge.lock:
            while True:
                while len(self._stories) < _AT_ONCE:
                    self._stories.append(self._story(next(self._next_kinds)))
                story = self._draws.choice(self._stories)
                if self._advance(story):
                    return
                self._stories.remove(story)

    def finish_stories(self) -> None:
        with self._forge.lock:
            for story in self._stories:
                while self._advance(story):
                    pass

    def open_bystander(self, trait: str) -> None:
        """Nobody touches it again. Its label takes it to the front of the queue."""
        with self._forge.lock:
            self._world.label(self._open(trait, trait))
            self.events += 2

    def is_due_to_merge(self, pull: Any) -> bool:
        """By everything but the speed gate."""
        ci = [run for run in self._world.check_runs if run["head_sha"] == pull.head]
        passed = {run["name"] for run in ci if run.get("conclusion") == "success"}
        wanted = "automerge" in pull.labels and bool(pull.reviews)
        return self.kinds[pull.number] == _GOOD and wanted and passed >= set(_REQUIRED_JOBS)

    def _advance(self, story: Iterator[object]) -> bool:
        acted = any(True for _ in itertools.islice(story, 1))
        self.events += acted
        return acted

    def _judge_merge(self, pull: Any) -> None:
        gate = [run.get("conclusion") for run in self._world.own_checks(pull.head)]
        if not self.is_due_to_merge(pull) or gate[-1:] != ["success"]:
            self.wrong_merges.append(f"#{pull.number} ({self.kinds[pull.number]}, gate {gate})")

    def _open(self, kind: str, trait: str = "") -> Any:
        number = len(self.kinds) + 1
        self.kinds[number] = kind
        files = self._forge.framework(trait) | {f"change{number}.py": "one\n"}
        return self._world.open(number, files, title=f"A synthetic change: {kind}")

    def _story(self, kind: str) -> Iterator[object]:
        """A fault may come with the last push, after label and approval."""
        world, draws = self._world, self._draws
        trait = kind if kind in ("slow", "broken") else ""
        pushes = draws.choice([0, 1, 1, 2])
        pull = self._open(kind, "" if pushes else trait)
        yield pull
        yield world.comment(pull, draws.choice(["/paceline help", "/paceline rerun", "Thanks!"]))
        if kind != "unlabelled":
            yield world.label(pull)
        if kind != "unapproved":
            yield world.review(pull)
        for left in reversed(range(pushes)):
            for name in self._jobs:
                yield world.job(pull.head, name, None)
            for name in self._jobs[:-1]:
                yield world.job(pull.head, name)
            yield world.push(pull, self._forge.framework(trait) if trait and not left else None)
        for name in self._jobs:
            yield world.job(pull.head, name, None)
        intervention = draws.choice(self._jobs)
        for name in self._jobs:
            if name == intervention:
                yield from self._intervene(pull)
            if kind == "abandoned" and name == "test":
                yield world.change(pull, "closed", state="closed")
                return
            yield world.job(
                pull.head, name, "failure" if (kind, name) == ("red", "test") else "success"
            )

    def _intervene(self, pull: Any) -> Iterator[object]:
        """None of these may lift a finding of the same code, or keep a good change from merging."""
        for deed in self._draws.sample(["cancel", "rerun", "void"], self._draws.randint(1, 3)):
            if deed == "void":
                self.interventions["voids"] += (voided := books.void_latest_run(pull.head))
                yield voided
                continue
            self.interventions[f"{deed}s"] += 1
            yield self._world.comment(pull, f"/paceline {deed}")
            if deed == "cancel":
                yield self._world.comment(pull, "/paceline rerun")
