from django.contrib import admin
from django.urls import path

from dashboard.pages import history, views
from dashboard.runs import worker_api

admin.site.site_header = admin.site.site_title = "Paceline admin"

urlpatterns = [
    path("", views.projects, name="projects"),
    path("projects/<str:name>/", views.project, name="project"),
    path("projects/<str:name>/pulls/<path:key>/", views.pull_request, name="pull_request"),
    path("projects/<str:name>/history/", history.page, name="history"),
    path("runs/<int:number>/", views.run, name="run"),
    path("runs/<int:number>/comment.md", views.comment_source, name="comment"),
    path("runs/<int:number>/rerun/", views.rerun, name="rerun"),
    path("testbeds/<int:number>/", views.testbed, name="testbed"),
    path("worker/v1/hello", worker_api.hello),
    path("worker/v1/claim", worker_api.claim),
    path("worker/v1/jobs/<int:number>/report", worker_api.report),
    path("admin/", admin.site.urls),
]
