"""What the fake GitHub knows, and what people and CI do on it. Its git repository is real."""

import itertools
import uuid
from dataclasses import dataclass, field
from datetime import UTC, datetime

APP_ID, INSTALLATION_ID, REPOSITORY_ID, ACTIONS_ID = 77, 88, 99, 15368
APP_LOGIN = "paceline[bot]"
_IN_EVENTS = ("head_sha", "name", "app", "status", "conclusion", "html_url")


def clock():
    """A simulation replaces it."""
    return datetime.now(UTC)


def now():
    return clock().isoformat()


def user(login):
    return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}


@dataclass
class Pull:
    number: int
    author: str
    fork: bool
    head: str = ""
    target: str = "main"
    title: str = "A change"
    state: str = "open"
    draft: bool = False
    merged: str = ""  # the SHA
    merge_commit: str = ""
    trial_merge: str = ""
    branch: str = ""  # if it is set, the repository has that branch
    mergeable: bool | None = True
    fork_deleted: bool = False
    updated_at: str = field(default_factory=now)
    labels: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    events: list = field(default_factory=list)
    reviews: list = field(default_factory=list)


class World:
    def __init__(self, repo):
        self.repo, self.name, self.old_names, self.private = repo, "acme/ember", set(), False
        self.writers = {"maintainer", "reviewer", "robot"}
        self.pulls, self.check_runs, self.statuses = {}, [], []
        self.workflow_runs, self.artifacts, self.signed = [], [], {}
        self.outbox = []  # webhooks not yet delivered: (delivery, kind, payload)
        self.posted = []  # every comment, even if deleted since: (number, login, first text)
        self.ids = itertools.count(1000)

    def emit(self, kind, action, sender, **fields):
        repository = {"id": REPOSITORY_ID, "full_name": self.name, "private": self.private}
        payload = {"action": action, "sender": user(sender), "repository": repository, **fields}
        self.outbox.append((str(uuid.uuid4()), kind, payload))

    def change(self, pull, action, sender="maintainer", payload=None, **fields):
        vars(pull).update(fields, updated_at=now())
        short = {"number": pull.number, "updated_at": pull.updated_at}
        self.emit("pull_request", action, sender, pull_request=short, **(payload or {}))

    def open(self, number, files=None, author="maintainer", fork=False, start=None, **fields):
        pull = self.pulls[number] = Pull(number, author, fork, **fields)
        files = files or {f"change{number}.py": "one\n"}
        pull.head = self.repo.propose(
            f"refs/pull/{number}/head", pull.title, files, start or pull.target
        )
        if pull.branch:
            self.repo.git("update-ref", f"refs/heads/{pull.branch}", pull.head)
        self.change(pull, "opened", author)
        return pull

    def push(self, pull, files=None, by=None, force=False):
        files = files or {f"change{pull.number}.py": f"{next(self.ids)}\n"}
        start = pull.target if force else pull.head
        self.move_head(
            pull, self.repo.propose("refs/scratch", "More", files, start), by or pull.author
        )

    def move_head(self, pull, head, by):
        self.repo.git("update-ref", f"refs/pull/{pull.number}/head", head)
        if pull.branch:
            self.repo.git("update-ref", f"refs/heads/{pull.branch}", head)
        self.change(pull, "synchronize", by, {"before": pull.head, "after": head}, head=head)

    def update_branch(self, pull, by):
        self.repo.git("switch", "--detach", pull.head)
        self.repo.git("merge", "--no-ff", "--no-edit", pull.target)
        head = self.repo.git("rev-parse", "HEAD").strip()
        self.repo.git("switch", "main")
        self.signed[head] = by
        self.move_head(pull, head, by)

    def label(self, pull, name="automerge", by="maintainer", event="labeled"):
        entry = {"event": event, "actor": user(by), "label": {"name": name}, "created_at": now()}
        pull.events.append(entry)
        labels = [each for each in pull.labels if each != name] + [name] * (event == "labeled")
        self.change(pull, event, by, labels=labels)

    def squash(self, pull, by="maintainer"):
        self.repo.git("switch", pull.target)
        self.repo.git("merge", "--squash", pull.head)
        commit = self.repo.commit(pull.title)
        self.repo.git("switch", "main")
        self.change(pull, "closed", by, state="closed", merged=pull.head, merge_commit=commit)

    def comment(self, pull, body, by="maintainer", at=None):
        comment = {"id": next(self.ids), "user": user(by), "body": body}
        comment["created_at"] = comment["updated_at"] = at or now()
        comment["issue_url"] = f"https://github.invalid/issues/{pull.number}"
        comment["html_url"] = f"https://github.invalid/pull/{pull.number}#{comment['id']}"
        pull.comments.append(comment)
        self.posted.append((pull.number, by, body))
        self.tell_of_comment(pull, "created", by)
        return comment

    def tell_of_comment(self, pull, action, by):
        pull.updated_at, issue = now(), {"number": pull.number, "pull_request": {"url": "x"}}
        self.emit("issue_comment", action, by, issue=issue)

    def review(self, pull, state="APPROVED", by="reviewer"):
        pull.reviews.append({"user": user(by), "state": state})
        pull.updated_at = now()
        self.emit("pull_request_review", "submitted", by, pull_request={"number": pull.number})

    def job(self, head, name, conclusion="success", suite=1):
        """A new attempt, or the end of the one that is running. None leaves it running."""
        alike = [
            r
            for r in self.check_runs
            if (r["head_sha"], r["name"], r["status"]) == (head, name, "in_progress")
        ]
        number = next(self.ids)
        run = (
            alike[0]
            if alike
            else {
                "id": number,
                "head_sha": head,
                "name": name,
                "started_at": now(),
                "app": {"id": ACTIONS_ID},
                "check_suite": {"id": suite},
                "html_url": f"https://ci.invalid/{number}",
            }
        )
        self.check_runs += [] if alike else [run]
        status = "completed" if conclusion else "in_progress"
        run.update(status=status, conclusion=conclusion, completed_at=conclusion and now())
        self.emit(
            "check_run",
            "completed" if conclusion else "created",
            "github-actions[bot]",
            check_run={key: run[key] for key in _IN_EVENTS},
        )
        return run

    def workflow(self, head, conclusion="success", name="CI", suite=1):
        """A new attempt, or the end of the one that is running. None leaves it running."""
        alike = [r for r in self.workflow_runs if (r["head_sha"], r["name"]) == (head, name)]
        run = alike[0] if alike else {"id": next(self.ids), "head_sha": head, "name": name}
        self.workflow_runs += [] if alike else [run]
        run["run_attempt"] = run.get("run_attempt", 0) + (run.get("status") != "in_progress")
        run.update(status="completed" if conclusion else "in_progress", conclusion=conclusion)
        run["check_suite_id"] = suite
        self.emit("workflow_run", run["status"], "github-actions[bot]", workflow_run=dict(run))

    def status(self, head, context, state, **fields):
        status = {
            "id": next(self.ids),
            "context": context,
            "state": state,
            "created_at": now(),
            **fields,
        }
        self.statuses.append((head, status))
        self.emit("status", "", "ci", sha=head, context=context, state=state)
        return status

    def make_trial_merge(self, pull):
        """Merge a pull request into its target's tip, as GitHub does at each push."""
        tree = self.repo.git("merge-tree", "--write-tree", pull.target, pull.head).strip()
        made = self.repo.git("commit-tree", tree, "-p", pull.target, "-p", pull.head, "-m", "Merge")
        pull.trial_merge = made.strip()
        self.repo.git("update-ref", f"refs/pull/{pull.number}/merge", pull.trial_merge)
        return pull.trial_merge

    def start_build(self, head, pull=None):
        """A workflow run for a push, or for a pull request."""
        source = {"id": 5 if pull and pull.fork else REPOSITORY_ID}
        run = {
            "id": next(self.ids), "head_sha": head, "name": "Build", "status": "in_progress",
            "event": "pull_request" if pull else "push", "created_at": now(), "run_attempt": 1,
            "repository": {"id": REPOSITORY_ID}, "head_repository": source, "pull_requests": [],
        }  # fmt: skip
        self.workflow_runs.append(run)
        return run

    def end_build(self, run, content=None, name="wheel", conclusion="success"):
        run.update(status="completed", conclusion=conclusion)
        if content:
            self._keep(run["head_sha"], name, content, run["id"])
        self.emit("workflow_run", "completed", "github-actions[bot]", workflow_run=dict(run))

    def _keep(self, head, name, content, run=0):
        stored = {"id": next(self.ids), "name": name, "head": head, "content": content}
        self.artifacts.append(stored | {"run": run, "expired": False})

    def artifact(self, head, name, content):
        self._keep(head, name, content)
        self.emit(
            "workflow_run", "completed", "github-actions[bot]", workflow_run={"head_sha": head}
        )

    def rename(self, name):
        self.old_names.add(self.name)
        self.name = name
        self.emit("repository", "renamed", "maintainer")

    def own_comments(self, pull, containing=""):
        ours = [each for each in pull.comments if each["user"]["login"] in (APP_LOGIN, "robot")]
        return [each["body"] for each in ours if containing in each["body"]]

    def summary(self, pull):
        (body,) = self.own_comments(pull, " summary -->")
        return body

    def own_checks(self, head):
        return [r for r in self.check_runs if r["head_sha"] == head and r["app"]["id"] == APP_ID]

    def check(self, pull):
        """The latest check's conclusion, or its status."""
        latest = self.own_checks(pull.head)[-1]
        return latest.get("conclusion") or latest["status"]
