"""Child processes that can be paused, and that never outlive their owner."""
