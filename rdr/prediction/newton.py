"""Newton's method for the concave likelihoods of the logit and of the hazards."""

from collections.abc import Callable

from rdr._typing import Array

TOLERANCE = 0.05  # The last step gains less than 1 plus this share, and leaves about its square.
MOST_STEPS = 20  # And the most halvings of one. Two or three steps are usual.


def maximize(
    evaluate: Callable[[Array], tuple[float, Array]],
    newton_step: Callable[[Array, Array], tuple[Array, float]],
    start: Array,
) -> Array:
    """Return the coefficients that maximise a penalised log likelihood.

    Parameters
    ----------
    evaluate : callable
        From coefficients to the likelihood, and the fitted values that a step needs.
    newton_step : callable
        From coefficients and their fitted values to a step, and its predicted gain.
    """
    coefficients = start
    value, fitted = evaluate(start)
    for _ in range(MOST_STEPS):
        step, gain = newton_step(coefficients, fitted)
        for _ in range(MOST_STEPS):
            trial = evaluate(coefficients + step)
            if trial[0] >= value:
                coefficients, (value, fitted) = coefficients + step, trial
                break
            step = step / 2
        if gain < 1 + TOLERANCE * abs(value):
            break
    return coefficients
