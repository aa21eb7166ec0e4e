"""Which suites a pool runs, on which occasion."""

from collections.abc import Collection

from benchmarks.config.bot import has_label
from benchmarks.config.schema import Config, Trigger


def suites_in(config: Config, pool: str) -> list[str]:
    return [name for name, suite in config.suites.items() if pool in (suite.pools or [pool])]


def triggered_suites(
    config: Config, pool: str, trigger: Trigger, labels: Collection[str] = ()
) -> list[str]:
    """The suites that a pool runs for each pull request with these labels, or for each commit."""
    return [
        name
        for name in suites_in(config, pool)
        if (suite := config.suites[name]).runs_on(trigger)
        or (suite.label and has_label(labels, suite.label))
    ]


def usual_suites(config: Config, pool: str) -> list[str]:
    """The suites that a pool runs for every change, or all of its suites if there are none."""
    usual = [triggered_suites(config, pool, each) for each in ("pull_request", "branch")]
    return list(dict.fromkeys([*usual[0], *usual[1]])) or suites_in(config, pool)
