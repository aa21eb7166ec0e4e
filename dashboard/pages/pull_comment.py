"""The text of a pull request's comment, alarm and check, as pure functions of it."""

import shlex
from collections.abc import Iterator, Sequence

from benchmarks.judging.verdict import Verdict
from benchmarks.reports import figures
from dashboard.automerge.gate import Result
from dashboard.automerge.state import Phase, Reason
from dashboard.pages.comment import Comment, classic_block, fit, run_parts
from dashboard.pages.headline import headline
from dashboard.pages.markdown_text import fenced, plain
from dashboard.pages.pull_view import PullView
from dashboard.pages.run_view import RunView
from dashboard.runs.outlook import Outlook

_MOST_REASONS = 8
_WORST_FIRST = [
    "broken",
    "slower",
    "not measured",
    "cancelled",
    "inconclusive",
    "running",
    "queued",
]


def write_pull_comment(
    pull: PullView, *, for_check: bool = False, commands: bool = True
) -> Comment:
    """A check leaves out what changes often, or is no part of the gate."""
    runs = _worst_first(pull.runs)

    def write(most_rows: int) -> Comment:
        parts = list(_hold(pull))
        for run in runs:
            own = run_parts(
                run, pull.site, most_rows, name_pool=len(runs) > 1, accepted=_is_accepted(pull, run)
            )
            if run.pool in pull.outlooks and not for_check:
                own.insert(1, _queue(pull.outlooks[run.pool]))
            parts += own
        parts += _gate(pull, commands=commands)
        parts += [] if for_check else [*_docs(pull), *_automerge(pull)]
        return Comment("\n\n".join([*parts, *_reproduce(pull)]), classic_block(runs, most_rows))

    return fit(write, max((len(run.rows) for run in runs), default=0))


def write_alarm(pull: PullView) -> str:
    assert pull.worst
    _, outcome = pull.worst
    what = f"{outcome.case.id}: {figures.verdict(outcome)}, {figures.gist(outcome)}"
    return f"❌ `{pull.head[:10]}` needs a look. {plain(what)}. [Details]({pull.url})"


def check_title(pull: PullView) -> str:
    gate = pull.gate
    if gate.result in (Result.NOT_MEASURED, Result.SKIPPED):
        return f"Not measured: {gate.why}"
    if gate.result is Result.PENDING:
        return "Measuring"
    if gate.result is Result.PASSED and gate.waivers:
        return f"Accepted by {gate.waivers[-1].actor}"
    return headline(_worst_first(pull.runs)[0]).title


def _worst_first(runs: Sequence[RunView]) -> list[RunView]:
    def rank(run: RunView) -> int:
        status = headline(run).status
        return _WORST_FIRST.index(status) if status in _WORST_FIRST else len(_WORST_FIRST)

    return sorted(runs, key=rank)


def _is_accepted(pull: PullView, run: RunView) -> bool:
    lifted = pull.gate.result is Result.PASSED and bool(pull.gate.waivers)
    return lifted and run.verdict not in (Verdict.UNCHANGED, Verdict.FASTER)


def _hold(pull: PullView) -> Iterator[str]:
    if pull.hold:
        yield "### Not measured"
        yield f"`{pull.head[:10]}` is not measured: {pull.hold}."
    if pull.needs_approval:
        yield "To vouch for this commit of a fork, a maintainer reads it and comments:"
        yield fenced(f"/paceline approve {pull.head}")


def _queue(outlook: Outlook) -> str:
    place = f"Position {outlook.position} in the queue" if outlook.position else "Running"
    if outlook.minutes is None:
        return f"{place}, but the pool has no live worker."
    return f"{place}; expected within about {outlook.minutes} minutes."


def _gate(pull: PullView, *, commands: bool) -> Iterator[str]:
    gate = pull.gate
    for waiver in gate.waivers[-3:]:
        yield plain(f"Accepted by {waiver.actor}: {waiver.reason}")
    if not gate.required and gate.result is not Result.FAILED:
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
    older = f"The preview is of `{docs.older_commit[:10]}`. " if docs.older_commit else ""
    problem = plain(f"This commit has no docs: {docs.problem}.") if docs.problem else ""
    if older or problem:
        yield (older + problem).strip()


def _automerge(pull: PullView) -> Iterator[str]:
    if pull.phase != Phase.OFF:
        why = f" ({_list(pull.reasons)})" if pull.reasons else ""
        yield f"**Automerge:** {pull.phase}{why} · [timeline]({pull.url}#automerge)"
    if pull.retried_jobs:
        yield f"Passed on a retry: {_list(pull.retried_jobs)}"


def _list(reasons: Sequence[Reason]) -> str:
    more = f"; and {len(reasons) - _MOST_REASONS} more" if len(reasons) > _MOST_REASONS else ""
    return "; ".join(plain(each["text"], 200) for each in reasons[:_MOST_REASONS]) + more


def _reproduce(pull: PullView) -> Iterator[str]:
    if not pull.worst:
        return
    run, outcome = pull.worst
    lines, config = [shlex.join(["git", "fetch", "origin", pull.ref])], f"{pull.project}.toml"
    if pull.shares_configuration:
        config, archive = f".paceline/{config}", f"{pull.site}{run.url}configuration.tar"
        lines.append(f"mkdir -p .paceline && curl -fsS {archive} | tar -xC .paceline")
        yield "To reproduce it in a clone:"
    else:
        yield "To reproduce it in a clone, with the project's file from its maintainers:"
    compare = ["paceline", "compare", "--config", config, "--pool", run.pool]
    compare += ["--base", run.base[:12], "--head", run.head[:12]]
    if outcome.verdict not in (Verdict.UNCHANGED, Verdict.SKIPPED):
        compare += ["--case", outcome.case.id]
    yield fenced("\n".join([*lines, shlex.join(compare)]))
