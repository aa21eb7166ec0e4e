"""Signing in: with a password, or through GitHub."""
