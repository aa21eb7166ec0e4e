import shutil

import pytest

from dashboard.forges.polling import poll
from dashboard.services.queue.scheduling import BRANCH_BACKLOG
from dashboard.storage.runs.models import Run

LONG_AGO = "2020-01-01T00:00:00"


def waiting(project, kind):
    runs = project.runs.filter(kind=kind, state="queued").order_by("pk")
    return [(run.base, run.head) for run in runs]


def states(project):
    return {pull.key: pull.state for pull in project.pull_requests.all()}


def test_a_new_project_measures_its_tip_and_recent_pull_requests(add_project, repo):
    first, second = repo.git("rev-parse", "main~1", "main").split()
    recent = repo.propose("refs/pull/2/head", "Recent", start="main~1")
    repo.propose("refs/pull/1/head", "Old", date=LONG_AGO)
    project = add_project()
    poll(project)
    assert waiting(project, Run.Kind.BRANCH) == [(first, second)]
    assert waiting(project, Run.Kind.PULL_REQUEST) == [(first, recent)]
    assert states(project) == {"1": "dormant", "2": "open"}


def test_a_push_wakes_an_old_pull_request_whatever_its_date(add_project, repo):
    old = repo.propose("refs/pull/1/head", "Old", date=LONG_AGO)
    project = add_project()
    head = repo.propose("refs/pull/1/head", "Fix a typo", start=old, date=LONG_AGO)
    poll(project)
    assert [run[1] for run in waiting(project, Run.Kind.PULL_REQUEST)] == [head]
    assert project.pull_requests.get().title == "Old"


def test_branches_are_pull_requests_where_there_are_no_refs(add_project, repo):
    repo.propose("refs/heads/feature/融合", "Fuse")
    repo.git("switch", "--orphan", "gh-pages")
    repo.commit("Unrelated")
    repo.git("switch", "main")
    assert states(add_project()) == {"feature/融合": "open", "gh-pages": "open"}


def test_only_a_head_that_is_on_a_branch_is_trusted(add_project, repo):
    repo.git("branch", "ours", repo.propose("refs/pull/1/head", "Ours"))
    repo.propose("refs/pull/2/head", "From a fork")
    trusted = {pull.key: pull.trusted for pull in add_project().pull_requests.all()}
    assert trusted == {"1": True, "2": False}


def test_a_new_push_cancels_the_superseded_run(project, run, repo, worker):
    order = worker.claim()
    head = repo.propose("refs/pull/7/head", "Again")
    poll(project)
    run.refresh_from_db()
    assert (run.state, run.note) == ("cancelled", f"Cancelled: superseded by {head[:10]}.")
    assert worker.report(order).status_code == 409
    assert worker.claim().head == head


def test_merging_and_closing_end_the_runs(add_project, repo):
    for name in ("merged", "deleted", "closed"):
        repo.propose(f"refs/heads/{name}", name)
    project = add_project()
    repo.git("merge", "--no-ff", "--no-edit", "merged", "deleted")
    repo.git("branch", "-D", "deleted", "closed")
    poll(project)
    assert states(project) == {"merged": "merged", "deleted": "merged", "closed": "closed"}
    assert waiting(project, Run.Kind.PULL_REQUEST) == []
    assert project.commits.count() == 3  # first parents only


def test_every_commit_of_the_default_branch_gets_a_run(add_project, repo):
    project = add_project()
    shas = [project.tip, repo.commit("Third"), repo.commit("Fourth")]
    poll(project)
    assert waiting(project, Run.Kind.BRANCH)[1:] == [(shas[0], shas[1]), (shas[1], shas[2])]


def test_a_backlog_coalesces_and_leaves_no_gap(add_project, repo):
    project = add_project()
    start = waiting(project, Run.Kind.BRANCH)[0][0]
    for burst in (9, 2):
        tip = [repo.commit(f"Commit {number}") for number in range(burst)][-1]
        poll(project)
        bases, heads = zip(*waiting(project, Run.Kind.BRANCH), strict=True)
        assert len(heads) == BRANCH_BACKLOG
        assert (*bases, tip) == (start, *heads)


def test_a_force_push_takes_commits_off_the_history(add_project, repo):
    project = add_project()
    old = project.tip
    repo.git("reset", "--hard", "HEAD~1")
    new = repo.commit("Rewritten")
    poll(project)
    positions = dict(project.commits.values_list("sha", "position"))
    assert (positions[old], positions[new]) == (None, 2)
    assert [run[1] for run in waiting(project, Run.Kind.BRANCH)] == [new]


def test_a_wrong_default_branch_is_explained(add_project):
    assert "no branch 'master'; it has main" in add_project('default_branch = "master"').poll_error


def test_an_outage_closes_nothing_and_clears_by_itself(project, repo, client):
    away = shutil.move(repo.path, f"{repo.path}.away")
    poll(project)
    assert states(project) == {"7": "open"}
    assert "The repository cannot be read" in client.get("/").text
    shutil.move(away, repo.path)
    poll(project)
    assert "cannot be read" not in client.get("/").text


@pytest.mark.parametrize("way", ["squash", "rebase", "edited squash"])
def test_a_squashed_or_rebased_pull_request_is_merged(add_project, repo, way):
    first = repo.propose("refs/pull/1/head", "One", {"a.py": "1\n"})
    head = repo.propose("refs/pull/1/head", "Two", {"b.py": "2\n"}, first)
    repo.propose("refs/pull/2/head", "Only the last", {"c.py": "3\n"})
    project = add_project()
    repo.commit("Other work", {"d.py": "4\n"})
    if way == "rebase":
        repo.git("cherry-pick", first, head)
    else:
        edited = way == "edited squash"
        repo.commit("Both" + " (#1)" * edited, {"a.py": "1\n", "b.py": "2\n" + "more\n" * edited})
    landed = repo.git("rev-parse", "main").strip()
    poll(project)
    pulls = project.pull_requests.order_by("key").values_list("state", "merge_commit")
    assert list(pulls) == [("merged", landed), ("open", "")]


def test_a_change_that_was_reverted_and_is_proposed_again_is_open(add_project, repo):
    repo.commit("Add it (#1)", {"a.py": "1\n"})
    repo.git("revert", "--no-edit", "HEAD")
    repo.propose("refs/pull/2/head", "Add it again", {"a.py": "1\n"})
    repo.commit("Other work")
    assert add_project().pull_requests.get().state == "open"


def base_of(project, key):
    poll(project)
    pull = project.pull_requests.get(key=key)
    return pull.base, pull.target, pull.stacked_on


@pytest.mark.parametrize("ref", ["refs/pull/2/head", "refs/heads/2"])
def test_a_pull_request_is_measured_against_the_release_branch_that_it_left(add_project, repo, ref):
    fork = repo.propose("refs/heads/release/1.0", "Slow backport", {"a": "1"})
    repo.propose(ref, "Harmless", {"b": "1"}, start=fork)
    repo.propose("refs/heads/release/1.0", "Later", {"c": "1"}, start=fork)
    assert base_of(add_project(), "2")[:2] == (fork, "release/1.0")


def test_a_stacked_pull_request_follows_the_fate_of_its_parent(add_project, repo):
    main = repo.git("rev-parse", "main").strip()
    parent = repo.propose("refs/pull/9/head", "Slow", {"a": "1"})
    repo.propose("refs/pull/2/head", "Harmless", {"b": "1"}, start=parent)
    project = add_project()
    assert base_of(project, "2") == (parent, "main", "#9")
    assert project.pull_requests.get(key="2").title == "Harmless"
    repo.git("update-ref", "-d", "refs/pull/9/head")
    assert base_of(project, "2") == (main, "main", "")


def test_a_child_keeps_its_base_when_its_parent_is_squashed(add_project, repo):
    parent = repo.propose("refs/pull/1/head", "Slow", {"a": "1"})
    repo.propose("refs/pull/2/head", "Harmless", {"b": "1"}, start=parent)
    project = add_project()
    repo.commit("Other", {"c": "1"})
    repo.commit("Slow (#1)", {"a": "1"})
    assert base_of(project, "2") == (parent, "main", "#1")


def test_two_that_shared_a_commit_do_not_hide_it_from_each_other(add_project, repo):
    main, shared = (
        repo.git("rev-parse", "main").strip(),
        repo.propose("refs/pull/1/head", "Slow", {"a": "1"}),
    )
    repo.git("update-ref", "refs/pull/2/head", shared)
    project = add_project()
    for number in (1, 2):
        repo.propose(f"refs/pull/{number}/head", "More", {f"b{number}": "1"}, start=shared)
    assert [base_of(project, key)[0] for key in "12"] == [main, shared]


def test_a_force_push_moves_a_base_and_a_lost_one_is_explained(add_project, repo, client):
    first = repo.git("rev-parse", "main").strip()
    repo.commit("Dropped", {"a": "1"})
    repo.propose("refs/pull/1/head", "Change", {"b": "1"})
    project = add_project()
    repo.git("reset", "--hard", first)
    assert base_of(project, "1")[0] == first
    repo.git("switch", "--orphan", "other")
    repo.commit("Start anew")
    repo.git("branch", "--force", "main")
    assert base_of(project, "1")[0] == ""
    page = client.get("/projects/demo/pulls/1/").text
    assert "shares no history with its target branch" in page
    assert "next push" not in page


def test_a_branch_that_only_starts_like_a_version_is_no_target(add_project, repo):
    slow = repo.propose("refs/heads/topic", "Slow", {"slow.py": "1"})
    project = add_project()
    repo.git("branch", "v2-backup", slow)
    repo.propose("refs/heads/topic", "Typo", {"typo.py": "1"}, start=slow)
    poll(project)
    assert project.pull_requests.get(key="topic").target == "main"


def test_a_published_configuration_has_no_comments(add_project, client):
    project = add_project(tables="[subject]\n# fetch = 'curl -H hush'\nname = 'C#' # quiet")
    archive = client.get(f"/runs/{project.runs.last().pk}/configuration.tar").content
    assert b"'C#'" in archive and b"hush" not in archive and b"quiet" not in archive
