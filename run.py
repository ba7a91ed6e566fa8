"""Set up a private environment in .venv, and run one of the project's tasks in it."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")

# Each task's extras, and its commands. Further arguments go to the last command.
TASKS = {
    "baseball": ("", ["python docs/examples/baseball.py"]),
    "test": ("[test]", ["python -m pytest"]),
    "lint": ("[dev,test]", ["ruff check .", "ruff format --check .", "mypy", "lint-imports"]),
    "docs": ("[docs,test]", ["python docs/run_examples.py", "sphinx-build -W -E docs docs/_build"]),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    arguments, rest = parser.parse_known_args()
    extras, commands = TASKS[arguments.task]
    if not BIN.exists():
        venv.create(BIN.parent, with_pip=True)
    print(f"Setting up {BIN.parent.name} ...", flush=True)
    steps = [command.split() for command in [f"python -m pip install -q -e .{extras}", *commands]]
    steps[-1] += rest
    for program, *words in steps:
        if code := subprocess.run([BIN / program, *words], cwd=ROOT).returncode:
            sys.exit(code)


if __name__ == "__main__":
    main()
