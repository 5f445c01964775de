"""Writes the names and parameters of the installed CuPy to the stand-in's `api.json`. It needs no card."""

import inspect
import json
import re
from pathlib import Path

import cupy
import cupyx.scipy.special


def described(thing):
    """The word "ufunc", a function's parameters, or None if they cannot be told."""
    if isinstance(thing, cupy.ufunc):
        return "ufunc"
    try:
        return [name for name in inspect.signature(thing).parameters if name != "self"]
    except (TypeError, ValueError):
        # Cython writes a signature in the docstring.
        found = re.match(r"[\w.]+\((?:self)?(.*?)\)", getattr(thing, "__doc__", None) or "")
        return found and re.findall(r"(?:^|, )\*?(\w+)", found[1])


def names_in(namespace):
    return {name: described(getattr(namespace, name)) for name in dir(namespace) if not name.startswith("_")}


if __name__ == "__main__":
    spaces = {"cupy": cupy, "fft": cupy.fft, "linalg": cupy.linalg, "ndarray": cupy.ndarray}
    api = {key: names_in(space) for key, space in (spaces | {"special": cupyx.scipy.special}).items()}
    lines = [f' "{key}": {json.dumps(names)}' for key, names in ({"version": cupy.__version__} | api).items()]
    (Path(__file__).parent / "stand_in" / "cupy" / "api.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
