"""The entry point of `python -m benchmarks.gpu_check`."""

import sys

if sys.version_info < (3, 11):  # noqa: UP036  A bare checkout has no installer to say so.
    sys.exit("Paceline needs Python 3.11 or later")

from benchmarks.commands.dispatch import run_command

sys.exit(run_command("python -m benchmarks.gpu_check", __package__ + ".command", sys.argv[1:]))
