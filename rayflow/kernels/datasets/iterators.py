"""The iterator: a pipeline's position, as a resource."""

from __future__ import annotations

import json
import threading
from collections.abc import Generator, Iterator, Sequence
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from rayflow.errors import CancelledError, FailedPreconditionError, NotFoundError, OutOfRangeError
from rayflow.kernels.datasets.blocks import Tree, element_at
from rayflow.kernels.datasets.prefetching import Prefetch
from rayflow.kernels.datasets.remembering import Last
from rayflow.kernels.datasets.stages import Context, Dataset, Pipeline, mixed
from rayflow.kernels.registry import Array, DeviceContext, RegionFunction, StepContext, Wait, kernel
from rayflow.kernels.resources import Resource, State


class _Binding(NamedTuple):
    """A dataset, and what it takes to make it again: the op that did, and the values that came from outside."""

    dataset: Dataset
    initializer: str
    inputs: Sequence[Array]


@kernel("IteratorV2", "OneShotIterator")
class IteratorState(Resource):
    """A running pipeline. Its stages work on a thread, so that a step that waits for them can be cancelled."""

    def __init__(self, *, name: str, device: DeviceContext, container: str, output_types: Any) -> None:
        self.name, self.container, self.output_types = name, container, output_types
        self._device = device
        # Held to replace the pipeline or to save it. Taking an element does not need it.
        self._lock = threading.RLock()
        self.binding: _Binding | None = None
        self._initializations = 0
        self._output: Prefetch | None = None
        self._superseded = threading.Event()

    def initialize(self, binding: _Binding) -> None:
        """Start at the beginning of a dataset."""
        with self._lock:
            self._initializations += self.binding is not None
            self.binding = binding
            self._start(binding.dataset)

    def initialize_once(self, make_dataset: RegionFunction, initializer: str) -> None:
        """Make the dataset of a one-shot iterator, unless that has been done."""
        with self._lock:
            if self.binding is None:
                self.initialize(_Binding(make_dataset()[0], initializer, ()))

    def _start(self, dataset: Dataset, saved: Tree | None = None) -> None:
        superseded, count = threading.Event(), self._initializations
        pass_id = mixed(0, -count) if count else 0
        context = Context(self._device, self.name, initializations=count, pass_id=pass_id, superseded=superseded)
        output = Prefetch(lambda inner: Pipeline(dataset, inner), context, capacity=0)
        if saved is not None:
            output.load(saved)
            self._superseded.set()
        self._replace(output)
        self._superseded = superseded

    def _replace(self, output: Prefetch | None) -> None:
        previous, self._output = self._output, output
        if previous is not None:
            previous.close()

    def poll(self) -> list[Array] | Future[Any]:
        """The next element, or a future after which to ask again."""
        while (output := self._output) is not None:
            try:
                result = output.poll(1, self._new_wait)
            except CancelledError:
                if output is self._output:
                    raise
                continue
            if result is None:
                raise OutOfRangeError(None, None, "End of sequence")
            return result if isinstance(result, Future) else element_at(result, 0)
        raise FailedPreconditionError(
            None, None, f"The iterator {self.name} has not been initialized. Run its initializer before get_next()."
        )

    def _new_wait(self) -> Wait:
        return Wait(lambda: f"the next element of the iterator {self.name}, which its pipeline is still making")

    def snapshot(self) -> State:
        with self._lock:
            if self.binding is None or self._output is None:
                return {}
            tree = {
                "initializer": np.array(self.binding.initializer.encode(), object),
                "initializations": np.array(self._initializations, np.int64),
                "inputs": {str(at): np.asarray(value) for at, value in enumerate(self.binding.inputs)},
                "position": self._output.save(),
            }
        return dict(_flattened(tree))

    def restore(self, state: State) -> None:
        """The session first runs the snapshot's initializer, which binds the dataset."""
        with self._lock:
            if not state:
                self.binding, self._initializations = None, 0
                self._replace(None)
                return
            try:
                if self.binding is None or saved_initializer(state) != self.binding.initializer:
                    raise KeyError("initializer")
                self._initializations = int(state["initializations"])
                self._start(self.binding.dataset, _nested(state)["position"])
            except KeyError:
                raise FailedPreconditionError(
                    None,
                    None,
                    f"The saved position of the iterator {self.name} belongs to another input pipeline. "
                    "Build the pipeline as it was, or initialize the iterator to start afresh.",
                ) from None

    def close(self) -> None:
        self._replace(None)


def saved_initializer(state: State) -> str:
    """The name of the op that gave a saved iterator its dataset."""
    return state["initializer"].item().decode()


def saved_inputs(state: State) -> list[np.ndarray]:
    """The values that the initializer of a saved iterator took from outside."""
    inputs = _nested(state).get("inputs", {})
    return [inputs[str(at)] for at in range(len(inputs))]


def _flattened(tree: Tree, prefix: str = "") -> Iterator[tuple[str, np.ndarray]]:
    for key, value in tree.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{key}:")
        else:
            yield prefix + key, value


def _nested(state: State) -> Tree:
    tree: Tree = {}
    for path, value in state.items():
        *outer, last = path.split(":")  # The one character that no op's name has.
        branch = tree
        for key in outer:
            branch = branch.setdefault(key, {})
        branch[last] = value
    return tree


@kernel("_KeepForDataset")
def keep_for_dataset(value: Array) -> Array:
    kept = np.array(value)  # The caller may reuse the buffer that it fed.
    kept.flags.writeable = False
    return kept


@kernel("MakeIterator")
def make_iterator(
    dataset: Dataset, iterator: IteratorState, restoring: Array, *inputs: Array, initializer: str
) -> None:
    binding = _Binding(dataset, initializer, inputs)
    if restoring:  # The snapshot that follows says where to start.
        iterator.binding = binding
    else:
        iterator.initialize(binding)


@kernel("_MakeIteratorOnce")
def make_iterator_once(iterator: IteratorState, *, functions: Sequence[RegionFunction], initializer: str) -> Any:
    iterator.initialize_once(functions[0], initializer)
    return iterator


@kernel("IteratorGetNext", many=True)
def get_next(iterator: IteratorState) -> Generator[Future[Any], Any, list[Array]]:
    while isinstance(result := iterator.poll(), Future):
        yield result
    return result


@kernel("_LastOfDataset", many=True)
def last_of_dataset(dataset: Dataset, pass_id: Array, *, step: StepContext) -> Generator[Future[Any], Any, list[Array]]:
    context = Context(step.device, "reduce", initializations=int(pass_id), pass_id=int(pass_id))
    output = Prefetch(lambda inner: Last(Pipeline(dataset, inner)), context, capacity=0)
    try:
        while isinstance(result := output.poll(1, lambda: Wait(lambda: "the end of a dataset")), Future):
            yield result
    finally:
        output.close()
    assert result is not None
    return element_at(result, 0)


@kernel("IteratorToStringHandle")
def to_string_handle(iterator: IteratorState, *, step: StepContext) -> Array:
    return np.array(json.dumps([step.device.name, iterator.container, iterator.name]).encode(), object)


@kernel("IteratorFromStringHandleV2")
def from_string_handle(handle: Array, *, step: StepContext, output_types: Any) -> IteratorState:
    try:
        device, container, name = map(str, json.loads(handle.item()))
    except (ValueError, TypeError):
        raise ValueError(
            f"{handle.tolist()!r:.100} is not an iterator's handle. Feed what sess.run(iterator.string_handle()) gave."
        ) from None
    if device != step.device.name:
        raise ValueError(
            f"The iterator {name} is on {device}, but its handle was fed to {step.device.name}. "
            "Call from_string_handle under the same tf.device as the iterators that it stands for."
        )
    iterator = step.device.find_resource(container, name)
    if not isinstance(iterator, IteratorState):
        raise NotFoundError(None, None, f"This session has no iterator {name}. Run its string_handle() in this one.")
    if iterator.output_types != output_types:
        given, wanted = ([np.dtype(kind).name for kind in kinds] for kinds in (iterator.output_types, output_types))
        raise ValueError(f"The iterator {name} gives {given}, but from_string_handle was told to expect {wanted}.")
    return iterator
