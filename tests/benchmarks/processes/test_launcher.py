import os
import signal
import subprocess
import sys
import threading

import psutil
import pytest

from benchmarks.processes.process_tree import LOG_BYTES, Interrupted, ProcessTree, run_to_end
from tests.support import ROOT, is_alive, wait_for

# One child stays in the process group; the other leaves it, and loses its parent.
FAMILY = ["sh", "-c", "sleep 300 & (setsid sleep 300 &); echo up; wait"]


def run(*command, seconds=60, stop=None):
    return run_to_end(
        command, env=os.environ, cwd=None, seconds=seconds, stop=stop or threading.Event()
    )


@pytest.fixture
def case_count():
    tree = ProcessTree(FAMILY, env=os.environ)
    wait_for(lambda: [each.name() for each in tree.processes()].count("sleep") == 2)
    yield tree
    tree.kill()


def test_pause_and_resume_reach_processes_outside_the_group(case_count):
    case_count.pause()
    assert wait_for(lambda: {p.status() for p in case_count.processes()} == {psutil.STATUS_STOPPED})
    case_count.resume()
    assert wait_for(
        lambda: psutil.STATUS_STOPPED not in {p.status() for p in case_count.processes()}
    )


def test_kill_ends_a_paused_tree_whole(case_count):
    pids = [process.pid for process in case_count.processes()]
    case_count.pause()
    case_count.kill()
    assert not any(map(is_alive, pids))


def test_pin_reaches_every_process(case_count):
    core = min(os.sched_getaffinity(0))
    case_count.pin([core])
    assert {tuple(process.cpu_affinity()) for process in case_count.processes()} == {(core,)}


def test_a_paused_tree_dies_with_its_owner():
    script = f"""
import os, time
from benchmarks.processes.process_tree import ProcessTree
tree = ProcessTree({FAMILY!r}, env=os.environ)
while "up" not in tree.log:
    time.sleep(0.05)
tree.pause()
print(*(process.pid for process in tree.processes()), flush=True)
time.sleep(300)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE
    ) as owner:
        pids = [int(pid) for pid in owner.stdout.readline().split()]
        owner.kill()
    assert len(pids) == 3
    assert wait_for(lambda: not any(map(is_alive, pids)))


def test_what_a_command_leaves_running_ends_with_it():
    status, log = run("sh", "-c", "setsid sleep 300 & echo $!; exit 3")
    assert status == 3
    assert not is_alive(int(log))


def test_a_signal_is_told_from_an_exit_status():
    assert run("sh", "-c", "kill -SEGV $$")[0] == -signal.SIGSEGV


def test_a_missing_program_is_named():
    assert run("/no/such/program") == (
        127,
        "cannot start /no/such/program: No such file or directory\n",
    )


def test_only_the_end_of_a_long_log_is_kept():
    _, log = run("sh", "-c", "yes | head -c 1000000; echo last words")
    assert len(log) == LOG_BYTES
    assert log.endswith("last words\n")


def test_time_limit_and_stop():
    assert run("sleep", "300", seconds=0.1)[0] is None
    stop = threading.Event()
    stop.set()
    with pytest.raises(Interrupted):
        run("sleep", "300", stop=stop)
