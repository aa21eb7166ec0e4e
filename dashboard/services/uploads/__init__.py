"""Stores and judges results that were measured elsewhere."""
