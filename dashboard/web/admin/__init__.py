"""Django's admin: lists that follow the roles, with the same actions as the pages."""
