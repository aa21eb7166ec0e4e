"""Makes a comment exist once, with a given text, whatever happens to the requests."""

import contextlib
from collections.abc import Sequence
from datetime import timedelta

from django.utils import timezone

from dashboard.github import payloads
from dashboard.github.client import RateLimited, Refused, Unavailable
from dashboard.github.models import Posting
from dashboard.github.repository import Repo, missing_is_fine
from dashboard.projects.models import PullRequest

# A request that got no answer may still be carried out for this long.
UNANSWERED_WAIT = timedelta(seconds=60)
MARK = "<!-- paceline"


def is_ours(comment: payloads.Comment, login: str) -> bool:
    """With a token, the login may also be a person's."""
    return bool(comment.user and comment.user.login == login and MARK in (comment.body or ""))


class Thread:
    """A pull request's comments, as read at the start of its refresh."""

    def __init__(self, repo: Repo, pull: PullRequest, comments: Sequence[payloads.Comment]) -> None:
        self._repo, self._pull = repo, pull
        self._own = [each for each in comments if each.user and each.user.login == repo.login]
        self._newest_id = max((each.id for each in comments), default=0)

    def has(self, key: str) -> bool:
        return self._pull.postings.filter(key=key).exists()

    def put(self, key: str, text: str, *, marked: bool = True, repost: bool = False) -> None:
        """A comment that a person deleted stays so, unless `repost`."""
        mark = f"{MARK} {self._pull.project.name} {key} -->" if marked else ""
        body = f"{text.strip()}\n\n{mark}".strip()
        posting, _ = self._pull.postings.get_or_create(key=key)
        if found := self._find(posting, mark):
            self._remember(posting, found[0].id)
            for extra in found[1:]:
                with missing_is_fine():
                    self._repo.write("DELETE", f"/issues/comments/{extra.id}")
            if (found[0].body or "").strip() != body:
                self._repo.write("PATCH", f"/issues/comments/{found[0].id}", {"body": body})
        elif posting.comment_id is None or (repost and self._is_lost(posting.comment_id)):
            self._create(posting, body)

    def _find(self, posting: Posting, mark: str) -> list[payloads.Comment]:
        if mark:
            return [each for each in self._own if (each.body or "").rstrip().endswith(mark)]
        if posting.comment_id is not None:
            return [each for each in self._own if each.id == posting.comment_id]
        taken = set(self._pull.postings.values_list("comment_id", flat=True))
        sent = [each for each in self._own if posting.sent_at and each.body == posting.sent_body]
        fresh = [each for each in sent if each.id > posting.sent_after_id and each.id not in taken]
        return fresh[:1]

    def _is_lost(self, comment_id: int) -> bool:
        """Asked by id, since a list may lag behind a new comment."""
        path = f"/issues/comments/{comment_id}"
        with missing_is_fine():
            author = self._repo.read(payloads.Comment, path).user
            if author and author.login == self._repo.login:
                return False
            # It was posted under earlier credentials, and would show an old verdict for good.
            with contextlib.suppress(Refused):
                self._repo.write("DELETE", path)
        return True

    def _create(self, posting: Posting, body: str) -> None:
        now = timezone.now()
        if (
            posting.comment_id is None
            and posting.sent_at
            and now - posting.sent_at < UNANSWERED_WAIT
        ):
            raise Unavailable("waiting to see whether an unanswered comment arrives")
        posting.comment_id, posting.sent_body, posting.sent_at = None, body, now
        posting.sent_after_id = self._newest_id
        posting.save()
        try:
            made = self._repo.write("POST", f"/issues/{self._pull.key}/comments", {"body": body})
        except (Refused, RateLimited):
            posting.sent_at = None
            posting.save()
            raise
        self._remember(posting, made["id"])

    def _remember(self, posting: Posting, comment_id: int) -> None:
        if posting.comment_id != comment_id:
            posting.comment_id, posting.sent_body = comment_id, ""
            posting.save()
