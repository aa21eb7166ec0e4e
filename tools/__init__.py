"""Benchmarks of Paceline itself. Run them from a checkout: python -m tools.NAME."""
