"""The command that repeats a run on another machine, and what it downloads."""

import re
import shlex
from pathlib import PurePosixPath
from typing import Any

from django.conf import settings
from django.core.signing import Signer

from benchmarks.config.schema import Rules
from benchmarks.git import GitError, Repository, without_credentials
from benchmarks.judging.outcome import Outcome
from benchmarks.records.reproduction import Reproduction
from benchmarks.records.verdict import Verdict
from dashboard.services.git.mirror import mirror_path
from dashboard.storage.runs.models import Run

_NOTHING_TO_REPRODUCE = (Verdict.UNCHANGED, Verdict.SKIPPED, Verdict.NEW, Verdict.CHANGED)
_BUILD_WORDS = """
    a all b bash bdist build c cd cmake cp d deps develop dist e export ext f i in index inplace
    install isolation j ln m make mkdir mv ninja no nproc o p paceline output pip prefix py python
    python3 q quiet r rm s setup sh tar target uv v wheel whl x
"""


def reproducing_url(run: Run) -> str:
    """The address that `paceline reproduce` takes. Empty if the run compares nothing."""
    if not run.base or run.base == run.head or run.kind == Run.Kind.DOCS or run.imported:
        return ""
    if run.configuration.trials and not _compared_suites(run):
        return ""
    project = run.project
    # Only those who may read the code see a private project's comment, unless GitHub shows it.
    has_key = project.is_private and project.private_on_forge is not False
    key = f"?key={reproducing_key(run)}" if has_key else ""
    return f"{settings.PACELINE_URL}/api/v1/projects/{project.name}/runs/{run.pk}/reproduction{key}"


def _compared_suites(run: Run) -> list[str]:
    """Its suites, less those on trial, which base cannot run."""
    named = dict.fromkeys(
        [*run.suites, *run.jobs.exclude(planned=None).values_list("suite", flat=True)]
    )
    return [name for name in named if name not in run.configuration.trials]


def reproducing_key(run: Run) -> str:
    return Signer(salt="reproduction").signature(f"{run.pk} {run.head}")


def reproducing_command(url: str, worst: Outcome | None) -> str:
    is_telling = worst and worst.verdict not in _NOTHING_TO_REPRODUCE
    case = ["--case", worst.case.id] if worst and is_telling else []
    return shlex.join(["paceline", "reproduce", url, *case]) if url else ""


def describe_reproduction(run: Run) -> Reproduction:
    config, pull, pairing = run.config, run.pull_request, run.pairing
    subject, pool = config.subject, config.pools[run.pool]
    own = [subject.build] if not subject.fetch else []
    candidates = (
        [config.builds.fallback] if config.builds.artifact else [*own, config.builds.fallback]
    )
    build = config.builds.local or next((c for c in candidates if c and _is_public(run, c)), None)
    measured = {job.suite: job.plan for job in run.jobs.exclude(planned=None)}
    suites = {name: config.suites[name] for name in _compared_suites(run)}
    tables: dict[str, Any] = config.model_dump(
        include={
            *Rules.model_fields,
            "name",
            "operator_files",
            "budget_minutes",
            "timeout_seconds",
        },
        exclude_none=True,
    )
    tables |= {
        "subject": subject.model_dump(
            include={"name", "framework", "module", "import_path", "vision"}, exclude_none=True
        )
        | ({"build": build} if build else {}),
        "suites": {
            name: suite.model_dump(
                exclude={"images", "pools", "triggers", "label", "schedule"}, exclude_none=True
            )
            | ({"file": f"{name}.py"} if suite.file else {})
            for name, suite in suites.items()
        },
        "cases": {
            case: rules.model_dump(exclude_none=True)
            for case, rules in config.cases.items()
            if case in {each.id for s in suites.keys() & measured for each in measured[s].cases}
        },
        "pools": {
            run.pool: {"profile": next((p.profile for p in measured.values()), pool.profile)}
        },
    }
    has_wheels = config.builds.artifact and not pairing.from_source
    query = reproducing_url(run).partition("/reproduction")[2]
    wheels = f"{settings.PACELINE_URL}/api/v1/projects/{run.project.name}/runs/{run.pk}/wheels"
    return Reproduction(
        repository=without_credentials(config.repository).partition("?")[0],
        refs=[
            f"refs/heads/{pull.target if pull else config.default_branch}",
            *([pull.ref] if pull else []),
        ],
        head=run.head,
        base=pairing.fork_point,
        wheels={side: f"{wheels}/{side}{query}" for side in ("head", "base") if has_wheels},
        builds_itself=bool(subject.build or subject.fetch or config.builds.artifact) and not build,
        configuration=tables,
        suite_files={
            f"{name}.py": run.configuration.suite_files[suite.file]
            for name, suite in suites.items()
            if suite.file
        },
        left_out=[
            *(f"the pool's variable {name}" for name in pool.environment),
            *(f"the images of suite {name}" for name, suite in suites.items() if suite.images),
        ],
    )


def is_shareable(run: Run) -> bool:
    """Whether a run's whole configuration may be published. Commands may hold secrets."""
    config, names = run.config, map(PurePosixPath, run.configuration.suite_files)
    contained = not any(name.is_absolute() or ".." in name.parts for name in names)
    commands = config.subject.build, config.subject.fetch, config.docs.command
    others = config.builds.fallback, config.builds.url
    environments = (pool.environment for pool in config.pools.values())
    return contained and not (run.project.is_private or any([*commands, *others, *environments]))


def _is_public(run: Run, command: str) -> bool:
    """Whether a command can hold no secret: each word is a usual one, or in a file's path."""

    def words(text: str) -> set[str]:
        return set(re.findall(r"[^\W_]+", text.lower()))

    try:
        paths = Repository(mirror_path(run.project)).run("ls-tree", "-r", "--name-only", run.base)
    except GitError:
        return False
    return words(command) <= words(f"{_BUILD_WORDS} {paths}")
