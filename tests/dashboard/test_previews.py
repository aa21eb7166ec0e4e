import io
import os
import random
import tarfile
import time
import zipfile
from datetime import timedelta

import pytest
from django.utils import timezone

from dashboard.forges.polling import poll
from dashboard.forges.refreshing import refresh_due
from dashboard.services.previews.store import expire
from dashboard.storage.previews.models import DocsBuild
from dashboard.storage.projects.models import ApiToken, Refresh
from tests.support import zipped

DAMAGED_ARCHIVES = 300
ROOT = "/docs/git/demo/pr/7/"
PAGES = {"index.html": "<script>1</script>", "api/index.html": "API", "a b.css": "p {}"}


def tarred(*entries):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        for name, fields in entries:
            info = tarfile.TarInfo(name)
            for field, value in fields.items():
                setattr(info, field, value)
            tar.addfile(info, io.BytesIO(bytes(info.size)))
    return buffer.getvalue()


def zipped_link():
    info = zipfile.ZipInfo("index.html")
    info.external_attr = 0o120777 << 16
    return zipped({info: "/somewhere"})


@pytest.fixture
def upload(client):
    def put(project, content, commit=None, token=None):
        token = token or ApiToken.issue("ci", project, ["docs"])
        path = f"/api/v1/projects/demo/docs/{commit or project.pull_requests.get().head}"
        return client.put(path, content, headers={"Authorization": f"Bearer {token}"})

    return put


def blobs(settings):
    return [path for path in (settings.PACELINE_HOME / "previews").rglob("*") if path.is_file()]


def test_an_upload_is_served_in_a_sandbox(project, upload, client):
    assert (
        upload(project, zipped({f"build/html/{n}": t for n, t in PAGES.items()})).status_code == 201
    )
    page = client.get(ROOT)
    policy = page["Content-Security-Policy"]
    assert policy.startswith("sandbox allow-scripts")
    assert "allow-same-origin" not in policy
    assert page.text.index("localStorage") < page.text.index("<script>1")
    assert client.get(ROOT + "api").url == ROOT + "api/"
    assert client.get(ROOT + "a%20b.css")["Content-Type"].startswith("text/css")
    assert client.get(ROOT, headers={"If-None-Match": page["ETag"]}).status_code == 304
    assert client.get(ROOT + "../../../../secret-key").status_code == 404


def test_an_upload_needs_its_projects_token_and_a_full_sha(project, upload, worker):
    assert upload(project, zipped(PAGES), token=worker.token).status_code == 401
    assert "full SHA" in upload(project, zipped(PAGES), commit="main").json()["error"]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "not a whole zip or tar"),
        (zipped(PAGES)[:-30], "not a whole zip or tar"),
        (zipped({"index.html": "x" * 99}).replace(b"xxxx", b"yyyy", 1), "not a whole zip or tar"),
        (zipped({"a.html": "", "b.html": ""}), "no index.html"),
        (zipped({}), "no index.html"),
        (zipped({"index.html": "", "a/../../b": ""}), "leaves the archive"),
        (zipped({"index.html": "", "..\\b": ""}), "leaves the archive"),
        (zipped({"index.html": "", "a\nb": ""}), "not plain"),
        (zipped_link(), "is a link"),
        (tarred(("/index.html", {})), "leaves the archive"),
        (tarred(("index.html", {"type": tarfile.SYMTYPE, "linkname": "x"})), "is a link"),
        (tarred(("index.html", {"type": tarfile.LNKTYPE, "linkname": "x"})), "is a link"),
        (tarred(("index.html", {"size": 3 * 2**20})), "unpacks to more than 2 MiB"),
        (tarred(("x" * 2**21, {})), "header"),
        (zipped({f"{n}.html": "" for n in range(21)}), "more than 20 entries"),
        (bytes(2**20 + 1), "larger than 1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_archive_is_refused_and_leaves_the_last_preview(
    project, upload, client, monkeypatch, content, cause
):
    monkeypatch.setattr("dashboard.services.previews.archive.LARGEST_CONTENT", 2 * 2**20)
    monkeypatch.setattr("dashboard.services.previews.archive.MOST_ENTRIES", 20)
    monkeypatch.setattr("dashboard.services.previews.store.LARGEST_ARCHIVE", 2**20)
    upload(project, zipped(PAGES))
    answer = upload(project, content)
    assert (answer.status_code, cause in answer.json()["error"]) == (400, True), answer.json()
    assert client.get(ROOT + "api/").text == "API"


def test_an_upload_may_come_before_its_push_is_seen(project, repo, upload, client):
    upload(project, zipped(PAGES), repo.propose("refs/pull/7/head", "Again"))
    poll(project)
    Refresh.mark(project.pk, "7")
    refresh_due(project)
    assert client.get(ROOT).status_code == 200


def test_identical_files_are_stored_once_and_expire_after_the_close(
    project, upload, client, settings
):
    pull = project.pull_requests.get()
    upload(project, zipped({"index.html": "Main", "a b.css": "p {}"}), pull.base)
    upload(project, zipped(PAGES | {"copy.css": "p {}"}))
    assert len(blobs(settings)) == 4

    def days_after_the_close(days):
        then = timezone.now() - timedelta(days=days)
        project.pull_requests.update(state="closed", closed_at=then)
        DocsBuild.objects.update(stored_at=then)
        for path in blobs(settings):
            os.utime(path, (time.time() - days * 86400,) * 2)
        expire()
        return client.get(ROOT).status_code, len(blobs(settings))

    assert days_after_the_close(13) == (200, 4)
    assert days_after_the_close(15) == (404, 2)  # main's stay, to compare with


def test_a_private_preview_needs_a_sign_in_and_then_a_pass_that_lapses(
    add_project, repo, upload, client, admin_client, monkeypatch
):
    repo.propose("refs/pull/7/head", "Change")
    upload(add_project("private = true"), zipped(PAGES))
    assert "/login/" in client.get(ROOT).url
    passed = admin_client.get(ROOT + "api/?q=x").url
    assert passed.endswith("/api/?q=x")
    assert client.get(passed).text == "API"
    assert client.get(passed.replace("~", "0~", 1)).status_code == 404
    monkeypatch.setattr("dashboard.web.previews._PASS_LASTS", timedelta(seconds=-1))
    assert client.get(passed).url.endswith(ROOT + "api/")


def test_a_docs_host_serves_previews_and_nothing_else(project, upload, client, settings):
    settings.PACELINE_DOCS_URL, settings.ALLOWED_HOSTS = "http://docs.invalid", ["*"]
    upload(project, zipped(PAGES))
    assert client.get(ROOT).url == "http://docs.invalid" + ROOT
    there = {
        page: client.get(page, headers={"Host": "docs.invalid"}).status_code
        for page in (ROOT, "/admin/login/", "/projects/demo/")
    }
    assert list(there.values()) == [200, 404, 404]


def packed(files, mode):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode=mode) as tar:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            tar.addfile(entry, io.BytesIO(text.encode()))
    return buffer.getvalue()


def test_a_damaged_archive_is_stored_or_refused_and_never_an_error(project, upload, settings):
    settings.PACELINE_UPLOADS_PER_MINUTE = DAMAGED_ARCHIVES
    files = {"index.html": "Hello " * 50, "a/融合.html": "x", "b" * 120: "y"}
    draws, statuses = random.Random(0), set()
    originals = [zipped(files), *(packed(files, f"w:{kind}") for kind in ("", "gz", "bz2", "xz"))]
    for _ in range(DAMAGED_ARCHIVES):
        content = bytearray(draws.choice(originals))
        for _ in range(draws.randint(1, 4)):
            content[draws.randrange(min(len(content), 1600))] = draws.choice(
                [0, 255, draws.randrange(256)]
            )
        statuses.add(
            upload(
                project, bytes(content[: draws.choice([None, None, draws.randrange(len(content))])])
            ).status_code
        )
    assert statuses == {201, 400}
