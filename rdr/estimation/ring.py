"""One ring of rows, and its part of the index, the gradient and the curvature."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from rdr._typing import Array
from rdr.divergences import Divergence
from rdr.estimation.mixture import Mixture
from rdr.estimation.neighbours import Neighbours
from rdr.estimation.point import Point


@dataclass(eq=False)
class Evaluation:
    """The weighted sum of some rows' contributions to the index, at one point.

    Attributes
    ----------
    curvature : ndarray
        If asked for, a positive definite stand-in for minus the Hessian.
    shares : ndarray
        If asked for, the derivative of `value` with respect to each row's weight.
    by_scale, by_shift, by_interval : ndarray
        Its derivatives with respect to a linear map of the variates and the response, a shift of
        the variates, and the ends of each row's rank interval. A weight acts through these too.
    """

    value: float
    gradient: Array
    curvature: Array
    by_scale: Array
    by_shift: Array
    log_ratio: Array
    kernel_ratio: Array
    shares: Array
    by_interval: Array

    @classmethod
    def joined(cls, pieces: list["Evaluation"]) -> "Evaluation":
        """Return the evaluation of several rings together."""
        if len(pieces) == 1:
            return pieces[0]
        fields = list(zip(*(vars(piece).values() for piece in pieces), strict=True))
        sums = [reduce(np.add, field) for field in fields[:5]]
        return cls(*sums, *map(np.hstack, fields[5:]))


@dataclass(frozen=True, eq=False)
class Ring:
    """Rows that are evaluated together. Without a `mixture`, the ratio is the kernel estimate.

    Attributes
    ----------
    z : ndarray
        p x n, the whitened predictors.
    """

    z: Array
    weights: Array
    divergence: Divergence
    neighbours: Neighbours
    mixture: Mixture | None

    def evaluate(
        self, point: Point, curvature: bool, shares: bool, frozen: Array | None
    ) -> Evaluation:
        """Return the ring's part of `Index.evaluate`."""
        k, turns, weights, turned = point.ndim, point.nturns, self.weights, point.frame.T @ self.z
        variates, rest = turned[:k], turned[k:]
        if frozen is None:
            kernel, pullback = self.neighbours.ratio(variates)
        else:
            kernel = frozen
        blend = self.mixture and self.mixture.blend(variates, point.coefficients, kernel)
        ratio, kernel_share = (blend.ratio, blend.shares[1]) if blend else (kernel, 1.0)
        log_ratio = np.log(ratio)
        own, by_log = self.divergence.value(log_ratio), weights * self.divergence.slope(log_ratio)

        size = turns + len(point.coefficients)
        gradient, bend = np.empty(size), np.zeros((size, size) if curvature else 0)
        by_variates, by_weight = np.zeros(variates.shape), np.zeros(len(own))
        by_scale, by_interval = np.zeros((k + 1, k + 1)), np.zeros((2, 0))
        if frozen is None:
            by_variates, by_weight, by_scale[k, k] = pullback(by_log * kernel_share / ratio, shares)
            del pullback  # The pairs' memory is in the cache, and what follows reuses it.
        if curvature:
            # The kernel estimate's part is taken from the spread of the rows' pulls.
            per_turn = by_variates / np.maximum(weights, 0.1) @ by_variates.T + 1e-3 * np.eye(k)
            blocks = np.eye(len(rest))[:, None, :, None] * per_turn[:, None]
            bend[:turns, :turns] = blocks.reshape(turns, turns)
        if blend:
            by_logit, guided = blend.by_logit, by_log * blend.guided
            logits = size - len(by_logit)
            by_guide, gradient[turns:logits] = blend.guess.slopes(guided).summed()
            by_variates += by_guide
            gradient[logits:] = by_logit @ by_log
            if shares:
                by_interval = blend.guess.by_interval(guided)
            if curvature:
                bend[logits:, logits:] = by_logit * by_log @ by_logit.T
                for root in blend.guess.roots(guided):
                    jacobian = root.jacobian(rest)
                    bend[:logits, :logits] += jacobian @ jacobian.T
        gradient[:turns] = (rest @ by_variates.T).ravel()
        by_scale[:k, :k] = by_variates @ variates.T
        sums = float(weights @ own), gradient, bend, by_scale, by_variates.sum(axis=1)
        return Evaluation(
            *sums, log_ratio, kernel, own + by_weight if shares else own[:0], by_interval
        )

    def kernel_score(self, basis: Array) -> float:
        """Return the sum of contributions under the kernel estimate alone."""
        ratio = self.neighbours.ratio(basis.T @ self.z)[0]
        return float(self.weights @ self.divergence.value(np.log(ratio)))

    def sound_ratios(self, point: Point) -> Array:
        """Return the refined ratios without the strays' floor."""
        assert self.mixture is not None
        variates = point.basis.T @ self.z
        kernel = self.neighbours.ratio(variates)[0]
        blend = self.mixture.blend(variates, point.coefficients, kernel)
        return np.average([blend.guess.ratio, kernel], axis=0, weights=blend.shares[:2])

    def levers(self, point: Point, kernel_ratio: Array) -> Array:
        """Return a column for each row, whose outer product is most of that row's curvature."""
        levers = np.zeros((point.nturns + len(point.coefficients), len(kernel_ratio)))
        if self.mixture is not None:
            variates, rest = np.split(point.frame.T @ self.z, [point.ndim])
            blend = self.mixture.blend(variates, point.coefficients, kernel_ratio)
            by_log = self.weights * self.divergence.slope(np.log(blend.ratio))
            jacobian = blend.guess.roots(by_log * blend.guided)[0].jacobian(rest)
            levers[: len(jacobian)] = jacobian
        return levers
