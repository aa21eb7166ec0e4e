"""A project's configuration: its keys, how it is read, and the cases that it asks for."""
