"""An ordinary project beside the synthetic one, which gets its results through the API."""

import contextlib
import subprocess
import time
from collections.abc import Iterator
from pathlib import Path

import httpx

from benchmarks.config.reading import parse_project
from dashboard.commands.project import require_poll
from dashboard.services.configuration import apply_project
from dashboard.storage.projects.models import ApiToken, Project
from tools.bench_web.serving import client
from tools.bench_web.workload import results_of
from tools.throwaway import ServerFailed

NAME = "bench-web-uploads"
_CHECK_SECONDS = 300
_CONFIGURATION = f"""\
name = "{NAME}"
repository = "{{repository}}"
uploads_only = true

[subject]
name = "Ember"

[reference]
name = "PyTorch"
"""


class Uploader:
    def __init__(self, project: Project, api: httpx.Client) -> None:
        self.project, self._api, self.sent = project, api, 0
        self._shas = list(project.commits.order_by("position").values_list("sha", flat=True))

    @property
    def commits_left(self) -> int:
        return len(self._shas) - self.sent

    def send_next(self, commits: int = 1) -> None:
        """Send one file, with the results of the next commits."""
        positions = range(self.sent + 1, self.sent + commits + 1)
        self.sent += commits
        results = [
            result._asdict() | {"commit": self._shas[position - 1]}
            for position in positions
            for result in results_of(position)
        ]
        body = {"format": 1, "device": "synthetic machine", "results": results}
        answer = self._api.post(f"/api/v1/projects/{NAME}/uploads", json=body)
        if answer.status_code != httpx.codes.CREATED:
            raise ServerFailed(f"an upload was answered {answer.status_code}: {answer.text[:300]}")

    def upload(self, commits: int, *, in_one_file: bool = False) -> float:
        """The seconds until the scheduler has checked the last of them for alerts."""
        began = time.perf_counter()
        for count in [commits] if in_one_file else [1] * commits:
            self.send_next(count)
        deadline = time.monotonic() + _CHECK_SECONDS
        while self.project.series.exclude(unchecked_from=None).exists():
            if time.monotonic() > deadline:
                raise ServerFailed(f"the alert checks were not done after {_CHECK_SECONDS} s")
            time.sleep(0.02)
        return time.perf_counter() - began

    def chart_path(self) -> str:
        """Of the first of a commit's results."""
        first = results_of(1)[0]
        series = self.project.series.get(
            case=first.name, framework=first.framework, unit=first.unit
        )
        return f"{self.project.get_absolute_url()}history/data.json?series={series.pk}&from=1"


@contextlib.contextmanager
def uploader(url: str, folder: Path, commits: int) -> Iterator[Uploader]:
    make_repository(repository := folder / "uploads.git", commits)
    text = _CONFIGURATION.format(repository=repository)
    project, _ = apply_project(parse_project(text, read_suite_file=str))
    require_poll(project)
    token = ApiToken.issue(NAME, project, [ApiToken.Scope.UPLOAD])
    with client(url, {"Authorization": f"Bearer {token}"}) as api:
        yield Uploader(project, api)


def make_repository(path: Path, commits: int) -> None:
    start = int(time.time()) - 60 * commits
    stream = "".join(
        f"commit refs/heads/main\ncommitter Synthetic <> {start + 60 * count} +0000\n"
        f"data <<END\nSynthetic commit {count + 1}\nEND\n\n"
        for count in range(commits)
    )
    subprocess.run(["git", "init", "--quiet", "--bare", "--initial-branch=main", path], check=True)
    subprocess.run(["git", "fast-import", "--quiet"], cwd=path, input=stream, text=True, check=True)
