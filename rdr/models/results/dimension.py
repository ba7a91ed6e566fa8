"""Choosing and testing the dimension."""

from functools import cached_property
from itertools import islice
from typing import Any

import numpy as np
import pandas as pd

from rdr._parallel import single_blas_thread
from rdr._parts import check_choice, check_count, check_level, seeded
from rdr._typing import Array, Seed
from rdr.diagnostics import dimension
from rdr.diagnostics.permutation import first_accepted, permutation_tests, usual_permutations
from rdr.diagnostics.validation import CrossValidation
from rdr.diagnostics.work import Runner
from rdr.estimators.inverse.spectral import large_sample_tests
from rdr.models.outcomes import DimensionSelection, DimensionTests
from rdr.models.results.reduction import Reduction
from rdr.report.tables import Table, frame_table
from rdr.subspace import METRICS

USUAL_MAX_DIM = 4  # More directions than this are seldom found, and cannot be plotted.


class DimensionDiagnostics(Reduction):
    """The part of the results that weighs the number of directions."""

    @property
    def strength(self) -> pd.Series:
        """What each direction adds to the mean log density ratio, given those before it.

        This estimates mutual information, in nats, on the rows of the fit. For a normal linear
        model it is ``-log(1 - R²) / 2``: 0.05 at an R² of 0.1, 0.35 at 0.5, and 1.15 at 0.9.
        """
        return pd.Series(self._strengths, self._directions(self.ndim), name="strength", copy=True)

    def select_dimension(
        self,
        method: str = "cv",
        max_dim: int | None = None,
        *,
        resamples: int = 100,
        metric: str = "spectral",
        n_jobs: int | None = None,
        progress: bool | None = None,
        rng: Seed = None,
    ) -> DimensionSelection:
        """Fit each dimension up to `max_dim`, and choose one.

        Parameters
        ----------
        method : {"cv", "sif", "bootstrap"}
            Cross-validation is the most reliable, and alone can choose 0. The others choose by how
            much the subspace moves when a row is dropped or the rows are resampled.
        max_dim : int, optional
            By default 4, or the fit's own dimension if that is higher.
        resamples : int
            For the bootstrap.
        metric : {"spectral", "benasseni", "hotelling"}
            The distance by which the bootstrap chooses. Its table has all three.
        n_jobs : int, optional
            The number of joblib workers; -1 is all cores. The answer does not depend on it.
        progress : bool, optional
            Whether to show a progress bar. By default, for long work in a terminal or notebook.
        rng : int or Generator, optional
            Seeds the resamples. The default is a fixed seed.

        Returns
        -------
        DimensionSelection
            The chosen ``ndim``, with a ``table``, ``summary()`` and ``plot()``.
        """
        check_choice("method", method, ("cv", "sif", "bootstrap"))
        check_choice("metric", metric, METRICS)
        estimator, white, runner = self.estimator, self.estimate.white, Runner(n_jobs, progress)
        most = self._max_dim(max_dim, whole_space=method == "cv")
        with single_blas_thread():
            if method == "cv":
                validation = CrossValidation(estimator, white, runner)
                return DimensionSelection._from_validation(validation, most)
            if method == "sif":
                return DimensionSelection._from_influences(
                    dimension.influences(estimator, white, most, runner)
                )
            count = check_count("resamples", resamples, 2)
            distances = dimension.bootstrap(estimator, white, most, count, seeded(rng), runner)
        return DimensionSelection._from_bootstrap(distances, metric)

    def test_dimension(
        self,
        max_dim: int | None = None,
        *,
        alpha: float = 0.05,
        method: str = "auto",
        permutations: int | None = None,
        n_jobs: int | None = None,
        progress: bool | None = None,
        rng: Seed = None,
    ) -> DimensionTests:
        """Test dimension k against a higher one for k = 0, 1, ..., and take the first that stands.

        Parameters
        ----------
        max_dim : int, optional
            The tests stop before k = max_dim. For permutations the default is 4, or the fit's own
            dimension if that is higher.
        alpha : float
            The level of each test.
        method : {"auto", "permutation"}
            "auto" uses the large-sample tests of SIR, SAVE, PHD and DR, which assume normal
            predictors, and permutations for the other models and under weights or clusters.
        permutations : int, optional
            The most for each test. One that is far from significant stops sooner. The default is
            199, or 39 for `RenyiDR` and `OPG` above 1,000 rows if `alpha` is 0.025 or more.
        n_jobs, progress, rng
            As in `select_dimension`.

        Returns
        -------
        DimensionTests
            The first dimension that stands, as ``ndim``, and a ``table`` of the tests.
        """
        check_level("alpha", alpha)
        check_choice("method", method, ("auto", "permutation"))
        estimator, white, most = self.estimator, self.estimate.white, self._max_dim(max_dim, True)
        with single_blas_thread():
            tests: list[tuple[Any, ...]] = []
            if method == "auto":
                tests += islice(large_sample_tests(estimator, white), max_dim)
            kind, middle = ("Large-sample", "df") if tests else ("Permutation", "permutations")
            if not tests:
                if permutations is None:
                    permutations = usual_permutations(estimator, white, alpha)
                count = check_count("permutations", permutations, int(np.ceil(1 / alpha - 1)))
                runner = Runner(n_jobs, progress)
                tests += permutation_tests(
                    estimator, white, most, count, alpha, seeded(rng), runner
                )
        table = pd.DataFrame(tests, columns=["statistic", middle, "pvalue"]).rename_axis("k")
        ndim = first_accepted(table["pvalue"].to_numpy(), alpha)
        verdict = (
            f"the dimension is {'at least ' * (ndim == len(table))}{ndim}"
            if ndim
            else "there is no structure"
        )
        note = f"{kind} tests of d = k against d > k. At the {100 * alpha:g}% level, {verdict}."
        return DimensionTests(table, "Tests of Dimension", note, ndim)

    def _max_dim(self, max_dim: int | None, whole_space: bool) -> int:
        """Check `max_dim`. The whole space never moves, so its steadiness would mean nothing."""
        most = self.estimator.max_ndim(self.estimate.white)
        most = most if whole_space else min(most, max(len(self.design.names) - 1, 1))
        return (
            min(max(USUAL_MAX_DIM, self.ndim), most)
            if max_dim is None
            else check_count("max_dim", max_dim, 1, most)
        )

    @cached_property
    def _strengths(self) -> Array:
        variates = self.estimate.variates @ self.solution.rotation
        with single_blas_thread():
            return dimension.strengths(self.estimate.white, variates)

    def _tables(self, alpha: float) -> list[Table]:
        gains = self.solution.gains[: self.ndim + 1]
        columns = {"strength": [*self._strengths, "not kept"][: max(self.ndim, len(gains))]}
        if len(gains):
            means, errors, counts = gains.T
            columns |= {"held-out gain": [*means], "std err": [*errors]}
            columns["rows held out"] = [f"{count:,.0f}" for count in counts]
        frame = pd.DataFrame(columns, self._directions(len(columns["strength"])))
        own = [frame_table(frame, "Strength of the Directions")] if len(frame) else []
        return super()._tables(alpha) + own

    def _notes(self) -> list[str]:
        notes = super()._notes()
        if self.chosen_by:
            notes.append(f"The dimension was chosen by {self.chosen_by}.")
        strength = "A direction's strength is what it adds to the mean log density ratio"
        if len(self.solution.gains):
            notes.append(f"{strength}. Its gain is what it adds on rows held out of the fit.")
        elif self.ndim:
            notes.append(f"{strength}. To check it on held-out rows, call select_dimension().")
        if not self.ndim:
            notes.append("No structure was found: no direction is supported by the data.")
        return notes
