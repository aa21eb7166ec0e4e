"""Whether one change of level accounts for another. Sizes are logarithms of after ÷ before."""

# What is left of a change must be under this share of it, and under this many thresholds.
SAME_SIZE = 1 / 3
_SAME_WITHIN = 3


def accounts_for(other: float, size: float, threshold: float) -> bool:
    """Whether the change `other` goes the same way as `size`, and explains most of it.

    The machine has changed if the reference's change accounts for the subject's. Otherwise what
    is left is the code's.
    """
    left = (1 - other / size) * abs(size)
    return left <= min(SAME_SIZE * abs(size), _SAME_WITHIN * threshold)
