"""The `paceline` command. It hands subcommands that it does not know to Django."""

import atexit
import gc
import sys
from importlib import metadata

from benchmarks.commands.dispatch import STANDALONE, Commands, dispatch, run_command
from benchmarks.errors import UsageError

COMMANDS: Commands = {
    "demo": ("paceline.demo.command", "measure a sample project, and show it in the browser"),
    "serve": ("paceline.serve", "run the web server, the scheduler and a worker"),
    "project": ("dashboard.commands.project", "add, change, rename, archive or delete a project"),
    **STANDALONE,
    "upload": ("benchmarks.commands.upload", "send result files to a server"),
    "run": ("benchmarks.commands.start", "have a server measure a commit or a pair"),
    "finding": ("benchmarks.commands.finding", "print all that a server knows of a finding"),
    "reproduce": ("benchmarks.commands.reproduce", "measure a server's run again on this machine"),
    "backfill": ("dashboard.commands.backfill", "fill the history from old comments or commits"),
    "calibrate": ("dashboard.commands.calibrate", "count false alarms and catches on a worker"),
    "token": ("dashboard.commands.token", "create or revoke a token for a worker or the API"),
    "github": ("dashboard.commands.github", "connect to GitHub with an App or a token"),
    "doctor": ("dashboard.commands.doctor", "check the installation, or with --gpu this GPU"),
    "backup": ("dashboard.commands.backup", "write the database and stored files to one archive"),
    "restore": ("dashboard.commands.restore", "load a backup into an empty installation"),
    "worker": ("workers.command", "measure jobs for a server"),
    "scheduler": (
        "dashboard.commands.scheduler",
        "poll repositories, sweep the queue, find alerts",
    ),
}


def main() -> int:
    # Collecting garbage during the imports and at the exit takes a quarter of a short command.
    gc.set_threshold(20_000)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:]
    name = arguments[0] if arguments else ""
    if name == "--version":
        print(metadata.version("paceline"))
        return 0
    if name == "doctor" and "--gpu" in arguments:  # a worker's machine has no database
        options = [each for each in arguments[1:] if each != "--gpu"]
        return run_command("paceline doctor --gpu", "benchmarks.gpu_check.command", options)
    try:
        if name not in COMMANDS and name.isidentifier() and name != "help" and _run_django(name):
            return 0
    except UsageError as error:
        print(f"paceline {name}: {error}", file=sys.stderr)
        return 2
    status = dispatch("paceline", COMMANDS, arguments)
    if name in ("-h", "--help", "help"):
        print("\nDjango's commands work too, such as changepassword, createsuperuser and migrate.")
    return status


def _run_django(name: str) -> bool:
    from django.core import management

    from dashboard.commands.database import explained_outage

    if name not in management.get_commands():
        return False
    with explained_outage():
        management.execute_from_command_line(["paceline", *sys.argv[1:]])
    return True
