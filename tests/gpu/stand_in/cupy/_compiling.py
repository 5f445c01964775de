"""Each kernel's source is compiled twice: by NVRTC for a card, and by the system's C++ compiler, to be run here."""

import ctypes
import functools
import importlib.util
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from cupy._arrays import MisuseError, change, ndarray

_C_TYPES = {
    "bool": "bool", "float32": "float", "float64": "double", "int32": "int", "int64": "long long",
    "uint8": "unsigned char", "uint64": "unsigned long long",
}  # fmt: skip
_UNARY = "ceil cos exp expm1 fabs floor log log1p rint sin sqrt tanh"
_WHAT_CUDA_HAS = "\n".join(
    [f'extern "C" double {name}(double); extern "C" float {name}f(float);' for name in _UNARY.split()]
    + [
        'extern "C" double pow(double, double); extern "C" float powf(float, float);',
        "template <class T, class F> static T bits(F x) { T y; __builtin_memcpy(&y, &x, sizeof y); return y; }",
        "#define __int_as_float bits<float>",
        "#define __longlong_as_double bits<double>",
        "#define __umul64hi(a, b) (unsigned long long)((unsigned __int128)(a) * (b) >> 64)",
        "#define __global__\n",
    ]
)
_folder = tempfile.TemporaryDirectory()


@functools.cache
def _nvrtc():
    (package,) = importlib.util.find_spec("nvidia.cuda_nvrtc").submodule_search_locations
    for builtins in Path(package).glob("lib/libnvrtc-builtins.so.*"):
        ctypes.CDLL(str(builtins))
    return ctypes.CDLL(str(Path(package, "lib", "libnvrtc.so.12")))


def _check_with_nvrtc(source, options):
    nvrtc, program, log = _nvrtc(), ctypes.c_void_p(), ctypes.create_string_buffer(1 << 20)
    flags = [flag.encode() for flag in (*options, "--gpu-architecture=compute_80", "--std=c++17")]
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.encode(), b"kernel.cu", 0, None, None)
    failed = nvrtc.nvrtcCompileProgram(program, len(flags), (ctypes.c_char_p * len(flags))(*flags))
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(ctypes.byref(program))
    if failed:
        raise MisuseError(f"NVRTC refuses:\n{source}\n{log.value.decode()}")


@functools.cache
def _compiled(source, options):
    _check_with_nvrtc(source, options)
    library = Path(tempfile.mkdtemp(dir=_folder.name), "kernel.so")
    command = [
        "c++",
        "-x",
        "c++",
        "-",
        "-shared",
        "-fPIC",
        "-nostdlib",
        "-w",
        "-ffp-contract=off",
        "-lm",
        "-o",
        library,
    ]
    subprocess.run(command, input=_WHAT_CUDA_HAS + source, text=True, check=True)
    return ctypes.CDLL(str(library)).kernel


class ElementwiseKernel:
    def __init__(self, in_params, out_params, operation, name, no_return, options):
        inputs, outputs = ([each.split() for each in params.split(",") if params] for params in (in_params, out_params))
        self._raw = [words[0] == "raw" for words in inputs + outputs]
        self._dtypes = [np.dtype(words[-2]) for words in inputs + outputs]
        self._inputs, self._options = len(inputs), options
        pointers, references = [], []
        for at, (*_, dtype, parameter) in enumerate(inputs + outputs):
            kind = "const " * (at < len(inputs)) + _C_TYPES[dtype]
            pointers.append(f"{kind} *{parameter}" if self._raw[at] else f"{kind} *_{parameter}, long long _step{at}")
            references += [] if self._raw[at] else [f"{kind} &{parameter} = _{parameter}[i * _step{at}];"]
        # Backwards, since a card's threads have no order.
        self._source = (
            f'extern "C" __global__ void kernel(long long _size, {", ".join(pointers)}) {{\n'
            f"for (long long i = _size - 1; i >= 0; --i) {{\n{' '.join(references)}\n{operation};\n}}\n}}"
        )

    def __call__(self, *args, size=None):
        swept = [x for x, raw in zip(args, self._raw, strict=True) if isinstance(x, ndarray) and not raw]
        if bool(swept) == (size is not None):
            raise MisuseError("a kernel needs either a size or arrays that are not raw")
        shape = np.broadcast_shapes(*[x.shape for x in swept]) if swept else (size,)
        for at, (x, raw, dtype) in enumerate(zip(args, self._raw, self._dtypes, strict=True)):
            if not isinstance(x, ndarray) and (raw or at >= self._inputs):
                raise MisuseError(f"argument {at} must be an array")
            if isinstance(x, ndarray) and (x.dtype != dtype or (at >= self._inputs and not raw and x.shape != shape)):
                raise MisuseError(f"argument {at} is {x.dtype} of shape {x.shape}")
        change(args[self._inputs :], functools.partial(self._launch, shape), *args)

    def _launch(self, shape, *args):
        buffers, passed = [], [ctypes.c_longlong(int(np.prod(shape)))]
        for x, raw, dtype in zip(args, self._raw, self._dtypes, strict=True):
            is_swept = isinstance(x, np.ndarray) and not raw
            buffers.append(np.array(np.broadcast_to(x, shape) if is_swept else x, dtype, order="C"))
            passed += [ctypes.c_void_p(buffers[-1].ctypes.data)] + ([] if raw else [ctypes.c_longlong(is_swept)])
        _compiled(self._source, self._options)(*passed)
        for x, buffer in list(zip(args, buffers, strict=True))[self._inputs :]:
            x[...] = buffer
