"""Carries out `/paceline` commands: each once, audited and answered."""

import re
from collections.abc import Callable, Sequence

from django.db import transaction

from dashboard.forges.github import payloads
from dashboard.forges.github.command_text import HELP, PREFIX, find_commands
from dashboard.forges.github.repository import Repo
from dashboard.forges.github.thread import is_ours
from dashboard.reports.markdown_text import plain
from dashboard.services.actions import approve_head
from dashboard.services.automerge.accepting import accept, remember_change
from dashboard.services.automerge.state import reason
from dashboard.services.automerge.timeline import note
from dashboard.services.errors import Declined
from dashboard.services.queue import scheduling
from dashboard.services.queue.pulls import ask_for, docs_run
from dashboard.services.queue.verdicts import present_runs
from dashboard.storage.github.models import Command, PullRequestSync, RepositoryLink
from dashboard.storage.projects.models import PullRequest
from dashboard.storage.runs.models import UNFINISHED

_NO_ACCESS = "Commands need write access to this repository."


@transaction.atomic
def collect_commands(
    link: RepositoryLink, sync: PullRequestSync, comments: Sequence[payloads.IssueComment]
) -> None:
    """Store the commands in new comments. Each is read once, so that an edit starts nothing."""
    for comment in comments:
        user, is_new = comment.user, comment.id > sync.last_comment_id
        if not is_new or not user or user.type == "Bot" or is_ours(comment, link.connection.login):
            continue
        if comment.created_at >= link.since and (lines := find_commands(comment.body or "")):
            link.project.commands.get_or_create(
                number=int(sync.pull_request.key),
                source=f"comment {comment.id}",
                defaults={"author": user.login, "lines": lines},
            )
    sync.last_comment_id = max([sync.last_comment_id, *(each.id for each in comments)])
    sync.save(update_fields=["last_comment_id"])


def carry_out_commands(repo: Repo, pull: PullRequest) -> None:
    commands = pull.project.commands.filter(number=int(pull.key))
    for command in commands.filter(done=False).order_by("pk"):
        allowed = repo.can_write(command.author)
        if allowed and "accept" in " ".join(command.lines).lower():
            remember_change(pull)
        with transaction.atomic():
            answers = [
                _answer(pull, command, line) if allowed else _NO_ACCESS for line in command.lines
            ]
            for line, answer in zip(command.lines, answers, strict=True):
                note(pull, f"{PREFIX} {line}", [reason(answer.partition("\n")[0])], command.author)
            # Or a stranger could make the bot write without end.
            told_before = (
                not allowed and commands.filter(author=command.author, refused=True).exists()
            )
            if command.source.startswith("comment") and not told_before:
                texts = (
                    each if each == HELP else plain(each, 2000) for each in dict.fromkeys(answers)
                )
                command.reply = "\n\n".join(texts)
            command.done, command.refused = True, not allowed
            command.save()


def _answer(pull: PullRequest, command: Command, line: str) -> str:
    name, _, rest = line.partition(" ")
    if name.lower() in ("", "help"):
        return HELP
    if name.lower() not in _COMMANDS:
        return f"There is no command {name[:40]!r}; use {', '.join(_COMMANDS)} or help."
    if pull.state != PullRequest.State.OPEN:
        return f"The pull request is {pull.state}."
    try:
        with transaction.atomic():
            return _COMMANDS[name.lower()](pull, command.author, rest)
    except Declined as declined:
        return str(declined)


def _rerun(pull: PullRequest, author: str, rest: str) -> str:
    suite = rest.strip("`")
    docs = "" if suite else _retry_docs(pull)
    if pull.hold:
        return f"It is not measured: {pull.hold_reason}.{docs}"
    if not (suite or present_runs(pull) or pull.pairing.problem):
        return f"Name a suite: {', '.join(pull.measuring.config.suites)}.{docs}"
    if not ask_for(pull, suite or None):
        return f"{pull.head[:10]} is already being measured.{docs}"
    return f"Queued {suite or 'all suites'} for {pull.head[:10]}. It adds to the evidence.{docs}"


def _retry_docs(pull: PullRequest) -> str:
    run, project = docs_run(pull), pull.project
    if not run or run.unfinished or not (pull.may_run and project.config.docs.command):
        return ""
    if project.docs_builds.filter(commit=pull.head).exists():
        return ""
    scheduling.rerun(run, None)
    return " Its docs will be built again."


def _cancel(pull: PullRequest, author: str, rest: str) -> str:
    if not (runs := list(pull.runs.filter(state__in=UNFINISHED))):
        raise Declined("Nothing is queued or running.")
    scheduling.cancel(runs, f"{author} asked", by_hand=True)
    return f"Cancelled the measuring of {pull.head[:10]}."


def _approve(pull: PullRequest, author: str, rest: str) -> str:
    commit = _named_head(pull, rest.partition(" ")[0], "approve SHA")
    if commit != pull.head:
        raise Declined("Give the full SHA: a short one can be made to match another commit.")
    if pull.may_run:
        return f"{pull.head[:10]} may already run."
    approve_head(pull, author)
    return f"Approved {pull.head[:10]}. A later push needs a new approval."


def _accept(pull: PullRequest, author: str, rest: str) -> str:
    commit, _, why = rest.partition(" ")
    _named_head(pull, commit, "accept SHA REASON")
    if not why:
        raise Declined("Say why: accept SHA REASON.")
    return accept(pull, author, why)


def _named_head(pull: PullRequest, text: str, usage: str) -> str:
    commit = text.strip("`").lower()
    if not re.fullmatch(r"[0-9a-f]{7,64}", commit):
        raise Declined(f"Name the commit: {usage}.")
    if not pull.head.startswith(commit):
        raise Declined(
            f"{commit[:10]} is not the head of this pull request, which is {pull.head[:10]}."
        )
    return commit


_COMMANDS: dict[str, Callable[[PullRequest, str, str], str]] = {
    "rerun": _rerun,
    "run": _rerun,
    "cancel": _cancel,
    "approve": _approve,
    "accept": _accept,
}
