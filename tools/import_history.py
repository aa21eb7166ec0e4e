"""Time the import of a large synthetic history, cut off and resumed, beside other uploads.

It runs the real command against a real server. The status is 1 if a result was lost or doubled.
"""

import argparse
import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING

import django
import numpy as np

from tools.throwaway import PostgreSQL, free_port

if TYPE_CHECKING:
    from tools.bench_web.uploading import Uploader

_DEVICE = "imported machine"


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tools.import_history", description=__doc__)
    parser.add_argument("--series", type=int, default=5000)
    parser.add_argument("--commits", type=int, default=1000)
    parser.add_argument("--postgresql", action="store_true", help="in place of SQLite")
    args = parser.parse_args()
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="import-history-")))
        for name in [name for name in os.environ if name.startswith("PACELINE_")]:
            del os.environ[name]
        os.environ.update(
            DJANGO_SETTINGS_MODULE="dashboard.settings",
            DATABASE_URL=stack.enter_context(PostgreSQL()).url if args.postgresql else "",
            PACELINE_HOME=str(folder / "home"),
            PACELINE_URL=f"http://127.0.0.1:{free_port()}",
        )
        django.setup()
        figures = _measure(args.series, args.commits, folder)
    print(json.dumps(figures))
    return int(not figures["results"] == figures["points"] == args.series * args.commits)


def _measure(series: int, commits: int, folder: Path) -> dict[str, float]:
    # Only now are the settings known.
    from dashboard.commands.database import migrate
    from dashboard.storage.projects.models import ApiToken
    from dashboard.storage.results.models import Point
    from dashboard.storage.uploads.models import UploadedResult
    from tools.bench_web import serving, uploading

    migrate()
    url, file = os.environ["PACELINE_URL"], folder / "history.csv"
    with (
        uploading.uploader(url, folder, max(commits, 3000)) as other,
        serving.paceline(url, folder) as web,
        ThreadPoolExecutor(1) as pool,
    ):
        project = other.project
        shas = project.commits.order_by("position").values_list("sha", flat=True)[:commits]
        _write_history(file, list(shas), series)
        os.environ["PACELINE_TOKEN"] = ApiToken.issue("import", project, [ApiToken.Scope.UPLOAD])
        began, importing = time.perf_counter(), pool.submit(_import_with_a_break, file)
        waits = []
        while not importing.done() and other.commits_left:
            waits.append(_timed_upload(other))
            time.sleep(1)
        figures = importing.result() | {"seconds": time.perf_counter() - began}
        while project.series.exclude(unchecked_from=None).exists():
            time.sleep(0.5)
        imported = {"series__testbed__facts__name": _DEVICE}
        figures |= {
            "seconds_with_alerts": time.perf_counter() - began,
            "other_upload_median": float(np.median(waits)),
            "other_upload_longest": max(waits),
            "web_peak_mb": max(serving.peak_megabytes(web)),
            "results": UploadedResult.objects.filter(**imported).count(),
            "points": Point.objects.filter(**imported).count(),
            "alerts": project.alerts.filter(case__startswith="op").count(),
        }
    return {name: round(value, 2) for name, value in figures.items()}


def _write_history(file: Path, shas: list[str], series: int) -> None:
    """Noise of 1%, and one slowdown of 5% in a fiftieth of the series, halfway."""
    random = np.random.default_rng(0)
    with file.open("w") as stream:
        stream.write("commit,name,batch,value,unit\n")
        for at, sha in enumerate(shas):
            values = 10 * random.lognormal(0, 0.01, series)
            values[::50] *= 1.05 if at >= len(shas) // 2 else 1
            stream.writelines(
                f"{sha},op{each // 5},{2 ** (each % 5)},{value:.4f},ms\n"
                for each, value in enumerate(values)
            )


def _import_with_a_break(file: Path) -> dict[str, float]:
    """Interrupt the command during its second part, and run it again."""
    command = [sys.executable, "-m", "paceline", "upload", "--device", _DEVICE, str(file)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as first:
        assert first.stdout
        print(first.stdout.readline(), end="", file=sys.stderr)
        time.sleep(3)
        first.send_signal(signal.SIGINT)
    began = time.perf_counter()
    subprocess.run(command, stdout=sys.stderr, check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6
    return {"seconds_after_the_break": time.perf_counter() - began, "command_peak_mb": peak}


def _timed_upload(uploader: "Uploader") -> float:
    began = time.perf_counter()
    uploader.send_next()
    return time.perf_counter() - began


if __name__ == "__main__":
    sys.exit(main())
