"""API docs previews: a stranger's HTML, stored once and served in a sandbox."""
