"""`/api/v1/`. Its routes and fields are public: they may gain, and never lose."""
