"""Names that NumPy and Python had in TF1's day and have dropped since, each with what it stood for."""

import collections
import collections.abc
import inspect
import time
from typing import Any

import numpy as np

_NUMPY: dict[str, Any] = {
    **{kind.__name__: kind for kind in (complex, float, int, object, str)},
    **dict.fromkeys(["Inf", "Infinity", "PINF", "infty"], np.inf),
    "NINF": -np.inf,
    "NAN": np.nan,
    "NaN": np.nan,
    "alltrue": np.all,
    "asscalar": lambda a: a.item(),
    "complex_": np.complex128,
    "cumproduct": np.cumprod,
    "float_": np.float64,
    "mat": np.asmatrix,
    "product": np.prod,
    "round_": np.round,
    "sometrue": np.any,
    "string_": np.bytes_,
    "unicode": str,
    "unicode_": np.str_,
}
_CONTAINERS = "Callable Container Hashable Iterable Iterator Mapping MutableMapping MutableSequence Sequence Set Sized"

_ArgSpec = collections.namedtuple("_ArgSpec", "args varargs keywords defaults")


def getargspec(func: Any) -> _ArgSpec:
    """The first four fields of `inspect.getfullargspec`."""
    return _ArgSpec(*inspect.getfullargspec(func)[:4])


def restore() -> None:
    """Put them back. No name that exists is changed."""
    dropped = {
        np: _NUMPY,
        collections: {name: getattr(collections.abc, name) for name in _CONTAINERS.split()},
        inspect: {"getargspec": getargspec},
        time: {"clock": time.process_time},
    }
    for module, names in dropped.items():
        for name, value in names.items():
            vars(module).setdefault(name, value)
