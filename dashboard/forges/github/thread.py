"""Posts and edits the bot's comments idempotently, even when requests fail."""

import contextlib
from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from dashboard.forges.github import payloads
from dashboard.forges.github.client import GitHubRefused, RateLimited, Unavailable
from dashboard.forges.github.repository import Repo, missing_is_fine
from dashboard.storage.github.models import PostedComment
from dashboard.storage.projects.models import PullRequest

# A request that got no answer may still be carried out for this long.
UNANSWERED_WAIT = timedelta(seconds=60)
MARK = "<!-- paceline"


def is_ours(comment: payloads.IssueComment, login: str) -> bool:
    """Whether the bot wrote a comment. It needs the marker, as a token's login may be a person."""
    return bool(comment.user and comment.user.login == login and MARK in (comment.body or ""))


class Thread:
    """A pull request's comments, as read at the start of its refresh."""

    def __init__(
        self, repo: Repo, pull: PullRequest, comments: Sequence[payloads.IssueComment]
    ) -> None:
        self._repo, self._pull = repo, pull
        self._own = [each for each in comments if each.user and each.user.login == repo.login]
        self._newest_id = max((each.id for each in comments), default=0)

    def has(self, key: str) -> bool:
        return self._pull.posted_comments.filter(key=key).exists()

    def put(self, key: str, text: str, *, marked: bool = True, repost: bool = False) -> None:
        """Create or edit the comment for `key`. A deleted one comes back only with `repost`."""
        mark = f"{MARK} {self._pull.project.name} {key} -->" if marked else ""
        body = f"{text.strip()}\n\n{mark}".strip()
        posted, _ = self._pull.posted_comments.get_or_create(key=key)
        if found := self._find(posted, mark):
            self._remember(posted, found[0].id)
            for extra in found[1:]:
                with missing_is_fine():
                    self._repo.write("DELETE", f"/issues/comments/{extra.id}")
            if (found[0].body or "").strip() != body:
                self._repo.write("PATCH", f"/issues/comments/{found[0].id}", {"body": body})
        elif posted.comment_id is None or (repost and self._is_lost(posted.comment_id)):
            self._create(posted, body)

    def _find(self, posted: PostedComment, mark: str) -> list[payloads.IssueComment]:
        if marked := [c for c in self._own if mark and (c.body or "").rstrip().endswith(mark)]:
            return marked
        if (
            mark or posted.comment_id is not None
        ):  # its mark has the project's name, which can change
            return [each for each in self._own if each.id == posted.comment_id]
        taken = set(self._pull.posted_comments.values_list("comment_id", flat=True))
        sent = [each for each in self._own if posted.sent_at and each.body == posted.sent_body]
        fresh = [each for each in sent if each.id > posted.sent_after_id and each.id not in taken]
        return fresh[:1]

    def _is_lost(self, comment_id: int) -> bool:
        """Whether a comment is gone or not ours. Asked by id, as the list may lag behind."""
        path = f"/issues/comments/{comment_id}"
        with missing_is_fine():
            author = self._repo.read(payloads.IssueComment, path).user
            if author and author.login == self._repo.login:
                return False
            # It was posted under earlier credentials, and would show an old verdict for good.
            with contextlib.suppress(GitHubRefused):
                self._repo.write("DELETE", path)
        return True

    def _create(self, posted: PostedComment, body: str) -> None:
        now = timezone.now()
        if posted.comment_id is None and posted.sent_at and now - posted.sent_at < UNANSWERED_WAIT:
            raise Unavailable("waiting to see whether an unanswered comment arrives")
        posted.comment_id, posted.sent_body, posted.sent_at = None, body, now
        posted.sent_after_id = self._newest_id
        posted.save()
        try:
            made = self._repo.write("POST", f"/issues/{self._pull.key}/comments", {"body": body})
        except (GitHubRefused, RateLimited):
            posted.sent_at = None
            posted.save()
            raise
        self._remember(posted, made["id"])

    def _remember(self, posted: PostedComment, comment_id: int) -> None:
        if posted.comment_id != comment_id:
            posted.comment_id, posted.sent_body = comment_id, ""
            posted.save()
