"""The speed gate, and a pull request's merge state."""
