from django.contrib import admin
from django.urls import path, re_path

from dashboard.github import setup, webhook
from dashboard.pages import history, reproducing, views
from dashboard.previews import views as previews
from dashboard.runs import worker_api

admin.site.site_header = admin.site.site_title = "Paceline admin"

urlpatterns = [
    path("", views.projects, name="projects"),
    path("projects/<str:name>/", views.project, name="project"),
    path("projects/<str:name>/pulls/<path:key>/", views.pull_request, name="pull_request"),
    path("projects/<str:name>/history/", history.page, name="history"),
    path("runs/<int:number>/", views.run, name="run"),
    path("runs/<int:number>/comment.md", views.comment_source, name="comment"),
    path("runs/<int:number>/configuration.tar", reproducing.configuration),
    path("runs/<int:number>/rerun/", views.rerun, name="rerun"),
    path("testbeds/<int:number>/", views.testbed, name="testbed"),
    re_path(
        r"^docs/(?P<owner>[^/]+)/(?P<repo>[^/]+)/pr/(?P<number>b?[0-9]{1,10})/(?P<path>.*)$",
        previews.stable,
    ),
    re_path(r"^docs-pass/(?P<ticket>[^/]+)/(?P<path>.*)$", previews.with_pass),
    path("api/v1/projects/<str:name>/docs/<str:commit>", previews.upload),
    path("github/webhook/", webhook.receive, name="github_webhook"),
    path("github/setup/", setup.start, name="github_setup"),
    path("github/setup/done/", setup.finish, name="github_setup_done"),
    path("worker/v1/hello", worker_api.hello),
    path("worker/v1/claim", worker_api.claim),
    path("worker/v1/jobs/<int:number>/report", worker_api.report),
    path("worker/v1/jobs/<int:number>/docs/<str:commit>", worker_api.docs),
    path("admin/", admin.site.urls),
]
