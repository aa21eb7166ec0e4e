"""What decides: the rules and workflows that change stored data. None knows a forge."""
