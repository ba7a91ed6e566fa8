"""Plots of the predictions: against the variates, against each column, and their residuals."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._parts import check_count
from rdr._typing import Array
from rdr.formula.tables import no_such
from rdr.models.results.effects import PartialDependence
from rdr.models.results.predictions import Predictions
from rdr.report import effect_plots, variate_plots
from rdr.report.variate_plots import Rows
from rdr.sample.censored import Censored
from rdr.sample.stratified import Stratified

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BAND = np.array([0.1, 0.9])  # The quantiles that are drawn about a curve.
MOST_PANELS = 12  # Of effects, by default.
DIAGONAL_ROWS = 200  # Whose survival is found at all their times, to read off each at its own.
BACKGROUND_ROWS = 200  # An effect is an average over this many.


class PredictionPlots(Predictions):
    """The part of the results that draws the predictions."""

    def plot_variates(
        self, ax: "Axes | None" = None, *, dims: Any = None, response: Any = None
    ) -> "Figure":
        """Plot the response against one variate, in the plane of two, or in each pair of more.

        Where the variates shown are all that the fit has, its predictions are drawn too: a curve
        with an 80% band, or a surface that fades where there are no rows. Each stratum has its
        own curve, and censored rows are hollow.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. It holds one panel, by default that of the first two variates.
        dims : int or sequence of int, optional
            The variates to show, counted from 1 as in "dir1". By default, all.
        response : label, optional
            Which of several responses to show. By default, the first.

        Returns
        -------
        Figure
        """
        self._need_directions("variates to plot")
        if dims is None:
            dims = range(1, 1 + (self.ndim if ax is None else min(self.ndim, 2)))
        shown = self._variate_numbers(dims)
        if ax is not None and len(shown) > 2:
            raise ValueError("One ax holds one pair of variates. Give two dims, or no ax.")
        inputs, rotation = self._inputs(None, None)[0], self.solution.rotation
        variates = (inputs[:, : self.ndim] @ rotation)[:, shown]
        frame = pd.DataFrame(variates, columns=[f"Variate {j + 1}" for j in shown])
        y, whole = self._response(response), len(shown) == self.ndim
        rows, strata = Rows(frame, y, self._censored), self.design.strata_labels
        if len(shown) > 2:
            return variate_plots.pairs(rows)

        def expected(places: Array, *stratum: int) -> Array:
            codes = np.tile(stratum, (len(places), 1))
            return self._expected(np.hstack([places @ rotation.T[shown], codes]), response)

        if len(shown) == 2:
            return variate_plots.plane(ax, rows, expected if whole and strata is None else None)
        if strata is not None:
            codes = pd.Categorical.from_codes(inputs[:, -1].astype(int), strata)
            members = pd.Series(codes, name=strata.name)
            return variate_plots.lines_by_stratum(ax, rows, members, expected if whole else None)

        def band(places: Array) -> Array:
            return self._of_response(self._predictor.quantiles(places @ rotation.T, BAND), response)

        return variate_plots.line(ax, rows, expected if whole else None, band)

    def plot_effects(
        self, columns: Any = None, ax: "Axes | None" = None, *, response: Any = None
    ) -> "Figure":
        """Plot how the prediction changes with each column, averaged over the others' values.

        This is partial dependence. It shows the typical response, or each class's probability, and
        follows a column through every term that uses it.

        Parameters
        ----------
        columns : label or list of labels, optional
            Columns of the data. By default, the 12 that move the variates most.
        ax : Axes, optional
            Where to draw. It holds one column, by default the strongest.
        response : label, optional
            Which of several responses to show. By default, the first.

        Returns
        -------
        Figure
        """
        self._need_directions("effect to plot")
        data = self._predictor.data
        cumulative = data.sample.weights.cumsum()
        ranks = (np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS
        background = data.rows[np.searchsorted(cumulative, ranks * cumulative[-1])]
        inputs = self._inputs(None, None)[0][background]
        dependence = PartialDependence(self.design, self._current.params, background, inputs)
        if columns is None:
            columns = dependence.strongest(MOST_PANELS if ax is None else 1)
        single = np.ndim(columns) == 0 or (type(columns) is tuple and columns in dependence.places)
        names = [columns] if single else list(columns)
        for name in names:
            if name not in dependence.places:
                raise no_such("column", name, dependence.places)
        if not names or (ax is not None and len(names) > 1):
            raise ValueError("Name at least one column, and only one if ax is given.")
        expected = partial(self._expected, response=response)
        effects = [(dependence.column(name), dependence.effect(name, expected)) for name in names]
        return effect_plots.effects(ax, effects, self._response(response).name, self.design.classes)

    def plot_residuals(self, ax: "Axes | None" = None, *, response: Any = None) -> "Figure":
        """Plot `resid` against `fittedvalues`, with the running median and 80% range.

        For classes, rows are binned by their probability of each class. The plot shows how far the
        class's share of a bin lies from that probability, with two standard errors. For censored
        times it shows martingale residuals: 1 for an event, less the predicted cumulative hazard.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw.
        response : label, optional
            Which of several responses to show. By default, the first.

        Returns
        -------
        Figure
        """
        y, weights = self._response(response), self.design.sample.weights
        shown = np.unique(self.design.rows, return_inverse=True)[1]  # The table's row of each copy.
        if self.design.classes is not None:
            chances = self.predict_proba().to_numpy()[shown]
            return effect_plots.binned_residuals(ax, chances, y, weights)
        fitted = self._of_response(self.fittedvalues.to_numpy()[shown], response)
        censored, label = self._censored, f"Fitted {y.name}"
        if not censored.any():
            return effect_plots.residuals(ax, label, fitted, y.to_numpy() - fitted, weights)
        inputs, times = self._inputs(None, None)[0], y.to_numpy()
        blocks = np.array_split(np.arange(len(y)), len(y) // DIAGONAL_ROWS + 1)
        squares = (self._predictor.survival(inputs[rows], times[rows]) for rows in blocks)
        survival = np.concatenate([square.diagonal().copy() for square in squares])
        martingale = ~censored + np.log(np.maximum(survival, np.finfo(float).tiny))
        return effect_plots.martingale_residuals(ax, label, fitted, martingale, weights, censored)

    @property
    def _censored(self) -> Array:
        """Whether each row's response is only a lower bound."""
        response = self.design.sample.response
        pooled = response.pooled if isinstance(response, Stratified) else response
        return ~pooled.events if isinstance(pooled, Censored) else np.zeros(self.nobs, bool)

    def _response(self, response: Any) -> pd.Series:
        """Return the labelled values of the response, or of one of several."""
        y = self._of_response(self.design.sample.response.values, response)
        if self.design.classes is not None:
            return self._labelled(y.astype(int))
        return pd.Series(y, name=self.design.responses[0] if response is None else response)

    def _of_response(self, values: Array, response: Any) -> Array:
        """Return the part of some values that belongs to one of several responses."""
        names = self.design.responses
        if response is not None and response not in names:
            raise no_such("response", response, names)
        place = 0 if response is None else names.index(response)
        return values[:, place] if len(names) > 1 else values

    def _expected(self, inputs: Array, response: Any) -> Array:
        """Return the typical response, or the probabilities of the classes."""
        if self.design.classes is not None:
            return self._predictor.probabilities(inputs)
        return self._of_response(self._predictor.typical(inputs), response)

    def _variate_numbers(self, dims: Any) -> list[int]:
        """Return the positions of the variates that `dims` names."""
        by_label = {label: j + 1 for j, label in enumerate(self._directions(self.ndim))}
        named = [dims] if np.ndim(dims) == 0 else list(dims)
        numbers = [check_count("dims", by_label.get(dim, dim), 1, self.ndim) for dim in named]
        if not numbers or len(set(numbers)) < len(numbers):
            raise ValueError(f"dims must name one or more different variates, not {dims!r}.")
        return [number - 1 for number in numbers]
