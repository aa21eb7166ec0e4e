"""A worker's surroundings: a scripted server on loopback, and orders for stand-in frameworks."""

import json
import os
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from benchmarks.config.plans import plan_suite
from benchmarks.home import home
from benchmarks.messages import PROTOCOL, Hello, MeasureRequest, Report, ReportReceipt, Welcome
from benchmarks.records.budget import Budget
from tests.support import CPU, project_file, require
from workers.context import WorkerContext
from workers.job import run_job
from workers.settings import read_settings
from workers.slots import Slots
from workers.spool import Spool


def require_bubblewrap(monkeypatch):
    require(shutil.which("bwrap"), "bubblewrap")
    monkeypatch.delenv("PACELINE_SANDBOX", raising=False)
    if why := read_settings().why_no_sandbox:
        pytest.skip(f"bubblewrap cannot work here: {why}")


def station_for(server, testbed=CPU):
    return WorkerContext(server, testbed, read_settings(), home(), Spool(home() / "spool" / "one"))


def do_job(order, context):
    run_job(order, context, Slots((), os.sched_getaffinity(0)).reserve(order))


def order_for(repo, head, tables="", suite="", device="cpu", **fields):
    project = project_file(f'{tables}\n[suites.own]\nfile = "own.py"\n{suite}')
    usual = {"job": 1, "base": None, "budget": Budget(seconds=0), "timeout_seconds": 60}
    return MeasureRequest(
        lease="lease",
        lease_seconds=1.2,
        project="demo",
        repository=str(repo.path),
        refs=["refs/heads/main"],
        head=head,
        head_scope=None,
        subject=project.config.subject,
        reference=None,
        plan=plan_suite(project.config, "own", "default", device, project.files),
        family=1,
        **(usual | fields),
    )


class ScriptedServer(ThreadingHTTPServer):
    """Hands out `orders`, and notes all that it is told."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.orders, self.hellos, self.reports, self.calls = [], [], [], []
        self.protocol, self.lease_seconds = PROTOCOL, 1.2
        self.report_status = lambda report: 200
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def last(self, job=1):
        """The job's final report, if it has come."""
        return next((r for n, r in self.reports if n == job and r.state != "running"), None)

    def activity(self, job):
        return next((r.activity for n, r in reversed(self.reports) if n == job), None)

    @property
    def held_by(self):
        return self.hellos[-1].held_by if self.hellos else ""

    def answer(self, route, body):
        if json.loads(body)["protocol"] != self.protocol:
            return 400, json.dumps(
                {"error": f"the server speaks protocol {self.protocol}", "protocol": self.protocol}
            )
        if route[-1] == "report":
            report = Report.model_validate_json(body)
            if (status := self.report_status(report)) == 404:
                return status, "<h1>The proxy knows no such site</h1>"
            if status != 200:
                return status, json.dumps({"error": "the job has moved on"})
            self.calls.append(report.state)
            self.reports.append((int(route[-2]), report))
            return 200, ReportReceipt().model_dump_json()
        self.calls.append(route[-1])
        self.hellos.append(Hello.model_validate_json(body))
        if route[-1] == "hello":
            welcome = Welcome(worker="box", pool="default", lease_seconds=self.lease_seconds)
            return 200, welcome.model_dump_json()
        return (200, self.orders.pop(0).model_dump_json()) if self.orders else (204, "")

    def stays_quiet(self):
        """No claim comes in the time of several."""
        before = self.calls.count("claim")
        time.sleep(0.9)
        return self.calls.count("claim") == before


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        status, text = self.server.answer(self.path.split("/"), body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(text.encode())))
        self.end_headers()
        self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
