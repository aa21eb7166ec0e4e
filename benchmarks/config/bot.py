"""The tables that steer the bot. docs/github.md, alerts.md and previews.md explain them."""

import re
from collections.abc import Collection
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from benchmarks.config.fields import Line, Percent, Schedule, Section, Shell, Slug, matching

PUBLIC_API = "https://api.github.com"
_URL_FIELDS = {"owner", "repo", "number", "sha"}


def _known_fields(template: str) -> str:
    if unknown := set(re.findall(r"\{([^{}]*)\}", template)) - _URL_FIELDS:
        known = ", ".join(f"{{{name}}}" for name in sorted(_URL_FIELDS))
        raise ValueError(f"{{{min(unknown)}}} is unknown; use {known}")
    return template


Url = Annotated[str, matching(r"https?://[^\s<>\"\x00-\x1f]{1,500}", "an http or https address")]
ApiUrl = Annotated[Url, AfterValidator(lambda url: url.rstrip("/"))]


class GitHub(Section):
    """The `[github]` table. With none of its four switches on, nothing is written to GitHub."""

    repository: Annotated[str, matching(r"(?a)[\w.-]{1,100}/[\w.-]{1,100}", "OWNER/REPO")]
    api_url: ApiUrl = PUBLIC_API
    comment: Literal["off", "always", "changes"] = "off"
    check: bool = False
    remove_label: bool = False
    merge: bool = False


class MeasureConfig(Section):
    target_branches: Annotated[list[Line], Field(min_length=1)] | None = None
    drafts: bool = False
    paths: list[Line] = []
    ignore_paths: list[Line] = []


class GateConfig(Section):
    mode: Literal["advisory", "required", "label"] = "advisory"
    label: Line = "need-pass-speed-test"
    inconclusive: Literal["pass", "fail"] = "pass"


class Automerge(Section):
    label: Line = "automerge"
    approvals: Annotated[int, Field(ge=0, le=100)] = 1
    required_checks: list[Line] = []
    ignore_jobs: list[Line] = []
    up_to_date: bool = False
    method: Literal["merge", "squash", "rebase"] = "squash"
    restore_label: bool = False
    merge_bots: list[Line] = ["mergify[bot]"]


class Alerts(Section):
    drift_percent: Percent = 3
    bisect: bool = True
    stale_days: Annotated[float, Field(gt=0, le=3650)] = 3
    report: Schedule | None = None


class Builds(Section):
    """The `[builds]` table. Its keys are not in `[subject]`, which released workers must read."""

    artifact: Line | None = None
    check: Line | None = None
    url: Annotated[Url, matching(r"[^{}]*(\{sha\}[^{}]*)+", "an address with {sha}")] | None = None
    trial_merges: bool = True
    fallback: Shell | None = None
    local: Shell | None = None
    submodules: bool | None = None
    submodule_urls: list[Line] = []

    @property
    def is_watched(self) -> bool:
        """Whether the server can tell by itself that CI has built a commit."""
        return bool(self.artifact or self.check or self.url)

    @model_validator(mode="after")
    def _one_sign(self) -> Self:
        if len(named := [key for key in ("artifact", "check", "url") if getattr(self, key)]) > 1:
            raise ValueError(f"{' and '.join(named)} each tell that a commit is built; keep one")
        return self


class Docs(Section):
    command: Shell | None = None
    pool: Slug | None = None
    artifact: Line | None = None
    url: Annotated[Url, AfterValidator(_known_fields)] | None = None
    keep_days: Annotated[float, Field(ge=0, le=36500)] = 14

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if len(named := [key for key in ("command", "artifact", "url") if getattr(self, key)]) > 1:
            raise ValueError(f"{' and '.join(named)} are different sources; keep one")
        return self


def has_label(labels: Collection[str], wanted: str) -> bool:
    return wanted.casefold() in {label.casefold() for label in labels}
