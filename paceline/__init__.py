"""The `paceline` command, which ties server and worker together. Only `paceline.suite` is public."""
