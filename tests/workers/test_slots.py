"""One worker on a machine whose GPUs are simulated."""

import os
import threading
from types import SimpleNamespace

import pytest

from benchmarks.messages import DocsRequest, Hello, JobRequest
from benchmarks.processes.sandbox import DeviceAccess
from tests.support import GPU, stand_in, wait_for
from tests.workers.support import order_for, station_for
from workers.client import Server
from workers.dispatcher import Dispatcher
from workers.host_lock import HostLock
from workers.slots import Slots


def fake_gpus(count, name="Test GPU"):
    def fake(index):
        gpu = SimpleNamespace(name=name, uuid=f"GPU-{index}", idle=True, near_cores=set())
        gpu.exclusive = False
        gpu.device, gpu.is_idle = DeviceAccess(gpu.uuid), lambda: gpu.idle
        return gpu

    return [fake(index) for index in range(count)]


def test_jobs_get_equal_and_separate_shares(repo):
    slots, order = Slots(fake_gpus(4), range(1000, 1018)), order_for(repo, "a", device="cuda")
    docs = DocsRequest(
        **{name: getattr(order, name) for name in JobRequest.model_fields}, command="x"
    )
    two = order_for(repo, "a", suite="world_size = 2", device="cuda")
    bookings = [slots.reserve(each) for each in (order, docs, two)]
    assert [len(each.gpus) for each in bookings] == [1, 0, 2]
    assert [len(each.cores) for each in bookings] == [4, 4, 8]
    assert len({core for each in bookings for core in each.cores}) == 16
    assert not slots.has_room()


@pytest.mark.parametrize(
    ("nodes", "usable", "shares"),
    [
        ([range(1004, 1008), range(1000, 1004)], 0, [range(1004, 1008), range(1000, 1004)]),
        ([range(1004, 1008)] * 2, 0, [range(1004, 1006), range(1006, 1008)]),
        ([range(1004, 1008), range(2000, 2004)], 0, [range(1000, 1004), range(1004, 1008)]),
        ([range(1004, 1008), range(1000, 1004)], 5, [range(1004, 1006), range(1000, 1002)]),
    ],
)
def test_slots_keep_to_their_numa_nodes_and_the_cpu_quota(repo, nodes, usable, shares):
    gpus, order = fake_gpus(2), order_for(repo, "a", device="cuda")
    for gpu, node in zip(gpus, nodes, strict=True):
        gpu.near_cores = set(node)
    slots = Slots(gpus, range(1000, 1008), usable)
    assert [slots.reserve(order).cores for _ in gpus] == [list(share) for share in shares]


def test_a_cpu_job_takes_the_whole_machine(repo):
    reservation = Slots(fake_gpus(2), range(1000, 1005)).reserve(order_for(repo, "a"))
    assert (len(reservation.cores), reservation.gpus) == (5, [])


def test_unlike_gpus_or_too_few_cores_make_one_slot():
    assert len(Slots(fake_gpus(1) + fake_gpus(1, "Other"), range(8))) == 1
    assert len(Slots(fake_gpus(4), range(2))) == 1


def test_jobs_run_side_by_side_and_a_wide_one_is_not_passed(repo, scripted, tmp_path):
    if len(cores := sorted(os.sched_getaffinity(0))[:2]) < 2:
        pytest.skip("it takes two cores")
    # Each process notes its devices and cores, and stays in its import until it is let go.
    code = f"""
        name = "{tmp_path}/" + os.environ["JOB"]
        with open(f"{{name}}.{{os.getpid()}}", "w") as file:
            file.write(os.environ["CUDA_VISIBLE_DEVICES"] + str(os.sched_getaffinity(0)))
        os.replace(file.name, name + ".seen")
        while not os.path.exists(name + ".go"): time.sleep(0.02)
        raise ImportError
    """
    head, gpus = repo.commit("First", {"torch/__init__.py": stand_in(code)}), fake_gpus(2)
    scripted.orders += [
        order_for(repo, head, "", f"world_size = {ranks}", "cuda", job=job, environment=env)
        for job, ranks in enumerate([1, 1, 2, 1], start=1)
        for env in [{"JOB": str(job)}]
    ]

    def seen(job):
        path = tmp_path / f"{job}.seen"
        return wait_for(lambda: path.exists() and path.read_text(), 60)

    for gpu in gpus:
        gpu.idle = False
    context = station_for(Server(scripted.url, "token"), GPU)
    worker = Dispatcher(context, Slots(gpus, cores), HostLock(None), Hello(testbed=GPU), 1.2)
    thread = threading.Thread(target=worker.serve)
    thread.start()
    try:
        wait_for(lambda: scripted.held_by == "other programs use the GPU")
        assert "claim" not in scripted.calls
        for gpu in gpus:
            gpu.idle = True
        assert {seen(1)[:5], seen(2)[:5]} == {"GPU-0", "GPU-1"}
        assert {seen(1)[5:], seen(2)[5:]} == {str({core}) for core in cores}
        (tmp_path / "1.go").touch()
        wait_for(lambda: scripted.activity(3) == "waiting for 2 of this machine's 2 slots")
        assert scripted.stays_quiet()
        (tmp_path / "2.go").touch()
        assert seen(3).startswith("GPU-0,GPU-1")
        assert len(scripted.orders) == 1
    finally:
        worker.stop(hand_back=True)
        thread.join()
    assert scripted.last(3).state == "released"
    assert {hello.testbed.model_dump_json() for hello in scripted.hellos} == {GPU.model_dump_json()}
