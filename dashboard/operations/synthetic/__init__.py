"""A generated project, for the demo and for benchmarks. Nothing in it was measured."""
