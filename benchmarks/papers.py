"""Reproduce both papers, and write the tables and figures of the manual."""

import argparse
from pathlib import Path

from benchmarks import baseball, renyi_paper, robust_paper


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--mussels", type=Path, help="a CSV of R's dr::mussels")
    parser.add_argument(
        "--corrected", type=Path, help="the corrected baseball data of R's treemisc, as CSV"
    )
    arguments = parser.parse_args()
    baseball.figures()
    if arguments.corrected:
        baseball.mended(arguments.corrected)
    if arguments.mussels:
        robust_paper.mussels(arguments.mussels)
    robust_paper.simulation()
    renyi_paper.figures()
    renyi_paper.studies()
    renyi_paper.claims()


if __name__ == "__main__":
    main()
