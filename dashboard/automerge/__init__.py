"""The speed gate, and where each pull request stands on its way to being merged."""
