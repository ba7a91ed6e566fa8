"""Plots of the predictions: against the variates, against each column, and their residuals."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rdr._parts import check_count
from rdr.formula.tables import no_such
from rdr.models.results.effects import PartialDependence
from rdr.models.results.predictions import Predictions
from rdr.report import effect_plots, variate_plots

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

BAND = np.array([0.1, 0.9])  # The quantiles that are drawn about a curve.
MOST_PANELS = 12  # Of effects, by default.
BACKGROUND_ROWS = 200  # An effect is an average over this many.


class PredictionPlots(Predictions):
    """The part of the results that draws the predictions."""

    def plot_variates(self, ax: "Axes | None" = None, *, dims: Any = None) -> "Figure":
        """Plot the response against one variate, in the plane of two, or in each pair of more.

        Where the variates shown are all that the fit has, its predictions are drawn too: a curve
        with an 80% band, or a surface that fades where there are no rows.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw. It holds one panel, by default that of the first two variates.
        dims : int or sequence of int, optional
            The variates to show, counted from 1 as in "dir1". By default, all.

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
        variates = self._reduce(None, self._current)[0][:, shown]
        frame = pd.DataFrame(variates, columns=[f"Variate {j + 1}" for j in shown])
        y, whole = self._response, len(shown) == self.ndim
        if len(shown) > 2:
            return variate_plots.pairs(frame, y)
        if len(shown) == 2:
            in_order = np.argsort(shown)
            surface = (lambda v: self._expected(v[:, in_order])) if whole else None
            return variate_plots.plane(ax, frame, y, surface)
        if not whole:
            return variate_plots.line(ax, frame.iloc[:, 0], y)
        grid = variate_plots.grid_along(variates[:, 0])
        fitted = pd.DataFrame(self._expected(grid[:, None]), grid)
        numeric = self.design.classes is None
        band = self._predictor.quantiles(grid[:, None], BAND) if numeric else None
        return variate_plots.line(ax, frame.iloc[:, 0], y, fitted, band)

    def plot_effects(self, columns: Any = None, ax: "Axes | None" = None) -> "Figure":
        """Plot how the prediction changes with each column, averaged over the others' values.

        This is partial dependence. It shows the typical response, or each class's probability, and
        follows a column through every term that uses it.

        Parameters
        ----------
        columns : label or list of labels, optional
            Columns of the data. By default, the 12 that move the variates most.
        ax : Axes, optional
            Where to draw. It holds one column, by default the strongest.

        Returns
        -------
        Figure
        """
        self._need_directions("effect to plot")
        data, solution = self._predictor.data, self._current
        cumulative = data.sample.weights.cumsum()
        ranks = (np.arange(BACKGROUND_ROWS) + 0.5) / BACKGROUND_ROWS
        background = data.rows[np.searchsorted(cumulative, ranks * cumulative[-1])]
        dependence = PartialDependence(self.design, solution.params, solution.center, background)
        if columns is None:
            columns = dependence.strongest(MOST_PANELS if ax is None else 1)
        single = np.ndim(columns) == 0 or (type(columns) is tuple and columns in dependence.places)
        names = [columns] if single else list(columns)
        for name in names:
            if name not in dependence.places:
                raise no_such("column", name, dependence.places)
        if not names or (ax is not None and len(names) > 1):
            raise ValueError("Name at least one column, and only one if ax is given.")
        effects = [(dependence.column(c), dependence.effect(c, self._expected)) for c in names]
        return effect_plots.effects(ax, effects, self.design.response, self.design.classes)

    def plot_residuals(self, ax: "Axes | None" = None) -> "Figure":
        """Plot `resid` against `fittedvalues`, with the running median and 80% range.

        For classes, rows are binned by their probability of each class. The plot shows how far the
        class's share of a bin lies from that probability, with two standard errors.

        Parameters
        ----------
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Figure
        """
        weights = self.model.sample.weights
        if self.design.classes is not None:
            probabilities = self.predict_proba().to_numpy()
            return effect_plots.binned_residuals(ax, probabilities, self._response, weights)
        return effect_plots.residuals(ax, self.fittedvalues, self.resid.to_numpy(), weights)

    @property
    def _response(self) -> pd.Series:
        y = self.model.sample.response.values
        if self.design.classes is None:
            return pd.Series(y, name=self.design.response)
        return self._labelled(y.astype(int))

    def _expected(self, variates: Any) -> Any:
        """Return the typical response, or the probabilities of the classes."""
        predictor, numeric = self._predictor, self.design.classes is None
        return predictor.typical(variates) if numeric else predictor.probabilities(variates)

    def _variate_numbers(self, dims: Any) -> list[int]:
        """Return the positions of the variates that `dims` names."""
        by_label = {label: j + 1 for j, label in enumerate(self._directions(self.ndim))}
        named = [dims] if np.ndim(dims) == 0 else list(dims)
        numbers = [check_count("dims", by_label.get(dim, dim), 1, self.ndim) for dim in named]
        if not numbers or len(set(numbers)) < len(numbers):
            raise ValueError(f"dims must name one or more different variates, not {dims!r}.")
        return [number - 1 for number in numbers]
