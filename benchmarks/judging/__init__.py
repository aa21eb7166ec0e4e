"""From samples to verdicts: pure functions of plain data."""
