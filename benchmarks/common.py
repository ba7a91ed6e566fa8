"""What the benchmarks share: running draws on all cores, and writing tables for the manual."""

import argparse
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import pandas as pd

from rdr._parallel import process_map

DOCS = Path(__file__).parents[1] / "docs"


def main(description: str | None, parts: dict[str, Callable[[], None]]) -> None:
    """Run the parts that the command line names, or all of them."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    for name in parser.parse_args().parts:
        parts[name]()


def run(function: Callable[..., dict[str, Any]], cases: Iterable[dict[str, Any]]) -> pd.DataFrame:
    """Call a function on each case's keywords, and return the cases beside their outcomes."""
    return pd.DataFrame(process_map(lambda case: case | function(**case), list(cases), -1, None))


def publish(name: str, table: pd.DataFrame, digits: int = 3) -> None:
    """Print a table, and write it where the manual includes it."""
    table = table.map(lambda cell: f"{cell:.{digits}f}" if isinstance(cell, float) else cell)
    print(f"\n{name}\n{table.to_string()}", flush=True)
    (DOCS / "results").mkdir(exist_ok=True)
    table.to_csv(DOCS / "results" / f"{name}.csv", lineterminator="\n")


def with_error(values: pd.Series) -> str:
    """Return a mean with its Monte Carlo standard error."""
    return f"{values.mean():.3f} ({values.sem():.3f})"


def save(figure: Any, name: str) -> None:
    """Write a figure where the manual includes it."""
    (DOCS / "figures").mkdir(exist_ok=True)
    figure.savefig(DOCS / "figures" / f"{name}.png", dpi=110, bbox_inches="tight")
