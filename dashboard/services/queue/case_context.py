"""Tells each case what its verdict depends on besides its samples."""

from django.db import transaction
from django.db.models import Q

from benchmarks.config.plans import Inherited, SuitePlan
from benchmarks.config.schema import DEFAULT_SUITES
from benchmarks.judging.outcome import Outcome
from benchmarks.records.verdict import Verdict
from dashboard.services.queue.verdicts import present_runs, restate
from dashboard.services.results.standing import evidence_of
from dashboard.services.results.store import judge_again
from dashboard.storage.projects.models import PullRequest
from dashboard.storage.results.models import Point
from dashboard.storage.runs.models import Run

_COMPARED = (Verdict.SLOWER, Verdict.FASTER, Verdict.UNCHANGED, Verdict.INCONCLUSIVE)


def with_context(plan: SuitePlan, run: Run, testbed: int) -> SuitePlan:
    configuration, established = run.configuration, _established(plan, run)
    for case in plan.cases:
        case.trial = configuration.trials.get(plan.name, "")
        case.is_replaced = plan.name in configuration.replaced
        case.is_established = case.id in established
    return _with_inherited(plan, run, testbed)


def follow_inherited(pull: PullRequest) -> None:
    """Judge a pull request again, if what is known of the commits before it has changed."""
    for number in [run.pk for run in present_runs(pull)] if pull.pairing.inherits_code else []:
        with transaction.atomic():
            run, has_changed = Run.locked(number), False
            for job in (job for job in evidence_of(run).jobs if job.planned):
                if (plan := _with_inherited(job.plan, run, job.testbed_id or 0)) != job.plan:
                    job.planned, has_changed = plan.model_dump(mode="json"), True
                    job.save(update_fields=["planned"])
                    judge_again(job)
            if has_changed:
                restate(run)


def _established(plan: SuitePlan, run: Run) -> set[str]:
    """The cases that base should be able to run: the default ones, and those that ran before it."""
    cases = [case.id for case in plan.cases]
    if plan.name in DEFAULT_SUITES and plan.kind != "file":
        return set(cases)
    base = run.project.commits.filter(sha=run.base).first()
    earlier = (
        Q(commit__position__lte=base.place) | Q(commit__depth__lte=base.place) if base else Q()
    )
    ours = run.project.series.filter(case__in=cases, framework=run.config.subject.label)
    return {each.case for each in ours if Point.objects.filter(earlier, series=each).exists()}


def _with_inherited(plan: SuitePlan, run: Run, testbed: int) -> SuitePlan:
    if run.kind != Run.Kind.PULL_REQUEST or not run.pairing.inherits_code:
        return plan
    measured = _measured_between(run, testbed)
    for case in plan.cases:
        parts = [each[case.id] for each in measured or [] if _is_clean(each.get(case.id))]
        case.inherited = Inherited(commits=len(run.pairing.between))
        if measured is not None and len(parts) == len(measured):
            case.inherited.changes = [each.judgements for each in parts if not each.same_code]
    return plan


def _is_clean(outcome: Outcome | None) -> bool:
    if outcome is None or outcome.different_work or outcome.unattributed:
        return False
    return outcome.verdict in _COMPARED and not outcome.lacks_evidence


def _measured_between(run: Run, testbed: int) -> list[dict[str, Outcome]] | None:
    """The outcomes of the pull requests that brought the commits in between. None if any lacks."""
    between, found = run.pairing.between, []
    shas, place = [*(each.sha for each in between), run.base], 0
    runs = run.project.runs.filter(kind=Run.Kind.PULL_REQUEST, pool=run.pool).order_by("-pk")
    while place < len(between):
        commit, place = between[place], place + 1
        if not commit.changes_code:
            continue
        merged = run.project.pull_requests.filter(merge_commit=commit.sha).first()
        if not (other := runs.filter(head=merged.head if merged else commit.sha).first()):
            return None
        if not merged:  # a parent in a stack, whose run covers all its commits
            if other.pairing.fork_point not in shas[place:]:
                return None
            place = shas.index(other.pairing.fork_point)
        evidence = evidence_of(other)
        found.append(
            {
                case: each.outcome
                for case, each in evidence.standing.by_case.items()
                if each.is_final and evidence.results[each].job.testbed_id == testbed
            }
        )
    return found
