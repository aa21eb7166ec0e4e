"""GitHub's credentials and events, and what the bot has written there."""
