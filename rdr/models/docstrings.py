"""Entries that several models' docstrings share. Each model's own holds them in full."""

import re
from textwrap import dedent, indent

ENTRIES = {
    "data": """
        endog : array_like
            The response. Text, booleans and Categoricals are classes, which an ordered Categorical
            puts in order.
        exog : array_like
            The predictors. Text, boolean and Categorical columns become dummies, and a constant
            column is set aside as an intercept.
        """,
    "rows": """
        missing : {"drop", "raise"}
            What to do about a row with a missing value.
        freq_weights : array_like or label, optional
            Whole numbers: each row stands for that many identical rows. This and the following
            arguments take a value for each row, or the name of a column.
        weights : array_like or label, optional
            Sampling weights. Their scale does not matter, and 0 leaves a row out.
        groups : array_like or label, optional
            Clusters of dependent rows, at least ten. Errors, folds and resamples keep them whole.
        """,
    "strata": """
        strata : array_like or label, optional
            Partial reduction: the strata share the subspace, and each has its own link.
        status : array_like or label, optional
            1 where the response is the time of an event, and 0 where it is right-censored.
        """,
    "slices": """
        slices : int or array_like, optional
            The number of slices, or a label for each row. Ties are never split, and a categorical
            response is its own slicing. Several responses, as the columns of `endog`, are sliced
            one at a time. A small sample gets fewer slices than the default, which is given above.
        """,
    "scatter": """
        scatter : Scatter or {"t", "robust", "mcd", "classical"}
            The location and scatter that whiten the predictors.
        """,
    "robust paper": """
        Dong, Y., Yu, Z. and Zhu, L. (2015). Robust inverse regression for dimension reduction.
        *Journal of Multivariate Analysis*. doi:10.1016/j.jmva.2014.10.005
        """,
}


def filled(docstring: str) -> str:
    """Replace each line such as ``<<data>>`` with that entry."""

    def entry(match: re.Match[str]) -> str:
        return indent(dedent(ENTRIES[match[2]]).strip(), match[1])

    return re.sub(r"^( *)<<([a-z ]+)>>$", entry, docstring, flags=re.MULTILINE)
