"""One line about each run and pull request, for the project's page."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from benchmarks.judging.assess import Outcome
from benchmarks.judging.summary import severity
from dashboard.previews.links import external_url, preview_url
from dashboard.projects.models import PullRequest
from dashboard.results.models import Result
from dashboard.runs.models import Run
from dashboard.runs.pulls import present_runs


@dataclass(frozen=True)
class RunLine:
    run: Run
    worst: Outcome | None
    devices: list[str]


@dataclass(frozen=True)
class PullLine:
    pull: PullRequest
    line: RunLine | None
    docs_url: str


def describe_runs(runs: list[Run]) -> list[RunLine]:
    results = defaultdict(list)
    stored = Result.objects.filter(job__run__in=runs).select_related("job__testbed")
    for result in stored.defer("failures", "job__planned"):
        results[result.job.run_id].append(result)
    return [
        RunLine(
            run,
            worst=min((result.outcome for result in results[run.pk]), key=severity, default=None),
            devices=sorted({str(result.job.testbed) for result in results[run.pk]}),
        )
        for run in runs
    ]


def describe_pulls(pulls: Iterable[PullRequest]) -> list[PullLine]:
    """A line for each pool's present run, or one that says why there is none."""
    runs = {pull: [] if pull.hold else present_runs(pull) for pull in pulls}
    lines = {
        line.run: line for line in describe_runs([run for own in runs.values() for run in own])
    }
    rows = []
    for pull, own in runs.items():
        docs = _docs_url(pull)
        rows += [PullLine(pull, lines[run], docs) for run in own] or [PullLine(pull, None, docs)]
    return rows


def _docs_url(pull: PullRequest) -> str:
    preview = getattr(pull, "preview", None)
    return external_url(pull) or (preview_url(pull) if preview and preview.build_id else "")
