"""What is stored: one Django app for each group of models, with its migrations."""
