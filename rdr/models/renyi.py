"""The Rényi-divergence model."""

from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np
import pandas as pd

from rdr import bandwidths, divergences, kernels, penalties
from rdr import scatter as scatters
from rdr._parallel import single_blas_thread
from rdr._parts import check_choice, check_count, resolve, seeded
from rdr._typing import Array, Seed
from rdr.diagnostics.work import Runner
from rdr.estimators.base import Estimate
from rdr.estimators.penalized.estimator import PenalizedEstimator
from rdr.estimators.renyi.estimator import RenyiEstimator
from rdr.estimators.renyi.kernel_ratio import KernelRatio
from rdr.estimators.renyi.mixture_ratio import MixtureRatio
from rdr.exceptions import DataError, LimitError
from rdr.formula.study import Study
from rdr.formula.tables import along
from rdr.models.penalizable import Penalizable
from rdr.models.renyi_results import RenyiResults
from rdr.sample.censored import Censored
from rdr.sample.multiple import Multiple
from rdr.sample.responses import Classes, Numeric, Ordered, Response
from rdr.sample.stratified import Stratified
from rdr.sample.whitening import Whitened
from rdr.subspace import independent

# Each variant's density ratio, and its default scatter.
VARIANTS = {"refined": (MixtureRatio, "robust"), "published": (KernelRatio, "classical")}
MOST_LOADINGS = 5000  # Each step factors a matrix of this order.
MOST_LINKS = 40  # Strata times responses. Each adds about 50 coefficients to that matrix.
MOST_PAIRED = 10_000  # Rows in one block. Their pairs take 2 GB.


class RenyiDR(Penalizable):
    r"""Dimension reduction by maximising a Rényi divergence.

    The estimate is the subspace whose variates :math:`u = A^\top x` maximise

    .. math:: \frac{1}{\alpha - 1} \log \operatorname{mean}_i r_i^{\alpha - 1},
              \qquad r_i = \frac{f(y_i, u_i)}{f(y_i) f(u_i)}.

    It sees any kind of dependence, assumes nothing of the predictors, and resists bad rows. It
    takes several responses as the columns of `endog`, and more predictors than rows.

    Parameters
    ----------
    <<data>>
    alpha : float, optional
        The order, in (0, 1]: short for ``divergence=Renyi(alpha)``. The default is 0.8.
    divergence : Divergence or {"renyi", "kl", "hellinger"}, optional
        Instead of `alpha`.
    kernel : Kernel or {"gaussian", "epanechnikov", "biweight"}
        The kernel of the density estimates.
    bandwidth : Bandwidth, float or {"silverman", "scott", "cv"}
        A number is a fixed bandwidth, in spreads.
    scatter : Scatter or {"robust", "t", "mcd", "classical"}, optional
        The default is robust for the refined variant and classical for the published one.
    penalty : {"auto", None, "ridge", "sparse"} or Penalty
        "ridge" shrinks the loadings, and "sparse" keeps or drops whole terms. "auto" uses neither
        where the rows are plentiful and the columns distinct, or for the published variant.
        Elsewhere it chooses by cross-validation. Only an unpenalised fit has standard errors.
    variant : {"refined", "published"}
        "published" is the paper's estimator to the letter. "refined" estimates the same subspace
        from ranks, with robust weights and a sharper estimate of the ratios.
    block_size : int, optional
        How many rows each row is paired with in the kernel estimate. By default the refined variant
        pairs all rows up to 600, and its blocks then shrink to 300. The published variant pairs all
        rows, up to the limit of 10,000. It must be at least 20.
    <<rows>>
    <<strata>>

    References
    ----------
    Rényi, A. (1961). On measures of entropy and information. *Proceedings of the Fourth Berkeley
    Symposium on Mathematical Statistics and Probability*, 1, 547-561.

    The manual's page "The method" defines both variants, and "Reproducing the papers" describes the
    manuscript that the published one follows.

    Examples
    --------
    >>> import rdr
    >>> data, truth, _ = rdr.datasets.make_study2(rng=0)
    >>> results = rdr.RenyiDR.from_formula("y ~ .", data).fit()
    >>> results.ndim, rdr.subspace_distance(results, truth) < 0.15
    (2, True)
    """

    title = "Rényi Dimension Reduction"
    results_class = RenyiResults
    kinds = (Numeric, Ordered, Classes, Censored, Multiple, Stratified)
    estimator: RenyiEstimator

    def __init__(
        self,
        endog: Any,
        exog: Any,
        *,
        alpha: float | None = None,
        divergence: divergences.Divergence | str | None = None,
        kernel: kernels.Kernel | str = "gaussian",
        bandwidth: bandwidths.Bandwidth | str | float = "silverman",
        scatter: scatters.Scatter | str | None = None,
        penalty: penalties.Penalty | str | None = "auto",
        variant: str = "refined",
        block_size: int | None = None,
        missing: str = "drop",
        **study: Unpack[Study],
    ) -> None:
        check_choice("variant", variant, VARIANTS)
        ratio_class, usual_scatter = VARIANTS[variant]
        if alpha is not None:
            if divergence is not None:
                raise ValueError("Give alpha or divergence, not both.")
            divergence = divergences.Renyi(alpha)
        if isinstance(bandwidth, int | float | np.number):
            bandwidth = bandwidths.Fixed(float(bandwidth))
        self.variant = variant
        self.kernel = resolve("kernel", kernel, kernels.Kernel, kernels.NAMES)
        self.bandwidth = resolve("bandwidth", bandwidth, bandwidths.Bandwidth, bandwidths.NAMES)
        self.divergence = resolve(
            "divergence", divergence or "renyi", divergences.Divergence, divergences.NAMES
        )
        self.scatter = resolve(
            "scatter", scatter or usual_scatter, scatters.Scatter, scatters.NAMES
        )
        self.block_size = None if block_size is None else check_count("block_size", block_size, 20)
        super().__init__(endog, exog, penalty, variant == "refined", missing=missing, **study)

        ratio = ratio_class(self.kernel, self.bandwidth, self.block_size)
        paired = ratio.rows_paired(self.sample.nobs)
        if paired > MOST_PAIRED:
            raise LimitError(
                f"The exact index would pair all of {paired:,} rows, and the limit is "
                f'{MOST_PAIRED:,}. Use variant="refined", or a block_size such as 1000.'
            )
        self.estimator = RenyiEstimator(ratio, self.divergence, self.scatter)
        names = "divergence", "kernel", "bandwidth", "scatter", "penalty", "variant", "block_size"
        self.settings = {name: getattr(self, name) for name in names}

    @property
    def alpha(self) -> float | None:
        """The order of the divergence, if it has one."""
        return getattr(self.divergence, "alpha", None)

    def _describe(self) -> dict[str, Any]:
        parts = {"Kernel": self.kernel, "Bandwidth": self.bandwidth, "Scatter": self.scatter}
        order = "" if self.alpha is None else f", alpha={self.alpha:g}"
        named = {"Variant": self.variant, "Divergence": type(self.divergence).__name__ + order}
        return named | {name: type(part).__name__ for name, part in parts.items()}

    def fit(
        self,
        ndim: int | None = None,
        method: str = "direct",
        start_params: Any = None,
        maxiter: int = 1000,
        tol: float | None = None,
        rng: Seed = None,
        *,
        random_starts: int = 0,
        n_jobs: int | None = None,
        progress: bool | None = None,
    ) -> RenyiResults:
        """Estimate the central subspace. The same call always gives the same answer.

        Parameters
        ----------
        ndim : int, optional
            Its dimension. By default it is chosen by cross-validation, and may be 0.
        method : {"direct", "successive"}
            Search for all directions at once, or for each in the complement of those before it.
        start_params : array_like, optional
            A p x ndim basis in the predictors' units, instead of the informed starts. The fit is
            then not penalised.
        maxiter : int
            The most steps of an ascent. Reaching it gives a ConvergenceWarning.
        tol : float, optional
            The search stops when a step promises to add less than this to the index, summed over
            the rows. The default is 1e-5 up to 9,000 rows, and grows to 1 at a million. The
            published variant's is a hundredth of that.
        rng : int or Generator, optional
            Seeds the `random_starts`, and nothing else.
        random_starts : int
            How many random starts to try beside the informed ones.
        n_jobs : int, optional
            Cores for a large fit, and for choosing the dimension. -1 is all of them.
        progress : bool, optional
            Whether to show a progress bar. By default, for long work in a terminal or notebook.

        Returns
        -------
        RenyiResults or PenalizedResults
            The latter if a penalty was asked for, or chosen.
        """
        check_choice("method", method, ("direct", "successive"))
        if tol is not None and not tol > 0:
            raise ValueError(f"tol must be positive, not {tol!r}.")
        estimator = replace(
            self.estimator,
            successive=method == "successive",
            tol=tol,
            maxiter=check_count("maxiter", maxiter, 0),
        )
        count = check_count("random_starts", random_starts, 0)
        start = None if start_params is None else self._basis("start_params", start_params)
        if start is not None and ndim not in (None, start.shape[1]):
            raise ValueError(f"start_params has {start.shape[1]} columns, but ndim is {ndim}.")

        ndim = ndim if start is None else start.shape[1]
        if start is not None and (self._penalized or self.design.needs_penalty):
            raise ValueError("A penalised fit finds its own start. Leave out start_params.")
        with single_blas_thread():
            chosen, scores = (
                (estimator, {}) if start is not None else self._penalize(estimator, ndim)
            )

        def search(white: Whitened, ndim: int) -> Estimate:
            p = white.z.shape[1]
            if p * ndim > MOST_LOADINGS:
                raise LimitError(
                    f"{p} columns times {ndim} directions are past the limit of "
                    f"{MOST_LOADINGS:,} loadings. Lower ndim, or use SIR, WIRE or DR."
                )
            given = None
            if start is not None:
                given = Estimate(white, _whitened("start_params", start, white))
            wider = estimator
            if count:
                wider = replace(estimator, extra_starts=seeded(rng).normal(size=(count, p, ndim)))
            if isinstance(chosen, PenalizedEstimator):
                return replace(chosen, inner=wider).fit(white, ndim)
            return wider.fit(white, ndim, given)

        results = cast(RenyiResults, self._fit(chosen, ndim, search, Runner(n_jobs, progress)))
        results.penalty_scores = scores
        return results

    def objective(self, params: Any) -> float:
        """Return the sample index of a p x k basis, given in the predictors' units.

        For the published variant this is the paper's equation (4). For the refined one it is
        maximised over the coefficients of the density ratio, net of their prior's penalty.

        Parameters
        ----------
        params : array_like
            A p x k basis. Labelled rows are matched to the predictors by label.

        Returns
        -------
        float
        """
        with single_blas_thread():
            sample, basis = self.sample, self._basis("params", params)
            if self.design.needs_penalty:  # Only the variates can be whitened.
                sample, basis = sample.with_predictors(sample.x @ basis), np.eye(basis.shape[1])
            white = self.estimator.whiten(sample)
            return self.estimator.objective(white, _whitened("params", basis, white))

    def _check_kind(self, response: Response) -> None:
        if self.variant == "published" and not isinstance(response, Numeric | Classes):
            raise DataError(
                f"The published variant has no form for {response.description}: its kernel is on "
                'one fully observed response. Use variant="refined", which is the default.'
            )
        strata, responses = len(response.parts), response.values[0].size
        if strata * responses > MOST_LINKS:
            raise LimitError(
                f"Each of {responses} responses would have a link in each of {strata} strata, and "
                f"the limit is {MOST_LINKS} links. Merge strata, use fewer responses, or use SIR."
            )
        super()._check_kind(response)

    def _basis(self, argument: str, params: Any) -> Array:
        """Return a user's basis as a p x k array. Rows with the predictors' labels go by label."""
        names = pd.Index(self.design.names, tupleize_cols=False)
        if isinstance(params, pd.DataFrame | pd.Series) and params.index.isin(names).any():
            params = params.iloc[
                along(pd.Series(np.arange(len(params)), params.index), names, argument)
            ]
        basis = np.asarray(params, float)
        basis = basis[:, None] if basis.ndim == 1 else basis
        if basis.ndim != 2 or len(basis) != len(names) or not 0 < basis.shape[1] <= len(names):
            raise ValueError(
                f"{argument} must have {len(names)} rows and 1 to {len(names)} columns, "
                f"not shape {basis.shape}."
            )
        if not np.isfinite(basis).all():
            raise ValueError(f"{argument} must be finite.")
        return basis


def _whitened(argument: str, params: Array, white: Whitened) -> Array:
    """Return a user's directions in whitened coordinates, each of length 1."""
    return independent(argument, white.whitening.to_whitened(params))
