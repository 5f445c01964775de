"""Run a saved model on many examples, in batches on several actors, and give the results in the examples' order.

    python scripts/predict.py runs/model examples.npy --fetch probabilities --actors 4 --output results.npy
    python scripts/predict.py frozen.pb examples.csv --header --feed keep_prob=1

The model is a frozen graph, or a checkpoint with its .meta file, or a folder of those, of TensorFlow's or of rayflow's.
`python -m rayflow inspect` lists its inputs and outputs. The examples are the rows of a .npy file, or of a CSV file of
numbers. Results are CSV, with a line for each example, unless --output ends in .npy. A lost actor is replaced.
"""

from __future__ import annotations

import argparse
import contextlib
import csv
import itertools
import json
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple, TextIO

import numpy as np

import rayflow as tf
from rayflow.interchange import read_graph


class InputError(Exception):
    """Something that the user can put right."""


# The model


class Copy(NamedTuple):
    """One actor's copy of the model."""

    input: tf.Tensor
    output: tf.Tensor
    feeds: dict[tf.Tensor, Any]
    saver: tf.train.Saver | None


def load_model(path: str) -> tuple[Any, str | None]:
    """A MetaGraphDef, and the checkpoint that has its Variables."""
    checkpoint = tf.train.latest_checkpoint(path) if tf.gfile.IsDirectory(path) else path.removesuffix(".meta")
    if checkpoint is None:
        raise InputError(f"{path} has no checkpoint.")
    if tf.gfile.Exists(f"{checkpoint}.meta"):
        return read_graph(f"{checkpoint}.meta"), checkpoint
    if not tf.gfile.Exists(checkpoint):
        raise InputError(f"There is no graph: neither {checkpoint} nor {checkpoint}.meta exists.")
    graph = read_graph(checkpoint)
    return (graph if isinstance(graph, tf.MetaGraphDef) else tf.MetaGraphDef(graph_def=graph)), None


def tensor_named(name: str, scope: str, path: str) -> tf.Tensor:
    """A tensor of one copy, by its name or its op's."""
    try:
        return tf.get_default_graph().get_tensor_by_name(f"{scope}/{name}" + ":0" * (":" not in name))
    except (KeyError, ValueError):
        raise InputError(f"The model has no tensor {name}. `python -m rayflow inspect {path}` lists its own.") from None


def the_only(candidates: list[str], option: str) -> str:
    """The name that an option stands for when it is left out."""
    if len(candidates) != 1:
        raise InputError(f"Say which tensor is meant with {option}. The model has: {', '.join(candidates[:20])}.")
    return candidates[0]


def placeholders_behind(output: tf.Tensor, fed: dict[tf.Tensor, Any]) -> list[tf.Operation]:
    """The placeholders that `output` needs, besides those that are fed."""
    seen, pending = {}, [output]
    while pending:
        if (tensor := pending.pop()) not in fed and tensor.op not in seen:
            seen[tensor.op] = None
            pending += tensor.op.inputs
    return [op for op in seen if op.type == "Placeholder"]


def add_copy(model: Any, actor: int, options: argparse.Namespace) -> Copy:
    """Import the model once more, for one actor."""
    scope = f"copy{actor}"
    with tf.device(f"/cpu:{actor}"):
        saver = tf.train.import_meta_graph(model, clear_devices=True, import_scope=scope)
    used = {name.lstrip("^").partition(":")[0] for node in model.graph_def.node for name in node.input}
    ends = [node.name for node in model.graph_def.node if node.name not in used and node.op != "NoOp"]
    ends.sort(key=lambda name: name.count("/"))  # A model's own outputs come before those of its gradients.
    output = tensor_named(options.fetch or the_only(ends, "--fetch"), scope, options.model)
    feeds = {tensor_named(name, scope, options.model): value for name, value in options.feed}
    unfed = [op.name.removeprefix(f"{scope}/") for op in placeholders_behind(output, feeds)]
    source = options.input or the_only(unfed, "--input, and give the others with --feed")
    return Copy(tensor_named(source, scope, options.model), output, feeds, saver)


# The examples


def npy_batches(path: str, size: int) -> Iterator[np.ndarray]:
    """The rows of an array, which need not fit in memory."""
    try:
        examples = np.lib.format.open_memmap(path, "r")
    except ValueError as error:
        raise InputError(f"{path} is not a whole .npy file of numbers: {error}.") from None
    if not examples.ndim:
        raise InputError(f"{path} has one number, and no rows.")
    return (examples[start : start + size] for start in range(0, len(examples), size))


def csv_rows(options: argparse.Namespace) -> Iterator[list[float]]:
    """The numbers on each line that is not blank."""
    with open(options.examples, encoding=options.encoding, newline="") as file:
        lines, width = csv.reader(file, delimiter=options.delimiter), None
        try:
            for fields in itertools.islice(filter(lambda row: "".join(row).strip(), lines), options.header, None):
                if len(fields) != (width := width or len(fields)):
                    raise ValueError(f"it has {len(fields)} fields, and the first row has {width}")
                yield [float(field) for field in fields]
        except UnicodeError as error:
            raise InputError(f"Cannot read {options.examples}: {error}. Pass its --encoding.") from None
        except (ValueError, csv.Error) as error:
            advice = "Each field must be a number. Check --header and --delimiter."
            raise InputError(f"Cannot read line {lines.line_num} of {options.examples}: {error}. {advice}") from None


def batches_for(source: tf.Tensor, options: argparse.Namespace) -> Iterator[np.ndarray]:
    """The examples, in the dtype and the shape that the model takes."""
    if options.examples.endswith(".npy"):
        batches = npy_batches(options.examples, options.batch_size)
    else:
        rows = csv_rows(options)
        batches = map(np.array, iter(lambda: list(itertools.islice(rows, options.batch_size)), []))
    wanted, batch = source.shape[1:], None
    for batch in batches:
        if batch.ndim == 2 and wanted.num_elements() == batch.shape[1]:
            batch = batch.reshape(-1, *wanted.as_list())
        if not wanted.is_compatible_with(batch.shape[1:]):
            raise InputError(f"The examples have shape {batch.shape[1:]}, but the model takes shape {wanted}.")
        with np.errstate(invalid="ignore"):
            converted = batch.astype(source.dtype.as_numpy_dtype)
        if not source.dtype.is_floating and not np.array_equal(converted, batch):
            raise InputError(f"The model takes {source.dtype.name}, which cannot hold all of the examples' values.")
        yield converted
    if batch is None:
        raise InputError(f"{options.examples} has no examples.")


def predictions(options: argparse.Namespace) -> Iterator[np.ndarray]:
    """The results for each batch. Each run gives every actor one."""
    model, checkpoint = load_model(options.model)
    copies = [add_copy(model, actor, options) for actor in range(options.actors)]
    batches = batches_for(copies[0].input, options)
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": options.actors}), recover=True) as sess:
        sess.run(tf.tables_initializer())
        for copy in copies:
            if copy.saver and checkpoint:
                copy.saver.restore(sess, checkpoint)
        while work := list(zip(copies, batches, strict=False)):
            feeds = {key: value for copy, batch in work for key, value in [*copy.feeds.items(), (copy.input, batch)]}
            for result, (_, batch) in zip(sess.run([copy.output for copy, _ in work], feeds), work, strict=True):
                if np.shape(result)[:1] != batch.shape[:1]:
                    raise InputError(f"{len(batch)} examples give shape {np.shape(result)}. --fetch a row for each.")
                yield result


# The results


def write_csv(results: Iterator[np.ndarray], file: TextIO) -> None:
    writer = csv.writer(file, lineterminator="\n")
    for batch in results:
        rows = batch.reshape(len(batch), -1)
        writer.writerows([[tf.compat.as_text(item) for item in row] for row in rows] if rows.dtype == object else rows)


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file that takes the place of `path` once it is whole."""
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        yield Path(folder, path.name)
        os.replace(Path(folder, path.name), path)


def write(results: Iterator[np.ndarray], output: Path | None) -> None:
    """Write the results to a file, or print them."""
    if output is None:
        return write_csv(results, sys.stdout)
    with replacing(output) as draft:
        if output.suffix == ".npy":
            np.save(draft, np.concatenate(list(results)), allow_pickle=False)
        else:
            with open(draft, "w", encoding="utf-8") as file:
                write_csv(results, file)


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def assignment(text: str) -> tuple[str, Any]:
    name, _, value = text.partition("=")
    return name, json.loads(value.lower() if value in ("True", "False") else value)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="a graph file, a checkpoint or its folder")
    parser.add_argument("examples", help="a .npy or CSV file")
    parser.add_argument("--input", metavar="TENSOR", help="what takes the examples; by default, the one placeholder")
    parser.add_argument("--fetch", metavar="TENSOR", help="what to compute; by default, the one output")
    parser.add_argument(
        "--feed", type=assignment, action="append", default=[], metavar="TENSOR=JSON", help="a value for every batch"
    )
    parser.add_argument("--output", type=Path, help="a .npy or CSV file; by default, standard output")
    parser.add_argument("--actors", type=positive, default=2, help="default: 2")
    parser.add_argument("--batch-size", type=positive, default=256, help="default: 256")
    parser.add_argument("--header", action="store_true", help="skip the first row of a CSV file")
    parser.add_argument("--delimiter", default=",", help="of a CSV file (default: a comma)")
    parser.add_argument("--encoding", default="utf-8-sig", help="of a CSV file (default: UTF-8)")
    options = parser.parse_args()
    if len(options.delimiter) != 1:
        parser.error("--delimiter must be one character")
    try:
        write(predictions(options), options.output)
    except (InputError, LookupError, OSError, ValueError, tf.OpError) as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
