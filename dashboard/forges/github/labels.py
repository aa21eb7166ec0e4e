"""Takes the automerge label off a pull request whose CI failed, and may put it back."""

from dataclasses import replace
from urllib.parse import quote

from dashboard.forges.github.facts import LabelledFacts
from dashboard.forges.github.repository import Repo, missing_is_fine
from dashboard.forges.github.thread import Thread
from dashboard.reports.markdown_text import plain
from dashboard.services.automerge.gate import GateResult
from dashboard.services.automerge.jobs import JobState
from dashboard.services.automerge.state import (
    MergeFacts,
    Reason,
    counted_jobs,
    failures_since,
    reason,
)
from dashboard.services.automerge.timeline import note
from dashboard.storage.automerge.models import Removal
from dashboard.storage.projects.models import PullRequest

_OUTSIDER = "Someone without write access pushed"
_MOST_LINES = 50


def update_label(repo: Repo, pull: PullRequest, reading: LabelledFacts) -> MergeFacts:
    """Remove or restore the automerge label as needed, and return the updated facts."""
    config, facts, since = pull.project.config, reading.facts, reading.labelled_at
    removal = pull.removals.filter(head=pull.head).first()
    if since is None or not config.github or not config.github.remove_label:
        return facts
    failed = [reason(job.name, job.url) for job in failures_since(config, facts, since)]
    if facts.labelled:
        if (
            not (failed or facts.pushed_by_outsider)
            or repo.pull(int(pull.key)).head.sha != pull.head
        ):
            return facts
        removal = removal or Removal(pull_request=pull, head=pull.head, labelled_at=since)
        if removal.labelled_at != since:  # the label was put back, so people must hear of it anew
            removal.count, removal.announced = removal.count + 1, []
        removal.jobs = []
        removal.labelled_at, removal.after_push = since, facts.pushed_by_outsider
        _add_jobs(removal, failed)
        with missing_is_fine():
            repo.write(
                "DELETE", f"/issues/{pull.key}/labels/{quote(config.automerge.label, safe='')}"
            )
    elif removal is None or removal.labelled_at != since:
        return facts  # a person took it off
    else:
        _add_jobs(removal, failed)
        if (
            config.automerge.restore_label
            and reading.unlabelled_by_us
            and _mended(pull, facts, removal)
        ):
            repo.write("POST", f"/issues/{pull.key}/labels", {"labels": [config.automerge.label]})
            note(pull, "Label put back: the failed jobs have passed on a retry")
            return replace(facts, labelled=True, mergeable=None)
    return replace(facts, labelled=False, removed_for=_reasons(removal))


def announce_removal(thread: Thread, pull: PullRequest, facts: MergeFacts) -> None:
    """Comment on the label's removal: one comment each time, with one line for each job."""
    if not facts.removed_for:
        return
    removal = pull.removals.get(head=pull.head)
    causes = [_OUTSIDER] if removal.after_push else []
    causes += [
        f"CI failed when running job: {plain(name, 150)}"
        for name in removal.announced[:_MOST_LINES]
    ]
    label = plain(pull.project.config.automerge.label)
    lines = [f"{cause}. PR label {label} has been removed" for cause in causes]
    again = f" {removal.count}" if removal.count > 1 else ""
    thread.put(f"removal {pull.head}{again}", "\n".join(lines), marked=False)


def _add_jobs(removal: Removal, failed: list[Reason]) -> None:
    known = {job["text"] for job in removal.jobs}
    removal.jobs += {job["text"]: job for job in failed if job["text"] not in known}.values()
    removal.announced = list(dict.fromkeys([*removal.announced, *(job["text"] for job in failed)]))
    removal.save()


def _reasons(removal: Removal) -> list[Reason]:
    pushed = [reason(_OUTSIDER.lower())] if removal.after_push else []
    return pushed + [reason(f"{job['text']} failed", job["url"]) for job in removal.jobs]


def _mended(pull: PullRequest, facts: MergeFacts, removal: Removal) -> bool:
    config = pull.project.config
    states = [(job.name, job.state) for job in counted_jobs(config, facts)]
    if facts.gate.required or any(job["text"] == config.check_name for job in removal.jobs):
        by_result = {GateResult.PASSED: JobState.PASSED, GateResult.FAILED: JobState.FAILED}
        states.append((config.check_name, by_result.get(facts.gate.result, JobState.PENDING)))
    causes = {job["text"] for job in removal.jobs}
    return (
        not removal.after_push
        and all(state is not JobState.FAILED for _, state in states)
        and causes <= {name for name, _ in states}
        and all(state is JobState.PASSED for name, state in states if name in causes)
    )
