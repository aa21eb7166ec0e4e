"""Turns an earlier bot's comments into history. Reading one twice changes nothing."""

import itertools
from collections import Counter
from collections.abc import Collection
from datetime import timedelta

from django.db import transaction

from benchmarks.errors import UsageError
from benchmarks.formats.detect import read_results
from benchmarks.formats.speed_stats import docs_links, has_speed_stats, label_removals
from dashboard.forges.github import payloads
from dashboard.forges.github.admission import describe
from dashboard.forges.github.repository import Repo, missing_is_fine
from dashboard.forges.github.thread import MARK
from dashboard.services.automerge.state import Reason, reason
from dashboard.services.results.history import NewPoint, put_points
from dashboard.services.uploads.storing import Origin, store_upload
from dashboard.storage.automerge.models import TimelineEntry
from dashboard.storage.projects.models import Project, PullRequest
from dashboard.storage.uploads.models import UploadedResult

# Under a page, so that each stretch is one request, and an edit meanwhile cannot shift a page.
_STRETCH = 90
_RESERVE = 0.2  # of the hourly limit, which the bot needs too
# What each is counted as, and its title.
_ENTRIES = {
    TimelineEntry.Kind.IMPORTED_DOCS: ("docs links", "Imported. Docs preview"),
    TimelineEntry.Kind.IMPORTED_REMOVAL: ("label removals", "Imported. Automerge: label removed"),
}


class CommentImporter:
    def __init__(
        self, project: Project, repo: Repo, authors: Collection[str], *, restart: bool
    ) -> None:
        self._project, self._repo = project, repo
        self._authors = {author.lower() for author in authors}
        self.cursor, _ = project.backfills.get_or_create(authors=" ".join(sorted(self._authors)))
        if restart:
            self.cursor.read_until = None
        self._seen: set[int] = set()
        self._pulls: dict[int, PullRequest | None] = {}
        self.counts: Counter[str] = Counter()
        self.problems: list[str] = []

    def read_stretch(self) -> bool:
        """Import a batch of comments, and return whether more may be left. Safe to retry."""
        since = self.cursor.read_until and self.cursor.read_until - timedelta(seconds=1)
        self._repo.client.keep_reserve(_RESERVE)
        unseen = (each for each in self._repo.comments_since(since) if each.id not in self._seen)
        stretch = list(itertools.islice(unseen, _STRETCH))
        for comment in stretch:
            self._read(comment)
            self._seen.add(comment.id)
            self.counts["comments"] += 1
            self.cursor.read_until = comment.updated_at
            self.cursor.save()
        return len(stretch) == _STRETCH

    def _read(self, comment: payloads.ListedComment) -> None:
        body, author = comment.body or "", comment.user.login if comment.user else ""
        if author.lower() not in self._authors or MARK in body:
            return
        links, jobs, has_stats = docs_links(body), label_removals(body), has_speed_stats(body)
        number = comment.issue_url.rpartition("/")[2]
        if not (links or jobs or has_stats) or not (pull := self._pull(int(number))):
            return
        with transaction.atomic():
            if links:
                PullRequest.objects.filter(pk=pull.pk).update(old_docs_url=links[-1])
                self._note(
                    pull, comment, TimelineEntry.Kind.IMPORTED_DOCS, reason(links[-1], links[-1])
                )
            for job in jobs:
                failed = reason(f"{job} failed", comment.html_url)
                self._note(pull, comment, TimelineEntry.Kind.IMPORTED_REMOVAL, failed)
            if has_stats:
                self._store_stats(pull, comment, author)

    def _note(
        self,
        pull: PullRequest,
        comment: payloads.IssueComment,
        kind: TimelineEntry.Kind,
        detail: Reason,
    ) -> None:
        (counted_as, title), entry = _ENTRIES[kind], {"at": comment.created_at, "kind": kind}
        if all(each.details != [detail] for each in pull.timeline.filter(**entry)):
            pull.timeline.create(title=title, details=[detail], **entry)
            self.counts[counted_as] += 1

    def _store_stats(self, pull: PullRequest, comment: payloads.IssueComment, author: str) -> None:
        name = f"comment {comment.id}"
        origin = Origin(author, name, pull_key=pull.key, comment=(comment.id, comment.created_at))
        try:
            upload, is_new = store_upload(
                self._project, read_results((comment.body or "").encode()), origin
            )
        except UsageError as problem:
            self.problems.append(f"{name} on {pull}: {problem}")
            return
        self.counts["speed stats"] += is_new
        self.problems += [f"{name} on {pull}: {note}" for note in upload.notes if is_new]

    def _pull(self, number: int) -> PullRequest | None:
        """The stored pull request with this number, or None if it is an issue."""
        if number not in self._pulls:
            self._repo.client.keep_reserve(_RESERVE)
            pull = None
            with missing_is_fine():
                pull = self._store_pull(self._repo.pull(number))
            self._pulls[number] = pull
        return self._pulls[number]

    def _store_pull(self, remote: payloads.PullDetails) -> PullRequest:
        """Store a pull request as dormant, unless it is stored already. Nothing is queued."""
        key, closed = str(remote.number), PullRequest.State.MERGED if remote.merged else "closed"
        new = PullRequest(
            project=self._project,
            key=key,
            ref=f"refs/pull/{key}/head",
            author=remote.user.login if remote.user else "",
            head=remote.head.sha,
            state=PullRequest.State.OPEN if remote.state == "open" else closed,
            pushed_at=remote.closed_at or remote.updated_at,
            closed_at=remote.closed_at,
            hold=PullRequest.Hold.DORMANT,
            may_run=False,
        )
        describe(new, remote)
        PullRequest.objects.bulk_create([new], ignore_conflicts=True)
        stored = self._project.pull_requests.filter(key=key)
        if remote.merged:
            stored.update(merge_commit=remote.merge_commit_sha or "")
        return stored.get()


def chart_merged(project: Project) -> tuple[int, int]:
    """Puts each merged pull request's last results, for each GPU, at its merge.

    Returns how many stand on the branch, and how many were merged elsewhere.
    """
    imported = project.uploads.filter(imported=True)
    merged = project.pull_requests.filter(key__in=imported.values("pull_key")).exclude(
        merge_commit=""
    )
    charted = elsewhere = 0
    for key, sha in merged.values_list("key", "merge_commit"):
        if not (commit := project.commits.filter(sha=sha).exclude(position=None).first()):
            elsewhere += 1
            continue
        results = UploadedResult.objects.filter(upload__in=imported.filter(pull_key=key))
        values = dict(results.order_by("upload__created_at", "pk").values_list("series", "value"))
        stored = {point.series_id: point for point in commit.point_set.filter(segment="")}
        put_points(
            [
                NewPoint(series, commit, "", value, imported=True)
                for series, value in values.items()
                if value
                and (not (old := stored.get(series)) or (old.imported and old.value != value))
            ]
        )
        charted += 1
    return charted, elsewhere
