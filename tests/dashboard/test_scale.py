from django.db import connection
from django.test.utils import CaptureQueriesContext

from dashboard.operations.synthetic.generating import generate


def count_queries(client, project):
    home, series = project.get_absolute_url(), project.series.order_by("pk").first().pk
    pull = project.pull_requests.filter(verdict="slower", runs__isnull=False).last()
    lists = [
        "",
        "pulls/",
        "runs/",
        "alerts/?status=all",
        "history/",
        "history/?view=table",
        "uploads/",
    ]
    paths = [home + each for each in [*lists, f"history/data.json?series={series}&from=1"]]
    paths += [f"{home}compare/?from={project.commits.get(position=100).sha}", "/workers/"]
    paths += [
        each.get_absolute_url()
        for each in (pull, pull.runs.last(), project.commits.get(sha=project.tip))
    ]
    paths += [f"/api/v1{home}{each}" for each in ("pulls", "runs", "series", "alerts")]
    counts = []
    for path in paths:
        with CaptureQueriesContext(connection) as queries:
            assert client.get(path).status_code == 200
        counts.append(len(queries))
    return dict(zip(paths, counts, strict=True))


def test_no_page_asks_more_queries_of_a_larger_project(admin_client):
    projects = generate("small", 300, 20), generate("large", 1200, 200)
    small, large = (count_queries(admin_client, each) for each in projects)
    for (path, many), few in zip(large.items(), small.values(), strict=True):
        assert many <= min(few + 1, 25), path  # one row may have a part that another lacks
