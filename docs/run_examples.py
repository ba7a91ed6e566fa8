"""Run the Python examples of the README and the manual: each page's in order."""

import argparse
import contextlib
import io
import re
import tempfile
import warnings
from pathlib import Path

import matplotlib
import matplotlib.pyplot as plt

DOCS = Path(__file__).resolve().parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", type=Path, help="by default, all")
    parser.add_argument("--figures", action="store_true", help="save each page's `figure`")
    arguments = parser.parse_args()
    matplotlib.use("Agg")
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("error", UserWarning)
    for page in arguments.pages or [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        examples = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        scope = {"__name__": "example"}
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for example in examples:
                with contextlib.redirect_stdout(io.StringIO()):
                    exec(compile(example, page.name, "exec"), scope)
        if arguments.figures and "figure" in scope:
            scope["figure"].savefig(DOCS / "figures" / f"{page.stem}.png", dpi=110)
        plt.close("all")
        print(f"{page.name}: {len(examples)} examples ran")


if __name__ == "__main__":
    main()
