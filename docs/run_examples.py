"""Run the Python examples of the README and the manual: each page's in order."""

import contextlib
import io
import re
import tempfile
import warnings
from pathlib import Path

import matplotlib

DOCS = Path(__file__).resolve().parent


def main() -> None:
    matplotlib.use("Agg")
    warnings.simplefilter("error", RuntimeWarning)
    warnings.simplefilter("error", UserWarning)
    for page in [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]:
        examples = re.findall(r"^```python\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)
        scope = {"__name__": "example"}
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            for example in examples:
                with contextlib.redirect_stdout(io.StringIO()):
                    exec(compile(example, page.name, "exec"), scope)
        print(f"{page.name}: {len(examples)} examples ran")


if __name__ == "__main__":
    main()
