"""Built API docs, and which of them each pull request shows."""
