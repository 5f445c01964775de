"""Write rayflow/interchange/signature_table.py from the op registry of a real TensorFlow, which must be installed."""

import json
import re
from pathlib import Path

import tensorflow as tf
from tensorflow.core.framework import op_def_pb2
from tensorflow.python.client import pywrap_tf_session
from tensorflow.python.framework import test_ops

TABLE = Path(__file__).parents[2] / "rayflow" / "interchange" / "signature_table.py"
LEFT_OUT = re.compile(
    "^_|TPU|Xla|Boosted|Experimental|Collective|Nccl|Infeed|Outfeed|Uniform(De|Re)?[qQ]uant|^Quantized|Mkl|Sdca|"
    "SparseMatrix|CSR|DataService|Snapshot.|Anonymous|^Debug|Risc|Stateless.*V[23]|^Batch(Chol|Matrix|Self|Svd|I?FFT)|"
    "Accumulator|Barrier|Map(Stage|Peek|Unstage|Size|Incomplete|Clear)|TensorMap|SparseCore|MultiDevice|Ragged|^Tf|Ifrt|"
    "^Namespace"
)
FOR_TESTS = {name for name, value in vars(test_ops).items() if callable(value)} - {"Any", "List", "TypeVar"}
HEADER = '''"""The signatures of TensorFlow's ops: see signatures.py. tests/interchange/record_signatures.py made it."""

# ruff: noqa: E501
TABLE = r"""
'''


def type_name(number):
    return tf.as_dtype(number).name


def argument(arg):
    kind = arg.type_attr or arg.type_list_attr or type_name(arg.type)
    return f"{arg.number_attr}*{kind}" if arg.number_attr else kind


def plain(kind, value):
    if kind == "shape":
        return None if value.unknown_rank else [dim.size for dim in value.dim]
    return {
        "string": lambda: value.decode(),
        "type": lambda: type_name(value),
        "float": lambda: float(f"{value:.7g}"),
    }.get(kind, lambda: value)()


def attribute(attr):
    kind = attr.type.removeprefix("list(").removesuffix(")")
    field = {"string": "s", "int": "i", "float": "f", "bool": "b"}.get(kind, kind)
    label = f"{attr.name}:{kind}" if kind == attr.type else f"{attr.name}:[{kind}]"
    if (
        not attr.HasField("default_value")
        or kind in ("func", "tensor")
        or (kind == attr.type == "type" and not attr.default_value.type)
    ):
        return label
    if kind == attr.type:
        default = plain(kind, getattr(attr.default_value, field))
    else:
        default = [plain(kind, item) for item in getattr(attr.default_value.list, field)]
    return label + "=" + json.dumps(default, separators=(",", ":")).replace(" ", r"\u0020")


def line(op):
    outputs = [f"{arg.name}:{argument(arg)}" for arg in op.output_arg]
    return " ".join([op.name, *map(argument, op.input_arg), "|", *outputs, "|", *map(attribute, op.attr)])


if __name__ == "__main__":
    ops = op_def_pb2.OpList.FromString(pywrap_tf_session.TF_GetBuffer(pywrap_tf_session.TF_GetAllOpList())).op
    lines = sorted(line(op) for op in ops if not LEFT_OUT.search(op.name) and op.name not in FOR_TESTS)
    TABLE.write_text(HEADER + "\n".join(lines) + '\n"""\n')
