"""History as it is drawn and compared."""
