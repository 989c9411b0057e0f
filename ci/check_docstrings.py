"""Validate the docstring of every public function, class and method with numpydoc."""

import inspect
import sys
from pathlib import Path

from numpydoc.validate import validate

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))
from public import public_names

# Sections that are optional here, a summary on the opening line, and summaries that are nouns.
IGNORED = {"ES01", "SA01", "EX01", "GL01", "SS05"}


def problems(name: str, thing: object) -> list[str]:
    if not (callable(thing) or isinstance(thing, property)):
        return []
    # A property is an attribute to its users, and an error's arguments are Exception's.
    is_error = inspect.isclass(thing) and issubclass(thing, Exception)
    ignored = IGNORED | ({"RT01", "PR01"} if isinstance(thing, property) or is_error else set())
    errors = validate(name)["errors"]
    return [f"{name}: {code} {text}" for code, text in errors if code not in ignored]


if __name__ == "__main__":
    names = public_names()
    found = [problem for name, thing in names.items() for problem in problems(name, thing)]
    print(*found, f"Docstrings: {len(names)} public names, {len(found)} problems.", sep="\n")
    sys.exit(bool(found))
