"""Reads a project's repository through the server's own mirror."""
