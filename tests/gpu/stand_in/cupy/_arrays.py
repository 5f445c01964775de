import functools
import json
import operator
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import scipy.special

from cupy import cuda

API = json.loads((Path(__file__).parent / "api.json").read_text())

# Their first argument is no array.
_CREATORS = {"arange", "einsum", "empty", "eye", "full", "linspace", "ones", "zeros"}
_IN_PLACE = {"copyto", "fill"}
# These wait for the card, send it a table, or call a library that CuPy does not let a graph capture.
_UNCAPTURABLE = {
    "argsort", "argwhere", "bincount", "concatenate", "dot", "einsum", "flatnonzero", "isin", "lexsort", "matmul",
    "nonzero", "partition", "sort", "stack", "unique", *API["fft"], *API["linalg"],
}  # fmt: skip


class MisuseError(BaseException):
    """What would fail, or go wrong unnoticed, on a card. No `except Exception` hides it."""


def wrap(values, base=None):
    array = object.__new__(ndarray)
    array._values, array.base, array._card = np.asarray(values), base, cuda.state.device
    if array.dtype.kind not in "biufc":
        raise MisuseError(f"an array of {array.dtype}")
    if base is None and cuda.state.allocator:
        cuda.state.allocator(array.nbytes)
    return array


def unwrap(thing, found):
    """`thing` with NumPy's arrays for the stand-in's, which are added to `found`."""
    if isinstance(thing, ndarray):
        if thing._card != cuda.state.device:
            raise MisuseError(f"an array of card {thing._card} is used on card {cuda.state.device}")
        found.append(thing)
        return thing._values
    if isinstance(thing, np.ndarray):
        raise MisuseError("a NumPy array is given to CuPy")
    if isinstance(thing, slice) and any(isinstance(x, ndarray) for x in (thing.start, thing.stop, thing.step)):
        raise MisuseError("a slice's bound is on the card")
    if isinstance(thing, dict):
        return {key: unwrap(item, found) for key, item in thing.items()}
    return type(thing)(unwrap(item, found) for item in thing) if type(thing) in (list, tuple) else thing


def _root(values):
    while getattr(values, "base", None) is not None:
        values = values.base
    return values


def compute(function, *args, **kwargs):
    """Call a function of NumPy's that changes no argument. A result of rank 0 is an array too."""
    given = []
    args, kwargs = unwrap(args, given), unwrap(kwargs, given)
    result = function(*args, **kwargs)
    several = isinstance(result, (list, tuple))
    outputs, fresh = [], {}
    for at, values in enumerate(result if several else [result]):
        source = next((x for x in given if _root(x._values) is _root(values)), None)
        if source is not None:
            owner = source if source.base is None else source.base
            outputs.append(source if values is source._values else wrap(values, owner))
        elif isinstance(values, (np.ndarray, np.generic)):
            outputs.append(wrap(values))
            fresh[at] = outputs[-1]._values
        else:
            outputs.append(values)

    def repeat():
        again = function(*args, **kwargs)
        for at, values in fresh.items():
            values[...] = again[at] if several else again

    if fresh:
        _launched(repeat)
    return (outputs if isinstance(result, list) else tuple(outputs)) if several else outputs[0]


def change(targets, function, *args, **kwargs):
    """Call a function of NumPy's that writes to `targets`."""
    repeat = functools.partial(function, *unwrap(args, []), **unwrap(kwargs, []))
    if graph := cuda.capturing():
        graph.undoing += [functools.partial(np.copyto, x._values, x._values.copy()) for x in targets]
    repeat()
    _launched(repeat)


def _launched(repeat):
    if graph := cuda.capturing():
        graph.work.append(repeat)
    else:
        cuda.counts["launches"] += 1


def _poisoned(function):
    def allocate(*args, **kwargs):
        values = function(*args, **kwargs)
        values[...] = np.nan if values.dtype.kind in "fc" else 77
        return values

    return allocate


def _call(name, parameters, function, args, kwargs):
    """Call one of NumPy's functions or methods as far as CuPy's of that name goes."""
    if parameters is None:
        raise MisuseError(f"the parameters of CuPy's {name} are not known")
    if not {"args", "kwargs"} & set(parameters) and not set(kwargs) <= set(parameters):
        raise MisuseError(f"CuPy's {name} takes {parameters}, and not {list(kwargs)}")
    if name in _UNCAPTURABLE:
        cuda.refuse_in_capture(name)
    named = dict(zip(parameters, args, strict=False)) | kwargs
    if name in ("cumsum", "cumprod") and len(args) < 2 and named.get("axis") is None:
        raise MisuseError("a scan without an axis adds in no fixed order")
    if name == "bincount" and named.get("weights") is not None:
        raise MisuseError("bincount adds weights in no fixed order")
    if name in ("argsort", "sort"):
        kwargs = kwargs | {"kind": "stable"}
    target = args[0] if name in _IN_PLACE else kwargs.get("out")
    if target is None:
        return compute(_poisoned(function) if name in ("empty", "empty_like") else function, *args, **kwargs)
    change([target], function, *args, **kwargs)
    return target


def function_of(space, library, name):
    """The stand-in for a function of one of CuPy's namespaces."""
    if name not in API[space] or not hasattr(library, name):
        raise AttributeError(f"CuPy has no {space}.{name}")
    function = getattr(library, name)
    if isinstance(function, np.ufunc):
        return _Ufunc(function)

    def call(*args, **kwargs):
        first = args[0][0] if type(args[0]) in (list, tuple) and args[0] else args[0]
        if name not in _CREATORS and not isinstance(first, ndarray):
            raise MisuseError(f"CuPy's {name} is given a {type(first).__name__}")
        if space == "linalg" and not cuda.state.raises_in_linalg:
            raise MisuseError("outside cupyx.errstate, a singular matrix silently gives NaNs")
        if name == "solve" and args[0].shape[:-1] != args[1].shape[:-1]:
            raise ValueError("CuPy's solve does not broadcast")
        return _call(name, API[space][name], function, args, kwargs)

    return call


class _Ufunc:
    def __init__(self, ufunc):
        self._ufunc, self._name = ufunc, ufunc.__name__

    def __call__(self, *args, out=None):
        if self._name == "matmul":
            cuda.refuse_in_capture("cuBLAS")
        *inputs, out = args if len(args) > self._ufunc.nin else (*args, out)
        if out is None:
            return compute(functools.partial(self._ufunc, order="C"), *inputs)
        change([out], self._ufunc, *inputs, out=out)
        return out

    def _method(self, names):
        if self._name not in ("add", "multiply"):
            raise MisuseError(f"CuPy has no {self._name}.reduce or .accumulate")
        return names[self._name == "multiply"]

    def reduce(self, array, axis=0, dtype=None, keepdims=False):
        return getattr(array, self._method(("sum", "prod")))(axis, dtype, keepdims=keepdims)

    def accumulate(self, array, axis=0, dtype=None):
        return getattr(array, self._method(("cumsum", "cumprod")))(axis, dtype)

    def __getattr__(self, name):
        raise MisuseError(f"CuPy's {self._name}.{name} is missing, or works in no fixed order")


def _as_view(key):
    """CuPy gives a view even of one element."""
    parts = key if isinstance(key, tuple) else (key,)
    return parts if any(part is ... for part in parts) else (*parts, ...)


def _check_key(key):
    for part in key:
        if isinstance(part, list) or (isinstance(part, ndarray) and part.dtype == bool):
            cuda.refuse_in_capture("A list or a mask as an index")


def _indexing(function):
    """For a function with an array of indices, which CuPy wraps around when they are out of range."""

    def checked(*args, **kwargs):
        try:
            return function(*args, **kwargs)
        except IndexError as error:
            raise MisuseError(f"CuPy would not notice: {error}") from None

    return checked


def _store(values, key, value):
    if any(isinstance(part, np.ndarray) for part in key):
        cells = _indexing(operator.getitem)(np.arange(values.size).reshape(values.shape), key)
        if np.unique(cells).size != np.size(cells):
            raise MisuseError("of the values for a repeated index, CuPy keeps any")
    values[key] = value


class ndarray(np.lib.mixins.NDArrayOperatorsMixin):  # noqa: N801
    def __init__(self, shape, dtype, memptr, strides):
        assert dtype == memptr.values.dtype
        self._values = np.lib.stride_tricks.as_strided(memptr.values, shape, strides)
        self.base, self._card = None, cuda.state.device

    def __getattr__(self, name):
        if name not in API["ndarray"]:
            raise AttributeError(f"CuPy's arrays have no {name}")
        if name in ("dtype", "flags", "itemsize", "nbytes", "ndim", "shape", "size", "strides"):
            return getattr(self._values, name)
        if name in ("T", "imag", "real"):
            return compute(operator.attrgetter(name), self)
        method = _indexing(np.ndarray.take) if name == "take" else getattr(np.ndarray, name)
        return lambda *args, **kwargs: _call(name, API["ndarray"][name], method, (self, *args), kwargs)

    def __setattr__(self, name, value):
        if name in ("real", "imag"):
            getattr(self, name)[...] = value
        else:
            object.__setattr__(self, name, value)

    @property
    def device(self):
        return SimpleNamespace(id=self._card)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data, values=self._values)

    def __array__(self, *args, **kwargs):
        raise MisuseError("an implicit conversion to a NumPy array")

    def __reduce__(self):
        raise MisuseError("an array leaves its process without a copy to the host")

    def __array_ufunc__(self, ufunc, method, *inputs, out=(None,), **kwargs):
        space, library = ("cupy", np) if hasattr(np, ufunc.__name__) else ("special", scipy.special)
        ours = function_of(space, library, ufunc.__name__)
        return ours(*inputs, out=out[0], **kwargs) if method == "__call__" else getattr(ours, method)(*inputs, **kwargs)

    def __array_function__(self, function, types, args, kwargs):
        import cupy

        return functools.reduce(getattr, [*function.__module__.split(".")[1:], function.__name__], cupy)(
            *args, **kwargs
        )

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        return (self[at] for at in range(len(self)))

    def __getitem__(self, key):
        _check_key(key := _as_view(key))
        has_arrays = any(isinstance(part, ndarray) for part in key)
        return compute(_indexing(operator.getitem) if has_arrays else operator.getitem, self, key)

    def __setitem__(self, key, value):
        _check_key(key := _as_view(key))
        change([self], _store, self, key, value)

    def get(self, out=None):
        cuda.refuse_in_capture("A copy to the host")
        cuda.counts["downloads"] += 1
        if out is None:
            return self._values.copy()
        assert (out.shape, out.dtype) == (self.shape, self.dtype)
        out[...] = self._values
        return out

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def __bool__(self):
        return bool(self.get())

    def __int__(self):
        return int(self.get())

    def __float__(self):
        return float(self.get())

    def __format__(self, spec):
        return format(self.get(), spec)

    def __repr__(self):
        return repr(self._values)


def array(obj, dtype=None, order="K"):
    if isinstance(obj, ndarray) or (type(obj) in (list, tuple) and obj and isinstance(obj[0], ndarray)):
        return compute(np.array, obj, dtype, order=order)
    cuda.refuse_in_capture("A copy to the card")
    cuda.counts["uploads"] += 1
    return wrap(np.array(obj, dtype, order=order))


def asarray(a, dtype=None):
    return a if isinstance(a, ndarray) and dtype in (None, a.dtype) else array(a, dtype)


def as_strided(x, shape, strides):
    return ndarray(shape, x.dtype, x.data, strides)
