r"""Class probabilities, by a penalised multinomial logit on splines of the variates.

The logits are :math:`\eta = X B`. A share :math:`\epsilon` of the probability is then spread by
the classes' frequencies, which allows for mislabelled rows and for new ones unlike any seen. The
penalty and :math:`\epsilon` are averaged over, by the likelihood of the held-out rows.
"""

import numpy as np

from rdr._typing import Array
from rdr.prediction.crossfit import CrossFit
from rdr.prediction.newton import maximize
from rdr.prediction.splines import SplineDesign, model_weights, roughness_cost

PENALTIES = np.logspace(0, -11, 17)  # Per unit of weight: from the frequencies to a free boundary.
VARIANCE = 0.1  # A typical p (1 - p), by which a row weighs less than in least squares.
CONTAMINATED_ROWS = np.array([0.3, 1, 3, 10])  # The values of epsilon, times the number of rows.
MOST_CONTAMINATION = 0.2  # Bounds epsilon in a tiny sample.
KNOTS = 0.6  # There are this many for each variate, times the root of the number of rows.
MOST_KNOTS = 25  # For each variate. A class tells less of a curve than a number does.
MOST_COEFFICIENTS = 360  # Of the kernels, over all classes. The cost grows as their square.
HOPELESS = 5.0  # A held-out log likelihood this far below the best ends the path of penalties.
FREE = 1e-3  # The intercepts' penalty, which keeps a class that a fold lacks finite.
NEGLIGIBLE = 1e-3  # A fit with less of the average than this is left out.


class Probabilities:
    """The probability of each class, given the variates.

    Parameters
    ----------
    codes : ndarray
        Each row's class, from 0.

    Attributes
    ----------
    held_out : ndarray
        Each row's probabilities, as fitted without its fold.
    """

    def __init__(self, data: CrossFit, codes: Array, nclasses: int) -> None:
        (n, ndim), weights, judging = data.sample.x.shape, data.sample.weights, data.judging_weights
        nknots = min(ndim * min(KNOTS * np.sqrt(n), MOST_KNOTS), MOST_COEFFICIENTS / nclasses)
        design = SplineDesign(data, int(nknots))
        self._basis = design.basis
        self._frequencies = np.bincount(codes, weights, nclasses) / weights.sum()
        epsilons = np.minimum(CONTAMINATED_ROWS / n, MOST_CONTAMINATION)
        indicators = np.eye(nclasses)[codes]
        weights = weights * design.leverage_weights

        paths, losses = [], []
        fits = [np.zeros((design.whole.shape[1], nclasses)) for _ in data.folds]
        for penalty, cost in zip(n * PENALTIES, roughness_cost(PENALTIES / VARIANCE), strict=True):
            logits = np.zeros((n, nclasses))
            for k, (held_out, matrix) in enumerate(design.folds()):
                known = ~held_out
                fits[k] = fit_logit(
                    matrix[known], indicators[known], weights[known], penalty, fits[k]
                )
                logits[held_out] = matrix[held_out] @ fits[k]
            paths.append((_softmax(logits), fits[0]))
            own = paths[-1][0][np.arange(n), codes, None]
            mixed = (1 - epsilons) * own + epsilons * self._frequencies[codes, None]
            losses.append(cost - judging[judging > 0] @ np.log(mixed[judging > 0]))
            if losses[-1].min() > np.min(losses) + HOPELESS:
                break

        shares = model_weights(np.array(losses)) @ (1 - epsilons)
        kept = np.flatnonzero(shares > NEGLIGIBLE)
        self._shares = shares[kept] * shares.sum() / shares[kept].sum()
        self._coefficients = np.hstack(
            [
                fit_logit(design.whole, indicators, weights, n * PENALTIES[j], paths[j][1])
                for j in kept
            ]
        )
        self.held_out = self._averaged(np.stack([paths[j][0] for j in kept], axis=1))

    def predict(self, variates: Array) -> Array:
        """Return the n x classes probabilities."""
        shape = len(variates), len(self._shares), len(self._frequencies)
        return self._averaged(_softmax((self._basis(variates) @ self._coefficients).reshape(shape)))

    def _averaged(self, probabilities: Array) -> Array:
        """Average n x penalties x classes probabilities, and add the contamination."""
        return self._shares @ probabilities + (1 - self._shares.sum()) * self._frequencies


def fit_logit(
    matrix: Array, indicators: Array, weights: Array, penalty: float, start: Array
) -> Array:
    r"""Maximise :math:`\sum_i w_i \log p_{i y_i} - \lambda \|B\|^2 / 2` by Newton's method.

    The gradient is :math:`X^\top W (Y - P) - \lambda B`. Minus the Hessian has, for classes c and
    k, the block :math:`X^\top \mathrm{diag}(w p_c (\delta_{ck} - p_k)) X + \lambda \delta_{ck} I`.
    Adding one curve to every logit changes nothing, so the steps are contrasts among the classes.
    """
    (n, width), nclasses = matrix.shape, indicators.shape[1]
    penalties = np.r_[FREE, np.full(width - 1, penalty)]
    roots = np.sqrt(weights)[:, None] * matrix
    # With the last class's step held at 0, the penalty on the centred steps couples the others.
    ridge = np.kron(np.eye(nclasses - 1) - 1 / nclasses, np.diag(penalties))

    def evaluate(coefficients: Array) -> tuple[float, Array]:
        p = _softmax(matrix @ coefficients)
        own = np.maximum(np.einsum("ic,ic->i", p, indicators), np.finfo(float).tiny)
        return weights @ np.log(own) - (penalties @ coefficients**2).sum() / 2, p

    def newton_step(coefficients: Array, p: Array) -> tuple[Array, float]:
        gradient = matrix.T @ (weights[:, None] * (indicators - p))
        gradient -= penalties[:, None] * coefficients
        scores = (p[:, :-1, None] * roots[:, None]).reshape(n, width * (nclasses - 1))
        information = ridge - scores.T @ scores
        for first in range(0, len(ridge), width):
            own = slice(first, first + width)
            information[own, own] += scores[:, own].T @ roots
        step = np.zeros_like(coefficients)
        step[:, :-1] = np.linalg.solve(information, gradient.T[:-1].ravel()).reshape(-1, width).T
        step -= step.mean(axis=1, keepdims=True)
        return step, float(np.vdot(step, gradient)) / 2

    return maximize(evaluate, newton_step, start)


def first_reaching(probabilities: Array, levels: Array) -> Array:
    """Return the first class at which each row's cumulative probability reaches each level."""
    return (probabilities.cumsum(axis=1)[:, :-1, None] < levels).sum(axis=1)


def _softmax(logits: Array) -> Array:
    odds = np.exp(logits - logits.max(axis=-1, keepdims=True))
    return odds / odds.sum(axis=-1, keepdims=True)
