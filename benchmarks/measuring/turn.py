"""What one turn of one side cost."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Turn:
    """`core_wait` is None unless one thread did all the work: threads also wait for each other."""

    seconds: float  # by the slowest rank's clock
    wall: float  # by the runner's
    cpu: float  # of the busiest rank
    all_cpu: float
    core_wait: float | None

    @property
    def wait(self) -> float | None:
        """Asleep or blocked."""
        return (
            None if self.core_wait is None else max(0.0, self.seconds - self.core_wait - self.cpu)
        )

    @property
    def timed_cpu(self) -> float:
        """Other threads and processes also work before the clock starts, and after it stops."""
        return self.cpu * (min(1.0, self.seconds / self.wall) if self.core_wait is None else 1)
