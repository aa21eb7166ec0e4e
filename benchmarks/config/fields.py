"""The kinds of value that configuration keys take."""

import fnmatch
import re
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import PurePosixPath
from typing import Annotated, Any

from cronsim import CronSim, CronSimError
from pydantic import AfterValidator, BaseModel, ConfigDict, Field


def matching(pattern: str, advice: str) -> AfterValidator:
    def check(value: str) -> str:
        if not re.fullmatch(pattern, value):
            raise ValueError(f"{value!r} is not allowed; use {advice}")
        return value

    return AfterValidator(check)


def one_of(*names: str) -> AfterValidator:
    """Like a Literal, for names that come from a registry."""

    def check(value: str) -> str:
        if value not in names:
            choices = ", ".join(map(repr, names[:-1]))
            raise ValueError(f"should be {choices} or {names[-1]!r}, not {value!r:.80}")
        return value

    return AfterValidator(check)


def inside_the_tree(value: str) -> str:
    if PurePosixPath(value).is_absolute() or ".." in PurePosixPath(value).parts:
        raise ValueError(f"{value!r} leaves the tree; use a relative folder such as 'python'")
    return value


def distinct(values: list[Any]) -> list[Any]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value!r} is listed twice; remove one")
    return values


def _cron(value: str) -> str:
    try:
        if len(value.split()) == 5 and next(CronSim(value, datetime.now(UTC)), None):
            return value
    except CronSimError:
        pass
    raise ValueError(
        f"{value!r:.80} is no schedule; use cron's five fields, such as '0 2 * * *' for 02:00 UTC"
    )


def last_due(schedule: str, now: datetime) -> datetime:
    """The latest time before `now` that a cron schedule names."""
    return next(CronSim(schedule, now.astimezone(UTC), reverse=True))


Schedule = Annotated[str, AfterValidator(_cron)]
Slug = Annotated[
    str, matching(r"[A-Za-z0-9][\w.-]{0,49}(?<!\.)", "up to 50 letters, digits, '-', '_' or '.'")
]
Line = Annotated[str, matching(r"[^\x00-\x1f]{1,500}", "one line of text")]
Argument = Annotated[
    str, matching(r"[^\x00-\x20-][^\x00-\x1f]{0,499}", "one line that does not start with '-'")
]
Branch = Annotated[
    str, matching(r"(?!-)(?!.*\.\.)[^\x00-\x20~^:?*\[\\]{1,200}", "a branch name such as 'main'")
]
ModuleName = Annotated[str, matching(r"[^\W\d]\w*(\.[^\W\d]\w*)*", "the name that you import")]
Shell = Annotated[str, matching(r"[^\x00]*\S[^\x00]*", "a shell command")]
Percent = Annotated[float, Field(gt=0, le=100)]
Minutes = Annotated[float, Field(gt=0, le=7 * 24 * 60)]
Count = Annotated[int, Field(ge=1, le=65536)]
Parameters = dict[str, str | bool | int | float | list[int]]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False)


def covers(path: str, patterns: Iterable[str]) -> bool:
    """Whether a path matches: `*` crosses folders, `**/` is optional, and folders recurse."""
    forms = [
        form
        for pattern in patterns
        for form in (pattern, pattern.replace("**/", ""), pattern.rstrip("/") + "/*")
    ]
    return any(fnmatch.fnmatchcase(path, form) for form in forms)
