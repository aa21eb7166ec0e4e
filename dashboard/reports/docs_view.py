"""What the comment and the page say about a pull request's docs."""

from dataclasses import dataclass, field
from urllib.parse import quote

from django.conf import settings

from dashboard.services.previews.store import newest_branch_build
from dashboard.services.queue.pulls import docs_run
from dashboard.storage.previews.models import DocsBuild, Preview
from dashboard.storage.projects.models import PullRequest

_PAGES_LINKED = 10


@dataclass(frozen=True)
class DocsView:
    url: str = ""
    older_commit: str = ""  # set when the preview is not the present head's
    problem: str = ""
    log: str = ""
    changed: list[tuple[str, str]] = field(default_factory=list)  # path and link
    more_changed: int = 0
    deleted: list[str] = field(default_factory=list)
    more_deleted: int = 0
    failed_run: int = 0  # the docs run, if it can be tried again


def preview_path(pull: PullRequest) -> str:
    return f"/docs/{quote(pull.project.docs_slug)}/pr/{pull.number}/"


def preview_url(pull: PullRequest) -> str:
    return f"{settings.PACELINE_DOCS_URL}{preview_path(pull)}"


def external_url(pull: PullRequest) -> str:
    url = pull.project.config.docs.url or ""
    owner, _, repo = pull.project.docs_slug.partition("/")
    fields = {"owner": owner, "repo": repo, "number": pull.number, "sha": pull.head}
    for name, value in fields.items():
        url = url.replace(f"{{{name}}}", value)
    return url


def docs_url(pull: PullRequest) -> str:
    """The address of a pull request's docs. Needs no query if its `preview` was preloaded."""
    preview = getattr(pull, "preview", None)
    own = preview_url(pull) if preview and preview.build_id else ""
    return external_url(pull) or own or pull.old_docs_url


def view_docs(pull: PullRequest) -> DocsView:
    if url := external_url(pull):
        return DocsView(url=url)
    preview = Preview.objects.filter(pull_request=pull).select_related("build").first()
    build = preview.build if preview else None
    is_present = build is not None and build.commit == pull.head
    problem, log = ("", "") if is_present else _problem(pull, preview)
    failed_run = run.pk if problem and (run := docs_run(pull)) and not run.unfinished else 0
    if build is None:
        url = "" if problem or pull.runs.exists() else pull.old_docs_url
        return DocsView(url=url, problem=problem, log=log, failed_run=failed_run)
    url, (pages, deleted) = preview_url(pull), _changed_pages(pull, build)
    return DocsView(
        url=url,
        older_commit="" if is_present else build.commit,
        problem=problem,
        log=log,
        changed=[(path, url + quote(path)) for path in pages[:_PAGES_LINKED]],
        more_changed=max(0, len(pages) - _PAGES_LINKED),
        deleted=deleted[:_PAGES_LINKED],
        more_deleted=max(0, len(deleted) - _PAGES_LINKED),
        failed_run=failed_run,
    )


def _problem(pull: PullRequest, preview: Preview | None) -> tuple[str, str]:
    if preview and preview.problem_head == pull.head:
        return preview.problem, ""
    if (run := docs_run(pull)) and not run.unfinished and (job := run.jobs.first()):
        return (
            f"head {job.activity}" if job.state == "done" and job.activity else job.activity
        ), job.log
    return "", ""


def _changed_pages(pull: PullRequest, build: DocsBuild) -> tuple[list[str], list[str]]:
    """The pages that are new or differ from base's, and those that are gone."""
    base = pull.project.docs_builds.filter(commit=pull.base).first()
    if not (base := base or newest_branch_build(pull.project)):
        return [], []

    def pages(of: DocsBuild) -> dict[str, str]:
        found = of.files.filter(path__endswith=".html").values_list("path", "digest")
        # Sphinx's own folders, such as _modules, go last.
        return dict(sorted(found, key=lambda page: (page[0].startswith("_"), page[0])))

    new, old = pages(build), pages(base)
    changed = [path for path in new if new[path] != old.get(path)]
    # A page that only a newer commit of the branch has was not deleted here.
    return changed, [path for path in old if path not in new and base.commit == pull.base]
