import sys

from benchmarks.commands.dispatch import STANDALONE, dispatch

sys.exit(dispatch("python -m benchmarks", STANDALONE, sys.argv[1:]))
