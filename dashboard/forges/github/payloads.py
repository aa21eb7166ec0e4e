"""The few fields of GitHub's replies that are used. Real replies stray from its schemas."""

from datetime import datetime
from typing import Annotated

from pydantic import BaseModel, Field

Sha = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class Identified(BaseModel):
    id: int


class Named(BaseModel):
    name: str


class Pointer(BaseModel):
    sha: Sha


class User(BaseModel):
    login: str = ""
    type: str = "User"


class RepositoryDetails(Identified):
    full_name: str
    private: bool = True


class BranchTip(Pointer):
    ref: str
    repo: Identified | None = None  # a fork may have been deleted


class PullDetails(BaseModel):
    number: int
    state: str
    title: str
    user: User | None = None
    head: BranchTip
    base: BranchTip
    labels: list[Named] = []
    draft: bool = False
    merged: bool = False
    merge_commit_sha: Sha | None = None  # of a trial merge, until it is merged
    closed_at: datetime | None = None
    mergeable: bool | None = None
    changed_files: int = 0
    html_url: str = ""
    updated_at: datetime

    @property
    def is_from_a_fork(self) -> bool:
        return self.head.repo is None or self.head.repo != self.base.repo


class Comparison(BaseModel):
    base_commit: Pointer
    merge_base_commit: Pointer
    ahead_by: int
    behind_by: int


class File(BaseModel):
    filename: str
    previous_filename: str | None = None


class IssueComment(Identified):
    user: User | None = None
    body: str | None = None
    created_at: datetime


class ListedComment(IssueComment):
    issue_url: str
    html_url: str = ""
    updated_at: datetime


class Review(BaseModel):
    user: User | None = None
    state: str


class IssueEvent(BaseModel):
    event: str
    actor: User | None = None
    label: Named | None = None
    created_at: datetime


class Output(BaseModel):
    title: str | None = None
    summary: str | None = None


class CheckRun(Identified):
    name: str
    status: str
    conclusion: str | None = None
    html_url: str | None = None
    started_at: datetime | None = None
    completed_at: datetime | None = None
    app: Identified | None = None
    check_suite: Identified | None = None
    output: Output = Output()


class Status(Identified):
    context: str
    state: str
    description: str | None = None
    target_url: str | None = None
    created_at: datetime


class RunPull(BaseModel):
    number: int = 0
    head: Pointer
    base: Pointer


class WorkflowRun(BaseModel):
    head_repository: Identified | None = None
    repository: Identified | None = None
    pull_requests: list[RunPull] | None = None  # empty for a fork, and as they are now
    created_at: datetime | None = None
    id: int = 0
    workflow_id: int = 0
    check_suite_id: int | None = None
    name: str | None = None
    event: str = ""
    status: str | None = None
    conclusion: str | None = None
    run_attempt: int = 1
    html_url: str = ""


class Verification(BaseModel):
    verified: bool = False


class Dated(BaseModel):
    date: datetime | None = None


class GitCommit(BaseModel):
    committer: Dated | None = None
    verification: Verification = Verification()


class CommitDetails(BaseModel):
    author: User | None = None
    committer: User | None = None
    parents: list[Pointer]
    commit: GitCommit


class ArtifactOrigin(BaseModel):
    head_sha: str = ""


class Artifact(Identified):
    size_in_bytes: int
    expired: bool = False
    workflow_run: ArtifactOrigin | None = None


class Installation(Identified):
    permissions: dict[str, str] = {}
    events: list[str] = []
