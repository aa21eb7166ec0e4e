import numpy as np

from benchmarks.child.checks import FirstResults
from benchmarks.judging.work import departure
from benchmarks.records.evidence import Samples


def returning(value, losses=()):
    checks = FirstResults().end_step(value)
    return [Samples(seconds=[1], order=[0], steps_per_turn=1, checks=checks, losses=losses)] * 2


def test_the_end_of_a_tensor_is_compared():
    partial = np.ones((4, 120))
    partial[-1] = 0
    assert "outputs differ" in departure(returning(np.ones((4, 120))), returning(partial))


def test_the_order_of_keys_and_what_cannot_be_read_do_not_count():
    base = returning({"a": np.ones(3), "b": 7, "c": np.dtype("f4")})
    assert departure(base, returning({"c": np.dtype("f8"), "b": 7, "a": np.ones(3)})) == ""


def test_a_head_that_stops_returning_its_loss_departs():
    assert "returns no loss" in departure(returning(None, [1.5]), returning(None))
