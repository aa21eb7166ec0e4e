"""Says in a few lines which of a change's files the cases ran."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from benchmarks.reach.matching import Extent, FileReach
from benchmarks.words import listed

_MOST_NAMES, _MOST_LINES = 3, 6


def describe_reach(files: Sequence[FileReach], how_to_run: Callable[[str], str]) -> list[str]:
    """The files that were missed come first. `how_to_run` advises on running a suite."""
    alike = defaultdict(list)
    for file in files:
        detail = file.detail if file.extent is Extent.UNKNOWN else ""
        alike[file.extent, detail, (*file.suites,), (*file.likely_suites,)].append(file)
    order = [Extent.NOT_RUN, Extent.PARTLY, Extent.UNKNOWN, Extent.RUN]
    groups = sorted(alike.values(), key=lambda group: order.index(group[0].extent))
    lines = [_sentence(group) + _elsewhere(group[0], how_to_run) for group in groups[:_MOST_LINES]]
    more = sum(map(len, groups[_MOST_LINES:]))
    return lines + [f"The change has {more} more source files."] * bool(more)


def _sentence(group: Sequence[FileReach]) -> str:
    first, paths = group[0], [file.path for file in group]
    match first.extent:
        case Extent.NOT_RUN:
            return f"No case runs {_some(paths, 'or')}"
        case Extent.PARTLY:
            missed = [name for file in group for name in file.detail.split(", ")]
            return (
                f"The cases run only part of the change to {_some(paths, 'and')}, "
                f"and miss some of {_some(missed, 'and')}"
            )
        case Extent.UNKNOWN:
            return (
                f"Paceline cannot tell whether a case runs {_some(paths, 'or')}, as {first.detail}"
            )
    count = len({case for file in group for case in file.cases})
    return (
        f"{count} {'case runs' if count == 1 else 'cases run'} the change to {_some(paths, 'and')}"
    )


def _elsewhere(file: FileReach, how_to_run: Callable[[str], str]) -> str:
    if not (suites := file.suites or file.likely_suites):
        return "."
    verb = "should" if not file.suites else "does" if len(suites) == 1 else "do"
    names = _some([f"`{suite}`" for suite in suites], "and")
    return f"; the suite{'s' * (len(suites) > 1)} {names} {verb}. {how_to_run(suites[0])}".strip()


def _some(names: Sequence[str], joint: str) -> str:
    if len(names) > _MOST_NAMES + 1:
        names = [*names[:_MOST_NAMES], f"{len(names) - _MOST_NAMES} more"]
    return listed(names, joint)
