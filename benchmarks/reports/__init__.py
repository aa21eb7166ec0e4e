"""Outcomes in words, for the terminal, the pages and the comment."""
