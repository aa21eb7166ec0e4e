"""Time the pages, charts and uploads of a large synthetic project, and compare with LLVM LNT.

It needs PostgreSQL, Redis and Chromium. The status is 1 if any request failed.
"""

import argparse
import contextlib
import os
import signal
import sys
import tempfile
from pathlib import Path

import django

from benchmarks.errors import UsageError
from tools.throwaway import PostgreSQL, Redis, ServerFailed, free_port

_PARTS = ["uploads", "pages", "browser", "readers"]


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.bench_web", description=__doc__)
    add = parser.add_argument
    add("--points", type=_count, default=1_000_000, help="unless the database has its project")
    add("--database-url", help="a PostgreSQL to fill once and keep; default: a throwaway one")
    add("--only", nargs="+", choices=_PARTS, default=_PARTS, help="the parts to run")
    add("--match", default="", help="only the kinds of page whose names contain this")
    add("--requests", type=_count, default=20, help="of each kind, for each visitor")
    add("--commits", type=_count, default=150, help="uploaded to each server")
    add("--reader-seconds", type=_count, default=20)
    lnt = parser.add_mutually_exclusive_group()
    lnt.add_argument(
        "--lnt", type=Path, help="a virtual environment with it; default: a cached one"
    )
    lnt.add_argument("--no-lnt", action="store_true", help="measure Paceline alone")
    args = parser.parse_args()
    if args.database_url and not args.database_url.startswith(("postgres://", "postgresql://")):
        parser.error("--database-url must look like postgresql://USER@HOST:PORT/NAME")
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the servers stop too
    try:
        with contextlib.ExitStack() as stack:
            folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bench-web-")))
            for name in [name for name in os.environ if name.startswith("PACELINE_")]:
                del os.environ[name]
            os.environ.update(
                DJANGO_SETTINGS_MODULE="dashboard.settings",
                DATABASE_URL=args.database_url or stack.enter_context(PostgreSQL()).url,
                REDIS_URL=stack.enter_context(Redis()).url,
                PACELINE_HOME=str(folder / "home"),
                PACELINE_URL=f"http://127.0.0.1:{free_port()}",
                PACELINE_UPLOADS_PER_MINUTE="999999",
            )
            django.setup()
            from tools.bench_web.session import measure  # only now are the settings known

            report = measure(args, folder)
    except (UsageError, ServerFailed) as problem:
        print(f"bench-web: {problem}", file=sys.stderr)
        return 2
    report.print()
    return int(bool(report.failures))


def _count(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise argparse.ArgumentTypeError("it must be a whole number above 0")
    return int(text)


if __name__ == "__main__":
    sys.exit(main())
