"""Brings the API's exports back into a project."""
