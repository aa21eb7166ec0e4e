"""What people read, as plain data and Markdown. The pages and the bot share it."""
