"""The outer product of gradients: a whole method in one file, on the estimator interface."""

from dataclasses import dataclass, field
from typing import Any, Unpack

import numpy as np

from rdr.estimators.base import Estimate, Estimator
from rdr.estimators.local_gradients import gradient_spectrum
from rdr.exceptions import LimitError
from rdr.formula.study import Study
from rdr.models.inverse import InverseRegression
from rdr.sample.multiple import Multiple
from rdr.sample.partitions import blocks
from rdr.sample.whitening import Whitened
from rdr.scatter import Classical, Scatter

ANCHORS = 150  # About how many rows a gradient is taken at. Each uses all the rows.
MOST_PAIRS = 3 * 10**7  # Of an anchor and a row: 240 MB. A large sample has fewer anchors.
MOST_COLUMNS = 200  # Each anchor has a regression on all of them.
# The kernel's width in each pass, in spreads at the usual rate n ** (-1 / (k + 4)). A kernel that
# narrows at once can lock on to noise, and one that stays wide blurs a rippled link.
WIDTHS = np.geomspace(1.6, 1.0, 7)


@dataclass(frozen=True)
class OPGEstimator(Estimator):
    """The leading eigenvectors of the mean outer product of the regression's gradients."""

    scatter: Scatter = field(default_factory=Classical)
    fits_link = True

    def fit(self, white: Whitened, ndim: int, start: Estimate | None = None) -> Estimate:
        n, weights = white.nobs, white.weights
        anchors = blocks(white, max(n // ANCHORS, n * n // MOST_PAIRS, 1))[0]
        widths = list(WIDTHS * weights.sum() ** (-1 / (ndim + 4)))
        targets = white.response.targets(weights)
        values, axes = gradient_spectrum(white, targets, weights, anchors, ndim, widths)
        return Estimate(white, axes[:, :ndim], weights.sum() * values[:ndim].sum(), True, values)


class OPG(InverseRegression):
    r"""The outer product of gradients, for the central *mean* subspace or active subspace.

    The directions are the leading eigenvectors of

    .. math:: E\, \nabla m(z)\, \nabla m(z)^\top, \qquad m(z) = E(y \mid z),

    for the whitened predictors z and the standardized response, or the classes' indicators. Each
    gradient is the slope of a local linear regression, whose kernel narrows along the directions
    found so far. OPG sees any curved mean, but not a change in spread alone, and it does not resist
    outliers. Its standard errors and influence come from refits. It takes up to 200 columns,
    and several responses as the columns of `endog`.

    Parameters
    ----------
    <<data>>
    <<rows>>

    References
    ----------
    Xia, Y., Tong, H., Li, W. K. and Zhu, L.-X. (2002). An adaptive estimation of dimension
    reduction space. *Journal of the Royal Statistical Society B*, 64, 363-410.

    Examples
    --------
    >>> import rdr
    >>> data, truth, _ = rdr.datasets.make_study2(contamination=0, rng=0)
    >>> results = rdr.OPG.from_formula("y ~ .", data).fit(ndim=2)
    >>> rdr.subspace_distance(results, truth) < 0.2
    True
    """

    title = "Outer Product of Gradients"
    kinds = (*InverseRegression.kinds, Multiple)

    def __init__(
        self, endog: Any, exog: Any, *, missing: str = "drop", **study: Unpack[Study]
    ) -> None:
        super().__init__(endog, exog, missing=missing, **study)
        if (p := self.sample.x.shape[1]) > MOST_COLUMNS:
            raise LimitError(
                f"OPG takes up to {MOST_COLUMNS} predictor columns, and there are {p:,}. "
                "Use RenyiDR."
            )
        self.estimator = OPGEstimator()

    def _describe(self) -> dict[str, Any]:
        return {"Target": "central mean subspace"}
