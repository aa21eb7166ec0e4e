"""Put a synthetic day through the real queue and bot, with a fake GitHub and a virtual clock.

Nothing is measured: the habits of people, the length of jobs and the samples are made up.
"""

import argparse
import json
import os
import tempfile
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.simulate_day", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--open", type=int, default=400, help="pull requests that lie idle")
    parser.add_argument("--pulls", type=int, default=30, help="new ones")
    parser.add_argument("--hours", type=float, default=10, help="in which they are opened")
    parser.add_argument("--day-hours", type=int, default=24)
    parser.add_argument("--push-minutes", type=float, default=90, help="apart, on average")
    parser.add_argument("--jobs", type=int, default=60, help="of CI, for each push")
    parser.add_argument("--build-minutes", type=float, default=80)
    parser.add_argument("--no-builds-table", action="store_true", help="workers look for builds")
    parser.add_argument("--no-webhooks", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(
            PACELINE_HOME=folder, DATABASE_URL="sqlite://:memory:", REDIS_URL="memory://"
        )
        from dashboard.commands.database import migrate  # It sets Django up.

        # isort: split
        from tools.simulate_day.day import Habits, simulate

        migrate()
        print(json.dumps(simulate(Habits(**vars(args)), Path(folder))))


if __name__ == "__main__":
    main()
