"""What the server gives `paceline reproduce`. It holds no command or value that may be secret."""

from typing import Any

from benchmarks.records.evidence import Record


class Reproduction(Record):
    """A Reproduction is all that another machine needs to measure a run's two sides."""

    repository: str
    refs: list[str]
    head: str
    base: str
    wheels: dict[str, str] = {}  # by side: where to ask for CI's artifact
    builds_itself: bool  # the project has a build that is not told, so the usual one is tried
    configuration: dict[str, Any]
    suite_files: dict[str, str]
    left_out: list[str] = []
