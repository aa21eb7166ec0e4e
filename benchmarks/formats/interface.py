"""The interface that a result format implements."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, TypeVar

from benchmarks.formats.collector import Collector

Content = TypeVar("Content")


@dataclass(frozen=True)
class ResultFormat(Generic[Content]):
    """A ResultFormat reads one tool's results: from a file's text, a table or a JSON object.

    `read` adds them to the collector, and raises ValueError with the cause if it cannot.
    """

    name: str  # stored with each upload
    recognises: Callable[[Content], bool]
    read: Callable[[Content, Collector], None]
