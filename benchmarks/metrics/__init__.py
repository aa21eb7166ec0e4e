"""The quantities that a worker measures of each case."""
