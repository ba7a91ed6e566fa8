"""Columns that would be fitted as something they are not, and the refusal of each."""

import re
import unicodedata
from collections import Counter
from collections.abc import Hashable
from numbers import Real

import numpy as np
import pandas as pd

from rdr.exceptions import DataError

_SIGNS = r"$¢-¥฿\u20a0-\u20c0"  # Unicode's currency signs.
_NUMBER = r"[-+−]?[.,]?\d[\d.,]*(?:[ '\u2019]\d{3}[\d.,]*)*(?:e[-+]?\d+)?"
_CURRENCY = (
    rf"[a-z]{{0,3}}[{_SIGNS}]|(?:usd|eur|gbp|jpy|chf|cad|aud|nzd|cny|rmb|inr|sek|nok|dkk|pln|czk|huf"
    r"|brl|mxn|zar|rub|krw|hkd|sgd)|(?:rs|kr|rp|rm|fr)(?:\.| )"
)
_LETTER = rf"""[^\W\d]|[%°'"\u2032/{_SIGNS}]"""
_UNIT = rf"(?:{_LETTER})(?:{_LETTER}|[ .^·]|[23](?![\d.,]))*"
_QUANTITY = re.compile(
    rf"[-+−~<>≤≥(]? ?(?P<currency>{_CURRENCY})? ?{_NUMBER}\+? ?(?P<unit>{_UNIT})?"
    r"(?:\d+ ?(?:in|\"|\u2032\u2032|''|oz|m|min|s|sec))?\)?"
)
# Units that count even if a column mixes them, or if they are one letter as in the code "2b".
_COMMON_UNITS = re.compile(
    r"[kmcμn]?[gmls]|k|h|t|w|v|x|lb|oz|ft|in|mi|hr|min|sec|hour|day|week|month|year|yr|[kmgt]b|bn"
    r"|[^\w\s].*"
)
_ORDINAL = re.compile(r"(st|nd|rd|th)\b")

# The names that pandas, R, polars, Arrow and Spark give to saved row labels.
_INDEX = re.compile(r"|unnamed: \d+(\.\d+)*|__index_level_\d+__|row[._ ]?(names?|labels?)")
_LIKELY_INDEX = re.compile(r"index|level_0|\.\.\.1|row[._ ]?(id|nr|no|num|number|index)")
_POSSIBLE_INDEX = re.compile(r"X(\.\d)?|_c0|(?i:id|idx|obs|row)")


def as_factor(name: Hashable) -> str:
    """Return the term that declares a column, or a piece of code, to be a factor."""
    needs_quotes = not str(name).isidentifier() and not re.search(r"\w[(\[]", str(name))
    return f"C(`{name}`)" if needs_quotes else f"C({name})"


def check_spellings(text: pd.Series, name: Hashable, cure: str) -> None:
    """Refuse distinct texts that differ only in letter case, Unicode form or inner spaces."""
    seen: dict[str, str] = {}
    for value in text:
        twin = seen.setdefault(_folded(value), value)
        if twin != value:
            show = repr if twin.lower() == value.lower() else ascii
            raise DataError(
                f"{name!r} has values that differ only in letter case, spaces or Unicode form, "
                f"such as {show(twin)} and {show(value)}. Spell them alike, as with "
                f".str.normalize('NFKC').str.casefold(). {cure}"
            )


def check_units(text: pd.Series, name: Hashable, cure: str) -> None:
    """Refuse distinct texts of which most are a number with a unit or a currency."""
    matches = {value: _QUANTITY.fullmatch(_folded(value)) for value in text}
    found = {value: match for value, match in matches.items() if match}
    units = {value: _singular(match["unit"] or "") for value, match in found.items()}
    counts, quantities = Counter(units.values()), []
    for value, unit in units.items():
        shared = len(unit) > 1 and counts[unit] > max(len(text) / 2, 2) and not _ORDINAL.match(unit)
        if found[value]["currency"] or shared or _COMMON_UNITS.fullmatch(unit):
            quantities.append(value)
    if quantities and len(quantities) + counts[""] > len(text) / 2:
        raise DataError(
            f"{name!r} holds numbers with a unit or a currency, such as {quantities[0]!r}. "
            f"Remove it with .str.replace, and convert the rest with pd.to_numeric. {cure}"
        )


def check_labelled_numbers(column: pd.Series, name: Hashable) -> None:
    """Refuse a Categorical of numbers and text, which read_stata makes of partial labels."""
    levels = column.cat.categories.tolist()
    labels = [level for level in levels if isinstance(level, str)]
    if labels and len(levels) > 2 and any(isinstance(level, Real) for level in levels):
        raise DataError(
            f"{name!r} holds numbers of which some have a label, such as {labels[0]!r}. Replace "
            "each label with a number or NaN and use pd.to_numeric, or read a Stata file with "
            f"convert_categoricals=False. If its values are categories, write {as_factor(name)}."
        )


def check_row_index(column: pd.Series) -> None:
    """Refuse a column that, by its name and its values, is a saved row index.

    The less the name says, the more the values must look like row numbers.
    """
    name = str(column.name)
    certain, likely = _INDEX.fullmatch(name.lower()), _LIKELY_INDEX.fullmatch(name.lower())
    if not (certain or likely or _POSSIBLE_INDEX.fullmatch(name)) or column.dtype.kind not in "iuf":
        return
    values = column.dropna().to_numpy(float)
    if len(values) < 3 or values.min() < 0 or (values != np.floor(values)).any():
        return
    distinct = len(np.unique(values)) == len(values)
    stacked = values.min() <= 1 and (np.diff(values) == 1).mean() > 0.9  # Files, end to end.
    dense = values.max() <= 2 * len(values)
    if certain or (likely and stacked) or (distinct and (likely or dense)):
        raise DataError(
            f"{name!r} looks like a saved row index, not a predictor. Drop it, as "
            f"read_csv(index_col=0) or the formula y ~ . - Q({name!r}) does. To use it, name it in "
            f"a formula: y ~ . + Q({name!r})."
        )


def _folded(text: str) -> str:
    """Return text without the differences that a reader would not see, or would ignore."""
    text = unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", text).casefold())
    visible = "".join(letter for letter in text if unicodedata.category(letter) != "Cf")
    return " ".join(visible.split())


def _singular(unit: str) -> str:
    unit = unit.strip(" .")
    return unit.removesuffix("s") if len(unit) > 2 else unit
