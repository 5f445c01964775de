"""A strict stand-in for CuPy, which computes with NumPy.

It has only the names and parameters that `api.json` lists for the real one. It refuses NumPy's arrays, another card's
arrays, whatever CuPy would do in no fixed order, and what CuPy does not allow while it captures a graph.
"""

import types

import numpy as np

from cupy import cuda as cuda
from cupy._arrays import API, array, as_strided, asarray, function_of, ndarray
from cupy._compiling import ElementwiseKernel

__all__ = ["ElementwiseKernel", "array", "asarray", "ndarray"]

lib = types.SimpleNamespace(stride_tricks=types.SimpleNamespace(as_strided=as_strided))


class _Namespace:
    def __init__(self, key):
        self._key = key

    def __getattr__(self, name):
        return function_of(self._key, getattr(np, self._key), name)


fft, linalg = _Namespace("fft"), _Namespace("linalg")


def __getattr__(name):
    if name in API["cupy"] and isinstance(getattr(np, name, None), type):
        return getattr(np, name)
    return function_of("cupy", np, name)
