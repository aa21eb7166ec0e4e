"""What a job sends besides its samples, to a server that only listens."""

import gzip

import pytest

from benchmarks.messages import ReportReceipt
from benchmarks.records.budget import Budget
from tests.support import stand_in
from tests.workers.support import do_job, order_for, station_for
from workers.client import ServerRefused

PROFILER = """
from types import SimpleNamespace as Fields
ProfilerActivity = Fields(CPU=0)
class profile:
    def __init__(self, activities): pass
    def __enter__(self): return self
    def __exit__(self, *_): pass
    def events(self): return []
    def export_chrome_trace(self, path): open(path, "w").write('{"traceEvents": []}')
"""


class Listener:
    def __init__(self, heard):
        self.reports, self.traces, self._heard = [], {}, heard

    def report(self, job, report):
        self.reports.append(report.model_copy(deep=True))
        if "compiling" in report.journal:
            self._heard.touch()
        return ReportReceipt()

    def upload_trace(self, order, place, side, trace):
        if side == "base":
            raise ServerRefused("no room")
        self.traces[place, side] = gzip.decompress(trace)


@pytest.fixture
def work(repo, tmp_path, short_turns):
    base = repo.commit("First", {"torch/__init__.py": stand_in(), "torch/profiler.py": PROFILER})
    head = repo.commit("Slow", {"torch/__init__.py": stand_in("def work(case): time.sleep(0.008)")})
    # The build ends only once the server has seen its output.
    tables = f"""
        [subject]
        build_timeout_minutes = 1
        build = '''echo compiling https://me:secret@git.example
        until test -e {tmp_path}/heard; do sleep 0.05; done; cp -r torch $PACELINE_OUTPUT'''
    """

    def run(**fields):
        order = order_for(repo, head, tables, base=base, budget=Budget(seconds=60), **fields)
        server = Listener(tmp_path / "heard")
        do_job(order, station_for(server))
        return server

    return run


def test_a_slower_job_is_profiled_once_and_its_log_is_live(work):
    server = work()
    last = server.reports[-1]
    assert (last.state, list(last.explanations)) == ("done", ["own/default"])
    assert server.traces == {(0, "head"): b'{"traceEvents": []}'}
    for line in ("fetching", "compiling https://git.example", "launch 1", "slower", "not deliv"):
        assert line in last.journal
    journals = [report.journal for report in server.reports if report.journal]
    assert len(journals) == len(set(journals))
    profiling = next(r for r in server.reports if r.activity == "profiling own/default")
    assert last.spent_seconds == profiling.spent_seconds

    again = work(explained=["own/default"]).reports[-1]
    assert "slower" in again.journal
    assert not again.explanations
