"""Which predictors were computed from the same variables, as x, x² and x:z are."""

import numpy as np

from rdr._typing import Array
from rdr.formula.design import Design


def related_columns(design: Design, columns: Array) -> Array:
    """Return the other terms' columns, if they use every variable that one of `columns` does.

    That column may then be a function of them.
    """
    formula = design.source.formula
    uses = [place for term in formula.terms for place in formula.places(term)]
    if len(uses) == len(set(uses)):
        return columns[:0]
    inside: list[tuple[set[int], Array]] = []
    outside: list[tuple[set[int], Array]] = []
    for term in formula.terms:
        own = design.terms.get(formula.label(":".join(term)), columns[:0])
        (inside if np.isin(own, columns).any() else outside).append(
            (set(formula.places(term)), own)
        )
    elsewhere = set().union(*(variables for variables, _ in outside))
    shared = set().union(*(variables for variables, _ in inside if variables <= elsewhere))
    return np.concatenate([columns[:0], *(own for variables, own in outside if variables & shared)])
