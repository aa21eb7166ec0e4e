"""Stores finished runs, with their jobs, results and samples."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

from benchmarks.digest import digest
from benchmarks.records.evidence import Imported, Side
from benchmarks.records.verdict import Verdict
from dashboard.operations.synthetic.setup import SyntheticSetup, Values
from dashboard.operations.synthetic.templates import CaseTemplate, RunTemplate
from dashboard.operations.synthetic.writing import Row, write, write_numbered
from dashboard.storage.results.models import Result, StoredLaunch
from dashboard.storage.runs.models import Job, State

RUN_TIME = timedelta(minutes=12)
_PHASES = {"imports": 38.0, "warm-up": 22.0, "timed steps": 170.0, "waiting": 10.0}
_NO_RESULTS = "To keep the synthetic project small, this run has only its points."


@dataclass
class FinishedRun:
    """A run to store: `values` are head's, by case, and `fields` are columns of its row."""

    template: RunTemplate
    values: Values
    segment: str
    at: datetime
    fields: Row
    has_results: bool = True
    has_samples: bool = False
    id: int = 0  # once stored


def store_runs(setup: SyntheticSetup, runs: Sequence[FinishedRun]) -> None:
    runs, project = sorted(runs, key=lambda run: run.at), setup.project
    rows = [
        {
            "project_id": project.pk,
            "configuration_id": project.configuration_id,
            "pool": setup.worker.pool,
            "state": State.DONE,
            "verdict": run.template.verdict if run.has_results else Verdict.SKIPPED,
            "worst": run.template.worst if run.has_results else {},
            "note": "" if run.has_results else _NO_RESULTS,
            "created_at": run.at,
            "finished_at": run.at + RUN_TIME,
            **run.fields,
        }
        for run in runs
    ]
    for run, number in zip(runs, write_numbered(project.runs.all(), rows), strict=True):
        run.id = number
    _store_jobs(setup, [run for run in runs if run.has_results])


def _store_jobs(setup: SyntheticSetup, runs: Sequence[FinishedRun]) -> None:
    plans = {plan.name: plan.model_dump(mode="json") for plan in setup.plans}
    work = [
        (run, suite, list(cases))
        for run in runs
        for suite, cases in itertools.groupby(
            zip(run.template.cases, run.values.tolist(), strict=True),
            lambda pair: pair[0].outcome.case.suite,
        )
    ]
    imported = Imported(file="synthetic", version="0.0+synthetic", python="3.11").model_dump()
    machine = {"worker_id": setup.worker.pk, "testbed_id": setup.testbed.pk}
    rows = [
        {
            **machine,
            "run_id": run.id,
            "suite": suite,
            "open_cases": len(cases),
            "state": State.DONE,
            "journal": _journal(run, cases) if run.has_samples else "",
            **dict.fromkeys(("turn_at", "not_before", "started_at"), run.at),
            "driver": "synthetic",
            "planned": plans[suite] | {"cases": [case.judged["case"] for case, _ in cases]},
            "segment": run.segment,
            "imported": dict.fromkeys(Side, imported),
            "budget_seconds": 400,
            "attempt_seconds": sum(_PHASES.values()),
            "attempt_phases": _PHASES,
        }
        for run, suite, cases in work
    ]
    numbers = write_numbered(Job.objects.filter(worker=setup.worker), rows)
    jobs = list(zip(numbers, work, strict=True))
    results = (
        {"job_id": job, "place": place, **case.result(values)}
        for job, (_, _, cases) in jobs
        for place, (case, values) in enumerate(cases)
    )
    write(Result, results)
    launches = (
        {
            **machine,
            "uid": (uid := digest("synthetic", job, launch["case"], count)),
            "job_id": job,
            "case": launch["case"],
            "segment": run.segment,
            "samples": launch | {"id": uid},
            "created_at": run.at,
        }
        for job, (run, _, cases) in jobs
        if run.has_samples
        for case, values in cases
        for count, launch in enumerate(case.launches(values, run.segment))
    )
    write(StoredLaunch, launches)


def _journal(run: FinishedRun, cases: Sequence[tuple[CaseTemplate, list[float]]]) -> str:
    lines = ["This journal is synthetic.", f"building {run.fields['head'][:10]}"]
    for case, _ in cases:
        name = case.outcome.case.id
        lines += [f"{name}: launch {n + 1}" for n in range(len(case.evidence.launches))]
        lines.append(f"{name}: {case.outcome.verdict}")
    return "".join(
        f"{run.at + timedelta(seconds=7 * count):%H:%M:%S} {line}\n"
        for count, line in enumerate(lines)
    )
