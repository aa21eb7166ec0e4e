"""The URLs that the web benchmark requests: every kind of page and chart, with varied arguments."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import Any
from urllib.parse import urlencode

from django.db.models import QuerySet

from benchmarks.metrics.built_in import TIME
from dashboard.storage.projects.models import Project
from dashboard.storage.runs.models import Run

Addresses = dict[str, list[str]]
_ROWS_A_PAGE = 50
_SEARCHES = ("conv2d", "contributor-17", "显存", "fix allocator", "#17", "no such words")


def visitors_addresses(project: Project, uploading: Project, count: int) -> Addresses:
    """`count` URLs for each kind of page that has data. `uploading` is a project with uploads."""
    choose = _Chooser(project, count)
    kinds = choose.lists() | choose.records() | choose.charts() | choose.comparisons()
    kinds["uploads"] = choose.some([f"{uploading.get_absolute_url()}uploads/"])
    kinds["upload"] = choose.rows("/uploads/{}/", uploading.uploads.all())
    kinds["series"] = choose.some(
        [f"{each.get_absolute_url()}series/" for each in (project, uploading)]
    )
    kinds["one series"] = choose.rows("/series/{}/", project.series.all())
    return {kind: paths for kind, paths in kinds.items() if paths}


def admins_addresses(project: Project, count: int) -> Addresses:
    return {"settings": [f"{project.get_absolute_url()}settings/"] * count}


class _Chooser:
    def __init__(self, project: Project, count: int) -> None:
        self._project, self._count, self._random = project, count, random.Random(0)
        self._project_url, self._commit_count = project.get_absolute_url(), project.commits.count()
        self._series = list(project.series.order_by("pk"))
        positions = [self._random.randint(1, self._commit_count) for _ in range(2 * count)]
        self._some_commits = list(project.commits.filter(position__in=positions).order_by("sha"))

    def some(self, paths: Iterable[str]) -> list[str]:
        """Exactly `count` of the paths, shuffled, and repeated if there are too few."""
        listed = list(paths)
        self._random.shuffle(listed)
        return (listed[: self._count] * self._count)[: self._count]

    def rows(self, pattern: str, rows: QuerySet[Any], column: str = "pk") -> list[str]:
        return self.some(map(pattern.format, rows.order_by("pk").values_list(column, flat=True)))

    def lists(self) -> Addresses:
        project, fixed = self._project, self._project_urls
        return {
            "home": self.some(["/"]),
            "projects": self.some(["/projects/"]),
            "workers": self.some(["/workers/"]),
            "project": fixed(""),
            "badge": fixed("badge.svg"),
            "pull requests": fixed("pulls/"),
            "pull requests, filtered": fixed(
                "pulls/?", ["state=open", "verdict=bad", "automerge=blocked", "state=closed"]
            ),
            "pull requests, search": fixed("pulls/?", [urlencode({"q": q}) for q in _SEARCHES]),
            "pull requests, late page": self._late_pages("pulls/?", project.pull_requests.count()),
            "runs": fixed("runs/"),
            "runs, filtered": fixed(
                "runs/?", ["kind=bisection", "kind=pull+request", "verdict=broken", "state=queued"]
            ),
            "runs, late page": self._late_pages("runs/?", project.runs.count()),
            "alerts": fixed("alerts/"),
            "alerts, search": fixed("alerts/?status=all&", ["q=ddp", "owner=contributor-1"]),
            "alerts, late page": self._late_pages("alerts/?status=all&", project.alerts.count()),
        }

    def records(self) -> Addresses:
        project, pull = self._project, self._project_url + "pulls/{}/"
        pulls, runs = project.pull_requests.all(), project.runs.all()
        return {
            "pull request": self.rows(pull, pulls, "key"),
            "pull request, slower": self.rows(pull, pulls.filter(verdict="slower"), "key"),
            "run": self.rows("/runs/{}/", runs.filter(jobs__suite="ddp")),
            "run, with samples": self.rows(
                "/runs/{}/", runs.filter(jobs__launches__isnull=False).distinct()
            ),
            "run, comment": self.rows(
                "/runs/{}/comment.md", runs.filter(kind=Run.Kind.PULL_REQUEST)
            ),
            "commit": self._project_urls(
                "commits/", [f"{each.sha}/" for each in self._some_commits]
            ),
            "alert": self.rows("/alerts/{}/", project.alerts.all()),
            "bisection": self.rows("/bisections/{}/", project.bisections.all()),
            "testbed": self.some([f"/testbeds/{self._series[0].testbed_id}/"]),
        }

    def charts(self) -> Addresses:
        page, data, made = "history/?", "history/data.json?", self._generated
        case, lines = self._case, self._lines
        return {
            "charts": self._project_urls(
                page, ["", "metric=memory", "y=relative", "q=ddp", "x=date"]
            ),
            "charts, one case": made(page, lambda: f"{case()}&from=1"),
            "charts, overlay": made(page, lambda: f"{case()}&{case()}&overlay=1"),
            "table": made(page, lambda: f"{case()}&view=table"),
            "table, late page": self._late_pages(
                f"{page}{case()}&view=table&from=1&", self._commit_count // 2
            ),
            "chart data, recent": made(data, lines),
            "chart data, whole history": made(data, lambda: f"{lines()}&from=1"),
            "chart data, zoomed": made(data, lambda: f"{lines()}&{self._window()}"),
            "chart data, relative": made(data, lambda: f"{lines()}&from=1&y=relative"),
            "chart data, overlay of 6": made(data, lambda: f"{lines(3)}&from=1"),
        }

    def comparisons(self) -> Addresses:
        commits = self._some_commits
        tags = list(self._project.tags.order_by("dated").values_list("name", flat=True))
        dates = [f"{each.committed_at:%Y-%m-%d}" for each in commits]
        return {
            "compare": self._project_urls("compare/"),
            "compare, tags": self._pairs("compare/?", tags),
            "compare, dates": self._pairs("compare/?", dates),
            "compare, commits": self._pairs("compare/?", [each.sha[:12] for each in commits]),
            "compare, Markdown": self._pairs("compare.md?", tags),
        }

    def _project_urls(self, start: str, endings: Iterable[str] = ("",)) -> list[str]:
        return self.some(self._project_url + start + ending for ending in endings)

    def _generated(self, start: str, ending: Callable[[], str]) -> list[str]:
        return self._project_urls(start, [ending() for _ in range(self._count)])

    def _late_pages(self, start: str, rows: int) -> list[str]:
        last = max(1, rows // _ROWS_A_PAGE)
        return self._generated(start, lambda: f"page={self._random.randint(last // 2 + 1, last)}")

    def _pairs(self, start: str, names: Sequence[str]) -> list[str]:
        if len(names) < 2:
            return []
        return self._generated(
            start, lambda: "from={}&to={}".format(*self._random.sample(names, 2))
        )

    def _case(self) -> str:
        return urlencode({"case": self._random.choice(self._series).case})

    def _lines(self, cases: int = 1) -> str:
        """A query string that selects the time series of some random cases."""
        chosen = self._random.sample(sorted({each.case for each in self._series}), cases)
        timed = [each for each in self._series if each.metric == TIME.name]
        return urlencode([("series", each.pk) for each in timed if each.case in chosen])

    def _window(self) -> str:
        first = self._random.randint(1, self._commit_count)
        return f"from={first}&to={first + self._random.choice([100, 1000, 5000])}"
