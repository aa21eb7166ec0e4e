"""Walks every route as every kind of visitor."""

import re
from collections import defaultdict

import pytest
from django.contrib.auth.models import Permission
from django.db import transaction
from django.test import Client
from django.urls import URLResolver, get_resolver

from benchmarks.messages import LEASE_HEADER
from benchmarks.records.explanation import Explanation
from dashboard.services.alerts.bisecting import start_bisection
from dashboard.services.audit import Actor
from dashboard.services.previews.store import follow_head
from dashboard.services.queue.voiding import void_run
from dashboard.storage.projects.models import ApiToken, Role
from dashboard.storage.results.models import Result
from dashboard.storage.runs.models import Worker
from tests.dashboard.conftest import TWO_SUITES, History, hidden_fields
from tests.support import synthetic_values, zipped

# What only the project knows: its name, pool, hardware, pull request and uploaded case.
SECRETS = re.compile(r"\bdemo\b|vault|Test CPU|Unannounced|hidden-case")
MAINTAINERS = {
    "approve", "measure", "bisect", "triage", "triage_many", "change_runs", "new_upload", "rerun",
    "cancel", "reprioritise", "void_run", "void_upload", "restore", "stop_bisection", "accept",
    "start_run", "run_suite", "settle_suggestions", "set_direction", "set_unit", "join_series",
    "part_series",
}  # fmt: skip
ADMINS = {
    "settings", "set_role", "create_token", "revoke", "pause", "void_worker", "version", "revert",
    "rename", "archive", "delete",
}  # fmt: skip
FOR_ALL = re.compile(
    r"/(projects/|workers/|healthz|metrics|(accounts|admin|setup|github|worker|docs-pass)/.*)?"
    r"|/api/v1/(|docs|openapi.json|token|projects)"
)


def routes(patterns=None, prefix="/"):
    for each in get_resolver().url_patterns if patterns is None else patterns:
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns, prefix + str(each.pattern))
        else:
            yield prefix + str(each.pattern), each.name


@pytest.fixture
def scene(add_project, repo, worker_named, client, settings):
    """Makes a project with one of everything, and returns it with every route's address."""

    def build(private):
        shas = repo.commit_many(40)
        head = repo.propose("refs/pull/7/head", "Unannounced")
        project = add_project(f"private = {str(private).lower()}", TWO_SUITES + "[pools.vault]")
        worker, history = worker_named("box", "vault"), History(project, shas)
        worker.hello()
        order = worker.claim()
        explanations = {order.plan.cases[0].id: Explanation(problem="none")}
        worker.report(order, evidence=worker.evidence(order, change=0.2), explanations=explanations)
        headers = {"Authorization": f"Bearer {worker.token}", LEASE_HEADER: order.lease}
        client.post(
            f"/worker/v1/jobs/{order.job}/traces/0/head",
            b"\x1f\x8b",
            "application/gzip",
            headers=headers,
        )
        upload = history.add(synthetic_values((20, 1), (20, 1.2)), name="hidden-case")
        pull, docs = project.pull_requests.get(), ApiToken.issue("docs", project, ["docs"])
        client.put(
            f"/api/v1/projects/demo/docs/{head}",
            zipped({"index.html": "Unannounced"}),
            headers={"Authorization": f"Bearer {docs}"},
        )
        follow_head(pull)
        run = pull.runs.get()
        numbers = {
            "runs": run.pk,
            "alerts": history.alerts()[0].pk,
            "uploads": upload.pk,
            "series": project.series.get().pk,
            "bisections": start_bisection(
                Actor("ana"), project, shas, "ddp/2x3x64x64", "vault", "time"
            ).pk,
            "voids": void_run(project.runs.get(kind="default branch"), "ana", "why").pk,
            "workers": Worker.objects.get().pk,
            "testbeds": Worker.objects.get().testbed_id,
            "traces": Result.objects.get().pk,
            "jobs": order.job,
            "versions": 1,
        }
        words = {
            "name": "demo",
            "project": "demo",
            "key": "7",
            "sha": shas[-1],
            "commit": head,
            "side": "head",
            "table": "results",
            "extension": "csv",
            "place": "0",
        }

        def address(route):
            if route.endswith("/finding"):
                return f"{route}?run={run.pk}"
            if route.startswith("/^"):
                return "/docs-pass/guess/" if "pass" in route else "/docs/git/demo/pr/7/"
            route = re.sub(
                r"(\w+)/<(int:)?(number|run|alert|upload|series|result|bisection)>",
                lambda m: f"{m[1]}/{numbers[m[1]]}",
                route,
            )
            route = re.sub(r"<(?:\w+:)?(\w+)>", lambda m: words[m[1]], route)
            return route + f"?series={numbers['series']}&from={shas[0]}" * (
                "/api/" not in route
            ) * route.endswith((".json", ".md"))

        lists = [route for route, name in routes() if (name or "").endswith("_changelist")]
        found = [
            (address(route), name) for route, name in routes() if not route.startswith("/admin/")
        ]
        found += [(route, "") for route in ["/admin/", *lists]]
        found += [
            (f"/admin/runs/run/{run.pk}/change/", ""),
            (f"/admin/projects/project/{project.pk}/change/", ""),
        ]
        return project, [
            (path, "" if "/api/" in path else name)
            for path, name in found
            if name != "account_logout"
        ]

    return build


def visit(client, method, path, **headers):
    """Whatever it changes is undone."""
    with transaction.atomic():
        answer = client.generic(method, path, headers=headers)
        content = b"".join(answer.streaming_content) if answer.streaming else answer.content
        transaction.set_rollback(True)
    # A page's own address comes back in its link to sign in.
    return answer, re.sub(r'next=[^"]*', "", content.decode(errors="replace"))


def test_a_private_project_is_invisible_to_outsiders_on_every_route(scene, member):
    project, addresses = scene(private=True)
    staff = member(project, None, "staff", is_staff=True)
    project.members.model.user.field.related_model.objects.get(
        username="staff"
    ).user_permissions.set(
        Permission.objects.filter(content_type__app_label__in=["projects", "runs", "automerge"])
    )
    other = type(project).objects.create(name="other", configuration=project.configuration)
    tokens = [ApiToken.issue("other", other, ApiToken.Scope.values), "pa_unknown"]
    visitors = [(Client(), {}), (member(project, None, "stranger"), {}), (staff, {})]
    visitors += [(Client(), {"Authorization": f"Bearer {token}"}) for token in tokens]
    assert len(addresses) > 80
    for client, headers in visitors:
        for path, _ in addresses:
            for method in ("GET", "POST"):
                answer, text = visit(client, method, path, **headers)
                if headers and path.startswith("/api/v1/projects") and FOR_ALL.fullmatch(path):
                    continue  # its own project, which shares this one's configuration
                assert answer.status_code < 500, path
                assert not SECRETS.search(text), (path, SECRETS.search(text))
                assert answer.status_code != 200 or FOR_ALL.fullmatch(path.partition("?")[0]), path


@pytest.mark.parametrize("private", [True, False])
def test_each_role_can_do_what_it_may_and_no_more(scene, member, private):
    project, addresses = scene(private)
    clients = {role: member(project, role) for role in Role} | ({} if private else {0: Client()})
    statuses = defaultdict(dict)
    for path, name in addresses:
        for role, client in clients.items():
            answer, _ = visit(client, "POST" if name in MAINTAINERS | ADMINS else "GET", path)
            asked_to_sign_in = "/login/" in answer.get("Location", "")
            statuses[path, name][role] = 403 if asked_to_sign_in else answer.status_code
    for (path, name), by_role in statuses.items():
        if name in MAINTAINERS | ADMINS:
            least = Role.ADMIN if name in ADMINS else Role.MAINTAINER
            assert {role for role, status in by_role.items() if status != 403} == {
                r for r in Role if r >= least
            }, path
        elif not FOR_ALL.fullmatch(path.partition("?")[0]):
            is_api_write = path.startswith("/api/") and re.search(
                r"/(rerun|cancel|stop|preview|docs/\w+)$", path
            )
            usual = 405 if is_api_write else 200
            exceptions = {"configuration.tar": 404, "/pr/7/": 302} if private else {}
            assert set(by_role.values()) == {
                next((s for end, s in exceptions.items() if path.endswith(end)), usual)
            }, path


def test_a_token_reads_a_private_project_only_with_that_scope(scene):
    project, _ = scene(private=True)
    for scope, status in (("upload", 403), ("read", 200)):
        headers = {"Authorization": f"Bearer {ApiToken.issue(scope, project, [scope])}"}
        assert Client().get("/api/v1/projects/demo/runs", headers=headers).status_code == status


def test_only_an_admin_edits_build_commands(project, member, django_user_model):
    text = project.configuration.text.replace("[subject]", "[subject]\nbuild = 'make'")
    maintainer = member(project, Role.MAINTAINER, "staff", is_staff=True)
    django_user_model.objects.get().user_permissions.set(Permission.objects.all())
    for page in (
        "/projects/demo/settings/",
        f"/admin/projects/project/{project.pk}/change/",
        "/admin/projects/project/add/",
    ):
        maintainer.post(page, {"text": text, "seen": 1})
    project.refresh_from_db()
    assert project.config.subject.build is None
    member(project, Role.ADMIN).post("/projects/demo/settings/", {"text": text, "seen": 1})
    project.refresh_from_db()
    assert (project.config.subject.build, project.actions.get().text) == (
        "make",
        "Changed the configuration to version 2: subject.build",
    )


def test_an_admin_gives_roles_and_tokens(project, member):
    admin, newcomer = member(project, Role.ADMIN), member(project, None, "ana")
    for role, status in (("3", 200), ("", 403)):
        seen = hidden_fields(admin, "/projects/demo/settings/", "role/")
        admin.post("/projects/demo/settings/role/", {"name": "ana", "role": role, **seen})
        assert newcomer.get("/projects/demo/settings/").status_code == status
    page = admin.post(
        "/projects/demo/settings/token/", {"name": "ci", "scopes": ["run"]}, follow=True
    )
    headers = {"Authorization": "Bearer " + re.search(r"pa_[\w-]+", page.text)[0]}
    assert Client().get("/api/v1/token", headers=headers).json()["scopes"] == ["run"]
    admin.post("/projects/demo/settings/revoke/", {"name": "ci"})
    assert Client().get("/api/v1/token", headers=headers).status_code == 401


@pytest.mark.parametrize("form", ["/accounts/login/", "/admin/login/"])
def test_guessing_a_password_is_cut_short(admin_user, client, form):
    def sign_in(password, name="admin"):
        return client.post(form, {"username": name, "password": password}).status_code

    assert [sign_in("password") for _ in range(12)] == [302] * 12
    client.logout()
    assert [sign_in("guess", " Admin") for _ in range(11)] == [200] * 10 + [429]
    assert (sign_in("password"), sign_in("guess", "other")) == (429, 200)


def test_behind_a_proxy_one_guesser_does_not_lock_everyone_out(client, db, settings):
    settings.ALLAUTH_TRUSTED_PROXY_COUNT = 1
    settings.ACCOUNT_RATE_LIMITS = {"login_failed": "1/m/ip"}

    def guess(hops):
        form = {"username": "ada", "password": "wrong"}
        return client.post("/accounts/login/", form, headers={"X-Forwarded-For": hops}).status_code

    hops = ["192.0.2.1", "192.0.2.9, 192.0.2.1", "192.0.2.2"]
    assert list(map(guess, hops)) == [200, 429, 200]
