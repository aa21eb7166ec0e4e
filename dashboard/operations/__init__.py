"""Work on a whole installation: backups, `paceline doctor`, and a synthetic project."""
