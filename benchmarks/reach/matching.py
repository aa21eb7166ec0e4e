"""Decides, from what cases were seen to run, how far each changed file was reached."""

import fnmatch
import re
from collections.abc import Mapping, Sequence
from enum import StrEnum

from pydantic import BaseModel

from benchmarks.child.names import operator_key, path_endings
from benchmarks.config.catalogue import CATALOGUE, OPERATORS
from benchmarks.config.fields import covers
from benchmarks.config.schema import Config
from benchmarks.records.evidence import Launch, Side
from benchmarks.records.reach import ChangedFile, Trace


class Extent(StrEnum):
    RUN = "run"
    PARTLY = "partly run"
    NOT_RUN = "not run"
    UNKNOWN = "unknown"


class Seen(BaseModel):
    """Seen is what one case ran on head. None means that nobody looked."""

    trace: Trace | None = None
    operators: dict[str, int] | None = None

    @classmethod
    def in_launches(cls, launches: Sequence[Launch]) -> "Seen":
        heads = [launch.sides[Side.HEAD] for launch in launches if Side.HEAD in launch.sides]
        return cls(
            trace=next((each.trace for each in heads if each.trace), None),
            operators=next((each.operators for each in heads if each.operators is not None), None),
        )


class FileReach(BaseModel):
    """A FileReach tells how far the cases ran one changed file, and which suites would."""

    path: str
    extent: Extent
    cases: list[str] = []  # that ran some of its change
    detail: str = ""  # the functions that did not run, or why that is unknown
    suites: list[str] = []  # others that were seen to run it
    likely_suites: list[str] = []  # others that are made to run it


def find_reach(
    changed: Sequence[ChangedFile],
    seen: Mapping[str, Seen],
    others: Mapping[str, Sequence[Seen]],
    config: Config,
    device: str,
) -> list[FileReach]:
    """Each file's reach. `others` are the unmeasured suites, with what their cases once ran."""
    found = [_reach_of(file, seen, device) for file in changed]
    for file, reach in zip(changed, found, strict=True):
        if reach.extent is not Extent.RUN and _serves(file, device):
            missed = _without_called(file, seen)
            for suite, cases in others.items():
                if missed and any(runs(missed, each, device, by_line=False) for each in cases):
                    reach.suites.append(suite)
                elif _is_made_for(file, suite, config):
                    reach.likely_suites.append(suite)
    return found


def suite_reaches(
    changed: Sequence[ChangedFile], suite: str, cases: Sequence[Seen], config: Config, device: str
) -> bool:
    """Whether a suite's cases ran any changed function or operator, or it is made to."""
    return any(
        _is_made_for(file, suite, config)
        or any(runs(file, s, device, by_line=False) for s in cases)
        for file in changed
        if _serves(file, device)
    )


def _without_called(file: ChangedFile, seen: Mapping[str, Seen]) -> ChangedFile | None:
    """The file with only the functions that no case called. Of other suites, no lines are known."""
    called = {name for each in seen.values() if each.trace for name in _called(file, each.trace)}
    left = {name: spans for name, spans in file.functions.items() if name not in called}
    only = {"functions": left, "changes_more": file.changes_more and not left}
    return file.model_copy(update=only) if left or not file.functions else None


def _reach_of(file: ChangedFile, seen: Mapping[str, Seen], device: str) -> FileReach:
    """How far these cases, by id, ran a file's change."""
    cases = [case for case, each in seen.items() if runs(file, each, device)]
    match file.language:
        case "python":
            extent, detail = _python(file, [each.trace for each in seen.values()], bool(cases))
        case "native":
            counts = [each.operators for each in seen.values()]
            extent, detail = (Extent.RUN, "") if cases else _unseen_native(file, counts, device)
        case _:
            extent, detail = Extent.UNKNOWN, "it is neither Python nor an operator's code"
    return FileReach(path=file.path, extent=extent, cases=cases, detail=detail)


def runs(file: ChangedFile, seen: Seen, device: str, *, by_line: bool = True) -> bool:
    """Whether a case was seen to run any of a file's change. Without `by_line`: whether it may."""
    if file.language == "native":
        ran = [key for key, calls in (seen.operators or {}).items() if calls]
        return _serves(file, device) and any(
            fnmatch.filter(ran, pattern) for pattern in file.operators
        )
    if not (seen.trace and file.is_read and (called := _called(file, seen.trace))):
        return False
    if file.changes_more and not by_line:
        return True
    return not (file.functions or file.changes_more) or any(
        name in called and (not (spans and by_line) or any(_ran(s, called[name]) for s in spans))
        for name, spans in file.functions.items()
    )


def _is_made_for(file: ChangedFile, suite: str, config: Config) -> bool:
    """Whether a suite should run a file, by its `paths` or by what Paceline knows of it."""
    own = config.suites.get(suite)
    kind = own.kind(suite) if own else suite
    if own and covers(file.path, own.paths):
        return True
    if kind == "operators":
        names = (own and own.select) or OPERATORS
        keys = [operator_key(re.sub(r"_\dx\d$", "", name)) for name in names]
        return any(fnmatch.filter(keys, pattern) for pattern in file.operators)
    return kind in CATALOGUE and covers(file.path, CATALOGUE[kind].paths)


def _serves(file: ChangedFile, device: str) -> bool:
    return file.device in ("", "cuda" if device == "rocm" else device)  # ROCm compiles CUDA's files


def _called(file: ChangedFile, trace: Trace) -> dict[str, list[int]]:
    """The file's functions that ran. A branch's trace names files by their place in the build."""
    if trace.imported:
        return trace.functions.get(file.path, {})
    endings = path_endings(file.path)
    return next((trace.functions[each] for each in endings if each in trace.functions), {})


def _ran(span: tuple[int, int], lines: Sequence[int]) -> bool:
    return any(span[0] <= line <= span[1] for line in lines if line)


def _python(file: ChangedFile, found: Sequence[Trace | None], is_run: bool) -> tuple[Extent, str]:
    traces = [trace for trace in found if trace]
    if is_run:
        lines: dict[str, list[int]] = {}
        for name, ran in (item for trace in traces for item in _called(file, trace).items()):
            lines[name] = [*lines.get(name, []), *ran]
        missed = [
            name
            for name, spans in sorted(file.functions.items())
            if name not in lines or not all(_ran(span, lines[name]) for span in spans)
        ]
        return (Extent.PARTLY, ", ".join(missed)) if missed else (Extent.RUN, "")
    if not traces or len(traces) < len(found):
        return Extent.UNKNOWN, "not every case was traced"
    if not any(file.path in trace.imported for trace in traces):
        return Extent.UNKNOWN, "the build has no file of that name"
    if not file.is_read and any(_called(file, trace) for trace in traces):
        return Extent.UNKNOWN, "its change could not be read"
    is_imported = any(trace.imported.get(file.path) for trace in traces)
    is_used = not file.functions or any(_called(file, trace) for trace in traces)
    if file.changes_more and is_imported and is_used:
        return Extent.UNKNOWN, "it changes code outside the functions that can be traced"
    return Extent.NOT_RUN, ", ".join(sorted(file.functions))


def _unseen_native(
    file: ChangedFile, counts: Sequence[dict[str, int] | None], device: str
) -> tuple[Extent, str]:
    if not _serves(file, device):
        return Extent.NOT_RUN, f"it is for {file.device}, and this ran on {device}"
    exists = not file.is_guess or any(file.operators[0] in (each or {}) for each in counts)
    if file.operators and (not counts or None in counts):
        return Extent.UNKNOWN, "not every case's operators were counted"
    if not (file.operators and exists):
        return Extent.UNKNOWN, "no rule maps it to operators"
    return Extent.NOT_RUN, ""
