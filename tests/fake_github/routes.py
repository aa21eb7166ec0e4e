"""The part of GitHub's REST API that Paceline uses. Each route names its schemas."""

import re
import subprocess
from dataclasses import dataclass
from datetime import datetime

from tests.fake_github.world import APP_ID, INSTALLATION_ID, REPOSITORY_ID, now, user

ROUTES = []
TRIAL_MERGE = "7" * 40
REPO = r"/repos/[^/]+/[^/]+"


class Refusal(Exception):
    def __init__(self, status, message, headers=None):
        self.status, self.message, self.headers = status, message, headers or {}


@dataclass
class Call:
    github: object
    world: object
    login: str
    query: dict
    body: object


def route(method, pattern, schema=None, *, takes=(), inside="", status=200):
    def add(handler):
        ROUTES.append((method, re.compile(pattern), handler, schema, takes, inside, status))
        return handler

    return add


def find_pull(call, number):
    if int(number) not in call.world.pulls:
        raise Refusal(404, "Not Found")
    return call.world.pulls[int(number)]


def describe_pull(world, pull):
    ours = {"id": REPOSITORY_ID}
    source = None if pull.fork_deleted else {"id": 5} if pull.fork else ours
    return {
        "number": pull.number, "state": pull.state, "title": pull.title, "draft": pull.draft,
        "user": user(pull.author), "labels": [{"name": name} for name in pull.labels],
        "head": {"sha": pull.head, "ref": pull.branch or f"topic{pull.number}", "repo": source},
        "base": {"sha": "0" * 40, "ref": pull.target, "repo": ours},
        "merge_commit_sha": pull.merge_commit or pull.trial_merge or TRIAL_MERGE, "closed_at": None,
        "updated_at": pull.updated_at, "html_url": f"https://github.invalid/pull/{pull.number}",
    }  # fmt: skip


def changed_files(world, pull):
    return world.repo.git("diff", "--name-only", "-z", f"{pull.target}...{pull.head}").split("\0")[
        :-1
    ]


@route("GET", "/app", "Integration")
def app(call):
    return {"id": APP_ID, "slug": "paceline", "html_url": "https://github.invalid/apps/paceline"}


@route(
    "POST",
    r"/app-manifests/(\w+)/conversions",
    "AppManifestsCodeConversionsPostResponse201",
    status=201,
)
def convert(call, code):
    if code != "good":
        raise Refusal(404, "Not Found")
    return app(call) | {"pem": call.github.private_key, "webhook_secret": call.github.secret}


@route("POST", r"/app/installations/(\d+)/access_tokens", "InstallationToken", status=201)
def access_token(call, installation):
    assert int(installation) == INSTALLATION_ID
    return {"token": f"installation-token {next(call.world.ids)}"}


@route("GET", "/user", "PrivateUser")
def own_user(call):
    return {"login": call.login}


@route("GET", REPO + "/installation", "Installation")
def installation(call):
    if call.github.permissions is None:
        raise Refusal(404, "Not Found")
    return {"id": INSTALLATION_ID, "permissions": call.github.permissions, "events": ["push"]}


@route("GET", REPO, "FullRepository")
def repository(call):
    return {"id": REPOSITORY_ID, "full_name": call.world.name, "private": call.world.private}


@route("GET", REPO + "/collaborators/([^/]+)/permission", "RepositoryCollaboratorPermission")
def permission(call, login):
    if login.endswith("[bot]"):
        raise Refusal(404, f"{login} is not a user")
    return {"permission": "write" if login in call.world.writers else "read"}


@route("GET", REPO + "/pulls", "PullRequestSimple")
def open_pulls(call):
    return [describe_pull(call.world, p) for p in call.world.pulls.values() if p.state == "open"]


@route("GET", REPO + r"/pulls/(\d+)", "PullRequest")
def one_pull(call, number):
    pull = find_pull(call, number)
    more = {"merged": bool(pull.merged), "mergeable": pull.mergeable}
    return (
        describe_pull(call.world, pull)
        | more
        | {"changed_files": len(changed_files(call.world, pull))}
    )


@route("GET", REPO + r"/pulls/(\d+)/files", "DiffEntry")
def files(call, number):
    names = changed_files(call.world, find_pull(call, number))[: call.github.most_files]
    return [{"filename": name} for name in names]


@route("GET", REPO + r"/pulls/(\d+)/reviews", "PullRequestReview")
def reviews(call, number):
    return find_pull(call, number).reviews


@route("GET", REPO + r"/compare/(.+)\.\.\.(\w+)", "CommitComparison")
def compare(call, base, head):
    git = call.world.repo.git
    try:
        ancestor = git("merge-base", base, head).strip()
    except subprocess.CalledProcessError:
        raise Refusal(404, f"No common ancestor between {base} and {head}.") from None
    return {
        "base_commit": {"sha": git("rev-parse", base).strip()},
        "merge_base_commit": {"sha": ancestor},
        "ahead_by": int(git("rev-list", "--count", f"{base}..{head}")),
        "behind_by": int(git("rev-list", "--count", f"{head}..{base}")),
    }


@route("GET", REPO + r"/commits/(\w+)", "Commit")
def commit(call, sha):
    if sha == TRIAL_MERGE:
        raise Refusal(404, "Not Found")
    signer = call.world.signed.get(sha)
    date = call.world.repo.git("log", "-1", "--format=%cI", sha).strip()
    return {
        "parents": [
            {"sha": each} for each in call.world.repo.git("log", "-1", "--format=%P", sha).split()
        ],
        "author": user(signer or "maintainer"),  # anyone can claim any author
        "committer": user("web-flow"),
        "commit": {"verification": {"verified": bool(signer)}, "committer": {"date": date}},
    }


@route(
    "PUT",
    REPO + r"/pulls/(\d+)/merge",
    "PullRequestMergeResult",
    takes=["ReposOwnerRepoPullsPullNumberMergePutBody"],
)
def merge(call, number):
    world, pull = call.world, find_pull(call, number)
    if call.body["sha"] != pull.head:
        raise Refusal(409, "Head branch was modified. Review and try the merge again.")
    if pull.state != "open" or not pull.mergeable:
        raise Refusal(405, "Pull Request is not mergeable")
    call.github.on_merge(pull)
    world.squash(pull, call.login)
    return {"merged": True, "sha": pull.merge_commit}


@route(
    "PUT",
    REPO + r"/pulls/(\d+)/update-branch",
    "ReposOwnerRepoPullsPullNumberUpdateBranchPutResponse202",
    takes=["ReposOwnerRepoPullsPullNumberUpdateBranchPutBody"],
    status=202,
)
def update_branch(call, number):
    pull = find_pull(call, number)
    if call.body["expected_head_sha"] != pull.head:
        raise Refusal(422, "expected head sha didn't match current head ref.")
    call.world.update_branch(pull, call.login)
    return {}


@route("GET", REPO + r"/issues/(\d+)/events", "IssueEvent")
def events(call, number):
    return find_pull(call, number).events


@route(
    "POST",
    REPO + r"/issues/(\d+)/labels",
    "Label",
    takes=["ReposOwnerRepoIssuesIssueNumberLabelsPostBodyOneof0"],
)
def add_labels(call, number):
    for name in call.body["labels"]:
        call.world.label(find_pull(call, number), name, call.login)
    return [{"name": name} for name in find_pull(call, number).labels]


@route("DELETE", REPO + r"/issues/(\d+)/labels/(.+)", "Label")
def remove_label(call, number, name):
    if name not in (pull := find_pull(call, number)).labels:
        raise Refusal(404, "Label does not exist")
    call.world.label(pull, name, call.login, "unlabeled")
    return [{"name": name} for name in pull.labels]


@route("GET", REPO + r"/issues/(\d+)/comments", "IssueComment")
def comments(call, number):
    return find_pull(call, number).comments


@route("GET", REPO + "/issues/comments", "IssueComment")
def all_comments(call):
    assert (call.query["sort"], call.query["direction"]) == ("updated", "asc")
    since = datetime.fromisoformat(call.query.get("since", "2000-01-01T00:00:00Z"))
    everything = [each for pull in call.world.pulls.values() for each in pull.comments]
    dated = sorted((datetime.fromisoformat(c["updated_at"]), c["id"], c) for c in everything)
    return [comment for at, _, comment in dated if at > since]


def comment_text(call):
    if len(call.body["body"]) > 65536:
        raise AssertionError("the comment is too long")
    return call.body["body"]


@route(
    "POST",
    REPO + r"/issues/(\d+)/comments",
    "IssueComment",
    takes=["ReposOwnerRepoIssuesIssueNumberCommentsPostBody"],
    status=201,
)
def add_comment(call, number):
    return call.world.comment(find_pull(call, number), comment_text(call), call.login)


@route("GET", REPO + r"/issues/comments/(\d+)", "IssueComment")
def one_comment(call, number):
    for pull in call.world.pulls.values():
        for comment in pull.comments:
            if comment["id"] == int(number):
                return comment
    raise Refusal(404, "Not Found")


@route(
    "PATCH",
    REPO + r"/issues/comments/(\d+)",
    "IssueComment",
    takes=["ReposOwnerRepoIssuesCommentsCommentIdPatchBody"],
)
def edit_comment(call, number):
    comment = one_comment(call, number)
    assert comment["user"]["login"] == call.login
    comment["body"] = comment_text(call)
    pull = find_pull(call, comment["issue_url"].rpartition("/")[2])
    call.world.tell_of_comment(pull, "edited", call.login)
    return comment


@route("DELETE", REPO + r"/issues/comments/(\d+)", status=204)
def delete_comment(call, number):
    comment = one_comment(call, number)
    for pull in call.world.pulls.values():
        pull.comments = [each for each in pull.comments if each is not comment]


@route(
    "GET",
    REPO + r"/commits/(\w+)/check-runs",
    "ReposOwnerRepoCommitsRefCheckRunsGetResponse200",
    inside="check_runs",
)
def check_runs(call, sha):
    assert call.query["filter"] == "all"
    runs = [run for run in reversed(call.world.check_runs) if run["head_sha"] == sha]
    return [
        without_actions(run) for run in runs if call.query.get("check_name") in (None, run["name"])
    ]


def without_actions(run):
    return {name: value for name, value in run.items() if name != "actions"}


def store_check(call, run):
    if not call.login.endswith("[bot]"):
        raise Refusal(403, "You must authenticate via a GitHub App.")
    assert len(call.body["output"]["summary"].encode()) <= 65535
    if run.get("status") != "completed":  # GitHub accepts the request, and keeps these
        run.update(call.body, completed_at=now() if "conclusion" in call.body else None)
    run["output"] = call.body["output"]
    short = {name: run[name] for name in ("head_sha", "name", "app")}
    call.world.emit("check_run", "created", call.login, check_run=short)
    return without_actions(run)


@route(
    "POST",
    REPO + "/check-runs",
    "CheckRun",
    takes=["ReposOwnerRepoCheckRunsPostBodyOneof0", "ReposOwnerRepoCheckRunsPostBodyOneof1"],
    status=201,
)
def add_check(call):
    run = {"id": next(call.world.ids), "app": {"id": APP_ID}, "check_suite": {"id": 9}}
    stored = store_check(call, run)
    call.world.check_runs.append(run)
    return stored


@route(
    "PATCH",
    REPO + r"/check-runs/(\d+)",
    "CheckRun",
    takes=[
        "ReposOwnerRepoCheckRunsCheckRunIdPatchBodyAnyof0",
        "ReposOwnerRepoCheckRunsCheckRunIdPatchBodyAnyof1",
    ],
)
def edit_check(call, number):
    return store_check(call, next(r for r in call.world.check_runs if r["id"] == int(number)))


@route("GET", REPO + r"/commits/(\w+)/statuses", "Status")
def statuses(call, sha):
    return [status for head, status in reversed(call.world.statuses) if head == sha]


@route(
    "POST",
    REPO + r"/statuses/(\w+)",
    "Status",
    takes=["ReposOwnerRepoStatusesShaPostBody"],
    status=201,
)
def add_status(call, sha):
    assert len(call.body["description"]) <= 140
    return call.world.status(sha, **call.body)


@route(
    "GET", REPO + "/actions/runs", "ReposOwnerRepoActionsRunsGetResponse200", inside="workflow_runs"
)
def workflow_runs(call):
    return [run for run in call.world.workflow_runs if run["head_sha"] == call.query["head_sha"]]


@route(
    "GET",
    REPO + "/actions/artifacts",
    "ReposOwnerRepoActionsArtifactsGetResponse200",
    inside="artifacts",
)
def artifacts(call):
    return [
        {"id": a["id"], "size_in_bytes": len(a["content"]), "workflow_run": {"head_sha": a["head"]}}
        for a in reversed(call.world.artifacts)
        if a["name"] == call.query["name"]
    ]


@route(
    "GET",
    REPO + r"/actions/runs/(\d+)/artifacts",
    "ReposOwnerRepoActionsRunsRunIdArtifactsGetResponse200",
    inside="artifacts",
)
def artifacts_of_run(call, number):
    return [
        {"id": a["id"], "size_in_bytes": len(a["content"]), "expired": a["expired"]}
        for a in call.world.artifacts
        if (a["run"], a["name"]) == (int(number), call.query["name"])
    ]


@route("GET", REPO + r"/actions/artifacts/(\d+)/zip")
def download(call, number):
    if any(a["id"] == int(number) and a["expired"] for a in call.world.artifacts):
        raise Refusal(410, "Artifact has expired")
    raise Refusal(302, "Found", {"Location": f"{call.github.storage_url}/{number}"})
