"""The server's URL routes."""

from django.urls import include, path, re_path

from dashboard.web import access, github_setup, github_webhook, monitoring, worker_api
from dashboard.web import previews as previews
from dashboard.web.admin.site import urls as admin_urls
from dashboard.web.api.root import api
from dashboard.web.pages import (
    alerts,
    compare,
    history,
    project_access,
    project_settings,
    projects,
    pulls,
    report,
    runs,
    series,
    setup,
    uploads,
    workers,
)

_of_a_project = [
    path("", projects.overview, name="project"),
    path("badge.svg", projects.badge, name="badge"),
    path("pulls/", pulls.pull_request_list, name="pull_requests"),
    path("pulls/<path:key>/", pulls.pull_request_detail, name="pull_request"),
    path("accept/", pulls.accept, name="accept"),
    path("approve/", pulls.approve, name="approve"),
    path("run-suite/", pulls.run_suite, name="run_suite"),
    path("report/", report.page, name="report"),
    path("report.md", report.markdown, name="report_markdown"),
    path("history/", history.charts, name="history"),
    path("history/data.json", history.data, name="chart_data"),
    path("commits/<str:sha>/", history.commit, name="commit"),
    path("compare/", compare.compare_page, name="compare"),
    path("compare.md", compare.markdown, name="compare_markdown"),
    path("compare/measure/", compare.measure, name="measure"),
    path("compare/bisect/", compare.bisect, name="bisect"),
    path("alerts/", alerts.alert_list, name="alerts"),
    path("alerts/triage/", alerts.triage_many, name="triage_many"),
    path("runs/", runs.run_list, name="runs"),
    path("runs/start/", runs.start, name="start_run"),
    path("runs/change/", runs.change_many, name="change_runs"),
    path("uploads/", uploads.upload_list, name="uploads"),
    path("uploads/new/", uploads.receive, name="new_upload"),
    path("series/", series.series_list, name="series_list"),
    path("series/suggestions/", series.settle, name="settle_suggestions"),
    path("settings/", project_settings.settings_page, name="settings"),
    path("settings/versions/<int:number>/", project_settings.version_page, name="version"),
    path("settings/versions/<int:number>/revert/", project_settings.revert, name="revert"),
    path("settings/rename/", project_settings.rename, name="rename"),
    path("settings/archive/", project_settings.archive, name="archive"),
    path("settings/delete/", project_settings.delete, name="delete"),
    path("settings/role/", project_access.set_role, name="set_role"),
    path("settings/token/", project_access.create_token, name="create_token"),
    path("settings/revoke/", project_access.revoke, name="revoke"),
]
_of_a_run = [
    path("", runs.run_detail, name="run"),
    path("comment.md", runs.comment_source, name="comment"),
    path("configuration.tar", runs.configuration_archive),
    path("traces/<int:result>/<str:side>", runs.trace, name="trace"),
    path("rerun/", runs.rerun, name="rerun"),
    path("cancel/", runs.cancel, name="cancel"),
    path("priority/", runs.reprioritise, name="reprioritise"),
    path("void/", runs.void, name="void_run"),
]
_for_workers = [
    path("hello", worker_api.hello),
    path("claim", worker_api.claim),
    path("jobs/<int:number>/report", worker_api.report),
    path("jobs/<int:number>/docs/<str:commit>", worker_api.docs),
    path("jobs/<int:number>/artifacts/<str:commit>", worker_api.artifact),
    path("jobs/<int:number>/traces/<int:place>/<str:side>", worker_api.trace),
]

urlpatterns = [
    path("", projects.home, name="home"),
    path("projects/", projects.project_list, name="projects"),
    path("setup/", setup.guide, name="setup"),
    path("setup/project/", setup.new_project, name="new_project"),
    path("setup/worker/", setup.add_worker, name="add_worker"),
    path("projects/<str:name>/", include(_of_a_project)),
    path("runs/<int:number>/", include(_of_a_run)),
    path("voids/<int:number>/restore/", runs.restore, name="restore"),
    path("alerts/<int:number>/", alerts.alert_detail, name="alert"),
    path("alerts/<int:number>/triage/", alerts.triage_one, name="triage"),
    path("bisections/<int:number>/", alerts.bisection, name="bisection"),
    path("bisections/<int:number>/stop/", alerts.stop, name="stop_bisection"),
    path("uploads/<int:number>/", uploads.upload_detail, name="upload"),
    path("uploads/<int:number>/void/", uploads.void, name="void_upload"),
    path("series/<int:number>/", series.series_detail, name="series"),
    path("series/<int:number>/direction/", series.set_direction, name="set_direction"),
    path("series/<int:number>/unit/", series.set_unit, name="set_unit"),
    path("series/<int:number>/join/", series.join, name="join_series"),
    path("series/<int:number>/part/", series.part, name="part_series"),
    path("workers/", workers.worker_list, name="workers"),
    path("workers/<int:number>/pause/", workers.pause, name="pause"),
    path("workers/<int:number>/void/", workers.void, name="void_worker"),
    path("testbeds/<int:number>/", workers.testbed, name="testbed"),
    re_path(
        r"^docs/(?P<owner>[^/]+)/(?P<repo>[^/]+)/pr/(?P<number>b?[0-9]{1,10})/(?P<path>.*)$",
        previews.stable,
    ),
    re_path(r"^docs-pass/(?P<ticket>[^/]+)/(?P<path>.*)$", previews.with_pass),
    path("api/v1/", api.urls),
    path("github/webhook/", github_webhook.receive, name="github_webhook"),
    path("github/setup/", github_setup.start, name="github_setup"),
    path("github/setup/done/", github_setup.finish, name="github_setup_done"),
    path("worker/v1/", include(_for_workers)),
    path("healthz", monitoring.health),
    path("metrics", monitoring.metrics),
    path("accounts/", include("dashboard.web.accounts.urls")),
    path("admin/", include(admin_urls)),
]


handler400 = access.bad_request
