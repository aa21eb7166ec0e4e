"""Which comments a pull request gets: the one summary, alarms, and replies to commands."""

from dashboard.forges.github.thread import Thread
from dashboard.reports.pull_comment import write_alarm, write_blame, write_pull_comment
from dashboard.reports.pull_view import PullView
from dashboard.services.automerge.gate import GateResult
from dashboard.storage.github.models import PullRequestSync
from dashboard.storage.projects.models import PullRequest

_SUMMARY = "summary"
Hold = PullRequest.Hold


def publish_comments(
    thread: Thread, pull: PullRequest, sync: PullRequestSync, view: PullView
) -> None:
    mode = pull.project.config.github.comment if pull.project.config.github else "off"
    is_open = pull.state == PullRequest.State.OPEN
    wanted = is_open and pull.hold != Hold.DORMANT and (mode == "always" or _has_news(view))
    first = not thread.has(_SUMMARY)
    if view.is_bad != sync.alarmed and (view.is_bad or view.is_decided):
        # A new summary notifies people by itself.
        if view.is_bad and is_open and mode != "off" and not first:
            thread.put(f"alarm {sync.alarms}", write_alarm(view))
        sync.alarmed, sync.alarms = view.is_bad, sync.alarms + view.is_bad
        sync.save(update_fields=["alarmed", "alarms"])
    if mode != "off" and (wanted or not first):
        thread.put(_SUMMARY, write_pull_comment(view).markdown, repost=is_open)
    for found in pull.bisections.all() if mode != "off" else []:
        thread.put(
            f"bisection {found.pk}",
            write_blame(
                found.summary, view.site + found.get_absolute_url(), stands=bool(found.culprit)
            ),
        )
    for command in (
        pull.project.commands.filter(number=int(pull.key)).exclude(reply="").order_by("pk")
    ):
        if mode != "off":
            thread.put(f"reply to {command.source}", command.reply)
        command.reply = ""
        command.save()


def _has_news(view: PullView) -> bool:
    blocks = view.gate.required and view.gate.result in (GateResult.FAILED, GateResult.NOT_MEASURED)
    faster = any(run.verdict == "faster" for run in view.runs)
    uploaded = bool(view.uploads and view.uploads.verdict in ("slower", "broken", "faster"))
    return view.is_bad or blocks or faster or uploaded or view.needs_approval
