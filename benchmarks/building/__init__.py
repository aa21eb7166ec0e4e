"""From a commit to a folder that a side can import."""
