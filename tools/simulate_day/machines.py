"""Simulated GPU machines, which speak to the real queue."""

from collections import Counter
from collections.abc import Collection

from benchmarks.messages import MeasureRequest, Report
from benchmarks.records.evidence import Evidence, Hardware
from dashboard.services.queue.claims import claim_job
from dashboard.services.queue.reports import LeaseLost, receive_report
from dashboard.storage.runs.models import Testbed, Worker
from tests.support import synthetic_launches
from tools.simulate_day.clock import Actor, Clock

_HARDWARE = Hardware(device="cuda", cpu="Simulated", cores=16, gpu="Simulated", gpus=2)
_JOB_MINUTES = {"resnet50": 7, "ddp": 8, "dataloader": 5}  # together, the whole default budget
_GPUS = {"resnet50": 1, "ddp": 2, "dataloader": 1}
_LOOK_SECONDS = 5  # to find that a build is not ready
_IDLE_SECONDS, _BEAT_SECONDS = 20, 30


class Machines:
    def __init__(self, clock: Clock, built: Collection[str]) -> None:
        self._clock, self._built = clock, built
        self.gpu_seconds = Counter({"measuring": 0, "superseded": 0, "looking_for_builds": 0})

    def work(self, name: str) -> Actor:
        worker = Worker.objects.create(name=name, pool="default", testbed=Testbed.of(_HARDWARE))
        while True:
            Worker.objects.filter(pk=worker.pk).update(seen_at=self._clock.now)
            if not isinstance(request := claim_job(worker, _HARDWARE), MeasureRequest):
                yield _IDLE_SECONDS
                continue
            began, use = self._clock.now, "superseded"
            try:
                if request.head in self._built and request.base in self._built:
                    yield from self._measure(worker, request)
                    use = "measuring"
                else:
                    use = "looking_for_builds"
                    yield _LOOK_SECONDS
                    receive_report(
                        worker, request.job, Report(lease=request.lease, state="waiting")
                    )
            except LeaseLost:
                pass
            seconds = round((self._clock.now - began).total_seconds())
            self.gpu_seconds[use] += seconds * _GPUS[request.plan.name]

    def _measure(self, worker: Worker, request: MeasureRequest) -> Actor:
        seconds = 60 * _JOB_MINUTES[request.plan.name]
        for _ in range(seconds // _BEAT_SECONDS):
            yield _BEAT_SECONDS
            receive_report(worker, request.job, Report(lease=request.lease))
        cases = [case.id for case in request.plan.cases]
        evidence = {case: Evidence(launches=synthetic_launches(case=case)) for case in cases}
        last = Report(
            lease=request.lease,
            state="done",
            segment="one",
            evidence=evidence,
            spent_seconds=seconds,
        )
        receive_report(worker, request.job, last)
