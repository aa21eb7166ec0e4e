"""Everything that answers an HTTP request."""
