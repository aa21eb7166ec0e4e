"""The kinds of GPU that a worker can find and watch."""
