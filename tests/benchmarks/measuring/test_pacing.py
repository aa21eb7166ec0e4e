import pytest

from benchmarks.measuring import pacing
from benchmarks.records.evidence import Side
from tests.support import case_plan, synthetic_launches


def test_short_steps_are_grouped_and_long_ones_are_not():
    assert pacing.steps_per_turn(0.001, [1e-4], 1) == 100
    assert pacing.steps_per_turn(0.5, [1e-4], 1) == 1


def test_a_slow_handover_lengthens_the_turn():
    assert pacing.steps_per_turn(0.001, [0.004], 1) == 200


def test_a_loaders_turn_is_a_multiple_of_its_burst():
    assert pacing.steps_per_turn(0.003, [1e-4], 16) == 48


@pytest.mark.parametrize(
    ("turns", "warm"),
    [
        ([[1.0]], False),
        ([[3.0, 2.0, 1.0]], False),
        ([[3.0, 2.0, 1.0, 1.01]], True),
        ([[1.0, 1.0], [2.0, 1.0]], False),
        ([[0.8**turn for turn in range(16)]], True),
    ],
)
def test_warm_up_ends_when_no_side_still_gains(turns, warm):
    assert pacing.is_warm(turns, elapsed=10) is warm


def test_a_late_end_of_warm_up_is_found():
    assert pacing.late_warmup([2.0] * 5 + [1.0] * 7) == 5


@pytest.mark.parametrize("period", [2, 3, 5, 8, 16])
@pytest.mark.parametrize("offset", range(3))
def test_a_recurring_stall_is_never_taken_for_warm_up(period, offset):
    assert pacing.late_warmup([3.0 if (i + offset) % period == 0 else 1.0 for i in range(12)]) == 0


def test_warm_up_rounds_count_unless_they_were_slower():
    assert pacing.warm_rounds([[3.0, 1.05, 1.0, 1.01], [1.0] * 4]) == 3


def pace(earlier=(), seconds_left=1000, round_seconds=0.4, steps=2, concurrent=False, timeout=300):
    allowance = pacing.CaseBudget(case_plan(), True, earlier, seconds_left, 6, 6, timeout)
    return pacing.choose_pace(allowance, round_seconds, steps, concurrent)


def test_noisy_turns_get_more_of_them():
    few, more, most = (pace(synthetic_launches(2, noise=each)).turns for each in (0.001, 0.02, 0.1))
    assert few < more <= most


def test_noise_between_launches_calls_for_launches_rather_than_turns():
    alike = synthetic_launches(6, noise=0.03)
    apart = [synthetic_launches(1, noise=0.03, change=n % 2 / 5, seed=n)[0] for n in range(6)]
    assert pace(apart).turns < pace(alike).turns


def test_the_budget_shortens_a_launch_only_so_far():
    turns = [pace([], seconds, round_seconds=1, steps=1).turns for seconds in (1000, 30, -5)]
    assert turns == [21, 6, 4]


def test_about_half_of_the_steps_are_concurrent_within_the_time_limit():
    usual, hurried = (pace(steps=1, concurrent=True, timeout=limit) for limit in (300, 4))
    assert (usual.turns, usual.concurrent_turns, hurried.concurrent_turns) == (11, 13, 2)


def test_the_second_launch_of_cheap_steps_is_long_enough_for_a_rare_stall():
    assert pace(synthetic_launches(1), round_seconds=0.1, steps=1).turns == 100


def test_launches_double_once_head_has_stalled():
    earlier = synthetic_launches(4, noise=0.0001)
    usual = pace(earlier).turns
    earlier[1].sides[Side.HEAD].seconds[3] *= 3
    assert usual < pace(earlier).turns == pytest.approx(2 * 4 / 0.4, abs=1)


def test_a_gross_change_needs_only_a_short_second_launch():
    assert pace(synthetic_launches(1, change=1)).turns == 4
