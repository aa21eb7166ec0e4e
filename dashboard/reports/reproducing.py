"""The shell commands that repeat a run with `paceline compare`."""

import shlex
from pathlib import PurePosixPath

from django.conf import settings

from benchmarks.judging.assess import Outcome
from benchmarks.records.verdict import Verdict
from dashboard.reports.run_view import RunView
from dashboard.storage.runs.models import Run


def is_shareable(run: Run) -> bool:
    """Whether a run's configuration may be published. Commands and variables may hold secrets."""
    config, names = run.config, map(PurePosixPath, run.configuration.suite_files)
    contained = not any(name.is_absolute() or ".." in name.parts for name in names)
    commands = config.subject.build, config.subject.fetch, config.docs.command
    environments = (pool.environment for pool in config.pools.values())
    return contained and not (run.project.is_private or any(commands) or any(environments))


def reproducing_commands(
    project: str, ref: str, run: RunView, worst: Outcome | None, *, shared: bool
) -> str:
    """The shell commands that repeat a run in a clone, or empty if it compares nothing."""
    if not run.base or run.base == run.head:
        return ""
    lines, config = [shlex.join(["git", "fetch", "origin", ref or "--tags"])], f"{project}.toml"
    if shared:
        config, archive = (
            f".paceline/{config}",
            f"{settings.PACELINE_URL}{run.url}configuration.tar",
        )
        lines.append(f"mkdir -p .paceline && curl -fsS {archive} | tar -xC .paceline")
    compare = ["paceline", "compare", "--config", config, "--pool", run.pool]
    compare += ["--base", run.base[:12], "--head", run.head[:12]]
    if worst and worst.verdict not in (Verdict.UNCHANGED, Verdict.SKIPPED):
        compare += ["--case", worst.case.id]
    return "\n".join([*lines, shlex.join(compare)])
