"""Add a synthetic project to the database that DATABASE_URL or PACELINE_HOME names."""

import argparse
import math
import os
import time

import django

from benchmarks.errors import UsageError

_POINTS_A_PULL_REQUEST = 200


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.synthetic_project", description=__doc__)
    parser.add_argument("--points", type=int, default=1_000_000, help="at least this many")
    parser.add_argument("--name", default="synthetic")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")
    try:
        django.setup()
        print(_fill(args.name, args.points, abs(args.seed)))
    except UsageError as error:
        parser.error(str(error))


def _fill(name: str, points: int, seed: int) -> str:
    from dashboard.commands.database import migrate
    from dashboard.operations.synthetic.generating import POINTS_A_COMMIT, generate

    migrate()
    began, commits = time.monotonic(), math.ceil(points / POINTS_A_COMMIT)
    project = generate(name, commits, points // _POINTS_A_PULL_REQUEST, seed)
    return (
        f"Generated {project.get_absolute_url()} in {time.monotonic() - began:.1f} s: "
        f"{commits:,} commits, {project.pull_requests.count():,} pull requests, "
        f"{project.alerts.count():,} alerts."
    )


if __name__ == "__main__":
    main()
