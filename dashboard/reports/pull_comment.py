"""The text of a pull request's comment, alarm and check, as pure functions of it."""

from collections.abc import Iterator, Sequence

from benchmarks.records.verdict import Verdict
from benchmarks.reports import figures
from dashboard.reports.comment import SIGNS, Comment, classic_block, fit, run_parts
from dashboard.reports.headline import headline
from dashboard.reports.markdown_text import fenced, plain, table
from dashboard.reports.pull_view import PullView
from dashboard.reports.reproducing import reproducing_command
from dashboard.reports.run_view import RunView
from dashboard.services.automerge.gate import Gate, GateResult
from dashboard.services.automerge.state import MergePhase, Reason
from dashboard.services.queue.estimates import describe_wait
from dashboard.services.uploads.judging import UploadRow

_MOST_REASONS = 8
_MOST_UPLOADED = 15


def write_pull_comment(
    pull: PullView, *, for_check: bool = False, commands: bool = True
) -> Comment:
    """A pull request's comment. `for_check` omits what changes often or is outside the gate."""
    runs = pull.runs

    def write(most_rows: int) -> Comment:
        parts = list(_hold(pull))
        for run in runs:
            own = run_parts(
                run,
                pull.site,
                most_rows,
                name_pool=len(runs) > 1,
                accepted=is_accepted(pull.gate, run),
            )
            if run.pool in pull.estimates and not for_check:
                own.insert(1, describe_wait(pull.estimates[run.pool]))
            parts += own
        parts += [] if for_check else _uploads(pull, most_rows)
        parts += _gate(pull, commands=commands)
        parts += [] if for_check else [*_docs(pull), *_automerge(pull)]
        return Comment("\n\n".join([*parts, *_reproduce(pull)]), classic_block(runs, most_rows))

    return fit(write, max([_MOST_UPLOADED, *(len(run.rows) for run in runs)]))


def write_alarm(pull: PullView) -> str:
    assert pull.worst
    _, outcome = pull.worst
    what = f"{outcome.case.id}: {figures.verdict(outcome)}, {figures.gist(outcome)}"
    return f"❌ `{pull.head[:10]}` needs a look. {plain(what)}. [Details]({pull.url})"


def write_blame(message: str, url: str, *, stands: bool) -> str:
    if not stands:
        return f"A bisection ended here, but its samples were voided since. [Details]({url})"
    return f"❌ A bisection ended at this pull request. {plain(message)} [Details]({url})"


def check_title(pull: PullView) -> str:
    gate = pull.gate
    if gate.result in (GateResult.NOT_MEASURED, GateResult.SKIPPED):
        return f"Not measured: {gate.why}"
    if gate.result is GateResult.PENDING:
        return "Measuring"
    if gate.result is GateResult.PASSED and gate.waivers:
        return f"Accepted by {gate.waivers[-1].actor}"
    return headline(pull.runs[0]).title


def is_accepted(gate: Gate, run: RunView) -> bool:
    lifted = gate.result is GateResult.PASSED and bool(gate.waivers)
    return lifted and run.verdict not in (Verdict.UNCHANGED, Verdict.FASTER)


def _hold(pull: PullView) -> Iterator[str]:
    if pull.hold:
        yield "### Not measured"
        yield f"`{pull.head[:10]}` is not measured: {pull.hold}."
    if pull.needs_approval:
        yield "To vouch for this commit of a fork, a maintainer reads it and comments:"
        yield fenced(f"/paceline approve {pull.head}")


def _gate(pull: PullView, *, commands: bool) -> Iterator[str]:
    gate = pull.gate
    for waiver in gate.waivers[-3:]:
        yield plain(f"Accepted by {waiver.actor}: {waiver.reason}")
    if not gate.required and gate.result is not GateResult.FAILED:
        return
    line = f"**Speed gate ({'required' if gate.required else 'advisory'}):** {gate.result}"
    if gate.objections:
        line += f", as {plain(gate.why)}."
        acceptable = all(each.ceiling is not None for each in gate.objections)
        if commands and acceptable and not pull.needs_approval:
            line += f" If that is meant: `/paceline accept {pull.head[:10]} REASON`."
    yield line


def _docs(pull: PullView) -> Iterator[str]:
    docs = pull.docs
    if docs.url:
        yield f"View latest API docs preview at: {docs.url}"
    if docs.changed:
        links = ", ".join(f"[{plain(path, 100)}]({url})" for path, url in docs.changed)
        more = f", and {docs.more_changed} more" if docs.more_changed else ""
        yield f"Pages that differ from base: {links}{more}"
    if docs.deleted:
        more = f", and {docs.more_deleted} more" if docs.more_deleted else ""
        yield f"Pages that were deleted: {', '.join(plain(p, 100) for p in docs.deleted)}{more}"
    older = f"The preview is of `{docs.older_commit[:10]}`. " if docs.older_commit else ""
    problem = plain(f"This commit has no docs: {docs.problem}.") if docs.problem else ""
    if older or problem:
        yield (older + problem).strip()


def _automerge(pull: PullView) -> Iterator[str]:
    if pull.phase != MergePhase.OFF:
        why = f" ({_list(pull.reasons)})" if pull.reasons else ""
        yield f"**Automerge:** {pull.phase}{why} · [timeline]({pull.url}#automerge)"
    if pull.retried_jobs:
        yield f"Passed on a retry: {_list(pull.retried_jobs)}"


def _list(reasons: Sequence[Reason]) -> str:
    more = f"; and {len(reasons) - _MOST_REASONS} more" if len(reasons) > _MOST_REASONS else ""
    return "; ".join(plain(each["text"], 200) for each in reasons[:_MOST_REASONS]) + more


def _reproduce(pull: PullView) -> Iterator[str]:
    if pull.worst and (url := pull.reproduce.get(pull.worst[0].pool)):
        yield "To reproduce it on your machine:"
        yield fenced(reproducing_command(url, pull.worst[1]))


def _uploads(pull: PullView, most_rows: int) -> Iterator[str]:
    if not (uploads := pull.uploads):
        return
    yield f"### {SIGNS.get(uploads.verdict, '⚠️')} Uploaded results: {uploads.summary}"
    against = f" against `{uploads.base[:10]}`" if uploads.base else ""
    yield f"`{pull.head[:10]}`{against}, not measured in turns · [details]({pull.url}#uploads)"
    if rows := uploads.rows[: min(most_rows, _MOST_UPLOADED)]:
        headings = ["Case", "Framework", "Device", "Verdict", "Remark", "Change", "Head", "Base"]
        yield table(headings, map(_uploaded_cells, rows), text_columns=5)
    if uploads.count > len(rows):
        yield f"{uploads.count - len(rows)} more are on the page."


def _uploaded_cells(row: UploadRow) -> list[str]:
    return [
        plain(row.case if row.metric == "time" else f"{row.case} ({row.metric})"),
        plain(row.framework),
        plain(row.device),
        figures.metric_verdict(row.judgement.verdict, row.unit) + " (muted)" * row.muted,
        plain(row.judgement.reason, 150),
        figures.change(row.judgement),
        *(plain(figures.quantity(value, row.unit)) for value in (row.head, row.base)),
    ]
