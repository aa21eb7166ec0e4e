"""Judges a pull request's uploads against those of its base, by the unpaired rule."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models import QuerySet
from pydantic import BaseModel

from benchmarks.config.plans import rules_for
from benchmarks.judging.counts import judge_levels
from benchmarks.records.verdict import Judgement, Verdict, rank_of
from benchmarks.words import listed
from dashboard.services.results.history import read_with_lead, segment_number
from dashboard.services.results.joins import roots_of
from dashboard.services.uploads.points import median
from dashboard.storage.projects.models import Project, PullRequest, Refresh
from dashboard.storage.results.models import Series
from dashboard.storage.sql import one_of, select
from dashboard.storage.uploads.models import UploadedResult, UploadVerdict, counts_in_history

_HISTORY = 100
_Key = tuple[int, str]  # series and segment
_Side = dict[_Key, list[UploadedResult]]


class UploadRow(BaseModel):
    """An UploadRow is one series' comparison. For a throughput, `slower` means that it fell."""

    series: int
    case: str
    metric: str
    unit: str
    framework: str
    device: str
    head: float | None
    base: float | None
    judgement: Judgement
    threshold: float
    muted: bool = False  # so it decides nothing


def rows_of(verdict: UploadVerdict, most: int) -> list[UploadRow]:
    return [UploadRow.model_validate(row) for row in verdict.rows[:most]]


def present_verdict(pull: PullRequest) -> UploadVerdict | None:
    return pull.project.upload_verdicts.filter(pull_key=pull.key, head=pull.head).first()


def follow_merge_base(pull: PullRequest) -> None:
    """Judge the uploads again if their base has changed, as when they preceded the pull request."""
    if (verdict := present_verdict(pull)) and verdict.base != _base(
        pull.project, pull.key, pull.head
    ):
        judge_uploads(pull.project, pull.key, pull.head)


def judge_open_uploads(project: Project) -> None:
    """Judge the open pull requests' uploads again, after a series or the rules have changed."""
    heads = project.upload_verdicts.values("head")
    for pull in project.pull_requests.filter(state=PullRequest.State.OPEN, head__in=heads):
        judge_uploads(project, pull.key, pull.head)
        Refresh.mark_on_commit(pull)


def judge_uploads_against(project: Project, bases: Collection[str]) -> None:
    query = "SELECT pull_key, head FROM uploads_uploadverdict WHERE project_id = %s AND base "
    for key, head in select(query + one_of(bases), project.pk, *bases):
        judge_uploads(project, key, head)
        Refresh.mark_on_commit(project.pull_requests.filter(key=key, head=head).first())


@transaction.atomic
def judge_uploads(project: Project, key: str, head: str) -> None:
    place = {"pull_key": key, "head": head}
    project.upload_verdicts.get_or_create(**place, defaults={"rows": []})
    verdict = project.upload_verdicts.select_for_update().get(**place)
    verdict.base = _base(project, key, head)
    own = UploadedResult.objects.filter(upload__project=project)
    heads = _grouped(own.filter(upload__pull_key=key, upload__void=None, sha=head))
    bases = _grouped(own.filter(counts_in_history(), sha=verdict.base)) if verdict.base else {}
    rows = _judge(project, heads, bases, verdict.base)
    rows.sort(
        key=lambda row: (row.muted, rank_of(row.judgement.verdict), -abs(row.judgement.change or 0))
    )
    verdict.rows = [row.model_dump(mode="json") for row in rows]
    verdict.verdict = rows[0].judgement.verdict if rows and not rows[0].muted else Verdict.SKIPPED
    verdict.save() if heads else verdict.delete()  # its uploads were voided


def _base(project: Project, key: str, head: str) -> str:
    uploads = project.uploads.filter(pull_key=key, head=head, void=None)
    named = uploads.exclude(base="").order_by("pk").last()
    pull = project.pull_requests.filter(key=key, head=head).first()
    return named.base if named else pull.base if pull else ""


def _grouped(results: QuerySet[UploadedResult]) -> _Side:
    grouped, rows = defaultdict(list), list(results.order_by("pk"))
    roots = roots_of({each.series_id for each in rows})
    for result in rows:
        grouped[roots[result.series_id], result.segment].append(result)
    return grouped


def _judge(project: Project, heads: _Side, bases: _Side, base: str) -> list[UploadRow]:
    config = project.measuring.config
    everything = project.series.select_related("testbed").in_bulk(
        {key[0] for key in [*heads, *bases]}
    )
    references = config.all_references
    testbeds = {everything[number].testbed_id for number, _ in heads}
    keys = [
        key
        for key in heads | bases
        if everything[key[0]].framework not in references
        and everything[key[0]].testbed_id in testbeds
    ]
    position = project.commits.filter(sha=base).values_list("position", flat=True).first()
    starts = {number: position + 1 for number, _ in keys} if position else {}
    histories = read_with_lead(starts, _HISTORY, position)
    elsewhere = defaultdict(set)
    for number, _ in bases:
        elsewhere[_benchmark(everything[number])].add(str(everything[number].testbed))
    rows = []
    for key in keys:
        series, ours, theirs = everything[key[0]], heads.get(key, []), bases.get(key, [])
        points = histories.get(key[0])
        history = (
            []
            if points is None
            else points["value"][points["segment"] == segment_number(key[1])].tolist()
        )
        rules, others = rules_for(config, series.case), elsewhere[_benchmark(series)]
        limits = rules.limits(series.metric, exact=series.exact)
        judgement = _without_comparison(ours, theirs, base, series, others) or judge_levels(
            _processes(theirs),
            _processes(ours),
            limits,
            len(keys),
            history,
            higher_is_better=series.higher_is_better,
            is_exact=series.exact,
            may_be_a_count=series.may_be_a_count,
        )
        rows.append(
            UploadRow(
                series=series.pk,
                device=str(series.testbed),
                head=_typical(ours),
                base=_typical(theirs),
                judgement=judgement,
                threshold=limits.threshold,
                muted=rules.muted,
                **{name: getattr(series, name) for name in ("case", "metric", "unit", "framework")},
            )
        )
    return rows


def _benchmark(series: Series) -> tuple[str, str, str, str]:
    return series.case, series.metric, series.unit, series.framework


def _without_comparison(
    head: Sequence[UploadedResult],
    base: Sequence[UploadedResult],
    sha: str,
    series: Series,
    machines: Collection[str],
) -> Judgement | None:
    """The verdict if a side lacks a value. `machines` are those that base has the benchmark of."""
    if not head:
        return Judgement(Verdict.INCONCLUSIVE, 0, reason="base has this result, and head does not")
    if head[-1].value is None:
        blame = "on base too: " if base and base[-1].value is None else ""
        return Judgement(Verdict.BROKEN, 0, reason=blame + head[-1].broken)
    if _typical(base) is not None:
        return None
    if base:
        reason = f"it is broken on base {sha[:10]}: {base[-1].broken}"
    elif others := sorted({*machines} - {str(series.testbed)}):
        reason = f"base {sha[:10]} ran on {listed(others)}, and head on {series.testbed}"
    elif machines:
        reason = f"base {sha[:10]} ran in another segment"
    else:
        reason = f"base {sha[:10]} has no such result; upload one"
    return Judgement(Verdict.INCONCLUSIVE, 0, reason=reason if sha else "the base is not known yet")


def _processes(results: Sequence[UploadedResult]) -> list[list[float]]:
    by_upload: dict[int, list[float]] = defaultdict(list)
    for result in results:
        if result.value is not None:
            by_upload[result.upload_id] += result.samples or [result.value]
    return list(by_upload.values())


def _typical(results: Sequence[UploadedResult]) -> float | None:
    values = [result.value for result in results if result.value is not None]
    return median(values) if values else None
