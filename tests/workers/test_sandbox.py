"""Whole jobs in a sandbox. Marker files and a listener on loopback stand in for secrets."""

import os
import signal
import socket
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from benchmarks.accelerators.cuda import NvidiaGpu
from benchmarks.errors import UsageError
from benchmarks.home import home
from benchmarks.processes.process_group import Isolation, OverLimit, ProcessGroup, ResourceLimits
from benchmarks.processes.sandbox import Bubblewrap, SandboxView, Wrapper
from benchmarks.records.evidence import Side
from tests.support import ROOT, is_alive, stand_in, wait_for, write_files
from tests.workers.support import do_job, order_for, require_bubblewrap, station_for
from workers.client import Server
from workers.settings import read_settings

PACKAGE = "torch/__init__.py"
COPY = "cp -r torch $PACELINE_OUTPUT"
# Like a container engine: the command is no descendant of the wrapper, and inherits no file.
DETACHING_WRAPPER = """#!/bin/sh
env > "$0.terms"
setsid --fork "$@" < /dev/null 2>&1 | cat
"""


@pytest.fixture
def bubblewrap(monkeypatch):
    require_bubblewrap(monkeypatch)


@pytest.fixture
def wrapper(tmp_path, monkeypatch):
    script = write_files(tmp_path, {"wrapper": DETACHING_WRAPPER}) / "wrapper"
    script.chmod(0o755)
    monkeypatch.setenv("PACELINE_SANDBOX", str(script))


@pytest.fixture(params=["bubblewrap", "wrapper"])
def sandbox(request):
    request.getfixturevalue(request.param)
    return read_settings().sandbox


@pytest.fixture
def work(repo, scripted, short_turns):
    def run(code="", tables="", **fields):
        head = repo.commit("Change", {PACKAGE: stand_in(code)})
        scripted.reports.clear()
        do_job(order_for(repo, head, tables, **fields), station_for(Server(scripted.url, "token")))
        return scripted.last()

    return run


def problems(report):
    assert report.state == "done", report.activity
    return [f"{f.message}\n{f.log}" for each in report.evidence.values() for f in each.failures]


def test_a_job_sees_only_what_it_needs(bubblewrap, work, repo, tmp_path, monkeypatch):
    monkeypatch.setenv("PACELINE_WORKER_TOKEN", "marker")
    shown = write_files(tmp_path / "data", {"set": "images", "worker/marker": ""})
    monkeypatch.setenv("PACELINE_HOME", str(shown / "worker"))  # even inside a mount
    write_files(tmp_path, {"marker": ""})
    unseen = [tmp_path / "marker", home() / "marker", repo.path, ROOT / "manage.py", "/etc/shadow"]
    with socket.create_server(("127.0.0.1", 0)) as listener:
        checks = f"""
import os, socket
assert not [path for path in {list(map(str, unseen))} if os.path.exists(path)]
assert len([name for name in os.listdir("/proc") if name.isdigit()]) < 6
assert "marker" not in os.environ.values() and os.environ["TUNING"] == "on"
assert open("{shown}/set").read() == "images" and not os.access("{shown}", os.W_OK)
measured = __name__ == "torch"
assert os.access(os.path.dirname(os.path.abspath(__file__)), os.W_OK) != measured
assert socket.socket().connect_ex({listener.getsockname()})
"""
        build = f"$PACELINE_PYTHON {PACKAGE}; git log -1; ! ls {home()}/sources/*/config || exit 1"
        tables = f"[subject]\nbuild = '{build}; {COPY}'"
        report = work(checks, tables, environment={"TUNING": "on"}, mounts=[str(shown)])
    assert problems(report) == []
    assert not list((home() / "scratch").iterdir())


def test_a_build_cannot_bring_a_folder_into_view_with_a_link(bubblewrap, work, tmp_path):
    outside = write_files(tmp_path / "outside", {"ember/__init__.py": "raise SystemExit('seen')"})
    build = f"ln -s {outside} $PACELINE_OUTPUT/lib"
    tables = f"[subject]\nmodule = 'ember'\nimport_path = 'lib'\nbuild = '{build}'"
    [problem] = problems(work("", tables))
    assert "No module named 'ember'" in problem


def test_ranks_share_a_loopback_and_have_their_memory_read(sandbox, work, scripted):
    code = """
        import socket
        address = (os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]))
        if os.environ["RANK"] == "0":
            socket.create_server(address).accept()
        else:
            while socket.socket().connect_ex(address): time.sleep(0.01)
    """
    assert problems(work(code, suite="world_size = 2")) == []
    [launch] = [x for _, r in scripted.reports for e in r.evidence.values() for x in e.launches]
    assert launch.sides[Side.HEAD].peak_bytes > 10**6


def test_a_hang_shows_its_stack(bubblewrap, work):
    [problem] = problems(work("def work(case): time.sleep(600)", timeout_seconds=3))
    assert "gave no answer" in problem
    assert "in work" in problem


def test_pause_pin_signals_and_kill_reach_inside(sandbox):
    with ProcessGroup(Isolation(sandbox=sandbox, home=home())) as cell:
        crash = cell.start(["sh", "-c", "kill -SEGV $$"], env={})
        assert crash.wait(60) == -signal.SIGSEGV
        tree = cell.start(["sh", "-c", "sleep 300 & (setsid sleep 300 &); wait"], env={})
        wait_for(lambda: [each.name() for each in tree.processes()].count("sleep") == 2)
        processes, core = tree.processes(), max(os.sched_getaffinity(0))
        tree.pause()
        wait_for(lambda: {each.status() for each in processes} == {psutil.STATUS_STOPPED})
        tree.pin([core])
        assert {tuple(each.cpu_affinity()) for each in processes} == {(core,)}
        tree.resume()
        wait_for(lambda: psutil.STATUS_STOPPED not in {each.status() for each in processes})
        tree.pause()
    assert wait_for(lambda: not any(is_alive(each.pid) for each in processes))


def test_a_command_that_kills_its_keeper_ends_the_sandbox(bubblewrap):
    with ProcessGroup(Isolation(sandbox=read_settings().sandbox, home=home())) as cell:
        other = cell.start(["sleep", "300"], env={})
        cell.start(["sh", "-c", "kill -9 $PPID; sleep 300"], env={})
        assert wait_for(lambda: not is_alive(other.pid))


@pytest.mark.parametrize(
    ("command", "message"),
    [
        (f"{sys.executable} -c 'x = b\"x\" * 10**8; import time; time.sleep(300)'", "more memory"),
        ("head -c 3000000 /dev/urandom > /tmp/file", "more to disk than the limit of 0.001 GB"),
        ("yes", "printed more than the limit of 1 MB"),
    ],
)
def test_limits(bubblewrap, command, message):
    isolation = Isolation(
        sandbox=read_settings().sandbox, limits=ResourceLimits(5 * 10**7, 10**6, 10**6)
    )
    with (
        ProcessGroup(isolation, readable=[Path(sys.prefix)]) as cell,
        pytest.raises(OverLimit, match=message),
    ):
        cell.run(cell.start(["sh", "-c", command], env={}), 60, threading.Event())


def test_a_measured_side_over_its_limit_is_told_so(work, monkeypatch):
    monkeypatch.setenv("PACELINE_JOB_MEMORY_GB", "0.05")
    monkeypatch.setattr("benchmarks.processes.process_group._CHECK_SECONDS", 0)
    monkeypatch.setattr(
        "benchmarks.processes.process_group._CHECK_COST_FACTOR", 0
    )  # look after each answer
    [problem] = problems(work("held = b'x' * 10**8"))
    assert problem.startswith("used more memory than the limit of 0.05 GB")


def test_fetch_has_the_operators_credentials_and_no_checkout(
    bubblewrap, work, tmp_path, monkeypatch
):
    monkeypatch.setenv("CI_PASSWORD", "marker")
    monkeypatch.setenv("PACELINE_WORKER_TOKEN", "token")
    tables = f"""[subject]
fetch = '''test -z "$(ls -A)$PACELINE_WORKER_TOKEN"; test "$CI_PASSWORD" = marker
test -e {tmp_path}/ci || {{ echo no wheel yet; exit 75; }}; cp -r {tmp_path}/ci/torch .'''
build = 'test -z "$CI_PASSWORD"; cp -r $PACELINE_FETCHED/torch $PACELINE_OUTPUT'
"""
    report = work("", tables)
    assert (report.state, report.activity) == ("waiting", "no wheel yet")
    write_files(tmp_path / "ci", {PACKAGE: stand_in("__version__ = 'from CI'")})
    assert work("", tables).imported[Side.HEAD].version == "from CI"


@pytest.mark.parametrize(
    ("options", "why"),
    [
        ({"tables": "[subject]\nfetch = 'echo expired; exit 1'"}, "status 1: expired"),
        ({"mounts": ["/no/such/data"]}, "mount /no/such/data is missing"),
        ({"tables": "[subject]\nbuild = '/bin/echo x > /dev/full'"}, "full"),
    ],
)
def test_the_machines_faults_are_not_the_commits(wrapper, work, options, why):
    report = work(**options)
    assert (report.state, report.evidence) == ("failed", {})
    assert why in report.activity


def test_the_pools_environment_starts_a_segment(work):
    assert work().segment == work(environment={}).segment != work(environment={"A": "1"}).segment


def test_without_a_sandbox_a_fork_is_refused_unless_the_operator_says(work, monkeypatch):
    assert "has no sandbox" in work(trusted=False).activity
    monkeypatch.setenv("PACELINE_UNSANDBOXED_FORKS", "1")
    assert problems(work(trusted=False)) == []


def test_a_sandbox_that_cannot_work_is_explained(tmp_path, monkeypatch):
    write_files(tmp_path, {"bwrap": "#!/bin/sh\necho no user namespaces; exit 1"})
    (tmp_path / "bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("PACELINE_SANDBOX", "auto")
    settings = read_settings()
    assert not settings.takes_forks
    assert "no user namespaces" in settings.why_no_sandbox
    monkeypatch.setenv("PACELINE_SANDBOX", "/no/wrapper")
    with pytest.raises(UsageError, match="cannot start /no/wrapper"):
        read_settings()


def test_only_the_jobs_gpus_are_passed_in(tmp_path):
    nvml = SimpleNamespace(NVMLError=OSError, nvmlDeviceGetMinorNumber=lambda _: 1)
    gpu = NvidiaGpu("Test GPU", "GPU-b", "550", nvml=nvml, handle=None)
    view = SandboxView([tmp_path], [], [], tmp_path, False, [gpu.device], 10**9)
    line, _ = Bubblewrap("true").wrap(["command"], view)
    assert {"/dev/nvidia1", "/dev/nvidiactl"} <= set(line)
    assert "/dev/nvidia0" not in line

    write_files(tmp_path, {"docker": '#!/bin/sh\necho "$@"'})
    (tmp_path / "docker").chmod(0o755)
    line, env = Wrapper([str(ROOT / "deploy/docker-sandbox"), "image"]).wrap(["command"], view)
    text = subprocess.check_output(line, env=env | {"PATH": f"{tmp_path}:/usr/bin:/bin"}, text=True)
    for part in ("--network none", '--gpus "device=GPU-b"', f"{tmp_path}:ro", "image command\n"):
        assert part in text
