"""Push synthetic pull-request events through real processes, while things break.

The last line of output is JSON. After a failure, the logs are kept.
"""

import argparse
import contextlib
import json
import os
import shutil
import signal
import sys
import tempfile
from pathlib import Path

from tools.drill.sites import EmbeddedSite, Site
from tools.throwaway import PostgreSQL, Redis

_FAILURES = ("lost", "doubled", "wrong_merges", "orphans", "other_failures")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.drill", description=__doc__)
    parser.add_argument("--seed", type=int, default=1)
    form = parser.add_mutually_exclusive_group().add_argument
    form("--short", action="store_true", help="every kind of fault once")
    form("--embedded", action="store_true", help="kill `paceline serve` and its children")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("stopped"))
    folder = Path(tempfile.mkdtemp(prefix="paceline-drill-")).resolve()
    print(f"Logs are in {folder}", file=sys.stderr)
    counts = _drill(folder, args)
    if not (failed := any(counts[name] for name in _FAILURES)):
        shutil.rmtree(folder)
    print(json.dumps(counts))
    return int(failed)


def _drill(folder: Path, args: argparse.Namespace) -> dict[str, int]:
    site = EmbeddedSite(folder) if args.embedded else Site(folder)
    brief = args.short or args.embedded
    lease_seconds = 8 if brief else 10
    for name in [name for name in os.environ if name.startswith("PACELINE_")]:
        del os.environ[name]
    with contextlib.ExitStack() as held:
        servers = None
        if not args.embedded:
            servers = held.enter_context(PostgreSQL()), held.enter_context(Redis())
        os.environ.update(
            PACELINE_HOME=str(folder / "server"),
            PACELINE_CREDENTIALS_KEY="the same on both hosts",
            PACELINE_URL=site.url,
            PACELINE_LEASE_SECONDS=str(lease_seconds),
            DATABASE_URL=servers[0].url if servers else "",
            REDIS_URL=servers[1].url if servers else "",
            DJANGO_SETTINGS_MODULE="dashboard.settings",
            CUDA_VISIBLE_DEVICES="",
        )
        import dashboard.commands  # noqa: F401  It sets Django up.
        from tools.drill.course import Drill, Size

        size = Size(events=10_000, rounds=3, seconds=600, poll_seconds=15, ci_jobs=30)
        if brief:
            size = Size(events=40, rounds=1, seconds=15, poll_seconds=2, ci_jobs=4)
        return Drill(site, servers, size, args.seed).run()


if __name__ == "__main__":
    sys.exit(main())
