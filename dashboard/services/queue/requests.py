"""Writes a claimed job down for its worker."""

import re

from django.conf import settings

from benchmarks.config.catalogue import CATALOGUE
from benchmarks.config.schema import Subject
from benchmarks.messages import DocsRequest, JobRequest, MeasureRequest
from benchmarks.records import evidence
from benchmarks.records.budget import Budget
from dashboard.services.results.reach import traces_all
from dashboard.services.results.store import failed_builds, family_size, has_base, known_evidence
from dashboard.storage.previews.models import DocsBuild
from dashboard.storage.runs.models import Build, Job, Run, State

_NEWER_CONTEXT = re.compile(r"(context|ctx)\.(record|check|check_parameters)\(")
_WHEN_SAME_CODE: dict[str, evidence.WhenSameCode] = {
    Run.Kind.PULL_REQUEST: "stop",
    Run.Kind.BRANCH: "measure head",  # its history needs a point
}


def needs_present_worker(run: Run, suite: str = "") -> bool:
    """Whether a worker of the first release would build this run wrongly, or fail on this suite."""
    config = run.config
    if any(each.vision for each in (config.subject, *config.all_references.values())):
        return True
    if own := config.suites.get(suite):
        source = run.configuration.suite_files.get(own.file or "", "")
        if (
            own.kind(suite) in CATALOGUE
            or _NEWER_CONTEXT.search(source)
            or "." in (own.model or "")
        ):
            return True
    if run.config.builds.artifact and not run.pairing.from_source:
        return True
    return bool(run.pairing.merged_into) or run.config.builds.submodules is True


def _subject(run: Run) -> Subject:
    if run.pairing.from_source:
        return run.config.subject.model_copy(
            update={"fetch": None, "build": run.config.builds.fallback}
        )
    return run.config.subject


def _common_fields(run: Run, job: Job) -> JobRequest:
    config, pull, from_source = run.config, run.pull_request, run.pairing.from_source
    owner = f"pull request {run.pull_request_id}" if pull else f"commit {run.head}"
    head_scope = None if run.trusted else owner
    commits = [] if from_source else [run.head, run.base]
    builds = list(Build.objects.filter(project=run.project_id, commit__in=commits))
    artifacts = {each.commit: each.artifact_id for each in builds if each.artifact_id}
    branch = run.branch or (pull.target if pull else "") or config.default_branch
    return JobRequest(
        job=job.pk,
        lease=job.lease,
        lease_seconds=settings.PACELINE_LEASE_SECONDS,
        project=config.name,
        repository=config.repository,
        refs=[f"refs/heads/{branch}", *([pull.ref] if pull else [])],
        pull_request=pull.key if pull else "",
        head=run.head,
        base=run.base or None,
        head_scope="calibration" if run.kind == Run.Kind.CALIBRATION else head_scope,
        subject=_subject(run),
        trusted=run.trusted,
        environment=config.pools[run.pool].environment,
        mounts=config.pools[run.pool].mounts,
        artifacts=artifacts if config.builds.artifact and not from_source else None,
        trial_merges={each.commit: each.trial_merge for each in builds if each.trial_merge},
        submodules=config.checks_out_submodules
        or (from_source and config.builds.submodules is None),
        submodule_urls=config.builds.submodule_urls,
        trusted_commit="" if run.trusted else run.pairing.trusted_base or run.base,
        base_scope=owner if run.pairing.trusted_base else None,
    )


def docs_request(run: Run, job: Job) -> DocsRequest:
    request = DocsRequest(**dict(_common_fields(run, job)), command=run.config.docs.command or "")
    if DocsBuild.objects.filter(project=run.project_id, commit=run.base).exists():
        request.base = None
    return request


def measure_request(run: Run, job: Job, budget: Budget) -> MeasureRequest:
    config, calibrating = run.config, run.kind == Run.Kind.CALIBRATION
    explained = job.results.filter(explained__isnull=False).values_list("case", flat=True)
    asked_before = run.jobs.filter(suite=job.suite, pk__lt=job.pk, state=State.DONE)
    is_rerun = run.is_rerun or asked_before.exists()
    common = _common_fields(run, job)
    common.base = run.base if has_base(job) else None
    reference = config.all_references.get(run.reference) or config.reference
    return MeasureRequest(
        **dict(common),
        separate_builds=calibrating,
        reference=None if calibrating or run.only_case else reference,
        references=list(config.all_references.values()),
        plan=job.plan,
        family=family_size(job),
        budget=budget,
        timeout_seconds=config.timeout_seconds,
        known=known_evidence(job),
        failed_builds=[
            f for f in failed_builds(run) if common.base or f.side is not evidence.Side.BASE
        ],
        explained=[run.only_case] if run.only_case else list(explained),
        changed=run.change.files if run.change else [],
        traces_all=traces_all(run),
        rerun=is_rerun and not job.launches.exists(),
        when_same_code="measure" if is_rerun else _WHEN_SAME_CODE.get(run.kind, "measure"),
    )
