"""Set up a private environment in .venv, and run one of the project's tasks in it."""

import argparse
import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
BIN = ROOT / ".venv" / ("Scripts" if os.name == "nt" else "bin")
OLDEST = (3, 11)

# Each task's extras, and its commands. Further arguments go to the last command.
TASKS = {
    "baseball": ("", ["python docs/examples/baseball.py"]),
    "test": ("[test]", ["python -m pytest -n auto"]),
    "lint": ("[dev,test]", ["ruff check .", "ruff format --check .", "mypy", "lint-imports"]),
    "docs": ("[docs,test]", ["python docs/run_examples.py", "sphinx-build -W -E docs docs/_build"]),
}


def succeeds(*words: str) -> bool:
    """Return whether the environment's Python runs with these arguments."""
    try:
        return not subprocess.run([BIN / "python", *words], capture_output=True).returncode
    except OSError:
        return False


def is_usable() -> bool:
    """Return whether .venv is whole and recent enough. One that lacks only pip is given it."""
    sound = f"import sys; sys.exit(sys.prefix == sys.base_prefix or sys.version_info < {OLDEST})"
    pip = "-m", "pip", "--version"
    return succeeds("-c", sound) and (
        succeeds(*pip) or (succeeds("-m", "ensurepip") and succeeds(*pip))
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=TASKS)
    arguments, rest = parser.parse_known_args()
    extras, commands = TASKS[arguments.task]
    if not is_usable():
        if sys.version_info < OLDEST:
            needed, found = ".".join(map(str, OLDEST)), sys.version.split()[0]
            sys.exit(f"rdr needs Python {needed} or later. Run this with one, not with {found}.")
        print(f"Creating {BIN.parent.name} afresh ...", flush=True)
        # A copy of the interpreter may not find its libraries. `python -m venv` links it too.
        venv.create(BIN.parent, clear=True, symlinks=os.name != "nt", with_pip=True)
    print(f"Setting up {BIN.parent.name} ...", flush=True)
    steps = [command.split() for command in [f"python -m pip install -q -e .{extras}", *commands]]
    steps[-1] += rest
    for program, *words in steps:
        if code := subprocess.run([BIN / program, *words], cwd=ROOT).returncode:
            sys.exit(code)


if __name__ == "__main__":
    main()
