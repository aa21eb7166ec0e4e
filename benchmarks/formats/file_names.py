"""Takes from a file's name the parts that say what was measured, and not when or where."""

import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from benchmarks.formats.collector import Collector

# A date, a run's number, a commit (but not b16d128), or the " (1)" of a second download.
_PASSING = re.compile(
    r"(?<![^\W_])(?:20[1-3]\d([-_]?)(?:0[1-9]|1[0-2])\1[0-3]\d"
    r"(?:[-_T ]?\d\d(?:[-_:]?\d\d){1,2}Z?)?"
    r"|(?:run|rep|try|attempt)[-_]?\d+|(?=\d*[a-f])(?=[a-f]*\d)(?!(?:[bd]\d+|b?f16)+(?![^\W_]))"
    r"[0-9a-f]{7,64})(?![^\W_])| \(\d+\)"
)


class NameParts(NamedTuple):
    params: dict[str, str]
    labels: dict[str, str]  # the rest, which keeps two files of one folder apart


def stable_stem(path: str) -> str:
    stem = PurePosixPath(path.replace("\\", "/")).stem[:255]
    return re.sub(r"([-_ ])[-_ ]+", r"\1", _PASSING.sub("", stem)).strip("-_. ")


@lru_cache(maxsize=16)
def stable_path(path: str) -> str:
    """A path within a folder, without the parts that only number or date its runs."""
    *folders, name = path.split("/")
    parts = [stable_stem(each) for each in [*(f"{each}.d" for each in folders[1:]), name]]
    return "/".join(filter(None, (re.sub(r"(?:\A|[-_ ])\d+\Z", "", each) for each in parts)))


def read_name(found: Collector, patterns: Mapping[str, str], needed: Sequence[str]) -> NameParts:
    """The words of the file's name that match each pattern, with a note on missing `needed`."""
    rest, params = stable_stem(found.path).lower(), {}
    for key, pattern in patterns.items():
        word = re.compile(rf"(?<![^\W_])(?:{pattern})(?![^\W_])")
        if words := word.findall(rest):
            params[key], rest = "_".join(words), word.sub("", rest)
    if missing := [key for key in needed if key not in params]:
        found.note(
            f"the file's name does not give the {', '.join(missing)}, so results that differ only "
            "in that share a series; docs/tool-formats.md shows how to name the file"
        )
    params.pop("", None)  # words that say nothing
    rest = "_".join(re.findall(r"[^\W_]+", rest))
    return NameParts(params, {"rest_of_file_name": rest} if rest else {})
