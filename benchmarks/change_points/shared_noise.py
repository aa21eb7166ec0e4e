"""The noise that series have in common: a few factors, and near-duplicates."""

import numpy as np
from scipy import linalg, ndimage

from benchmarks.change_points.matrices import Matrix, row_levels, row_spreads, zero_gaps

# With fewer series, a factor cannot be told from the changes of one of them.
FEWEST_SERIES = 8
_MOST_FACTORS = 12
# How far an eigenvalue must exceed the largest that independent noise gives.
_ABOVE_CHANCE = 1.25
# Comparing all series costs their number squared, so many are compared on fewer commits.
_DUPLICATE_CELLS = 600_000
_ROWS_AT_ONCE = 256
# In standard errors.
_OUTLYING = 2.0


def fit_factors(residuals: Matrix) -> tuple[Matrix, Matrix]:
    """Loadings (series by factors) and scores (factors by commits), the strongest factor last."""
    rows, columns = residuals.shape
    scales = np.maximum(row_spreads(residuals), 1e-6)[:, None]
    present = ~np.isnan(residuals)
    points: Matrix = residuals / scales
    # A commit far out in most series is scaled down whole. Clipping would bend the loadings.
    excess = np.fmax(row_levels(np.abs(points).T) / 1.5, 1)
    points = zero_gaps(np.clip(points / excess, -4, 4))
    # In differences, a change of level is a single column and cannot pass for a factor.
    loadings = _principal_axes(_unit_rows(np.clip(np.diff(points), -3, 3)))
    scores = np.zeros((0, columns), np.float32)
    if not loadings.size:
        return np.zeros((rows, 0), np.float32), scores
    weights: Matrix = present.astype(np.float32)
    for _ in range(2):
        scores = regress(points.T, loadings, weights.T).T
        loadings = regress(points, scores.T, present.astype(np.float32))
        left = np.where(present, points - loadings @ scores, np.float32(np.nan))
        variances = row_spreads(left) ** 2
        # Without a floor, the quietest series would become the factor.
        floor = max(float(np.sort(variances)[rows * 3 // 10]), 1e-3)
        weights = present / np.maximum(variances, floor)[:, None]
    return loadings * scales, scores * excess


def regress(targets: Matrix, design: Matrix, weights: Matrix) -> Matrix:
    """The weighted least squares coefficients of each row of `targets`."""
    width = design.shape[1]
    products = (design[:, :, None] * design[:, None, :]).reshape(len(design), -1)
    normal = (weights @ products).reshape(-1, width, width)
    moments = (weights * targets) @ design
    ridge = 1e-5 * np.einsum("ij,ij->j", design, design) + 1e-12
    if width == 1:
        return np.asarray(moments / (normal[:, 0] + ridge))
    return np.linalg.solve(normal + np.diag(ridge), moments[:, :, None])[:, :, 0].astype(np.float32)


def robust_scores(contrasts: Matrix, loadings: Matrix, present: Matrix) -> Matrix:
    """The factors' scores in each column, by a fit that ignores the series that moved."""
    scores = regress(contrasts.T, loadings, present.T).T
    for _ in range(2):
        # The weights of a Cauchy distribution, computed in place.
        weights = contrasts - explained(loadings, scores)
        weights *= weights
        weights += _OUTLYING**2
        np.divide(present, weights, out=weights)
        scores = regress(contrasts.T, loadings, weights.T).T
    return scores


def explained(loadings: Matrix, scores: Matrix) -> Matrix:
    """The product, which for one factor is quicker by broadcasting."""
    return loadings * scores if len(scores) == 1 else loadings @ scores


def offset_of_the_unmoved(
    residuals: Matrix, loadings: Matrix, score: float, variance: float
) -> float:
    """What to add to a factor's score, so that it follows the series that did not move.

    Where about half of the series moved, a fit lands between the two groups or on the wrong one.
    Of the groups that agree, this prefers a large one that needs little shared noise.
    """
    offsets = np.linspace(-12, 12, 97) / max(float(np.sqrt(np.mean(loadings**2))), 1e-9)
    distances = np.minimum((residuals - offsets[:, None] * loadings) ** 2, 60)
    support = np.exp(-0.5 * distances).sum(axis=1)
    modes = (support == ndimage.maximum_filter1d(support, 9)) & (support >= 0.2 * support.max())
    merits = 4 * np.log(support) - (score + offsets) ** 2 / (2 * variance)
    return float(offsets[modes][merits[modes].argmax()])


def independence(differences: Matrix) -> Matrix:
    """Each series' share of one vote: a third, if two others have the same noise."""
    rows, count = differences.shape
    wanted = min(count, max(_DUPLICATE_CELLS // rows, 100))
    points = _unit_rows(differences[:, np.linspace(0, count - 1, wanted).astype(np.intp)])
    # The correlation that one pair in about ten times as many as there are series has by chance.
    chance = min((2.6 * np.log(10 * rows).item() / wanted) ** 0.5, 0.8)
    copies = np.zeros(len(points), np.float32)
    for start in range(0, len(points), _ROWS_AT_ONCE):
        stop = start + _ROWS_AT_ONCE
        correlations = np.abs(points[start:stop] @ points[start:].T)
        correlations *= correlations > chance
        copies[start:stop] += correlations.sum(axis=1)
        copies[stop:] += correlations[:, _ROWS_AT_ONCE:].sum(axis=0)
    return 1 / np.maximum(copies, 1)


def design_effect(points: Matrix, weights: Matrix, index: int) -> float:
    """How many times the variance of the rows' weighted sum exceeds what their weights allow for.

    This shows correlations that are too weak to see pair by pair. The change at `index` is left
    out.
    """
    differences = np.clip(points[:, 3:] - points[:, :-3], -3, 3)
    differences[:, max(index - 3, 0) : index] = 0
    total = weights @ _unit_rows(differences)
    return float(total @ total / np.abs(weights).sum())


def _principal_axes(points: Matrix) -> Matrix:
    """The directions in which rows of unit length vary together more than by chance."""
    rows, columns = points.shape
    if rows < FEWEST_SERIES:
        return points[:, :0]
    gram = points @ points.T if rows <= columns else points.T @ points
    most = min(_MOST_FACTORS, rows // FEWEST_SERIES, columns // 10)
    values, vectors = linalg.eigh(gram, subset_by_index=[len(gram) - max(most, 1), len(gram) - 1])
    # The Marchenko-Pastur edge. Differences are worth two thirds as many independent points.
    edge = (1 + (1.5 * rows / columns) ** 0.5) ** 2
    vectors = vectors[:, values > _ABOVE_CHANCE * edge]
    axes: Matrix = vectors if rows <= columns else points @ vectors
    # A factor of a few series would absorb their changes. They count as duplicates instead.
    breadth = (axes**2).sum(axis=0) ** 2 / (axes**4).sum(axis=0)
    return axes[:, breadth >= 0.7 * FEWEST_SERIES]


def _unit_rows(rows: Matrix) -> Matrix:
    lengths: Matrix = np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)
    return rows / lengths
