r"""A spline basis on the variates, in which a ridge penalty measures roughness.

A curve is :math:`f(v) = a + b^\top v + \sum_j c_j k(v, t_j)`, with knots :math:`t_j` and the Matérn
kernel :math:`k = (1 + r) e^{-r}` of the distance :math:`r`. Its range is long, so in one variate
this is nearly a cubic smoothing spline. As the penalty grows the curvature goes first, leaving a
plane, and then the slope.
"""

from collections.abc import Iterator

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import softmax

from rdr._moments import row_lengths
from rdr._typing import Array
from rdr.prediction.crossfit import CrossFit

RANGE = 6.0  # The kernel's length scale, in standard deviations of a variate.
CORE = 2.5  # Beyond this radius rows are sparse, so the kernel sees distances on a log scale.
LATER_VARIATES = 0.8  # Directions come in order of strength, so each bends less than the last.
SLOPE = 0.5  # The prior spread of a slope beside the kernel's, whose own slopes are 1 / RANGE.
MARGIN = 0.05  # A curve is followed this share of a variate's range beyond it, and is flat after.
JITTER = 1e-11  # Keeps the kernel matrix of close knots positive definite.
SAME_KNOT = 1e-4  # The distance within which a second knot would add nothing.
STRAIGHT = 1e-3  # The penalty, per unit of weight, that leaves about a plane.
ROUGHNESS = 1.5  # The log prior that each tenfold less costs. Wiggles often win folds by chance.
FAR = 5.0  # The radius from which a row's leverage is capped.


class SplineBasis:
    """The constant, the variates, and kernels at up to `nknots` rows that fill their space.

    Each knot is the row farthest from those before it, and the kernels are orthonormalised in that
    order. So the leading columns are themselves a coarser basis.
    """

    def __init__(self, variates: Array, nknots: int, margin: float = MARGIN) -> None:
        low, high = variates.min(axis=0), variates.max(axis=0)
        self.bounds = low - margin * (high - low), high + margin * (high - low)
        self.knots = _farthest_first(_warped(variates), nknots)
        gram = _matern(self.knots, self.knots) + JITTER * np.eye(len(self.knots))
        self.inverse_root = solve_triangular(cholesky(gram), np.eye(len(gram)))

    def __call__(self, variates: Array) -> Array:
        """Return the value of every basis function at each row."""
        variates = np.clip(variates, *self.bounds)
        kernels = _matern(_warped(variates), self.knots) @ self.inverse_root
        return np.column_stack([np.ones(len(variates)), SLOPE * variates, kernels])


class SplineDesign:
    """A basis, evaluated at the variates of a whole sample and at those of each fold.

    Attributes
    ----------
    whole : ndarray
        The design matrix under the directions of the whole sample.
    leverage_weights : ndarray
        Mallows' weights, which bound the pull of a row with far variates.
    """

    def __init__(self, data: CrossFit, nknots: int) -> None:
        variates = data.sample.x
        self.basis = SplineBasis(variates[data.sample.weights > 0], nknots, MARGIN + data.reach)
        self.whole = self.basis(variates)
        self.leverage_weights = (FAR / np.maximum(row_lengths(variates), FAR)) ** 2
        self._folds = [
            (held_out, self.whole if np.array_equal(own, variates) else self.basis(own))
            for held_out, own in data.folds
        ]

    def folds(self, width: int | None = None) -> Iterator[tuple[Array, Array]]:
        """Yield each fold's mask of held-out rows, and the first `width` columns of its design."""
        for held_out, matrix in self._folds:
            yield held_out, matrix[:, :width]


def model_weights(losses: Array) -> Array:
    """Return weights for averaging fits, in proportion to their held-out likelihoods.

    Unlike the choice of one best fit, the average changes smoothly with the data.
    """
    return softmax(-losses)


def roughness_cost(penalties: Array) -> Array:
    """Return minus the log prior of each penalty."""
    return ROUGHNESS * np.maximum(np.log10(STRAIGHT / penalties), 0)


def _warped(variates: Array) -> Array:
    """Return the coordinates in which the kernel measures distance."""
    scaled = variates * LATER_VARIATES ** np.arange(variates.shape[1])
    radii = np.maximum(row_lengths(scaled)[:, None] / CORE, np.finfo(float).tiny)
    return scaled * (np.arcsinh(radii) / radii)


def _matern(points: Array, knots: Array) -> Array:
    distances = cdist(points / RANGE, knots / RANGE)
    return (1 + distances) * np.exp(-distances)


def _farthest_first(points: Array, most: int) -> Array:
    """Return the point nearest the centre, then again and again the farthest from those taken."""
    taken, gaps = [row_lengths(points).argmin()], np.full(len(points), np.inf)
    while len(taken) < most:
        np.minimum(gaps, cdist(points[taken[-1], None], points)[0], out=gaps)
        farthest = gaps.argmax()
        if gaps[farthest] < SAME_KNOT:
            break
        taken.append(farthest)
    return points[taken]
