"""How figures and verdicts are worded, for the terminal, the pages and the comment."""
