"""`/api/v1/`. Its routes and fields are public: they may be added to, but never removed."""
