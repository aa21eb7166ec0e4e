"""All timings here are synthetic."""

import random

import pytest

from benchmarks.explaining.shares import Cost, operator_shares


def turns(seed, **operators):
    draws = random.Random(seed)
    return [
        {
            name: Cost(seconds=seconds * draws.lognormvariate(0, noise), calls=calls)
            for name, (seconds, noise, calls) in operators.items()
        }
        for _ in range(10)
    ]


def test_small_real_changes_are_not_drowned_by_a_big_noisy_operator():
    found = []
    for seed in range(40):
        base = turns(seed, conv=(1, 0.2, 53), relu=(0.01, 0.05, 49))
        head = turns(-seed - 1, conv=(1, 0.2, 53), relu=(0.02, 0.05, 49), check=(0.001, 0.05, 3))
        found.append([share.name for share in operator_shares(base, head)])
    assert found.count(["relu", "check"]) >= 37


def test_one_stall_is_no_rise():
    base, head = turns(0, conv=(1, 0.01, 1)), turns(1, conv=(1, 0.01, 1))
    head[3]["conv"].seconds = 50
    assert operator_shares(base, head) == []


def test_the_list_keeps_the_largest_rises():
    head = turns(0, **{f"op{n}": (n, 0, 1) for n in range(30)})
    assert [share.rise for share in operator_shares(turns(0), head)] == pytest.approx(
        list(range(29, 14, -1))
    )
