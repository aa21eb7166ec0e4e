"""Projects, with their configuration, members, commits and pull requests."""
