"""Which of a change's code the cases run."""
