"""What one turn of one side cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Turn:
    """A Turn is the time that one side took for a few steps.

    `core_wait` is None unless one thread did all the work: threads also wait for each other.
    """

    seconds: float  # by the slowest rank's clock
    wall: float  # by the runner's
    cpu: float  # of the busiest rank
    all_cpu: float
    core_wait: float | None

    @property
    def wait(self) -> float | None:
        """The time spent asleep or blocked, if it is known."""
        return (
            None if self.core_wait is None else max(0.0, self.seconds - self.core_wait - self.cpu)
        )

    @property
    def timed_cpu(self) -> float:
        """The CPU time within the timed part. Other threads also work before and after it."""
        return self.cpu * (min(1.0, self.seconds / self.wall) if self.core_wait is None else 1)
