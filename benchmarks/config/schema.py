"""The keys of a project's TOML file. docs/configuration.md explains each."""

from typing import Annotated, Any, Literal, Self, cast

from pydantic import AfterValidator, Field, field_validator, model_validator

from benchmarks.accelerators.registry import ACCELERATORS
from benchmarks.child.frameworks.registry import FRAMEWORKS
from benchmarks.config.bot import Alerts, Automerge, Builds, Docs, GateConfig, GitHub, MeasureConfig
from benchmarks.config.catalogue import CATALOGUE
from benchmarks.config.fields import (
    Argument,
    Branch,
    Count,
    Line,
    Minutes,
    ModuleName,
    Parameters,
    Percent,
    Schedule,
    Section,
    Shell,
    Slug,
    distinct,
    inside_the_tree,
    matching,
    one_of,
)
from benchmarks.digest import digest

Profile = Literal["full", "quick"]
SuiteKind = Literal[
    "training", "loading", "file", "graph", "transformer", "inference", "optimizer", "overhead",
    "operators",
]  # fmt: skip
VariableName = Annotated[str, matching(r"[A-Za-z_][A-Za-z0-9_]{0,99}", "a name such as NCCL_DEBUG")]
Trigger = Literal["pull_request", "branch", "reach"]

DEFAULT_SUITES = ("resnet50", "ddp", "dataloader")
BUILT_IN_SUITES = (*DEFAULT_SUITES, *CATALOGUE)
CHECK_PREFIX = "paceline/"
EDITED = ".edited"  # ends the name under which a pull request's version of a suite is tried


class Framework(Section):
    """A Framework names what a side imports, and the interpreter that imports it."""

    name: Annotated[Line, Field(max_length=50)] | None = None
    framework: Annotated[str, one_of(*FRAMEWORKS)] = "torch"
    module: ModuleName | None = None
    python: Argument | None = None
    # Workers of the first release refuse a key that they do not know.
    vision: ModuleName | None = Field(default=None, exclude_if=lambda name: name is None)

    @property
    def import_name(self) -> str:
        return self.module or self.framework

    @property
    def label(self) -> str:
        known = FRAMEWORKS.get(self.import_name)
        return self.name or (known.label if known else self.import_name[:50])


class Reference(Framework):
    """A Reference is a framework that is shown beside the subject."""

    goal: Annotated[float, Field(gt=0)] | None = None


class ScheduledReference(Reference):
    """A further reference, which is measured only on the default branch, on a schedule."""

    schedule: Schedule = "0 3 * * *"


class Subject(Framework):
    """A Subject is the framework under test, and how to build it from a commit."""

    import_path: Annotated[Line, AfterValidator(inside_the_tree)] = "."
    fetch: Shell | None = None
    build: Shell | None = None
    build_timeout_minutes: Minutes = 180
    build_wait_minutes: Minutes = 180


class Rules(Section):
    """Settings that a case inherits from its suite, and a suite from the project."""

    threshold_percent: Percent | None = None
    margin_percent: Percent | None = None
    memory_threshold_percent: Percent | None = None
    metric_threshold_percent: dict[Line, Percent] = {}


class CaseRules(Rules):
    muted: bool | None = None


class SuiteSettings(CaseRules):
    """The keys that every suite takes. None of them shapes its work."""

    pools: Annotated[list[Slug], Field(min_length=1)] | None = None
    triggers: list[Trigger] | None = None
    label: Line | None = None
    schedule: Schedule | None = None
    paths: list[Line] = []

    def runs_on(self, trigger: Trigger) -> bool:
        if self.triggers is None:
            return trigger != "reach" and not (self.label or self.schedule)
        return trigger in self.triggers or (trigger == "branch" and "reach" in self.triggers)


class Suite(SuiteSettings):
    model: ModuleName | None = None
    world_size: Annotated[int, Field(ge=1, le=64)] | None = None
    batch_sizes: Annotated[list[Count], Field(min_length=1), AfterValidator(distinct)] | None = None
    image_size: Annotated[int, Field(ge=8, le=8192)] | None = None
    num_workers: (
        Annotated[
            list[Annotated[int, Field(ge=0, le=256)]],
            Field(min_length=1),
            AfterValidator(distinct),
        ]
        | None
    ) = None
    images: Line | None = None
    file: Line | None = None
    cases: Annotated[list[Parameters], Field(min_length=1), AfterValidator(distinct)] | None = None
    select: Annotated[list[Line], Field(min_length=1), AfterValidator(distinct)] | None = None

    def kind(self, name: str) -> SuiteKind:
        if self.file:
            return "file"
        if (name := name.removesuffix(EDITED)) in CATALOGUE and not self.model:
            return cast(SuiteKind, name)
        return "loading" if name == "dataloader" else "training"


KEYS_BY_KIND: dict[str, set[str]] = {
    **{kind: {"select"} for kind in CATALOGUE},
    "training": {"model", "world_size", "batch_sizes", "image_size"},
    "loading": {"batch_sizes", "image_size", "num_workers", "images"},
    "file": {"file", "cases", "world_size"},
}


class Pool(Section):
    """A Pool is the settings for a group of workers that share a queue."""

    device: Annotated[str, one_of("auto", "cpu", *ACCELERATORS)] = "auto"
    profile: Profile | None = None
    threads: Annotated[int, Field(ge=1, le=1024)] | None = None
    floors: dict[str, Annotated[float, Field(gt=0)]] = {}
    environment: dict[
        VariableName, Annotated[str, matching(r"[^\x00]{0,4000}", "up to 4000 characters")]
    ] = {}
    mounts: list[Annotated[str, matching(r"/[^\x00-\x1f]{1,500}", "an absolute path")]] = []


class Config(Rules):
    """A Config is a project's validated TOML file."""

    name: Slug
    repository: Argument
    default_branch: Branch = "main"
    release_branches: list[Line] = []
    suites_file: Annotated[Line, AfterValidator(inside_the_tree)] | None = None
    pull_requests: Literal["auto", "refs", "branches"] = "auto"
    trust_all_pull_requests: bool = False
    private: bool = False
    uploads_only: bool = False
    recent_days: Annotated[float, Field(ge=0, le=36500)] = 14
    poll_seconds: Annotated[float, Field(ge=1, le=86400)] = 60
    budget_minutes: Minutes = 20
    timeout_seconds: Annotated[float, Field(gt=0, le=86400)] = 300
    calibration_days: Annotated[float, Field(ge=0, le=3650)] = 7
    subject: Subject = Subject()
    reference: Reference | None = None
    references: dict[Slug, ScheduledReference] = {}
    suites: dict[Slug, Suite] = {name: Suite() for name in DEFAULT_SUITES}
    cases: dict[str, CaseRules] = {}
    operator_files: dict[Line, list[Line]] = {}
    pools: dict[Slug, Pool] = {"default": Pool()}
    github: GitHub | None = None
    measure: MeasureConfig = MeasureConfig()
    gate: GateConfig = GateConfig()
    automerge: Automerge = Automerge()
    builds: Builds = Builds()
    docs: Docs = Docs()
    alerts: Alerts = Alerts()

    @property
    def check_name(self) -> str:
        return CHECK_PREFIX + self.name

    @property
    def measuring_pools(self) -> list[str]:
        return [] if self.uploads_only else list(self.pools)

    @property
    def all_references(self) -> dict[str, Reference]:
        """The references by label. The first is the one that every run measures."""
        further = {each.name or key: each for key, each in self.references.items()}
        return {self.reference.label: self.reference, **further} if self.reference else {}

    @property
    def checks_out_submodules(self) -> bool:
        is_downloaded = bool(self.subject.fetch or self.builds.artifact)
        return not is_downloaded if self.builds.submodules is None else self.builds.submodules

    @property
    def measuring_digest(self) -> str:
        """A digest of all the keys that a verdict depends on."""
        keys: dict[str, Any] = dict.fromkeys(
            [*Rules.model_fields, "subject", "suites", "suites_file", "cases", "pools"], True
        )
        keys |= {"reference": set(Framework.model_fields)}
        keys |= {"builds": {"artifact", "trial_merges", "submodules"}}
        when = {"suites": {"__all__": {"pools", "triggers", "label", "schedule", "paths"}}}
        dumped = self.model_dump(mode="json", include=keys, exclude=when, exclude_defaults=True)
        return digest(dumped | {"builds": dumped.get("builds", {})})

    @field_validator("suites", "pools")
    @classmethod
    def _at_least_one(cls, tables: dict[str, Any]) -> dict[str, Any]:
        if not tables:
            raise ValueError("it is empty; name at least one, or remove the table for the default")
        return tables

    @model_validator(mode="after")
    def _sides_can_be_told_apart(self) -> Self:
        if self.reference and self.reference.label == self.subject.label:
            raise ValueError(
                f"reference.name: subject and reference are both called {self.subject.label!r}; "
                "give one of them another name"
            )
        if self.references and not self.reference:
            raise ValueError("references: these are further ones; put the first in [reference]")
        labels = {self.subject.label, *self.all_references}
        if self.reference and len(labels) < 2 + len(self.references):
            raise ValueError("references: two frameworks have the same name; give each its own")
        return self

    @model_validator(mode="after")
    def _tables_agree(self) -> Self:
        if not self.github and "measure" in self.model_fields_set:
            raise ValueError("measure: it needs GitHub; add a [github] table, or remove it")
        if not self.github and self.docs.artifact:
            raise ValueError("docs.artifact: it needs GitHub; add a [github] table")
        if not self.github and self.builds.artifact:
            raise ValueError("builds.artifact: it needs GitHub; add a [github] table")
        if self.builds.artifact and self.subject.fetch:
            raise ValueError("builds.artifact: it takes the place of subject.fetch; keep one")
        if not self.github and self.builds.check:
            raise ValueError(
                "builds.check: it needs GitHub; add a [github] table, or use builds.url"
            )
        if self.uploads_only and self.gate.mode != "advisory":
            raise ValueError("gate.mode: uploads never gate a merge; remove it, or uploads_only")
        if self.docs.pool and self.docs.pool not in self.pools:
            raise ValueError(f"docs.pool: no such pool; use one of {', '.join(self.pools)}")
        return self
