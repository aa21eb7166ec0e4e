"""Subcommands that need no server. Each module has `add_arguments` and `run`."""
