"""The program's own state, such as the generator that draws its feeds, in the checkpoints of an unfinished job."""

from __future__ import annotations

import json
import random
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import numpy as np

from rayflow.graph import dtypes, nest
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.graph import Graph
from rayflow.kernels.resources import State
from rayflow.ops.variables.graph_state import state_of

__all__ = ["register_checkpoint_state"]

# No op's name has a colon, so these share a section with ops.
_PREFIX = "registered:"


class _Access(NamedTuple):
    get: Callable[[], Any]
    set: Callable[[Any], Any]


class _Registry(dict[str, _Access]):
    """One graph's registered state, by its name in checkpoints."""


def register_checkpoint_state(name: str, get_state: Any, set_state: Callable[[Any], Any] | None = None) -> None:
    """Have some of the program's own state saved with an unfinished job of the default graph, and resumed with it.

    Call it before the monitored session is made. A save reads the state at the end of a `run`.

    Args:
        name: What checkpoints know it by.
        get_state: A function that returns the state: None, bools, numbers, strings, bytes and numeric arrays, in
            any nesting of lists, tuples and dicts. Or a random generator, which needs no `set_state`: a
            `np.random.Generator` or `RandomState`, a `random.Random`, or the module `np.random` or `random`.
        set_state: A function that takes such a state back.
    """
    if not isinstance(name, str):
        raise TypeError(f"The name of registered state must be a string, not {name!r}.")
    access = _generator_access(get_state) if set_state is None else _Access(get_state, set_state)
    if access is None or not all(map(callable, access)):
        raise TypeError(f"The state {name!r} needs two functions, get_state and set_state, or else a random generator.")
    graph = get_default_graph()
    if graph.finalized:
        raise RuntimeError(f"The graph is finalized. Register the state {name!r} before making the monitored session.")
    if state_of(graph, _Registry).setdefault(_PREFIX + name, access) is not access:
        raise ValueError(f"State named {name!r} is already registered with this graph. Choose another name.")


def _generator_access(source: Any) -> _Access | None:
    if isinstance(source, np.random.Generator):
        bits = source.bit_generator
        return _Access(lambda: bits.state, lambda state: setattr(bits, "state", state))
    if isinstance(source, np.random.RandomState) or source is np.random:
        return _Access(lambda: source.get_state(legacy=False), source.set_state)
    if isinstance(source, random.Random) or source is random:
        return _Access(source.getstate, source.setstate)
    return None


def snapshot(graph: Graph) -> dict[str, State]:
    """A copy of all that is registered with the graph, by name."""
    return {name: _encoded(name, access.get()) for name, access in state_of(graph, _Registry).items()}


def restore(graph: Graph, states: Mapping[str, State]) -> None:
    """Hand back those of these states that are registered."""
    for name, access in state_of(graph, _Registry).items():
        if name in states:
            access.set(_decoded(states[name]))


def _encoded(name: str, value: Any) -> State:
    """The arrays, and under "json" the rest. There, whatever is not plain JSON is a pair of a kind and a content."""
    state: State = {}

    def encode(item: Any, depth: int) -> Any:
        if depth > nest.MAX_DEPTH:
            raise ValueError(f"The state {name!r} nests over {nest.MAX_DEPTH} deep. Does it contain itself?")
        if isinstance(item, np.ndarray | np.generic) and _is_numeric(item.dtype):
            field = str(len(state))
            state[field] = np.array(item)
            return ["array" if isinstance(item, np.ndarray) else "scalar", field]
        if isinstance(item, bool | int | float | str | None):
            return item
        if isinstance(item, bytes):
            return ["bytes", item.hex()]
        if isinstance(item, Mapping):
            return ["dict", [encode(pair, depth) for pair in item.items()]]
        if isinstance(item, list | tuple):
            return ["list" if isinstance(item, list) else "tuple", [encode(part, depth + 1) for part in item]]
        raise TypeError(
            f"The state {name!r} holds {item!r:.100}, which a checkpoint cannot. Have get_state return None, bools, "
            "numbers, strings, bytes and numeric arrays, in lists, tuples and dicts."
        )

    state["json"] = np.frombuffer(json.dumps(encode(value, 0)).encode(), np.uint8)
    return state


def _is_numeric(dtype: np.dtype[Any]) -> bool:
    return any(dtype == known.as_numpy_dtype for known in dtypes.VALUES if known is not dtypes.string)


def _decoded(state: State) -> Any:
    makers: dict[str, Callable[[Any], Any]] = {
        "array": lambda field: state[field],
        "scalar": lambda field: state[field][()],
        "bytes": bytes.fromhex,
        "dict": lambda pairs: dict(map(decode, pairs)),
        "list": lambda parts: list(map(decode, parts)),
        "tuple": lambda parts: tuple(map(decode, parts)),
    }

    def decode(item: Any) -> Any:
        return makers[item[0]](item[1]) if isinstance(item, list) else item

    return decode(json.loads(state["json"].tobytes()))
