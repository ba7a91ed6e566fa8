"""What the results may ask of a predictor, and the choice of one for each kind of response."""

from abc import ABC, abstractmethod
from functools import singledispatch

from rdr._typing import Array
from rdr.prediction.crossfit import CrossFit
from rdr.sample.responses import Response


class Predictor(ABC):
    """Predictions from n x d variates. A subclass gives those that its response has.

    Nothing is fitted until it is needed.

    Attributes
    ----------
    measures : dict
        The label of each measure of fit, by its name in the results.
    """

    measures: dict[str, str]

    def __init__(self, data: CrossFit) -> None:
        self.data = data

    @abstractmethod
    def typical(self, variates: Array) -> Array:
        """Return the typical response, or the code of the likeliest class."""

    @property
    @abstractmethod
    def held_out(self) -> Array:
        """What the measures of fit judge: each row's prediction from the other folds."""

    @abstractmethod
    def measure(self, name: str, held_out: Array) -> float | Array:
        """Return one of the `measures` of some held-out predictions."""

    def mean(self, variates: Array) -> Array:
        """Return the conditional mean."""
        raise ValueError("A categorical response has no mean. Use predict_proba.")

    def quantiles(self, variates: Array, levels: Array) -> Array:
        """Return the conditional quantiles, with a column for each level."""
        raise ValueError("A categorical response has no quantiles. Use predict_proba.")

    def probabilities(self, variates: Array) -> Array:
        """Return the probabilities, with a column for each class."""
        raise ValueError("predict_proba needs a categorical response, as in 'C(y) ~ x'.")

    def survival(self, variates: Array, times: Array) -> Array:
        """Return the chance that the response exceeds each time, with a column for each."""
        raise ValueError("predict_survival needs one numeric response, with or without status=.")


@singledispatch
def predictor_for(response: Response, data: CrossFit) -> Predictor:
    """Return the predictor that is registered for this kind of response."""
    raise NotImplementedError(f"There is no predictor for {response.description}.")
