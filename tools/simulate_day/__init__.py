"""A synthetic day of a large project, on a virtual clock."""
