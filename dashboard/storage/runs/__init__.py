"""Runs, their jobs, and the workers and testbeds that measure them."""
