"""Measures the last commit again when a new segment starts, so that the two can be joined."""

from django.db.models import Q

from dashboard.services.queue.scheduling import queue_run
from dashboard.services.results.segments import history_key
from dashboard.storage.results.models import Point
from dashboard.storage.runs.models import UNFINISHED, Job, Run, State

_NOTE = "The driver, recipe, environment or suite has changed, so this commit is measured again."


def bridge_new_segment(job: Job) -> None:
    run, project = job.run, job.run.project
    is_current = run.configuration.measures_like(project.measuring) and not run.pairing.from_source
    if run.kind not in (Run.Kind.PULL_REQUEST, Run.Kind.BRANCH) or not (job.segment and is_current):
        return
    branch = project.runs.filter(kind=Run.Kind.BRANCH, pool=run.pool, branch=run.branch)
    alike = Job.objects.filter(run__in=branch, suite=job.suite, testbed=job.testbed_id)
    earlier = alike.filter(state=State.DONE).exclude(pk=job.pk).exclude(segment="")
    last = earlier.select_related("run").order_by("-run_id").first()
    if last is None or history_key(project, last.segment) == history_key(project, job.segment):
        return
    commit = last.run.head
    tied = Point.objects.filter(
        commit__project=project,
        commit__sha=commit,
        segment=history_key(project, job.segment),
        series__testbed=job.testbed_id,
    )
    asked = branch.filter(Q(for_segment=job.segment) | Q(state__in=UNFINISHED), head=commit)
    if not tied.exists() and not asked.exists():
        queue_run(
            project,
            run.pool,
            kind=Run.Kind.BRANCH,
            priority=Run.Priority.BRANCH,
            head=commit,
            branch=run.branch,
            required_suites=last.run.required_suites,
            only_testbed_id=job.testbed_id,
            for_segment=job.segment,
            note=_NOTE,
        )
