"""Which comments a pull request gets: the one summary, alarms, and replies to commands."""

from dashboard.automerge.gate import Result
from dashboard.github.models import Tracked
from dashboard.github.postings import Thread
from dashboard.pages.pull_comment import write_alarm, write_blame, write_pull_comment
from dashboard.pages.pull_view import PullView
from dashboard.projects.models import PullRequest

_SUMMARY = "summary"
Hold = PullRequest.Hold


def publish_comments(thread: Thread, pull: PullRequest, tracked: Tracked, view: PullView) -> None:
    mode = pull.project.config.github.comment if pull.project.config.github else "off"
    is_open = pull.state == PullRequest.State.OPEN
    wanted = is_open and pull.hold != Hold.DORMANT and (mode == "always" or _has_news(view))
    first = not thread.has(_SUMMARY)
    if view.is_bad != tracked.alarmed and (view.is_bad or view.is_decided):
        # A new summary notifies people by itself.
        if view.is_bad and is_open and mode != "off" and not first:
            thread.put(f"alarm {tracked.alarms}", write_alarm(view))
        tracked.alarmed, tracked.alarms = view.is_bad, tracked.alarms + view.is_bad
        tracked.save(update_fields=["alarmed", "alarms"])
    if mode != "off" and (wanted or not first):
        thread.put(_SUMMARY, write_pull_comment(view).markdown, repost=is_open)
    for found in pull.bisections.all() if mode != "off" else []:
        thread.put(
            f"bisection {found.pk}", write_blame(found.said, view.site + found.get_absolute_url())
        )
    for command in (
        pull.project.commands.filter(number=int(pull.key)).exclude(reply="").order_by("pk")
    ):
        if mode != "off":
            thread.put(f"reply to {command.source}", command.reply)
        command.reply = ""
        command.save()


def _has_news(view: PullView) -> bool:
    blocks = view.gate.required and view.gate.result in (Result.FAILED, Result.NOT_MEASURED)
    faster = any(run.verdict == "faster" for run in view.runs)
    uploaded = bool(view.uploads and view.uploads.verdict in ("slower", "broken", "faster"))
    return view.is_bad or blocks or faster or uploaded or view.needs_approval
