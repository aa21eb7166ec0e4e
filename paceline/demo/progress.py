"""Queues the sample project's runs, and tells the terminal how they get on."""

import time
from pathlib import Path

from benchmarks.config.plans import list_cases
from benchmarks.config.reading import read_project_file
from benchmarks.config.triggers import usual_suites
from benchmarks.errors import UsageError
from dashboard.forges.polling import poll
from dashboard.reports.run_view import view_run
from dashboard.services.configuration import apply_project
from dashboard.storage.runs.models import UNFINISHED, Run


class DemoProgress:
    def __init__(self, config: Path) -> None:
        self._started = time.monotonic()
        self._said: dict[int, str] = {}
        self.done = False
        project = self._project = apply_project(read_project_file(config))[0]
        poll(project)
        project.refresh_from_db()
        if project.poll_error:
            raise UsageError(f"{project.poll_error}; remove {config.parent} to start afresh")

    @property
    def cases(self) -> str:
        config = self._project.config
        suites = [(name, config.suites[name]) for name in usual_suites(config, "default")]
        return ", ".join(case for each in suites for case, _ in list_cases(*each, "quick"))

    def print_news(self) -> bool:
        """Print the runs whose status has changed. Returns True when all are measured."""
        runs = self._runs()
        for run in runs:
            status = f"{run.status} so far" if run.verdict and run.unfinished else run.status
            if status != self._said.get(run.pk, "queued"):
                self._said[run.pk] = status
                self._say(f"{self._name(run)}: {status}")
                for line in [] if run.unfinished else view_run(run).reach_lines:
                    print(f"{'':7}{line}", flush=True)
        busy = self._project.runs.filter(state__in=UNFINISHED).exists()
        was_done, self.done = self.done, not busy and not any(run.unfinished for run in runs)
        if self.done and not was_done:
            self._say("Everything is measured.")
        return self.done

    def verdicts(self) -> dict[str, str]:
        return {run.pull_request.title: run.status for run in self._runs() if run.pull_request}

    def _runs(self) -> list[Run]:
        measuring = self._project.runs.exclude(kind=Run.Kind.DOCS)
        return list(measuring.select_related("pull_request").order_by("pk"))

    def _name(self, run: Run) -> str:
        pull = run.pull_request
        return f"{pull} {pull.title}" if pull else f"{run.kind} at {run.head[:7]}"

    def _say(self, news: str) -> None:
        minutes, seconds = divmod(int(time.monotonic() - self._started), 60)
        print(f"{minutes:2}:{seconds:02}  {news}", flush=True)
