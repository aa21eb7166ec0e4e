"""The queue: runs, their jobs, and the workers that claim them."""
