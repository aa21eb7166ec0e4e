"""Built-in suites. They run in the measured process, exactly as a user's suite file does."""
