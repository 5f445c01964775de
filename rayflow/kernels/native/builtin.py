"""Compiled code as a built-in function of Python, which costs a tenth as much to call as one from ctypes."""

from __future__ import annotations

import ctypes
from collections.abc import Callable
from typing import Any

import llvmlite.binding as llvm

from rayflow.kernels.native.assembly import Assembly
from rayflow.kernels.native.machine import address_of

# The words of `PyArrayObject`, from NumPy's C interface, that follow the header of every Python object.
DATA, RANK, SIZES, STRIDES, _BASE, DTYPE = range(6)
_ONE_ARGUMENT = 8  # METH_O

for _name in ("Py_IncRef", "PyEval_SaveThread", "PyEval_RestoreThread"):
    llvm.add_symbol(_name, ctypes.cast(ctypes.pythonapi[_name], ctypes.c_void_p).value)
_new_function = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.c_void_p, ctypes.py_object, ctypes.c_void_p)(
    ("PyCFunction_NewEx", ctypes.pythonapi)
)


class _MethodDef(ctypes.Structure):
    _fields_ = (("name", ctypes.c_char_p), ("code", ctypes.c_void_p), ("flags", ctypes.c_int), ("doc", ctypes.c_char_p))


def fields_of(code: Assembly, thing: str) -> str:
    """Where a Python object goes on after its header. There an array has `DATA`, and a NumPy scalar its value."""
    return code.moved(thing, object.__basicsize__)


def items_of(code: Assembly, a_tuple: str) -> str:
    """The address of a tuple's items."""
    return code.moved(a_tuple, tuple.__basicsize__)


class Builtin(Assembly):
    """The code of a function that takes a tuple, `%arguments`. `%bound` is a tuple that starts with `table`."""

    def __init__(self) -> None:
        super().__init__("ptr %bound, ptr %arguments", "ptr")
        self.table = self.word(fields_of(self, self.word(items_of(self, "%bound"), 0, "ptr")), DATA, "ptr")

    def give(self, at: str | int) -> None:
        """Return an item of `%bound`."""
        item = self.word(items_of(self, "%bound"), at, "ptr")
        self.call("void", "Py_IncRef", ("ptr", item))
        self.leave(f"ret ptr {item}")

    def compiled(self) -> Callable[..., Callable[[tuple[Any, ...]], Any]]:
        """What makes such functions, given the items of `%bound`."""
        method = _MethodDef(b"compiled", address_of(self.text("null")), _ONE_ARGUMENT, None)
        # Python reads it even as it frees a function, so it must outlast them all.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(method))
        return lambda *bound: _new_function(ctypes.addressof(method), bound, None)
