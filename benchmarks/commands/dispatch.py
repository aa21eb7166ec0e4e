"""Runs a subcommand's module. Only that module is imported, so each needs only its own packages."""

import argparse
import importlib
import io
import os
import sys
from collections.abc import Mapping, Sequence

from benchmarks.errors import UsageError

# Name: module and summary.
Commands = Mapping[str, tuple[str, str]]

STANDALONE: Commands = {
    "compare": ("benchmarks.commands.compare", "measure head against base, with no server"),
    "judge": ("benchmarks.commands.judge", "apply the verdict rule to recorded timings"),
    "steps": ("benchmarks.commands.steps", "find the change points in series of values"),
    "parse": ("benchmarks.commands.parse", "print the results in a file, and store nothing"),
}


def dispatch(program: str, commands: Commands, arguments: Sequence[str]) -> int:
    if not arguments or arguments[0] not in commands:
        return _list_commands(program, commands, arguments)
    name = arguments[0]
    return run_command(f"{program} {name}", commands[name][0], arguments[1:])


def run_command(program: str, module_name: str, arguments: Sequence[str]) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # whatever the locale
    try:
        module = importlib.import_module(module_name)
        parser = argparse.ArgumentParser(prog=program, description=module.__doc__)
        module.add_arguments(parser)
        return int(module.run(parser.parse_args(arguments)))
    except UsageError as error:
        for line in str(error).splitlines():
            print(f"{program}: {line}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141


def _list_commands(program: str, commands: Commands, arguments: Sequence[str]) -> int:
    asked = bool(arguments) and arguments[0] in ("-h", "--help", "help")
    lines = [f"usage: {program} COMMAND [--help]", ""]
    lines += [f"  {name:<14}{summary}" for name, (_, summary) in commands.items()]
    if arguments and not asked:
        lines += ["", f"{program}: there is no command {arguments[0]!r}"]
    print("\n".join(lines), file=sys.stdout if asked else sys.stderr)
    return 0 if asked else 2
