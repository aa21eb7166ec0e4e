"""Projects, their configuration, commits and pull requests."""
