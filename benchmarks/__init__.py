"""Measuring and judging. Nothing here imports Django or Celery."""
