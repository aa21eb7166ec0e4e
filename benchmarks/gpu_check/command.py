"""Check that this machine's GPU measures correctly, in under 8 minutes and with no server.

Exit status: 0 if every check passed, 1 if one failed or there is no GPU, 2 on a usage error.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.errors import UsageError
from benchmarks.gpu_check.report import CheckReport
from benchmarks.gpu_check.wheels import unpack_missing

_ROOT = Path(__file__).resolve().parents[2]
_MINUTES = 7.5
_WINDING_DOWN = 0.05  # of the time: the checks aim to end that much before they are killed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--output", type=Path, default="gpu-check", metavar="FOLDER", help="default: gpu-check")
    add("--wheels", type=Path, metavar="FOLDER", help="default: gpu-wheels in the checkout")
    add("--minutes", type=float, default=_MINUTES, metavar="N", help=f"default: {_MINUTES}")
    add("--rehearse", action="store_true", help="take the same path on the CPU, with small cases")


def run(args: argparse.Namespace) -> int:
    started, seconds = time.monotonic(), args.minutes * 60
    if not 0 < args.minutes <= 24 * 60:
        raise UsageError("--minutes must be above 0, and at most a day")
    if args.wheels and not args.wheels.is_dir():
        raise UsageError(f"--wheels: there is no folder {args.wheels}")
    output = args.output.resolve()
    with tempfile.TemporaryDirectory(prefix="paceline-", ignore_cleanup_errors=True) as scratch:
        packages = Path(scratch, "packages")
        unpack_missing(args.wheels or _ROOT / "gpu-wheels", packages)
        try:
            output.mkdir(parents=True, exist_ok=True)
            CheckReport(rehearsal=args.rehearse).write(output)
        except OSError as error:
            raise UsageError(f"--output: cannot write to {output}: {error.strerror}") from None
        env = _environment(packages, Path(scratch, "home"), args.rehearse)
        trouble = _supervise(output, env, started + seconds, _WINDING_DOWN * seconds)
    report = CheckReport.read(output)
    if trouble:
        report.add("completion", "fail", trouble)
    report.seconds, report.finished = time.monotonic() - started, True
    report.write(output)
    print(f"{report.text()}The report and any launches are in {output}.")
    return 0 if report.passed else 1


def _environment(packages: Path, home: Path, rehearsal: bool) -> dict[str, str]:
    inherited = filter(None, os.environ.get("PYTHONPATH", "").split(os.pathsep))
    paths = [packages, *(Path(entry).resolve() for entry in inherited)]
    own = {"PYTHONPATH": os.pathsep.join(map(str, paths)), "PACELINE_HOME": str(home)}
    return os.environ | own | ({"CUDA_VISIBLE_DEVICES": ""} if rehearsal else {})


def _supervise(output: Path, env: dict[str, str], deadline: float, spare_seconds: float) -> str:
    """Run the checks in a child, as a driver can hang. Returns why they did not end, or ""."""
    module = "benchmarks.gpu_check.checks"
    command = [sys.executable, "-m", module, str(output), str(deadline - spare_seconds)]
    checks = subprocess.Popen(command, env=env, cwd=_ROOT)
    try:
        status = checks.wait(max(0.0, deadline - time.monotonic()))
    except subprocess.TimeoutExpired:
        return "the time ran out before the checks ended"
    finally:
        checks.kill()  # all that it started dies with it
    return f"the checks ended with status {status}; the cause is printed above" if status else ""
