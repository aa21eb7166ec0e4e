"""Queues runs, leases their jobs to workers, and takes in their reports."""
