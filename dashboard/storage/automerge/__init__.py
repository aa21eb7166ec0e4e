"""A pull request's merge state, timeline, approvals and accepted slowdowns."""
