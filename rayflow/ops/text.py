"""The rarer ops on strings: cleaning, matching, hashing, encoding and printing. They load on first use."""

from __future__ import annotations

import codecs
import pprint
import sys
import zlib
from typing import Any

from rayflow.graph import dtypes, nest
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Effect, Sample, define_op
from rayflow.graph.tensors import Operand, Operation, Tensor
from rayflow.kernels import records
from rayflow.kernels import text as _kernels  # noqa: F401
from rayflow.ops.basic import same_shape
from rayflow.ops.build import convert_to_tensor, make, make_op, renamed_argument

_WORDS = [" a b", "Cé"]
# Stands for a tensor in what is printed. No text of a user's has it.
_HOLE = "\ue000"


def _define(op_type: str, dtype: dtypes.DType, *inputs: Any, **attrs: Any) -> None:
    samples = [Sample(*inputs, **attrs)]
    define_op(op_type, "string " * len(inputs), dtype=dtype, shape=same_shape, samples=samples)


_define("StringStrip", dtypes.string, _WORDS)
_define("StringLower", dtypes.string, _WORDS, encoding="")
_define("StringUpper", dtypes.string, _WORDS, encoding="utf-8")
_define("RegexFullMatch", dtypes.bool, _WORDS, "C.")
_define("RegexReplace", dtypes.string, _WORDS, "(a|é)", r"\1\1", replace_global=True)
_define("StringToHashBucket", dtypes.int64, _WORDS, num_buckets=10)
_define("StringToHashBucketFast", dtypes.int64, _WORDS, num_buckets=10)
_define("EncodeBase64", dtypes.string, _WORDS, pad=False)
_define("DecodeBase64", dtypes.string, ["YQ", "YWI="])
_define("DecodeCompressed", dtypes.string, [zlib.compress(b"text")], compression_type="ZLIB")
define_op(
    "StringFormat",
    "any*",
    dtype=dtypes.string,
    shape=lambda *inputs, **attrs: (),
    samples=[Sample([1, 2], template="a {}", placeholder="{}", summarize=3)],
)
define_op("_SplitBytes", "string", dtype=dtypes.string, shape=lambda x: (None,), samples=[Sample("Cé")])
define_op(
    "_CodePoints",
    "string",
    dtype=dtypes.int32,
    shape=lambda x, **attrs: (None,),
    samples=[Sample("Cé", encoding="utf-8", errors="replace", replacement=63, replace_controls=False)],
)
define_op("PrintV2", "string", effect=Effect.STATEFUL)
define_op("Timestamp", dtype=dtypes.float64, shape=lambda: (), effect=Effect.STATEFUL)


def string_strip(input: Any, name: str | None = None) -> Tensor:
    """Each string without the white space at its ends."""
    return make("StringStrip", input, name=name)


def _checked_encoding(encoding: str) -> str:
    if encoding not in ("", "utf-8"):
        raise ValueError(f"encoding must be '' for ASCII or 'utf-8', not {encoding!r}.")
    return encoding


def lower(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in lower case."""
    return make("StringLower", input, encoding=_checked_encoding(encoding), name=name)


def upper(input: Any, encoding: str = "", name: str | None = None) -> Tensor:
    """Each string in upper case."""
    return make("StringUpper", input, encoding=_checked_encoding(encoding), name=name)


def regex_full_match(input: Any, pattern: Any, name: str | None = None) -> Tensor:
    """Whether all of each string matches a regular expression."""
    return make("RegexFullMatch", input, pattern, name=name)


def regex_replace(input: Any, pattern: Any, rewrite: Any, replace_global: bool = True, name: Any = None) -> Tensor:
    r"""Each string with every match, or the first, rewritten. `\1` in `rewrite` is a group."""
    return make("RegexReplace", input, pattern, rewrite, replace_global=bool(replace_global), name=name)


def _bucket(op_type: str, strings: Any, num_buckets: int, name: str | None) -> Tensor:
    if num_buckets < 1:
        raise ValueError(f"num_buckets must be at least 1, not {num_buckets}.")
    return make(op_type, strings, num_buckets=int(num_buckets), name=name)


def string_to_hash_bucket_fast(input: Any, num_buckets: int, name: str | None = None) -> Tensor:
    """A bucket for each string: the same one as in TensorFlow."""
    return _bucket("StringToHashBucketFast", input, num_buckets, name)


def string_to_hash_bucket(
    string_tensor: Any = None, num_buckets: Any = None, name: str | None = None, input: Any = None
) -> Tensor:
    """`string_to_hash_bucket_fast`, by TF1's older hash."""
    strings = renamed_argument("input", input, "string_tensor", string_tensor)
    return _bucket("StringToHashBucket", strings, num_buckets, name)


def encode_base64(input: Any, pad: bool = False, name: str | None = None) -> Tensor:
    """Each string in the base 64 of URLs."""
    return make("EncodeBase64", input, pad=bool(pad), name=name)


def decode_base64(input: Any, name: str | None = None) -> Tensor:
    """The inverse of `encode_base64`."""
    return make("DecodeBase64", input, name=name)


def decode_compressed(bytes: Any, compression_type: str = "", name: str | None = None) -> Tensor:
    """Each string, decompressed from "GZIP" or "ZLIB"."""
    return make("DecodeCompressed", bytes, compression_type=records.check_compression(compression_type), name=name)


def _one_string(function: str, input: Any) -> Tensor:
    input = convert_to_tensor(input, dtypes.string)
    if input.shape.ndims:
        raise NotImplementedError(
            f"{function} of several strings gives a ragged tensor, which rayflow lacks. Pass one."
        )
    return input


def bytes_split(input: Any, name: str | None = None) -> Tensor:
    """The bytes of one string, each as a string."""
    return make("_SplitBytes", _one_string("bytes_split", input), name=name)


def unicode_decode(
    input: Any,
    input_encoding: str,
    errors: str = "replace",
    replacement_char: int = 0xFFFD,
    replace_control_characters: bool = False,
    name: str | None = None,
) -> Tensor:
    """The code points of one string. `errors` is "replace", "ignore" or "strict"."""
    if errors not in ("replace", "ignore", "strict"):
        raise ValueError(f"errors must be 'replace', 'ignore' or 'strict', not {errors!r}.")
    attrs: dict[str, Any] = {"encoding": codecs.lookup(input_encoding).name, "errors": errors}
    attrs |= {"replacement": int(replacement_char), "replace_controls": bool(replace_control_characters)}
    return make("_CodePoints", _one_string("unicode_decode", input), name=name, **attrs)


def format(template: str, inputs: Any, placeholder: str = "{}", summarize: int = 3, name: str | None = None) -> Tensor:
    """The template with a tensor at each placeholder, shown with `summarize` elements at either end of each axis."""
    tensors = [inputs] if isinstance(inputs, Operand) else list(inputs)
    if template.count(placeholder) != len(tensors):
        raise ValueError(f"The template has {template.count(placeholder)} placeholders, for {len(tensors)} tensors.")
    return make("StringFormat", *tensors, template=template, placeholder=placeholder, summarize=summarize, name=name)


class _Hole:
    def __repr__(self) -> str:
        return _HOLE


def print(
    *inputs: Any,
    output_stream: Any = None,
    summarize: int = 3,
    sep: str = " ",
    end: str = "\n",
    name: str | None = None,
) -> Operation:
    """An op that prints tensors and other values: to standard error, `sys.stdout` or "file://" and a path."""
    is_file = isinstance(output_stream, str) and output_stream.startswith("file://")
    stream = output_stream if is_file else "stdout" if output_stream is sys.stdout else "stderr"
    tensors = [leaf for leaf in nest.flatten(inputs) if isinstance(leaf, Operand)]
    holed = nest.map_structure(lambda leaf: _Hole() if isinstance(leaf, Operand) else leaf, inputs)
    template = sep.join(item if isinstance(item, str) else pprint.pformat(item) for item in holed)
    with name_scope(name, "PrintV2", tensors) as scope:
        return make_op(
            "PrintV2", format(template, tensors, _HOLE, summarize), output_stream=stream, end=end, name=scope
        )


def timestamp(name: str | None = None) -> Tensor:
    """The time at which it runs, in seconds since 1970."""
    return make("Timestamp", name=name)
