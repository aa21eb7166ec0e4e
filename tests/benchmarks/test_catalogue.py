"""The suites that a project opts into, on real torch. They run here, as in a measured process."""

import pytest

from benchmarks.child.session import Session
from benchmarks.config.catalogue import CATALOGUE
from benchmarks.config.plans import known_cases, rules_for
from benchmarks.config.reading import ConfigError
from benchmarks.judging.work import departure
from benchmarks.records.evidence import Samples
from tests.support import ROOT, project_file

RECORDS = 'def setup(case, context):\n    context.record("kernel launches", 1)'


def first_steps(kind, params):
    spec = {"module": "torch", "api": "torch", "device": "cpu", "rank": 0, "world_size": 1}
    spec |= {"plugins": [], "vision": None, "threads": 1, "collectives": "", "rendezvous": ""}
    session = Session(
        spec | {"built_in": True, "suite_file": f"{ROOT}/benchmarks/suites/{kind}.py"}
    )
    session.load()
    assert session.prepare(params, 0, check=True, trace=None) == {}
    session.cold_steps(2)
    return Samples(seconds=[1], order=[0], steps_per_turn=1, **session.finish(gpu_memory=False))


@pytest.fixture(autouse=True)
def _quickly(monkeypatch):
    monkeypatch.setenv("TORCHDYNAMO_DISABLE", "1")
    monkeypatch.setattr("gc.freeze", lambda: None)
    monkeypatch.setattr("benchmarks.child.memory.reset_peak", lambda: True)
    monkeypatch.setattr("subprocess.run", lambda *_, **__: None)


@pytest.mark.slow
@pytest.mark.parametrize("kind", CATALOGUE)
def test_every_case_runs_and_gives_something_to_check(kind):
    entry, recorded = CATALOGUE[kind], set()
    assert entry.cases("full").keys() == entry.cases("quick").keys()
    for name, (_, params) in entry.cases("quick").items():
        samples = first_steps(kind, params)
        assert samples.checks or name == "import"
        recorded |= samples.recorded.keys()
    assert recorded == entry.thresholds.keys()


@pytest.mark.slow
def test_a_wrong_gradient_is_found_and_other_rounding_is_not(monkeypatch):
    import torch

    params = {"model": "resnet50", "input_shape": [2, 3, 64, 64]}
    base = [first_steps("training", params)] * 2
    with torch.backends.mkldnn.flags(enabled=False):
        rounded = first_steps("training", params)
    assert rounded.checks != base[0].checks and departure(base, [rounded]) == ""
    linear = torch.nn.functional.linear
    monkeypatch.setattr(
        torch.nn.functional, "linear", lambda x, w, b: linear(x, w, 2 * b - b.detach())
    )
    assert departure(base, [first_steps("training", params)]) == (
        "with the same seed, head's gradients and updated weights differ from base's"
    )


def test_a_project_keeps_its_13_cases_and_its_own_suites_names():
    assert len(known_cases(project_file('pools.a.profile = "full"').config)) == 13
    config = project_file('[suites.transformer]\nmodel = "vit_b_16"\nbatch_sizes = [2]').config
    assert "transformer/vit_b_16-2x3x64x64" in known_cases(config)


def test_a_metrics_limit_is_inherited():
    config = project_file('metric_threshold_percent."p95 latency" = 20\n[suites.inference]').config
    rules = rules_for(config, "inference/gpt-2x128-1x64")
    assert [rules.limits(f"{each} latency").threshold for each in ("p95", "median")] == [0.2, 0.05]


@pytest.mark.parametrize(
    ("tables", "advice"),
    [
        ("[suites.optimiser]", "did you mean 'optimizer'"),
        ('[suites.optimizer]\nselect = ["adamW"]', "did you mean 'adamw'"),
        ('[suites.own]\nmodel = "resnet_50"', "did you mean 'resnet50'"),
        (
            "[suites.graph]\nmetric_threshold_percent.compile_time = 5",
            "did you mean 'compile time'",
        ),
        ('metric_threshold_percent.launches = 5\n[suites.own]\nfile = "a.py"', "'kernel launches'"),
        ("metric_threshold_percent.memory = 5", "use memory_threshold_percent"),
    ],
)
def test_a_mistyped_name_is_refused_with_the_nearest(tables, advice):
    with pytest.raises(ConfigError, match=advice):
        project_file(tables, files={"a.py": RECORDS})
