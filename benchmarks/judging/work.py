"""Checks that head does the same work as base: with one seed, their losses must agree."""

from collections.abc import Sequence

# Summing in another order is no change of result, though base's launches may agree to the bit.
_ROUNDING = 1e-3
_SPREADS = 3


def loss_departure(base: Sequence[Sequence[float]], head: Sequence[Sequence[float]]) -> str:
    """A description of how head's first losses depart from base's, or empty if they do not.

    Every launch of head must lie beyond base's own range, by a multiple of that range.
    """
    if len(base) < 2 or not head:
        return ""
    for step in range(min(map(len, [*base, *head]))):
        expected, found = [losses[step] for losses in base], [losses[step] for losses in head]
        low, high = min(expected), max(expected)
        # The range of two or three values is often tiny by luck.
        spreads = _SPREADS * max(1, 20 / (len(base) - 1) ** 2)
        allowed = max(spreads * (high - low), _ROUNDING * max(abs(low), abs(high)), 1e-9)
        if all(not low - allowed <= loss <= high + allowed for loss in found):
            return (
                f"with the same seed, head's loss at step {step + 1} is {found[0]:.6g} "
                f"and base's is {expected[0]:.6g}"
            )
        # Training is chaotic: one step can turn another rounding into a difference of percents.
        if all(not low <= loss <= high for loss in found):
            break
    return ""
