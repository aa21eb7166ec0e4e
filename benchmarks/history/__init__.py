"""From a series of values to its steps and drift: pure functions of plain data."""
