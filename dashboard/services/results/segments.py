"""Records what each segment stands for, and says in words how two of them differ."""

from collections.abc import Collection

from benchmarks.digest import digest
from benchmarks.messages import Report
from benchmarks.records.evidence import Side
from dashboard.services.results.history import segment_number
from dashboard.storage.projects.models import Project
from dashboard.storage.results.models import Segment
from dashboard.storage.runs.models import Job, Run

_MOST_NAMED = 4
_MOST_VERSIONS = 2000
_UNRECORDED = "the driver, recipe, environment or suite changed"


def record_segment(job: Job, report: Report) -> None:
    run = job.run
    if not job.segment or run.project.segments.filter(key=job.segment).exists():
        return
    # Where only its name has changed, with an upgrade of the worker, its history goes on.
    earlier = Job.objects.filter(run__project=run.project_id, run__kind=Run.Kind.BRANCH)
    goes_on = report.former_segment and earlier.filter(segment=report.former_segment).exists()
    key = report.former_segment if goes_on else job.segment
    subject, plan, head = run.config.subject, job.plan, job.imported.get(Side.HEAD, {})
    imported = {"Python": head["python"], **head["libraries"]} if head and run.trusted else {}
    listed = list((report.versions or imported).items())[:_MOST_VERSIONS]
    builds = run.config.builds.fallback if run.pairing.from_source else run.config.builds.artifact
    segment = Segment(
        project_id=run.project_id,
        key=job.segment,
        history_key=key,
        number=segment_number(key),
        versions={name[:60]: version[:60] for name, version in listed}
        | {"driver": job.driver, "threads": str(plan.threads or "all")},
        digests={
            "the suite's code": digest(plan.source),
            "the suite's images": digest(plan.images),
            "the build recipe": digest(subject.build, subject.fetch, subject.import_path, builds),
            "the pool's environment": digest(run.config.pools[run.pool].environment),
        },
    )
    Segment.objects.bulk_create([segment], ignore_conflicts=True)


def history_key(project: Project, segment: str) -> str:
    """The name that a job's segment has in the history."""
    known = project.segments.filter(key=segment).values_list("history_key", flat=True)
    return known.first() or segment


def describe_changes(
    project: Project, pairs: Collection[tuple[int, int]]
) -> dict[tuple[int, int], str]:
    """What changed from one segment to another, for each pair of their numbers."""
    numbers = {number for pair in pairs for number in pair}
    known = {
        each.number: each for each in project.segments.filter(number__in=numbers).order_by("pk")
    }
    return {
        (old, new): _describe(known[old], known[new]) if {old, new} <= {*known} else _UNRECORDED
        for old, new in pairs
    }


def _describe(old: Segment, new: Segment) -> str:
    changes = [
        f"{name} changed" for name, now in new.digests.items() if old.digests.get(name) != now
    ]
    for name in old.versions | new.versions:
        before, after = old.versions.get(name), new.versions.get(name)
        if before and after and before != after:
            changes.insert(0, f"{name} {before} to {after}")
        elif before != after:
            changes.append(f"{name} {after} added" if after else f"{name} removed")
    more = f", and {len(changes) - _MOST_NAMED} more" if len(changes) > _MOST_NAMED else ""
    return ", ".join(changes[:_MOST_NAMED]) + more or _UNRECORDED
