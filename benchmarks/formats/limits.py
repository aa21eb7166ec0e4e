"""Size limits, past which a file is refused before it costs much time or memory."""

from benchmarks.formats.readings import UnreadableResults

LARGEST_BYTES = 30_000_000
MOST_LINES = 2_000_000
MOST_RESULTS = 200_000
MOST_SERIES = 20_000  # in one upload
MOST_SAMPLES = 3_000_000
MOST_CONTAINERS = 2_000_000  # JSON objects and lists
MOST_COLUMNS = 1000
MOST_FILES = 20_000  # in an archive
DEEPEST_NESTING = 32
LONGEST_NAME = 20_000  # with its parameters

TOO_MANY_BYTES = f"larger than {LARGEST_BYTES // 10**6} MB"
TOO_MANY_RESULTS = f"more than {MOST_RESULTS:,} results"
TOO_MANY_SAMPLES = f"more than {MOST_SAMPLES:,} samples"
TOO_MANY_SERIES = f"more than {MOST_SERIES:,} distinct series"
TOO_DEEP = f"nested more than {DEEPEST_NESTING} levels deep"


class TooLarge(UnreadableResults):
    """A file is past a limit that its parts would each be within."""

    def __init__(self, excess: str, line: int | None = None) -> None:
        advice = "split the file, or send it with `paceline upload`, which does"
        super().__init__(f"{excess}; {advice}", line)
        self.excess = excess
