"""The plain data that is measured, sent, stored and judged."""
