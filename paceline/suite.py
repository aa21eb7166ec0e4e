"""For authors of suite files: the type of `setup`'s second argument.

The measured interpreter need not have Paceline, so import this under `typing.TYPE_CHECKING`.
"""

from benchmarks.child.context import Context

__all__ = ["Context"]
