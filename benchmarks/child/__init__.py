"""The measured process. Standard library only, and Python 3.7 or later."""
