"""CI has no GPU: NVML is simulated here, behind the real pynvml module's names."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pynvml
import pytest

from benchmarks.accelerators import cuda
from benchmarks.accelerators.registry import survey_gpus, visible_gpus
from benchmarks.errors import UsageError
from benchmarks.measuring.conditions import ConditionWatch
from benchmarks.measuring.testbed import detect_testbed
from benchmarks.processes import sandbox
from tests.support import synthetic_evidence


def card(index, **facts):
    usual = {
        "name": "NVIDIA GeForce RTX 3080 Ti",
        "uuid": f"GPU-{index}abc",
        "minor": index,
        "mode": pynvml.NVML_COMPUTEMODE_DEFAULT,
    }
    return usual | facts


def mig_card(index, *instances):
    places = {
        place: {"name": "NVIDIA A100 MIG 1g.5gb", "uuid": f"MIG-{place}", "gi": place + 7, "ci": 0}
        for place in instances
    }
    return card(index, mig=[1, 1], places=places)


@pytest.fixture
def nvml(monkeypatch):
    """A handle is a dictionary of facts. As in NVML, asking for one that it lacks is an error."""
    state = SimpleNamespace(cards=[card(0), card(1)], reasons=0, processes=[], mhz=1800, error=0)

    def start():
        if state.error:
            raise pynvml.NVMLError(state.error)

    def fact(name, error=pynvml.NVML_ERROR_NOT_SUPPORTED):
        def answer(handle, *_):
            if name not in handle:
                raise pynvml.NVMLError(error)
            return handle[name]

        return answer

    def handle_of(index):
        if "error" in state.cards[index]:
            raise pynvml.NVMLError(state.cards[index]["error"])
        return state.cards[index]

    answers = {
        "nvmlInit": start,
        "nvmlSystemGetDriverVersion": lambda: "550.54",
        "nvmlDeviceGetCount": lambda: len(state.cards),
        "nvmlDeviceGetHandleByIndex": handle_of,
        "nvmlDeviceGetName": fact("name"),
        "nvmlDeviceGetUUID": fact("uuid"),
        "nvmlDeviceGetMinorNumber": fact("minor"),
        "nvmlDeviceGetComputeMode": fact("mode"),
        "nvmlDeviceGetCpuAffinity": fact("mask"),
        "nvmlDeviceGetMigMode": fact("mig"),
        "nvmlDeviceGetMaxMigDeviceCount": lambda _: 7,
        "nvmlDeviceGetMigDeviceHandleByIndex": lambda handle, place: fact(
            place, pynvml.NVML_ERROR_NOT_FOUND
        )(handle["places"]),
        "nvmlDeviceGetGpuInstanceId": fact("gi"),
        "nvmlDeviceGetComputeInstanceId": fact("ci"),
        "nvmlDeviceGetCurrentClocksEventReasons": lambda _: state.reasons,
        "nvmlDeviceGetComputeRunningProcesses": lambda _: state.processes,
        "nvmlDeviceGetClockInfo": lambda *_: state.mhz,
        "nvmlDeviceGetMaxClockInfo": lambda *_: 2100,
        "nvmlDeviceGetTemperature": lambda *_: 70,
    }
    for name, answer in answers.items():
        monkeypatch.setattr(pynvml, name, answer)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    visible_gpus.cache_clear()
    yield state
    visible_gpus.cache_clear()


def test_the_testbed_names_gpu_and_driver(nvml):
    testbed = detect_testbed()
    assert (testbed.label, testbed.driver) == ("2 × NVIDIA GeForce RTX 3080 Ti", "550.54")


@pytest.mark.parametrize(
    ("wanted", "uuids"),
    [("1,0", ["GPU-1abc", "GPU-0abc"]), ("GPU-1", ["GPU-1abc"]), ("", []), ("0,7,1", ["GPU-0abc"])],
)
def test_cuda_visible_devices_is_honoured(nvml, monkeypatch, wanted, uuids):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", wanted)
    assert [gpu.uuid for gpu in visible_gpus()] == uuids


@pytest.mark.parametrize(
    ("wanted", "uuids", "faults"),
    [
        (None, ["GPU-1abc"], 1),
        ("1", ["GPU-1abc"], 0),
        ("0,1", ["GPU-1abc"], 1),
        ("GPU-0abc", [], 1),
    ],
)
def test_a_lost_gpu_is_reported_and_hides_no_other(nvml, monkeypatch, wanted, uuids, faults):
    nvml.cards[0]["error"] = pynvml.NVML_ERROR_GPU_IS_LOST
    if wanted:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", wanted)
    _, survey = survey_gpus()
    assert [gpu.uuid for gpu in survey.gpus] == uuids
    assert list(survey.faults) == ["GPU 0 cannot be read: GPU is lost"] * faults


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"error": pynvml.NVML_ERROR_LIB_RM_VERSION_MISMATCH}, "NVML does not start: RM has"),
        ({"cards": [card(0, error=pynvml.NVML_ERROR_NO_PERMISSION)]}, "Insufficient Permissions"),
        ({"cards": [card(0, mode=pynvml.NVML_COMPUTEMODE_PROHIBITED)]}, "mode Prohibited"),
        ({"cards": [mig_card(0)]}, "MIG mode, with no instance"),
    ],
)
def test_the_cpu_stands_in_for_a_failed_gpu_only_on_request(nvml, monkeypatch, fault, cause):
    vars(nvml).update(fault)
    with pytest.raises(UsageError, match=cause):
        detect_testbed()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert detect_testbed().device == "cpu"


def test_a_machine_without_the_driver_is_a_cpu_testbed(nvml):
    nvml.error = pynvml.NVML_ERROR_LIBRARY_NOT_FOUND
    assert detect_testbed().device == "cpu"


def test_compute_mode_and_near_cores(nvml):
    nvml.cards[0] |= {"mode": pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS, "mask": [0b1100, 0b1, 0]}
    found = [(gpu.exclusive, gpu.near_cores) for gpu in visible_gpus()]
    assert found == [(True, {2, 3, 64}), (False, set())]


@pytest.mark.parametrize(("wanted", "uuid"), [("0", "MIG-1"), ("MIG-4,MIG-1", "MIG-4")])
def test_one_mig_instance_is_a_testbed_of_its_own(nvml, monkeypatch, wanted, uuid):
    nvml.cards = [mig_card(0, 1, 4)]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", wanted)
    assert [gpu.uuid for gpu in visible_gpus()] == [uuid]
    assert detect_testbed().label == "NVIDIA A100 MIG 1g.5gb"


def test_a_sandbox_gets_the_nodes_of_its_own_mig_instance(nvml, monkeypatch, tmp_path):
    nvml.cards = [mig_card(2, 4)]
    (minors := tmp_path / "mig-minors").write_text(
        "config 1\ngpu0/gi11/access 102\ngpu2/gi1/access 282\ngpu2/gi11/access 372\n"
        "gpu2/gi11/ci0/access 373\ngpu2/gi11/ci1/access 374\n"
    )
    monkeypatch.setattr(cuda, "_MIG_MINORS", minors)
    view = sandbox.SandboxView([], [], [], tmp_path, False, [visible_gpus()[0].device], 10**9)
    line, _ = sandbox.Bubblewrap("true").wrap(["command"], view)
    assert "/dev/nvidia2" in line
    assert {part for part in line if "nvidia-caps" in part} == {
        f"/dev/nvidia-caps/nvidia-cap{minor}" for minor in (372, 373)
    }


@pytest.mark.parametrize(
    ("reasons", "mhz", "throttling"),
    [(0x8, 1800, set()), (0x8 | 0x1, 210, set()), (0x8, 900, {"hardware slowdown"})],
)
def test_a_change_of_clocks_is_no_hardware_slowdown(nvml, reasons, mhz, throttling):
    nvml.reasons, nvml.mhz = reasons, mhz
    assert visible_gpus()[0].state().throttling == throttling


def test_two_ranks_are_skipped_on_one_gpu(nvml, measure):
    nvml.cards = [card(0)]
    outcome = measure(suite="world_size = 2", device="cuda").outcomes[0]
    assert outcome.verdict == "skipped"
    assert outcome.reason == "needs 2 GPUs, one a rank, and this machine has 1"


def test_a_build_without_cuda_never_falls_back_to_the_cpu(nvml, measure):
    code = "class cuda: is_available = staticmethod(lambda: False)"
    assert "cannot use CUDA" in measure(code, code, device="cuda").outcomes[0].reason


@pytest.mark.parametrize(
    ("reasons", "processes", "spoiled"),
    [
        (0x1 | 0x4, 2, []),
        (0x20, 2, ["GPU throttled by heat"]),
        (0, 3, ["other processes on the GPU"]),
    ],
)
def test_gpu_conditions(nvml, reasons, processes, spoiled):
    nvml.reasons, nvml.processes = reasons, [object()] * processes
    watch = ConditionWatch([0], visible_gpus()[:1], own_gpu_processes=2)
    conditions = watch.finish(spoiled=watch.end_turn(0.0))
    assert [reason for reason in conditions.spoiled if "GPU" in reason] == spoiled
    assert (conditions.gpu_mhz, conditions.gpu_celsius) == (1800, 70)


def test_a_neighbour_on_the_same_core_disturbs_a_turn():
    core = min(os.sched_getaffinity(0))
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as neighbour:
        try:
            os.sched_setaffinity(neighbour.pid, [core])
            watch = ConditionWatch([core])
            time.sleep(0.7)
            assert watch.end_turn(0.0)
        finally:
            neighbour.kill()
    assert "other work on the same cores" in watch.finish(spoiled=False).disturbed_by


# As in torch: the allocator keeps what it frees, and cuDNN tries its algorithms in the first step.
CUDA = """
    import types
    state = types.SimpleNamespace(peak=0, cached=0, tuned=False)
    def allocate(count):
        state.peak, state.cached = max(state.peak, count), max(state.cached, count)
    class cuda:
        is_available = staticmethod(lambda: True)
        set_device = synchronize = staticmethod(lambda *_: None)
        empty_cache = staticmethod(lambda: setattr(state, "cached", 0))
        reset_peak_memory_stats = staticmethod(lambda: setattr(state, "peak", 0))
        max_memory_allocated = staticmethod(lambda: state.peak)
        memory_allocated = staticmethod(lambda: 0)
    class backends:
        class cudnn: version = staticmethod(lambda: 9)
        class cuda:
            class matmul: pass
    class version: cuda = "13.0"
"""


def test_autotuning_counts_in_no_peak_and_no_side_always_tunes_first(nvml, measure, tmp_path):
    code = f"""{CUDA}
    def work(case):
        if not state.tuned:
            state.tuned = True
            allocate(8 * 2**30)
            with open("{tmp_path}/tuned", "a") as log: print(__file__.split("/")[-3], file=log)
        allocate(2**30)
        time.sleep(0.002)
    def setup(case): state.tuned = False
    """
    cases = ", ".join(f"{{n = {n}}}" for n in range(20))
    measured = measure(code, code, device="cuda", suite=f"cases = [{cases}]")
    sides = [side for each in measured.evidence for side in each.launches[0].sides.values()]
    assert {(side.peak_bytes, side.concurrent) for side in sides} == {(2**30, None)}
    assert set((tmp_path / "tuned").read_text().split()[::2]) == {"head", "base"}


@pytest.mark.parametrize(
    "failure", ["os.abort()", "raise RuntimeError('Check failed: CUBLAS_STATUS_ALLOC_FAILED')"]
)
def test_a_side_that_aborts_on_a_full_gpu_is_not_blamed(nvml, measure, tmp_path, failure):
    code = f"""{CUDA}
    import fcntl, resource
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    def setup(case):
        state.lock = open("{tmp_path}/device", "w")
        try: fcntl.flock(state.lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except OSError: {failure}
    """
    measured = measure(code, code, device="cuda")
    (launch,) = measured.evidence[0].launches
    assert (measured.verdicts, launch.paired, launch.interleaved) == (["inconclusive"], True, False)


def test_a_side_that_aborts_alone_too_is_broken(nvml, measure):
    measured = measure(f"{CUDA}\n    def work(case): os._exit(134)", CUDA, device="cuda")
    assert (measured.verdicts, measured.outcomes[0].at_fault) == (["broken"], "head")


def test_an_exclusive_gpu_gets_one_side_at_a_time(nvml, measure):
    nvml.cards[0]["mode"] = pynvml.NVML_COMPUTEMODE_EXCLUSIVE_PROCESS
    evidence = measure(CUDA, CUDA, device="cuda").evidence[0]
    assert (evidence.failures, evidence.launches[0].interleaved) == ([], False)


@pytest.mark.parametrize(("processes", "causes"), [(3, []), (4, ["other processes on the GPU"])])
def test_our_paused_reference_is_no_stranger(nvml, measure, processes, causes):
    nvml.processes = [SimpleNamespace(pid=0, usedGpuMemory=1)] * processes
    known = {"own/n=1": synthetic_evidence(1, case="own/n=1", reference=0.1)}
    suite = "cases = [{n = 1}, {n = 2}]"
    measured = measure(CUDA, CUDA, CUDA, device="cuda", suite=suite, known=known, rerun=True)
    launch = measured.evidence[0].launches[1]
    assert ("reference" not in launch.sides, launch.conditions.spoiled) == (True, causes)
