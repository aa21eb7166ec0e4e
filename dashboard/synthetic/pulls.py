"""Pull requests, with their runs and their way through automerge."""

import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta

from dashboard.automerge.jobs import JobState
from dashboard.automerge.models import Entry, Standing
from dashboard.automerge.state import Phase, Reason, reason
from dashboard.projects.models import PullRequest
from dashboard.runs.models import BAD_VERDICTS, Run
from dashboard.synthetic import words
from dashboard.synthetic.course import CRASH, NOTHING, SLOWDOWNS, UNSEEN, Course, Effect
from dashboard.synthetic.runs import RUN_TIME, Finished
from dashboard.synthetic.setting import MEMORY, TIME, Setting
from dashboard.synthetic.specimens import Specimen, Specimens
from dashboard.synthetic.writing import Row, write, write_numbered

State = PullRequest.State
_MOST_RECENT = 400  # most of these are open
_MOST_WITH_SAMPLES = 30
_CI_JOBS = ("build (cuda)", "lint", "test (cpu)", "test (cuda)")
_UNMERGED_EFFECTS = [*[NOTHING] * 11, *SLOWDOWNS, SLOWDOWNS[0].undone(), UNSEEN, CRASH]
_BEFORE_MERGE = timedelta(minutes=45)


@dataclass(frozen=True)
class Pull:
    """It branches off before the commit at `position`, which is its own if it was merged."""

    number: int
    position: int
    state: PullRequest.State
    title: str
    effect: Effect


class Pulls:
    def __init__(
        self, setting: Setting, course: Course, specimens: Specimens, count: int, seed: int
    ) -> None:
        self._setting, self._course, self._specimens = setting, course, specimens
        self._draws = draws = random.Random(seed)
        self._with_samples = count - min(_MOST_WITH_SAMPLES, count // 6)
        eventful = list(course.effects)[: count // 2]
        others = [at for at in range(2, course.commits + 1) if at not in course.effects]
        others += list(course.effects)[count // 2 :]
        positions = sorted([*eventful, *draws.sample(others, count - len(eventful))])
        recent = count - min(_MOST_RECENT, count // 3)
        self._by_position = {
            position: self._invent(number, position, is_recent=number > recent)
            for number, position in enumerate(positions, start=1)
        }

    def merged_at(self, position: int) -> Pull | None:
        pull = self._by_position.get(position)
        return pull if pull and pull.state == State.MERGED else None

    def store(self, positions: range) -> list[Finished]:
        """Those of this stretch. Their runs are left to the caller."""
        pulls = [self._by_position[at] for at in positions if at in self._by_position]
        rows = [self._row(pull) for pull in pulls]
        numbers = write_numbered(self._setting.project.pull_requests.all(), rows)
        runs, standings, entries = [], [], []
        for pull, row, number in zip(pulls, rows, numbers, strict=True):
            own = {"pull_request_id": number}
            standing = self._standing(row, self._specimens.of(pull.effect))
            standings.append(own | standing)
            entries += [own | {"head": row["head"]} | each for each in _timeline(row, standing)]
            runs.append(self._run(pull, row, number))
            if pull.number % 7 == 0:
                runs.append(self._run(pull, row, number, is_earlier_push=True))
        write(Standing, standings)
        write(Entry, entries)
        return runs

    def _invent(self, number: int, position: int, *, is_recent: bool) -> Pull:
        draws, course = self._draws, self._course
        state = draws.choices(
            [State.OPEN, State.CLOSED, State.MERGED], [75, 5, 20] if is_recent else [0, 12, 88]
        )[0]
        if state == State.MERGED or position in course.effects:
            state, effect = State.MERGED, course.seen_effect(position)
        else:
            effect = draws.choice(_UNMERGED_EFFECTS)
        undone = course.reverts.get(position)
        title = f"Revert {course.sha(undone)[:10]}" if undone else words.title(draws)
        return Pull(number, position, state, title, effect)

    def _row(self, pull: Pull) -> Row:
        course, config = self._course, self._setting.project.config
        is_merged, at = pull.state == State.MERGED, course.date(pull.position)
        is_labelled = is_merged or self._draws.random() < 0.5
        return {
            "project_id": self._setting.project.pk,
            "key": str(pull.number),
            "ref": f"refs/pull/{pull.number}/head",
            "title": pull.title,
            "author": words.person(self._draws),
            "head": course.sha(pull.position, "pull"),
            "base": course.sha(pull.position - 1),
            "trusted": True,
            "state": pull.state,
            "pushed_at": at - _BEFORE_MERGE,
            "closed_at": None if pull.state == State.OPEN else at,
            "target": config.default_branch,
            "labels": [config.automerge.label] if is_labelled else [],
            "merge_commit": course.sha(pull.position) if is_merged else "",
            "verdict": self._specimens.of(pull.effect).verdict,
        }

    def _run(self, pull: Pull, row: Row, number: int, *, is_earlier_push: bool = False) -> Finished:
        course = self._course
        effect = self._draws.choice(_UNMERGED_EFFECTS) if is_earlier_push else pull.effect
        values = course.measure([pull.position - 1])[0]
        hit = [case.suite in effect.suites for case in self._setting.cases]
        values[hit, TIME] *= 1 + effect.time
        values[hit, MEMORY] *= 1 + effect.memory
        fields = {
            "kind": Run.Kind.PULL_REQUEST,
            "priority": Run.Priority.PULL_REQUEST,
            "pull_request_id": number,
            "head": course.sha(pull.position, "earlier") if is_earlier_push else row["head"],
            "base": row["base"],
        }
        return Finished(
            self._specimens.of(effect),
            values,
            course.segment(pull.position - 1),
            row["pushed_at"] - 2 * RUN_TIME * is_earlier_push,
            fields,
            has_samples=pull.number > self._with_samples,
        )

    def _standing(self, row: Row, specimen: Specimen) -> Row:
        luck = self._draws.random()
        failed = [_CI_JOBS[-1]] if row["state"] == State.OPEN and luck < 0.15 else []
        jobs = [
            {"name": name, "state": JobState.FAILED if name in failed else JobState.PASSED}
            for name in sorted(_CI_JOBS, key=lambda name: name not in failed)
        ]
        phase, texts = _phase(row, specimen, failed)
        return {
            "state": phase,
            "reasons": [reason(text) for text in texts],
            "ci_jobs": [job | {"url": ""} for job in jobs],
            "retried_jobs": [reason(_CI_JOBS[-2])] if luck > 0.9 else [],
        }


def _phase(row: Row, specimen: Specimen, failed: Sequence[str]) -> tuple[Phase, list[str]]:
    if row["state"] == State.MERGED:
        return Phase.MERGED, []
    if row["state"] == State.CLOSED:
        return Phase.OFF, ["the pull request is closed"]
    if not row["labels"]:
        return Phase.OFF, ["it has no label automerge"]
    blockers = [f"{name} failed" for name in failed]
    if specimen.verdict in BAD_VERDICTS:
        blockers.append(f"speed gate failed: {specimen.worst['case']} is {specimen.verdict}")
    return (Phase.BLOCKED, blockers) if blockers else (Phase.WAITING, ["for 1 more approval"])


def _timeline(row: Row, standing: Row) -> Iterator[Row]:
    def entry(minutes: int, title: str, details: Sequence[Reason], kind: str = Entry.Kind.MERGE_STATE) -> Row:
        at = row["pushed_at"] + timedelta(minutes=minutes)
        return {"at": at, "kind": kind, "title": title, "details": details}

    if row["labels"]:
        yield entry(1, "Automerge: waiting", [reason("for the speed verdict")])
    if standing["retried_jobs"]:
        yield entry(20, "Passed on a retry", standing["retried_jobs"], Entry.Kind.NOTE)
    if row["labels"] and standing["state"] != Phase.WAITING:
        yield entry(45, f"Automerge: {standing['state']}", standing["reasons"])
