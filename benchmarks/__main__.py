"""`python -m benchmarks`: the subcommands that need no server."""

import sys

from benchmarks.commands.dispatch import STANDALONE, dispatch

sys.exit(dispatch("python -m benchmarks", STANDALONE, sys.argv[1:]))
