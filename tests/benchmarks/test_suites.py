"""The built-in suites, on real torch, torchvision and timm."""

import sys

import pytest
from PIL import Image

from benchmarks.config.plans import plan_suite
from benchmarks.config.schema import Framework
from benchmarks.measuring.assignment import Assignment
from benchmarks.measuring.images import synthetic_images
from benchmarks.measuring.runner import Runner
from benchmarks.measuring.side import SideSpec
from benchmarks.records.budget import Budget
from benchmarks.records.evidence import Side
from tests.support import project_file


@pytest.fixture(scope="module")
def cache(tmp_path_factory):
    return tmp_path_factory.mktemp("cache")


def launch(name, settings, cache, sides=(Side.HEAD,)):
    config = project_file(f"[suites.{name}]\n{settings}").config
    specs = [SideSpec(side, Framework(), sys.executable) for side in sides]
    plan = plan_suite(config, name, "default", "cpu", {})
    (evidence,) = Runner(Assignment(plan, specs, 1, Budget(seconds=0), 300, cache)).run().values()
    return evidence


def test_resnet50_trains_alike_on_both_sides(cache):
    evidence = launch("resnet50", "batch_sizes = [2]", cache, (Side.HEAD, Side.BASE))
    head, base = evidence.launches[0].sides.values()
    assert head.losses == pytest.approx(base.losses, rel=1e-4)
    assert len(set(head.losses)) == 3
    assert head.peak_bytes > 300e6  # weights, gradients and momentum


def test_ddp_runs_two_ranks_of_a_model_named_in_the_configuration(cache):
    evidence = launch("ddp", 'model = "shufflenet_v2_x0_5"\nbatch_sizes = [2]', cache)
    assert evidence.launches[0].case == "ddp/shufflenet_v2_x0_5-2x3x64x64"
    assert len(evidence.launches[0].sides[Side.HEAD].losses) == 3


def test_the_loader_is_timed_in_whole_bursts(cache):
    samples = launch("dataloader", "num_workers = [3]", cache).launches[0].sides[Side.HEAD]
    assert samples.steps_per_turn % 6 == 0


def test_the_loader_reads_the_folder_that_the_user_names(cache, tmp_path):
    evidence = launch("dataloader", f'num_workers = [1]\nimages = "{tmp_path}"', cache)
    assert str(tmp_path) in evidence.failures[0].message


def test_synthetic_images_are_like_imagenets_and_made_once(cache):
    files = sorted(synthetic_images(cache).glob("*/*.jpg"))
    made = files[0].stat().st_mtime_ns
    assert Image.open(files[0]).size == (500, 375)
    assert 80e3 < sum(file.stat().st_size for file in files) / len(files) < 140e3
    assert min(synthetic_images(cache).glob("*/*.jpg")).stat().st_mtime_ns == made
