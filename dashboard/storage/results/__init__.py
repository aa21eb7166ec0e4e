"""Launches, judged results, series of points, and calibrations."""
