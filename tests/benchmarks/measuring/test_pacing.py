import pytest

from benchmarks.measuring import pacing
from tests.support import synthetic_launches


def test_short_steps_are_grouped_and_long_ones_are_not():
    assert pacing.steps_per_turn(0.001, [1e-4], 1) == 100
    assert pacing.steps_per_turn(0.5, [1e-4], 1) == 1


def test_a_slow_handover_lengthens_the_turn():
    assert pacing.steps_per_turn(0.001, [0.004], 1) == 400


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


def test_noisy_turns_get_more_of_them():
    def turns(noise):
        return pacing.turns_per_launch(0.4, 2, synthetic_launches(2, noise=noise), 1000, 0.03)

    assert turns(0.001) < turns(0.02) <= turns(0.1)


def test_noise_between_launches_calls_for_launches_rather_than_turns():
    alike = synthetic_launches(6, noise=0.03)
    apart = [synthetic_launches(1, noise=0.03, change=n % 2 / 5, seed=n)[0] for n in range(6)]
    assert pacing.turns_per_launch(0.4, 2, apart, 1000, 0.03) < pacing.turns_per_launch(
        0.4, 2, alike, 1000, 0.03
    )


def test_the_budget_shortens_a_launch_only_so_far():
    turns = [pacing.turns_per_launch(1.0, 1, [], seconds, 0.03) for seconds in (1000, 36, -5)]
    assert turns == [16, 6, 4]
