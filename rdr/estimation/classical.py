"""SIR, SAVE, pHd and directional regression, with the conventions of R's dr."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import chain

import numpy as np

from rdr._typing import Array
from rdr.estimation.base import Estimate, Linearization
from rdr.estimation.response import standardize
from rdr.estimation.slicing import Slices, slice_labels
from rdr.estimation.spectral import Candidate, Change, Pair, SpectralEstimator
from rdr.estimation.whitening import Whitened
from rdr.scatter import Classical, Scatter


@dataclass(frozen=True)
class SlicedEstimator(SpectralEstimator):
    """A method that compares the predictors across slices of the response."""

    nslices: int
    scatter: Scatter = field(default_factory=Classical)

    def slices(self, white: Whitened) -> Slices:
        """Return the slices of some data."""
        return Slices(white.sample, white.counts, self.nslices)

    def linearize(self, estimate: Estimate) -> Linearization:
        """Add the jump from cutting the slices anew, which is alike for all rows of a slice."""
        white, slices = estimate.white, self.slices(estimate.white)
        jumps = np.zeros((len(slices.sizes), *estimate.basis.shape))
        for jump, rows in zip(jumps, slices.rows(), strict=True):
            counts = white.counts.copy()
            counts[rows[np.argsort(white.sample.y[rows])[len(rows) // 2]]] = 0
            labels = slice_labels(white.sample, counts, self.nslices)
            if (labels != slices.labels)[counts > 0].any():
                recut = replace(white, sample=replace(white.sample, groups=labels))
                jump += estimate.express(self.search(recut, estimate.ndim)) - estimate.basis
        jumps -= estimate.basis @ (estimate.basis.T @ jumps)
        return replace(super().linearize(estimate), jumps=jumps[slices.labels])


class CenterEstimator(SlicedEstimator):
    """A method that sees only one center in each slice."""

    def most_dimensions(self, white: Whitened) -> int:
        return min(int(white.z.shape[1]), len(self.slices(white).sizes) - 1)


def between(slices: Slices, centers: Array) -> Array:
    """Return the weighted sum of the outer products of the slices' centers."""
    return (centers.T * slices.shares) @ centers


def change_between(white: Whitened, slices: Slices, centers: Array, pulls: Array) -> Change:
    """Return the change in `between`, given each row's influence on its slice's center."""
    own, matrix = centers[slices.labels], between(slices, centers)
    stretch = white.z * white.pull[:, None] / -2
    return Change([(pulls + own / 2, own), (stretch, white.z @ matrix)])


def _divisor_n(white: Whitened) -> float:
    """Return the factor that takes z from the covariance's divisor n - 1 to the divisor n."""
    return float((1 - 1 / white.counts.sum()) ** -0.5)


class SIREstimator(CenterEstimator):
    """Sliced inverse regression."""

    def candidate(self, white: Whitened) -> Candidate:
        slices = self.slices(white)
        means = slices.means(white.z) * _divisor_n(white)

        def test(k: int, rest: Array) -> tuple[float, int]:
            statistic = slices.sizes @ ((means @ rest) ** 2).sum(axis=1)
            return statistic, rest.shape[1] * (len(means) - k - 1)

        def change() -> Change:
            return change_between(white, slices, means, white.z - means[slices.labels])

        return Candidate(between(slices, means), change, test)


class SAVEEstimator(SlicedEstimator):
    """Sliced average variance estimation."""

    def candidate(self, white: Whitened) -> Candidate:
        slices, z = self.slices(white), white.z
        means, seconds = _moments(white, slices)
        gaps = seconds - means[:, :, None] * means[:, None] - np.eye(z.shape[1])

        def change() -> Change:
            inside = z - means[slices.labels]
            pairs = chain([(inside, slices.apply(gaps, inside))], _whitening(z, slices, gaps))
            return Change(pairs, -gaps @ gaps - 2 * gaps, slices.labels)

        return Candidate(
            _mean_square(slices, gaps), change, lambda _, rest: _corner(slices, gaps, rest)
        )


class DREstimator(SlicedEstimator):
    """Directional regression."""

    def candidate(self, white: Whitened) -> Candidate:
        slices, z = self.slices(white), white.z
        means, seconds = _moments(white, slices)
        gaps, first = seconds - np.eye(z.shape[1]), between(slices, means)
        matrix = 2 * (_mean_square(slices, gaps) + first @ first + first.trace() * first)

        def test(_: int, rest: Array) -> tuple[float, int]:
            statistic, df = _corner(slices, gaps, rest)
            statistic += slices.sizes @ ((means @ rest) ** 2).sum(axis=1)
            return statistic, df + rest.shape[1] * (len(means) - 1)

        def pairs() -> Iterator[Pair]:
            yield z, slices.apply(gaps, z)
            yield from _whitening(z, slices, gaps)
            traces = np.zeros((len(z), 1))
            for a, b in change_between(white, slices, means, z - means[slices.labels]).pairs:
                yield a @ first, b
                yield a, b @ first + first.trace() * b
                traces += (a * b).sum(axis=1, keepdims=True)
            for share, mean, gap in zip(slices.shares, means, gaps, strict=True):
                # The row moves the mean that the second moments are taken about, and the trace.
                yield traces * mean - z @ gap, share * mean
                yield z, -share * mean @ gap

        def change() -> Change:
            return Change(
                ((2 * a, b) for a, b in pairs()), -2 * gaps @ gaps - 4 * gaps, slices.labels
            )

        return Candidate(matrix, change, test)


@dataclass(frozen=True)
class PHDEstimator(SpectralEstimator):
    """Principal Hessian directions, of the response or of its least-squares residuals."""

    residuals: bool
    scatter: Scatter = field(default_factory=Classical)

    def candidate(self, white: Whitened) -> Candidate:
        z, n = white.z * _divisor_n(white), white.counts.sum()
        shares, y = white.counts / n, white.sample.y
        response = standardize(y, white.counts)
        unit = np.ptp(y[shares > 0] / 2) / (np.ptp(response[shares > 0] / 2) or 1)
        if self.residuals:
            response = response - z @ ((shares * response) @ z)
        weighted = z.T * (shares * response)
        matrix, variance = weighted @ z, white.counts @ response**2 / (n - 1)

        def test(_: int, rest: Array) -> tuple[float, int]:
            q = rest.shape[1]
            return n * ((matrix @ rest) ** 2).sum() / (2 * max(variance, 1e-20)), q * (q + 1) // 2

        def pairs() -> Iterator[Pair]:
            yield z, (z * response[:, None] - z @ matrix) / 2 - weighted.sum(axis=1)
            # A row moves the least-squares fit, which reaches the matrix through third moments.
            for axis in np.eye(z.shape[1]) if self.residuals else ():
                third = (z.T * (shares * (z @ axis))) @ z
                yield z @ third * (response[:, None] / -2), axis

        return Candidate(matrix, lambda: Change(pairs()), test, unit)


def _moments(white: Whitened, slices: Slices) -> tuple[Array, Array]:
    factor = _divisor_n(white)
    return slices.means(white.z) * factor, slices.second_moments(white.z) * factor**2


def _mean_square(slices: Slices, gaps: Array) -> Array:
    return np.tensordot(slices.shares, gaps @ gaps, 1)


def _whitening(z: Array, slices: Slices, gaps: Array) -> Iterator[Pair]:
    """Yield what each row's change of the covariance does to `_mean_square`."""
    mean_gap = np.tensordot(slices.shares, gaps, 1)
    yield z, z @ (_mean_square(slices, gaps) / -2 - mean_gap)
    for share, gap in zip(slices.shares, gaps, strict=True):
        image = z @ gap
        yield image * (share / -2), image


def _corner(slices: Slices, gaps: Array, rest: Array) -> tuple[float, int]:
    """Return the normal-theory test that the slices' second moments agree along `rest`."""
    q = rest.shape[1]
    statistic = slices.sizes @ ((rest.T @ gaps @ rest) ** 2).sum(axis=(1, 2)) / 2
    return statistic, (len(gaps) - 1) * q * (q + 1) // 2
