"""One line about each pull request, for lists."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Q, QuerySet

from dashboard.reports.docs_view import docs_url
from dashboard.services.automerge.state import MergeDecision
from dashboard.services.automerge.timeline import shown_state
from dashboard.services.queue.verdicts import present_runs
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.runs.models import Run


@dataclass(frozen=True)
class PullLine:
    pull: PullRequest
    run: Run | None
    docs_url: str
    automerge: MergeDecision


def listed_pulls(project: Project) -> QuerySet[PullRequest]:
    """The pull requests to list, newest first, without the dormant ones."""
    is_imported = Q(hold=PullRequest.Hold.IMPORTED)
    pulls = project.pull_requests.filter(~Q(state=PullRequest.State.DORMANT) | is_imported)
    pulls = pulls.exclude(hold=PullRequest.Hold.DORMANT, state=PullRequest.State.OPEN)
    return pulls.select_related("merge_state", "preview").order_by("-pushed_at", "-pk")


def imported_runs(pulls: Sequence[PullRequest]) -> QuerySet[Run]:
    runs = Run.with_imported.filter(pull_request__in=pulls, kind=Run.Kind.PULL_REQUEST)
    return runs.exclude(exported_as=None)


def describe_pulls(pulls: Sequence[PullRequest]) -> list[PullLine]:
    """A line for each pool's present run, or one that says why there is none."""
    runs = defaultdict(list)
    for run in Run.objects.filter(pull_request__in=pulls, kind=Run.Kind.PULL_REQUEST):
        runs[run.pull_request_id].append(run)
    last_imported = {
        (run.pull_request_id, run.head, run.pool): run
        for run in imported_runs([each for each in pulls if each.imported]).order_by("created_at")
    }
    lines = []
    for pull in pulls:
        present = present_runs(pull, runs[pull.pk]) or [
            run for key, run in last_imported.items() if key[:2] == (pull.pk, pull.head)
        ]
        docs, state = docs_url(pull), shown_state(pull, getattr(pull, "merge_state", None))
        lines += [PullLine(pull, run, docs, state) for run in present] or [
            PullLine(pull, None, docs, state)
        ]
    return lines
