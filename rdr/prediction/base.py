"""What the results may ask of a predictor, and the choice of one for each kind of response."""

from abc import ABC, abstractmethod
from functools import singledispatch
from typing import ClassVar

from rdr._typing import Array
from rdr.prediction.crossfit import CrossFit
from rdr.sample.responses import Response


class Predictor(ABC):
    """Predictions from n x d variates. A subclass gives those that its response has.

    Attributes
    ----------
    measures : dict
        The label of each measure of fit, by the name of its attribute here and in the results.
    """

    measures: ClassVar[dict[str, str]]

    def __init__(self, data: CrossFit) -> None:
        self.data = data

    @abstractmethod
    def typical(self, variates: Array) -> Array:
        """Return the typical response, or the code of the likeliest class."""

    @abstractmethod
    def residuals(self, variates: Array, response: Response) -> Array:
        """Return how far each response is from its prediction."""

    def mean(self, variates: Array) -> Array:
        """Return the conditional mean."""
        raise ValueError("A categorical response has no mean. Use predict_proba.")

    def quantiles(self, variates: Array, levels: Array) -> Array:
        """Return the conditional quantiles, with a column for each level."""
        raise ValueError("A categorical response has no quantiles. Use predict_proba.")

    def probabilities(self, variates: Array) -> Array:
        """Return the probabilities, with a column for each class."""
        raise ValueError("predict_proba needs a categorical response, as in 'C(y) ~ x'.")


@singledispatch
def predictor_for(response: Response, data: CrossFit) -> Predictor:
    """Return the predictor that is registered for this kind of response."""
    raise NotImplementedError(f"A response of the kind {type(response).__name__} has no predictor.")
