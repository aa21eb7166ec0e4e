"""Pull requests, with their runs and their way through automerge."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from dashboard.operations.synthetic import words
from dashboard.operations.synthetic.runs import RUN_TIME, FinishedRun
from dashboard.operations.synthetic.setup import MEMORY, TIME, SyntheticSetup
from dashboard.operations.synthetic.templates import RunTemplate, RunTemplates
from dashboard.operations.synthetic.true_history import (
    CRASH,
    NOTHING,
    SLOWDOWNS,
    UNSEEN,
    Effect,
    TrueHistory,
)
from dashboard.operations.synthetic.writing import Row, write, write_numbered
from dashboard.services.automerge.jobs import JobState
from dashboard.services.automerge.state import MergePhase, Reason, reason
from dashboard.storage.automerge.models import MergeState, TimelineEntry
from dashboard.storage.projects.models import PullRequest
from dashboard.storage.runs.models import BAD_VERDICTS, Run

State = PullRequest.State
_MOST_RECENT = 400  # most of these are open
_MOST_WITH_SAMPLES = 30
_CI_JOBS = ("build (cuda)", "lint", "test (cpu)", "test (cuda)")
_UNMERGED_EFFECTS = [*[NOTHING] * 11, *SLOWDOWNS, SLOWDOWNS[0].undone(), UNSEEN, CRASH]
_BEFORE_MERGE = timedelta(minutes=45)


@dataclass(frozen=True)
class SyntheticPull:
    """A made-up pull request, based on the commit before `position` and merged there if at all."""

    number: int
    position: int
    state: PullRequest.State
    title: str
    effect: Effect


class SyntheticPulls:
    def __init__(
        self,
        setup: SyntheticSetup,
        history: TrueHistory,
        templates: RunTemplates,
        count: int,
        seed: int,
    ) -> None:
        self._setup, self._history, self._templates = setup, history, templates
        self._draws = draws = random.Random(seed)
        self._with_samples = count - min(_MOST_WITH_SAMPLES, count // 6)
        eventful = list(history.effects)[: count // 2]
        others = [at for at in range(2, history.commits + 1) if at not in history.effects]
        others += list(history.effects)[count // 2 :]
        positions = sorted([*eventful, *draws.sample(others, count - len(eventful))])
        recent = count - min(_MOST_RECENT, count // 3)
        self._by_position = {
            position: self._invent(number, position, is_recent=number > recent)
            for number, position in enumerate(positions, start=1)
        }

    def merged_at(self, position: int) -> SyntheticPull | None:
        pull = self._by_position.get(position)
        return pull if pull and pull.state == State.MERGED else None

    def store(self, positions: range) -> list[FinishedRun]:
        """Store the pull requests at these positions, and return their runs for the caller."""
        pulls = [self._by_position[at] for at in positions if at in self._by_position]
        rows = [self._row(pull) for pull in pulls]
        numbers = write_numbered(self._setup.project.pull_requests.all(), rows)
        runs, merge_states, entries = [], [], []
        for pull, row, number in zip(pulls, rows, numbers, strict=True):
            own = {"pull_request_id": number}
            merge_state = self._merge_state(row, self._templates.of(pull.effect))
            merge_states.append(own | merge_state)
            entries += [own | {"head": row["head"]} | each for each in _timeline(row, merge_state)]
            runs.append(self._run(pull, row, number))
            if pull.number % 7 == 0:
                runs.append(self._run(pull, row, number, is_earlier_push=True))
        write(MergeState, merge_states)
        write(TimelineEntry, entries)
        return runs

    def _invent(self, number: int, position: int, *, is_recent: bool) -> SyntheticPull:
        draws, history = self._draws, self._history
        state = draws.choices(
            [State.OPEN, State.CLOSED, State.MERGED], [75, 5, 20] if is_recent else [0, 12, 88]
        )[0]
        if state == State.MERGED or position in history.effects:
            state, effect = State.MERGED, history.seen_effect(position)
        else:
            effect = draws.choice(_UNMERGED_EFFECTS)
        undone = history.reverts.get(position)
        title = f"Revert {history.sha(undone)[:10]}" if undone else words.title(draws)
        return SyntheticPull(number, position, state, title, effect)

    def _row(self, pull: SyntheticPull) -> Row:
        history, config = self._history, self._setup.project.config
        is_merged, at = pull.state == State.MERGED, history.date(pull.position)
        is_labelled = is_merged or self._draws.random() < 0.5
        return {
            "project_id": self._setup.project.pk,
            "key": str(pull.number),
            "ref": f"refs/pull/{pull.number}/head",
            "title": pull.title,
            "author": words.person(self._draws),
            "head": history.sha(pull.position, "pull"),
            "base": history.sha(pull.position - 1),
            "trusted": True,
            "state": pull.state,
            "pushed_at": at - _BEFORE_MERGE,
            "closed_at": None if pull.state == State.OPEN else at,
            "target": config.default_branch,
            "labels": [config.automerge.label] if is_labelled else [],
            "merge_commit": history.sha(pull.position) if is_merged else "",
            "verdict": self._templates.of(pull.effect).verdict,
        }

    def _run(
        self, pull: SyntheticPull, row: Row, number: int, *, is_earlier_push: bool = False
    ) -> FinishedRun:
        history = self._history
        effect = self._draws.choice(_UNMERGED_EFFECTS) if is_earlier_push else pull.effect
        values = history.measure([pull.position - 1])[0]
        hit = [case.suite in effect.suites for case in self._setup.cases]
        values[hit, TIME] *= 1 + effect.time
        values[hit, MEMORY] *= 1 + effect.memory
        fields = {
            "kind": Run.Kind.PULL_REQUEST,
            "priority": Run.Priority.PULL_REQUEST,
            "pull_request_id": number,
            "head": history.sha(pull.position, "earlier") if is_earlier_push else row["head"],
            "base": row["base"],
        }
        return FinishedRun(
            self._templates.of(effect),
            values,
            history.segment(pull.position - 1),
            row["pushed_at"] - 2 * RUN_TIME * is_earlier_push,
            fields,
            has_samples=pull.number > self._with_samples,
        )

    def _merge_state(self, row: Row, template: RunTemplate) -> Row:
        luck = self._draws.random()
        failed = [_CI_JOBS[-1]] if row["state"] == State.OPEN and luck < 0.15 else []
        jobs = [
            {"name": name, "state": JobState.FAILED if name in failed else JobState.PASSED}
            for name in sorted(_CI_JOBS, key=lambda name: name not in failed)
        ]
        phase, texts = _phase(row, template, failed)
        return {
            "state": phase,
            "reasons": [reason(text) for text in texts],
            "ci_jobs": [job | {"url": ""} for job in jobs],
            "retried_jobs": [reason(_CI_JOBS[-2])] if luck > 0.9 else [],
        }


def _phase(row: Row, template: RunTemplate, failed: Sequence[str]) -> tuple[MergePhase, list[str]]:
    if row["state"] == State.MERGED:
        return MergePhase.MERGED, []
    if row["state"] == State.CLOSED:
        return MergePhase.OFF, ["the pull request is closed"]
    if not row["labels"]:
        return MergePhase.OFF, ["it has no label automerge"]
    blockers = [f"{name} failed" for name in failed]
    if template.verdict in BAD_VERDICTS:
        blockers.append(f"speed gate failed: {template.worst['case']} is {template.verdict}")
    return (
        (MergePhase.BLOCKED, blockers)
        if blockers
        else (MergePhase.WAITING, ["for 1 more approval"])
    )


def _timeline(row: Row, merge_state: Row) -> Iterator[Row]:
    def entry(
        minutes: int,
        title: str,
        details: Sequence[Reason],
        kind: str = TimelineEntry.Kind.MERGE_STATE,
    ) -> Row:
        at = row["pushed_at"] + timedelta(minutes=minutes)
        return {"at": at, "kind": kind, "title": title, "details": details}

    if row["labels"]:
        yield entry(1, "Automerge: waiting", [reason("for the speed verdict")])
    if merge_state["retried_jobs"]:
        yield entry(20, "Passed on a retry", merge_state["retried_jobs"], TimelineEntry.Kind.NOTE)
    if row["labels"] and merge_state["state"] != MergePhase.WAITING:
        yield entry(45, f"Automerge: {merge_state['state']}", merge_state["reasons"])
