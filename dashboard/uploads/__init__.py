"""Results that were measured elsewhere: by CI, or by an earlier bot."""
