"""The business logic: rules and workflows that change stored data, independent of any forge."""
