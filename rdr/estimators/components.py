"""Single responses that together stand for several, and the parts of a sample that have one each.

The margins carry every direction but one that acts only on how two responses go together. That one
changes the spread of their sum and of their difference.
"""

from dataclasses import replace
from typing import NamedTuple, cast

import numpy as np

from rdr._typing import Array
from rdr.estimators.combinations import informative_combinations
from rdr.sample.multiple import Multiple
from rdr.sample.responses import Response
from rdr.sample.stratified import Stratified, some_weight
from rdr.sample.whitening import Whitened


class Part(NamedTuple):
    """The rows of one stratum, and those rows with a single response."""

    rows: Array
    white: Whitened


def with_combinations(white: Whitened, like: Whitened | None = None) -> Whitened:
    """Return a sample whose several responses have their combinations: `like`'s, or new ones."""
    response, several = white.response, _pooled(white.response)
    if not isinstance(several, Multiple) or (like is None and several.combinations is not None):
        return white
    chosen = None if like is None else cast(Multiple, _pooled(like.response)).combinations
    if chosen is None:
        scores = np.empty(several.values.shape)
        for rows, part in response.parts:
            scores[rows] = cast(Multiple, part).scores
        chosen = informative_combinations(white, scores)
    several = replace(several, combinations=chosen)
    response = replace(response, pooled=several) if isinstance(response, Stratified) else several
    return replace(white, sample=white.sample.with_response(response))


def components(white: Whitened) -> list[Response]:
    """Return the single responses that stand for a sample's several, with any strata."""
    response = with_combinations(white).response
    found = cast(Multiple, _pooled(response)).components
    if isinstance(response, Stratified):
        return [replace(response, values=each.values, pooled=each) for each in found]
    return list(found)


def split(white: Whitened) -> list[Part]:
    """Return a part for each stratum and component. A plain sample is its own only part."""
    if not isinstance(white.response, Stratified | Multiple):
        return [Part(np.arange(white.nobs), white)]
    parts = []
    for rows, response in white.response.parts:
        stratum = white.take(rows)
        stratum.sample.weights = some_weight(stratum.weights)
        for single in response.components if isinstance(response, Multiple) else [response]:
            parts.append(Part(rows, replace(stratum, sample=stratum.sample.with_response(single))))
    return parts


def _pooled(response: Response) -> Response:
    return response.pooled if isinstance(response, Stratified) else response
