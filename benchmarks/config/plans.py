"""Turns a configuration into the concrete cases that one pool measures."""

import itertools
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from benchmarks.config.catalogue import CATALOGUE
from benchmarks.config.schema import (
    EDITED,
    CaseRules,
    Config,
    Pool,
    Profile,
    Rules,
    Suite,
    SuiteKind,
)
from benchmarks.digest import digest
from benchmarks.metrics.built_in import MEMORY, TIME
from benchmarks.metrics.registry import METRICS
from benchmarks.records.evidence import Noise, Record
from benchmarks.records.verdict import Judgement, Limits

# Raise it when a built-in suite's work changes: old and new timings then stay apart.
SUITE_VERSION = 1

_IMAGE_SIZE = {"full": 224, "quick": 64}
_TRAINING_BATCHES = [16, 8, 4, 2, 1]
_LOADER_BATCH = {"full": 32, "quick": 8}
_LOADER_WORKERS = [1, 4, 8]
_MARGIN_OVER_THRESHOLD = 1.5
_LONGEST_ID = 200
_NO_RULES = CaseRules()


class ResolvedRules(Record):
    threshold: float = Limits.threshold
    margin: float = Limits.margin
    memory_threshold: float = MEMORY.threshold
    metric_thresholds: dict[str, float] = {}
    muted: bool = False

    def limits(self, metric: str = TIME.name, *, exact: bool = False) -> Limits:
        """The limits for a metric. Without its own, it has those of time, or none if exact."""
        if (own := self.metric_thresholds.get(metric)) is not None:
            return Limits(own, _MARGIN_OVER_THRESHOLD * own)
        if exact:
            return Limits(0, self.margin)
        if metric == TIME.name or metric not in METRICS:
            return Limits(self.threshold, self.margin)
        threshold = self.memory_threshold if metric == MEMORY.name else METRICS[metric].threshold
        return Limits(threshold, _MARGIN_OVER_THRESHOLD * threshold)


class Inherited(Record):
    """What head has from other people's commits, when base is older than what head builds on."""

    commits: int
    changes: list[dict[str, Judgement]] | None = None  # by metric, if all of them were measured


class CasePlan(ResolvedRules):
    """A CasePlan is one case to measure: its parameters, and the rules that judge it."""

    id: str
    suite: str
    kind: SuiteKind
    params: dict[str, Any]
    world_size: int = 1
    floor: float | None = None
    planted: float = 0.0  # a slowdown added to head on purpose, to calibrate
    noise: Noise | None = None  # on this testbed, if it is calibrated
    fewest_launches: int = 0  # even if it is decided sooner, to calibrate
    inherited: Inherited | None = None
    is_established: bool = True  # it has run before, so base should be able to run it
    trial: Literal["", "new", "changed"] = ""  # head's own version of a suite: it is not compared
    is_replaced: bool = False  # head edits or removes its suite

    @property
    def tokens(self) -> int | None:
        """The tokens that one step gets through, if it is a language model's."""
        return self.params.get("tokens") if self.kind in CATALOGUE else None

    @property
    def step_multiple(self) -> int:
        """The multiple in which steps are timed: for a loader, the batches that it prefetches."""
        return max(1, 2 * self.params["num_workers"]) if self.kind == "loading" else 1


class SuitePlan(Record):
    """A SuitePlan is one suite's cases and settings, resolved for a pool and a device."""

    name: str
    kind: SuiteKind
    source: str = ""
    world_size: int
    device: str
    profile: Profile
    threads: int | None
    images: str | None = None
    cases: list[CasePlan]

    @property
    def version(self) -> str:
        return digest(SUITE_VERSION, self.source, self.images, self.threads)


def plan_suite(
    config: Config,
    name: str,
    pool_name: str,
    device: str,
    files: Mapping[str, str],
) -> SuitePlan:
    suite, pool = config.suites[name], config.pools[pool_name]
    profile = pool.profile or ("full" if device != "cpu" else "quick")
    world_size = suite.world_size or (
        2 if name.removesuffix(EDITED) == "ddp" and not suite.file else 1
    )
    cases = [
        CasePlan(
            id=case_id,
            suite=name,
            kind=suite.kind(name),
            params=params,
            world_size=world_size,
            floor=pool.floors.get(case_id),
            **dict(rules_for(config, case_id)),
        )
        for case_id, params in list_cases(name, suite, profile)
    ]
    return SuitePlan(
        name=name,
        kind=suite.kind(name),
        source=files[suite.file] if suite.file else "",
        world_size=world_size,
        device=device,
        profile=profile,
        threads=pool.threads or (1 if profile == "quick" else None),
        images=suite.images,
        cases=cases,
    )


def count_cases(config: Config, suite: str) -> int:
    """The number of a suite's cases, which is the same in both profiles."""
    return len(list_cases(suite, config.suites[suite], "full"))


def count_run_cases(config: Config, suites: Iterable[str] | None = None) -> int:
    """The number of cases in these suites; by default, in all."""
    return sum(count_cases(config, each) for each in (config.suites if suites is None else suites))


def known_cases(config: Config, pools: Iterable[Pool] | None = None) -> list[str]:
    """The ids of the cases that these pools may measure; by default, all pools."""
    profiles = {each for pool in pools or config.pools.values() for each in _profiles(pool)}
    return [
        case_id
        for profile in sorted(profiles)
        for name, suite in config.suites.items()
        for case_id, _ in list_cases(name, suite, profile)
    ]


def _profiles(pool: Pool) -> list[Any]:
    by_device = {"auto": ["full", "quick"], "cpu": ["quick"]}
    return [pool.profile] if pool.profile else by_device.get(pool.device, ["full"])


def list_cases(name: str, suite: Suite, profile: Profile) -> list[tuple[str, dict[str, Any]]]:
    """Each case's id and parameters. The id holds all that shapes the work."""
    size = suite.image_size or _IMAGE_SIZE[profile]
    ranks = f"-ranks{suite.world_size}" if suite.world_size else ""
    match suite.kind(name):
        case "training":
            model = suite.model or "resnet50"
            prefix = "" if suite.model in (None, name.removesuffix(EDITED)) else f"{model}-"
            return [
                (
                    f"{name}/{prefix}{batch}x3x{size}x{size}{ranks}",
                    {"model": model, "input_shape": [batch, 3, size, size]},
                )
                for batch in suite.batch_sizes or _TRAINING_BATCHES
            ]
        case "loading":
            return [
                (
                    f"{name}/{batch}x3x{size}x{size}-workers{workers}",
                    {"input_shape": [batch, 3, size, size], "num_workers": workers},
                )
                for batch in suite.batch_sizes or [_LOADER_BATCH[profile]]
                for workers in suite.num_workers or _LOADER_WORKERS
            ]
        case "file":
            return [
                (f"{name}/{_spell(params)}{ranks}", dict(params)) for params in suite.cases or [{}]
            ]
        case kind:
            return [
                (f"{name}/{case}-{size}".rstrip("-"), params)
                for case, (size, params) in CATALOGUE[kind].cases(profile).items()
                if case in (suite.select or [case])
            ]


def _spell(params: Mapping[str, Any]) -> str:
    def value(item: Any) -> str:
        return "x".join(map(str, item)) if isinstance(item, list) else str(item)

    text = ",".join(f"{key}={value(params[key])}" for key in sorted(params)) or "default"
    if len(text) > _LONGEST_ID or not text.isprintable():
        text = f"{''.join(filter(str.isprintable, text))[:100]}-{digest(params)[:8]}"
    return text


def rules_for(config: Config, case_id: str) -> ResolvedRules:
    """A case's rules, inherited from the project, from its suite, and from each start of its name.

    So `[cases.decode]` also covers an upload's `decode/batch=8`.
    """
    name, *parts = case_id.split("/")
    suite = config.suites.get(name) or _NO_RULES
    starts = itertools.accumulate(parts, "{}/{}".format, initial=name) if config.cases else ()
    cases = [config.cases[each] for each in starts if each in config.cases]
    entry = CATALOGUE.get(suite.kind(name)) if isinstance(suite, Suite) else None
    thresholds = dict(entry.thresholds) if entry else {}
    rules: dict[str, Any] = {"metric_thresholds": thresholds}
    for level in (config, suite, *cases):
        for key in Rules.model_fields:
            if isinstance(percent := getattr(level, key), dict):
                thresholds.update({metric: each / 100 for metric, each in percent.items()})
            elif percent is not None:
                rules[key.removesuffix("_percent")] = percent / 100
    rules["muted"] = next(
        (each.muted for each in [*cases[::-1], suite] if each.muted is not None), False
    )
    return ResolvedRules(**rules)
