"""The distribution of a series' own noise, with its skew, outliers and second modes."""

import numpy as np

from benchmarks.change_points.series import Floats, Integers, inflation

# Values are rounded to this fraction of the scatter, so that a likelihood is a look-up.
TICKS = 8
_REACH = 48 * TICKS
_OFFSETS = np.arange(-_REACH, _REACH + 1) / TICKS
# Smoothing on this scale gives the tails, where points are few, wider kernels.
_WARPED = np.arcsinh(_OFFSETS / 2)
_SLOPE = 1 / np.sqrt(4 + _OFFSETS**2)
_BIN = 0.02
_BINS = np.rint((_WARPED - _WARPED[0]) / _BIN).astype(np.intp)
_CENTRES = _WARPED[0] + _BIN * np.arange(_BINS[-1] + 1)
_CAUCHY = 1 / (np.pi * (1 + _OFFSETS**2))
# The weight, in points, of the belief that any outlier can happen.
_PRIOR_POINTS = 6
_BANDWIDTH = 0.55
_LEAP = 4.0


class NoiseModel:
    """A kernel density of residuals, which are given in ticks."""

    def __init__(self, residuals: Integers, levels: int) -> None:
        count = len(residuals)
        width = _BANDWIDTH * count**-0.2 / _BIN
        kernel = np.exp(-0.5 * (np.arange(-60, 61) / width) ** 2)
        counts = np.bincount(_BINS.take(residuals + _REACH, mode="clip"), minlength=len(_CENTRES))
        smooth = np.convolve(counts, kernel / (kernel.sum() * _BIN), mode="same")
        density = np.interp(_WARPED, _CENTRES, smooth) * _SLOPE + _PRIOR_POINTS * _CAUCHY
        ranks = np.searchsorted(np.sort(residuals), residuals)
        discount = 1 / inflation(ranks.astype(np.float64), levels)
        # Correlation explains wandering, but not a leap far outside the noise's range.
        extent = max(np.sort(np.abs(residuals))[count * 19 // 20] / TICKS, 2)
        leap = np.clip(np.abs(_OFFSETS) / extent - 2, 0, _LEAP)
        self._table: Floats = discount * np.log(density) - (1 - discount) * leap

    def log_likelihood(self, residuals: Integers) -> Floats:
        """Each residual's log likelihood, up to a constant, discounted for autocorrelation."""
        return self._table.take(residuals + _REACH, mode="clip")
