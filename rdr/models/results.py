"""The results of a fit: a reduction, with its inference, diagnostics and summary."""

from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from rdr import storage
from rdr._parallel import single_blas_thread
from rdr._parts import check_choice, check_count, check_level, seeded
from rdr._typing import Seed
from rdr.diagnostics import dimension, influence
from rdr.diagnostics.inference import Jackknife
from rdr.diagnostics.permutation import first_accepted, permutation_tests
from rdr.diagnostics.work import Runner
from rdr.estimation.base import Estimate, Estimator, Linearization
from rdr.estimation.point import Point
from rdr.estimation.whitening import whiten_again
from rdr.formula.tables import no_such
from rdr.models.influence import Influence
from rdr.models.outcomes import DimensionSelection, DimensionTests, TestResults
from rdr.models.reduction import Reduction
from rdr.report import fit_plots
from rdr.report.tables import Summary, facts_table, frame_table
from rdr.subspace import METRICS

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


class DimensionReductionResults(Reduction):
    """What every model's `fit` returns. Tables carry the user's row and column labels."""

    def __init__(
        self, model: Any, estimator: Estimator, estimate: Estimate, chosen_by: str | None
    ) -> None:
        super().__init__(model, estimate)
        self.estimator, self.chosen_by = estimator, chosen_by

    def __repr__(self) -> str:
        return f"<{type(self.model).__name__} results: ndim={self.ndim}, nobs={self.nobs}>"

    @property
    def bse(self) -> pd.DataFrame:
        """The jackknife standard errors of `params`, from each row's Newton step."""
        return self._by_predictor(self._jackknife.standard_errors) if self.ndim else self.params

    def conf_int(self, alpha: float = 0.05) -> pd.DataFrame:
        """Return normal intervals of level ``1 - alpha``, by direction and predictor."""
        check_level("alpha", alpha)
        params, margins = self.params, self.bse * ndtri(1 - alpha / 2)
        ends = {"lower": params - margins, "upper": params + margins}
        index = pd.MultiIndex.from_product([params.columns, params.index])
        return pd.DataFrame({end: table.to_numpy().T.ravel() for end, table in ends.items()}, index)

    def test_predictors(self, terms: Any = None) -> TestResults:
        """Test that each term, with all its columns, plays no part in the subspace.

        Parameters
        ----------
        terms : label or list of labels, optional
            The terms to test, as the summary names them. By default, all.
        """
        self._need_directions("subspace for a predictor to play a part in")
        known = self.design.terms
        names = list(known) if terms is None else [terms] if np.ndim(terms) == 0 else list(terms)
        for name in names:
            if name not in known:
                raise no_such("term", name, known)
        index = pd.Index(names, name="term", tupleize_cols=False)
        tests = [self._jackknife.wald(known[name]) for name in names]
        note = f"Jackknife Wald tests that a term plays no part, given dimension {self.ndim}."
        return TestResults(
            pd.DataFrame(tests, index, ["statistic", "df", "pvalue"]), "Tests of Predictors", note
        )

    def get_influence(
        self,
        method: str = "auto",
        *,
        n_jobs: int | None = None,
        progress: bool | None = None,
        rng: Seed = None,
    ) -> Influence:
        """Return each row's influence on the subspace, and its outlyingness.

        Parameters
        ----------
        method : {"auto", "exact", "approx"}
            "exact" drops each row and refits from this estimate, with the scatter, ranks and
            bandwidths redone. "approx" takes one Newton step for all rows at once. "auto" refits
            the rows whose step is long, checks the steps of ten more, and refits all if those are
            off by a fifth. Above 2,000 rows it skips that check.
        n_jobs, progress, rng
            As in `select_dimension`. Nothing here is random.
        """
        check_choice("method", method, influence.METHODS)
        self._need_directions("estimate for a row to influence")
        influence.check_method(method, self.nobs)
        fit = self.estimator, self.estimate, self._linear
        dropped = influence.leave_one_out(*fit, method, Runner(n_jobs, progress))
        return Influence(self.design, self.params, *fit, dropped)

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
        """
        check_choice("method", method, ("cv", "sif", "bootstrap"))
        check_choice("metric", metric, METRICS)
        estimator, white, runner = self.estimator, self.estimate.white, Runner(n_jobs, progress)
        most = self._max_dim(max_dim, whole_space=method == "cv")
        with single_blas_thread():
            if method == "cv":
                return DimensionSelection.from_validation(
                    dimension.cross_validate(estimator, white, most, runner)
                )
            if method == "sif":
                return DimensionSelection.from_influences(
                    dimension.influences(estimator, white, most, runner)
                )
            count = check_count("resamples", resamples, 2)
            distances = dimension.bootstrap(estimator, white, most, count, seeded(rng), runner)
        return DimensionSelection.from_bootstrap(distances, metric)

    def test_dimension(
        self,
        max_dim: int | None = None,
        *,
        alpha: float = 0.05,
        method: str = "auto",
        permutations: int = 199,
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
            predictors, and permutations for the other models.
        permutations : int
            For each test. One that is far from significant stops after 39.
        n_jobs, progress, rng
            As in `select_dimension`.
        """
        check_level("alpha", alpha)
        check_choice("method", method, ("auto", "permutation"))
        estimator, white, most = self.estimator, self.estimate.white, self._max_dim(max_dim, True)
        with single_blas_thread():
            tests = estimator.chi_squares(white)[:max_dim] if method == "auto" else []
            kind, middle = ("Large-sample", "df") if tests else ("Permutation", "permutations")
            if not tests:
                count = check_count("permutations", permutations, int(np.ceil(1 / alpha - 1)))
                runner = Runner(n_jobs, progress)
                tests = permutation_tests(estimator, white, most, count, alpha, seeded(rng), runner)
        table = pd.DataFrame(tests, columns=["statistic", middle, "pvalue"]).rename_axis("k")
        ndim = first_accepted(table["pvalue"].to_numpy(), alpha)
        verdict = (
            f"the dimension is {'at least ' * (ndim == len(table))}{ndim}"
            if ndim
            else "there is no structure"
        )
        note = f"{kind} tests of d = k against d > k. At the {100 * alpha:g}% level, {verdict}."
        return DimensionTests(table, "Tests of Dimension", note, ndim)

    def summary(self, alpha: float = 0.05) -> Summary:
        """Return the settings, the directions with their standard errors, and the terms' tests.

        Parameters
        ----------
        alpha : float
            The intervals have level ``1 - alpha``.
        """
        design, intervals = self.design, self.conf_int(alpha)
        left = {"Dep. Variable": str(design.response), "Model": type(self.model).__name__}
        right = {"No. Observations": self.nobs, "Dropped (missing)": design.ndropped}
        if design.classes is not None:
            right["No. Classes"] = len(design.classes)
        right |= {"Dimension": self.ndim} | self._facts()
        tables = [facts_table(f"{self.model.title} Results", left | self.model.describe(), right)]
        params, errors, ends = self.params, self.bse, [f"[{alpha / 2:g}", f"{1 - alpha / 2:g}]"]
        for i, name in enumerate(params):
            coef, error = params[name].to_numpy(), errors[name].to_numpy()
            z = coef / np.maximum(error, 1e-308)
            rows = np.c_[coef, error, z, 2 * ndtr(-np.abs(z)), intervals.loc[name]]
            frame = pd.DataFrame(rows, params.index, ["coef", "std err", "z", "P>|z|", *ends])
            tables.append(frame_table(frame, corner=f"Direction {i + 1}"))
        # With one direction and one column to a term, the terms' tests would repeat the z tests.
        if self.ndim > 1 or (self.ndim and len(design.terms) < len(design.names)):
            tables.append(frame_table(self.test_predictors().table, corner="Term plays no part"))
        return Summary(tables, self._notes())

    def plot_loadings(self, ax: "Axes | None" = None) -> "Figure":
        """Plot `standardized_params`, with 95% intervals."""
        self._need_directions("direction to plot")
        margins = self.bse.mul(ndtri(0.975) * self.estimate.white.spreads, axis=0)
        return fit_plots.loadings(ax, self.standardized_params, margins)

    def save(self, path: storage.File) -> None:
        """Write the result, with the columns that it uses, for `rdr.load` to open.

        Parameters
        ----------
        path : str, path or binary file
            A file's name, or an open file or buffer. An existing file is replaced only by a whole
            new one, and not at all if it is read-only.

        Raises
        ------
        StorageError
            If it would not load, as when the formula calls a function that cannot be imported.
        """
        storage.save(self, path)

    def __reduce__(self) -> tuple[Any, ...]:
        return storage.reduce(self._record())

    @cached_property
    def _linear(self) -> Linearization:
        influence.check_size(self.estimate)
        with single_blas_thread():
            return self.estimator.linearize(self.estimate)

    @cached_property
    def _jackknife(self) -> Jackknife:
        return Jackknife(self.estimate, self._linear)

    def _max_dim(self, max_dim: int | None, whole_space: bool) -> int:
        """Check `max_dim`. The whole space never moves, so its steadiness would mean nothing."""
        most = self.estimator.most_dimensions(self.estimate.white)
        most = most if whole_space else min(most, max(len(self.design.names) - 1, 1))
        return (
            min(max(4, self.ndim), most)
            if max_dim is None
            else check_count("max_dim", max_dim, 1, most)
        )

    def _facts(self) -> dict[str, Any]:
        """Return the figures at the top of the summary that are particular to the model."""
        return {}

    def _notes(self) -> list[str]:
        notes = [f"The dimension was chosen by {self.chosen_by}."] * bool(self.chosen_by)
        if not self.ndim:
            return [*notes, "No structure was found: no direction is supported by the data."]
        notes.append(
            "Standard errors are by the one-step jackknife, and take the dimension as known."
        )
        if self.ndim > 1:
            notes.append(
                "Only the subspace is identified: any rotation of the directions fits as well. "
                "The errors measure movement out of it. The terms' tests do not depend on rotation."
            )
        if self.design.constants:
            names = ", ".join(map(str, self.design.constants))
            notes.append(f"Set aside as an intercept, being constant: {names}.")
        return notes

    def _record(self) -> dict[str, Any]:
        """Return the result as plain values."""
        estimate = self.estimate
        return {
            "class": type(self),
            "model": self.model._record(),
            # Enough for any release to transform data, whatever becomes of the whitening.
            "params": estimate.params,
            "center": estimate.white.center,
            "value": estimate.value,
            "converged": estimate.converged,
            "eigenvalues": estimate.eigenvalues,
            "chosen_by": self.chosen_by,
            "scatter": tuple(map(np.asarray, estimate.white.found)),
            "basis": estimate.basis,
            "summits": [[s.frame, s.ndim, s.coefficients, s.nlogs] for s in estimate.summits],
        }

    @classmethod
    def _restore(cls, record: dict[str, Any]) -> Self:
        """Return the result that `_record` described."""
        model = record["model"]["class"]._restore(record["model"])
        with single_blas_thread():
            white = whiten_again(model.sample, model.estimator.scatter, record["scatter"])
        summits = tuple(Point(*summit) for summit in record["summits"])
        fields = {name: record[name] for name in ("basis", "value", "converged", "eigenvalues")}
        estimate = Estimate(white, summits=summits, **fields)
        return cls(model, model.estimator, estimate, record["chosen_by"])
