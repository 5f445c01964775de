"""The `with` blocks that say how a graph's next ops are made. Each thread has its own."""

from __future__ import annotations

import re
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from rayflow.graph.devices import DeviceSpec, canonical_name, merged_name
from rayflow.graph.regions import Kind, Region, enclosing
from rayflow.graph.tensors import Operation, Tensor

_TOP_NAME = re.compile(r"[A-Za-z0-9.][A-Za-z0-9_.\\/>-]*")
_INNER_NAME = re.compile(r"[A-Za-z0-9_.\\/>-]*")


class Scopes(threading.local):
    """The blocks that one thread is in."""

    def __init__(self) -> None:
        self.name = ""
        self.devices: tuple[str | Callable[[Operation], Any], ...] = ()
        self.colocated_with: tuple[Operation, ...] = ()
        self.control_inputs: tuple[Operation, ...] = ()
        self.container = ""
        self.gradient_overrides: Mapping[str, str] = {}
        self.region: Region | None = None
        self.variable_creators: tuple[Callable[..., Any], ...] = ()

    @contextmanager
    def changed(self, result: Any = None, **fields: Any) -> Iterator[Any]:
        """Set some fields for a `with` block, which is given `result`."""
        mine = vars(self)
        before = {key: mine[key] for key in fields}
        mine.update(fields)
        try:
            yield result
        finally:
            mine.update(before)

    def choose_device(self, op: Operation) -> None:
        """Give `op` the device that the blocks ask for."""
        for request in reversed(self.devices):
            op._set_device(merged_name(request, op.device) if isinstance(request, str) else request(op))
        op._colocated_with = self.colocated_with
        for other in self.colocated_with:
            op.device = other.device or op.device


class ScopedGraph:
    """The part of `Graph` that deals in names and `with` blocks."""

    def __init__(self) -> None:
        self._lock = threading.RLock()
        self._scopes = Scopes()
        self._name_counts: dict[str, int] = {}

    def as_graph_element(self, obj: Any, allow_tensor: bool = True, allow_operation: bool = True) -> Any:
        """The Tensor or Operation that `obj` stands for."""
        raise NotImplementedError

    def unique_name(self, name: str, mark_as_used: bool = True) -> str:
        """`name` under the current scope, with a number added if it is taken. Case does not count."""
        if self._scopes.name:
            name = f"{self._scopes.name}/{name}"
        key = name.lower()
        with self._lock:
            count = self._name_counts.get(key, 0)
            if count:
                while f"{key}_{count}" in self._name_counts:
                    count += 1
                name = f"{name}_{count}"
            if mark_as_used:
                self._name_counts[key] = count + 1
                self._name_counts.setdefault(name.lower(), 1)
        return name

    def _full_name(self, name: str) -> str:
        """The name for a new op or scope. One that ends in a slash is taken as it is."""
        if not isinstance(name, str):
            raise TypeError(f"A name must be a string, not {name!r}. Check the order of the arguments.")
        if not (_INNER_NAME if self._scopes.name else _TOP_NAME).fullmatch(name):
            raise ValueError(
                f"{name!r} is not a valid name. Use letters, digits and _ . - /, and start with a letter or digit."
            )
        return name[:-1] if name.endswith("/") else self.unique_name(name)

    @contextmanager
    def name_scope(self, name: str | None) -> Iterator[str]:
        """Prefix the names of new ops. None returns to the top; a name that ends in a slash is entered again."""
        scope = self._full_name(name) if name else ""
        with self._scopes.changed(name=scope):
            yield scope and scope + "/"

    def get_name_scope(self) -> str:
        """The prefix of new ops' names."""
        return self._scopes.name

    @contextmanager
    def device(self, device_name_or_function: Any) -> Iterator[None]:
        """Ask for a device for new ops, by a partial name or a function of the op. None drops outer requests."""
        request = device_name_or_function
        if isinstance(request, (str, DeviceSpec)):
            request = canonical_name(request)
        elif request is not None and not callable(request):
            raise TypeError(f"A device is a name such as '/cpu:0', a DeviceSpec or a function, not {request!r}.")
        with self._scopes.changed(devices=() if request is None else (*self._scopes.devices, request)):
            yield

    @contextmanager
    def colocate_with(self, op: Any, ignore_existing: bool = False) -> Iterator[None]:
        """Put new ops on the device that `op` gets."""
        if op is None and not ignore_existing:
            raise ValueError("colocate_with(None) needs ignore_existing=True.")
        others = () if ignore_existing else self._scopes.colocated_with
        if op is not None:
            others = (*others, self._as_operation(op))
        with self._scopes.changed(colocated_with=others, devices=()):
            yield

    @contextmanager
    def control_dependencies(self, control_inputs: Iterable[Any] | None) -> Iterator[None]:
        """Make new ops wait for these. None drops the outer dependencies, and leaves the conds and loops around."""
        ops: tuple[Operation, ...] = ()
        region = self._scopes.region
        if control_inputs is None:
            region = next((outer for outer in enclosing(region) if outer.kind is Kind.FUNCTION), None)
        else:
            ops = tuple(dict.fromkeys([*self._scopes.control_inputs, *map(self._as_operation, control_inputs)]))
        with self._scopes.changed(control_inputs=ops, region=region):
            yield

    def container(self, container_name: str) -> AbstractContextManager[str]:
        """Put new Variables, queues and readers in a container, within which state is shared by name."""
        return self._scopes.changed(container_name, container=container_name)

    @contextmanager
    def gradient_override_map(self, op_type_map: Mapping[str, str]) -> Iterator[None]:
        """Differentiate new ops of some types with the functions registered under other names."""
        if not isinstance(op_type_map, Mapping):
            raise TypeError("op_type_map must be a dict from op types to the names of registered gradients.")
        with self._scopes.changed(gradient_overrides={**self._scopes.gradient_overrides, **op_type_map}):
            yield

    def _as_operation(self, item: Any) -> Operation:
        element = self.as_graph_element(getattr(item, "op", item))
        return element.op if isinstance(element, Tensor) else element
