"""The demo: a sample framework with three pull requests, measured for real."""
