"""Robust statistics along each row of a matrix of series by commits, in which NaN is a gap."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from benchmarks.change_points.series import Floats, Integers

# Single precision halves the time and memory, and is ample for values in units of noise.
Matrix = NDArray[np.floating]
Mask = NDArray[np.bool_]

_MEDIAN_REACH = 7


def row_levels(rows: Matrix) -> Matrix:
    """The mean of the middle half of each row, or NaN if the row is empty."""
    counts = np.count_nonzero(~np.isnan(rows), axis=1)[:, None]
    cut, ranks = (counts + 1) // 4, np.arange(rows.shape[1])
    middle = (ranks >= cut) & (ranks < counts - cut)
    totals = np.where(middle, np.sort(rows), 0).sum(axis=1)
    return np.asarray(totals / np.where(counts > 0, counts - 2 * cut, np.nan)[:, 0], np.float32)


def row_spreads(rows: Matrix) -> Matrix:
    """Each row's root mean square, winsorised. It is the standard deviation of Gaussian noise."""
    sizes = np.abs(rows)
    counts = np.count_nonzero(~np.isnan(rows), axis=1)
    limits = 1.9 * np.sort(sizes)[np.arange(len(rows)), counts * 4 // 5, None]
    sizes = zero_gaps(np.minimum(sizes, limits))
    squares = np.einsum("ij,ij->i", sizes, sizes) / np.maximum(counts, 1)
    spreads: Matrix = np.sqrt(squares / 0.974).astype(np.float32)
    return spreads


def zero_gaps(rows: Matrix) -> Matrix:
    return np.where(np.isnan(rows), np.float32(0), rows)


def long_run_ratio(ratios: Floats) -> Floats:
    """Extrapolates a variance of contrasts from 8 points a side to 48, as if noise were AR(1).

    Both are relative to the variance of the contrast of neighbouring points.
    """
    return np.asarray(np.interp(ratios, _AR_8, _AR_48))


def _contrast_variances(width: int) -> Floats:
    weights = np.repeat([-1.0, 1.0], width)
    overlaps = np.correlate(weights, weights, "full") / (2 * width)
    correlations = np.linspace(0, 0.95, 40)
    lags = np.abs(np.arange(1 - 2 * width, 2 * width))
    variances: Floats = correlations[:, None] ** lags @ overlaps / (1 - correlations)
    return variances


_AR_8, _AR_48 = _contrast_variances(8), _contrast_variances(48)


class Gaps:
    """Closes the gaps in each row, so that neighbouring points are in neighbouring columns."""

    def __init__(self, present: Mask) -> None:
        self.present = present
        self._none = bool(present.all())
        self.counts: Integers = np.count_nonzero(present, axis=1)
        self._filled = np.arange(present.shape[1]) < self.counts[:, None]

    def close(self, rows: Matrix) -> Matrix:
        if self._none:
            return rows
        closed = np.full(rows.shape, np.nan, np.float32)
        closed[self._filled] = rows[self.present]
        return closed

    def reopen(self, closed: Matrix) -> Matrix:
        if self._none:
            return closed
        rows = np.full(closed.shape, np.nan, np.float32)
        rows[self.present] = closed[self._filled]
        return rows

    def running_median(self, closed: Matrix) -> Matrix:
        reach, rows = _MEDIAN_REACH, np.arange(len(closed))[:, None]
        padded = np.zeros((len(closed), closed.shape[1] + 2 * reach), np.float32)
        padded[:, reach:-reach] = zero_gaps(closed)
        padded[:, :reach] = closed[:, reach:0:-1]
        ends, beyond = self.counts[:, None], np.arange(reach)
        padded[rows, reach + ends + beyond] = closed[rows, ends - 2 - beyond]
        # SciPy is many times faster in one dimension.
        medians = ndimage.median_filter(padded.ravel(), 2 * reach + 1).reshape(padded.shape)
        return np.where(self._filled, medians[:, reach:-reach], np.float32(np.nan))
