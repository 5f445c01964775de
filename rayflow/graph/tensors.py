"""Ops, and the tensors between them."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, ClassVar, NoReturn

from rayflow.graph import hooks, shapes, stacks
from rayflow.graph.devices import DeviceSpec, canonical_name
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Effect, OpDef
from rayflow.graph.shapes import Sizes, TensorShape

if TYPE_CHECKING:
    from rayflow.graph.graph import Graph
    from rayflow.graph.regions import Region


def _operator(name: str) -> Callable[..., Tensor]:
    return lambda *operands: hooks.operators[name](*operands)


def _both_ways(name: str) -> tuple[Callable[..., Tensor], Callable[..., Tensor]]:
    return _operator(name), lambda self, other: hooks.operators[name](other, self)


class Operand:
    """Whatever stands for one tensor in an expression: a Tensor or a Variable."""

    __slots__ = ()
    # Makes `array + tensor` call `__radd__` once, and not once for each element.
    __array_ufunc__: ClassVar[None] = None

    def _as_tensor(self) -> Tensor:
        raise NotImplementedError

    __add__, __radd__ = _both_ways("add")
    __sub__, __rsub__ = _both_ways("sub")
    __mul__, __rmul__ = _both_ways("mul")
    __div__, __rdiv__ = _both_ways("div")
    __truediv__, __rtruediv__ = _both_ways("truediv")
    __floordiv__, __rfloordiv__ = _both_ways("floordiv")
    __mod__, __rmod__ = _both_ways("mod")
    __pow__, __rpow__ = _both_ways("pow")
    __matmul__, __rmatmul__ = _both_ways("matmul")
    __and__, __rand__ = _both_ways("and")
    __or__, __ror__ = _both_ways("or")
    __xor__, __rxor__ = _both_ways("xor")
    __lt__ = _operator("lt")
    __le__ = _operator("le")
    __gt__ = _operator("gt")
    __ge__ = _operator("ge")
    __neg__ = _operator("neg")
    __abs__ = _operator("abs")
    __invert__ = _operator("invert")
    __getitem__ = _operator("getitem")

    def __iter__(self) -> Iterator[Tensor]:
        raise TypeError("A tensor cannot be iterated while the graph is built. Use tf.unstack or tf.map_fn.")


class Tensor(Operand):
    """One output of an op: a value that exists only while a session runs the graph."""

    def __init__(self, op: Operation, value_index: int, dtype: DType, sizes: Sizes) -> None:
        self.op = op
        self.value_index = value_index
        self.dtype = dtype
        self._sizes = sizes
        self._consumers: list[Operation] = []

    def _as_tensor(self) -> Tensor:
        return self

    @property
    def name(self) -> str:
        """The op's name, a colon and the output's index."""
        return f"{self.op.name}:{self.value_index}"

    @property
    def graph(self) -> Graph:
        """The graph that holds it."""
        return self.op.graph

    @property
    def device(self) -> str:
        """The device that its op asks for."""
        return self.op.device

    @property
    def shape(self) -> TensorShape:
        """What is known of its shape."""
        return TensorShape(self._sizes)

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self.shape

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of its shape."""
        self._sizes = shapes.merge(self._sizes, shapes.as_sizes(shape))

    def consumers(self) -> list[Operation]:
        """The ops that take it as an input."""
        return list(self._consumers)

    def eval(self, feed_dict: Any = None, session: Any = None) -> Any:
        """Its value, from `session` or the default session."""
        return stacks.session_for(session, self.graph).run(self, feed_dict)

    def __bool__(self) -> NoReturn:
        raise TypeError(
            f"{self.name} has no value until a session runs it, so it cannot be a Python bool. "
            "Use `is not None` to test for a tensor, and tf.cond to branch on one."
        )

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        shape = "" if self._sizes is None else f", shape={self.shape}"
        device = f", device={self.device}" if self.device else ""
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name}{device})'


class Operation:
    """A node of the graph. Functions such as `tf.matmul` make them."""

    def __init__(self, graph: Graph, op_def: OpDef, name: str, inputs: Sequence[Tensor], attrs: dict[str, Any]) -> None:
        self.graph = graph
        self.type = op_def.type
        self.name = name
        self.inputs = tuple(inputs)
        self.outputs: list[Tensor] = []
        self.control_inputs: list[Operation] = []
        self.device = ""
        self._def = op_def
        self._attrs = attrs
        self._id = -1  # Its place in the graph. An op comes after its inputs.
        self._region: Region | None = None
        self._regions: Sequence[Region] = ()
        self._colocated_with: Sequence[Operation] = ()
        self._gradient_override: str | Callable[..., Any] | None = None
        self._read_for: Operation | None = None  # On a read that the graph added, the op that uses the Variable.
        self._origin = ("<unknown>", 0)

    def values(self) -> tuple[Tensor, ...]:
        """Its outputs."""
        return tuple(self.outputs)

    @property
    def node_def(self) -> Any:
        """A copy of it as a NodeDef message."""
        return hooks.interchange("exporting").node_def_of(self)

    @property
    def op_def(self) -> Any:
        """What describes its type, whose `name` is that type."""
        return SimpleNamespace(name=self.type, is_stateful=self._def.effect is not Effect.PURE)

    @property
    def traceback(self) -> list[tuple[str, int, str, str]]:
        """The file, line, function and text of the user's code that made it. Only the first two are kept."""
        return [(*self._origin, "", "")]

    def get_attr(self, name: str) -> Any:
        """An attribute in the form that TF1 gives: text as bytes, and sequences as lists."""
        if name == "T" and "T" not in self._attrs and (self.inputs or self.outputs):
            slots = self._def.slots_for(len(self.inputs))
            return (self.inputs[slots.index("T")] if "T" in slots else (*self.inputs, *self.outputs)[0]).dtype
        if name not in self._attrs:
            raise ValueError(f"Operation {self.name!r} has no attribute {name!r}. It has: {sorted(self._attrs)}.")
        value = self._attrs[name]
        return value.encode() if isinstance(value, str) else list(value) if isinstance(value, tuple) else value

    def colocation_groups(self) -> list[bytes]:
        """The ops that it must share a device with."""
        ops = {self}
        while any(op._colocated_with for op in ops):
            ops = {other for op in ops for other in op._colocated_with or [op]}
        return sorted(f"loc:@{op.name}".encode() for op in ops)

    def run(self, feed_dict: Any = None, session: Any = None) -> None:
        """Run it in `session` or the default session."""
        stacks.session_for(session, self.graph).run(self, feed_dict)

    def _set_device(self, device: str | DeviceSpec | None) -> None:
        self.device = canonical_name(device)

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"


def sizes_of(tensor: Tensor) -> Sizes:
    """A tensor's static shape as a tuple."""
    return tensor._sizes


def attrs_of(op: Operation) -> dict[str, Any]:
    """An op's attributes as they were given."""
    return op._attrs


def is_variable(tensor: Tensor) -> bool:
    """Whether the tensor is a Variable itself, which each op that uses it reads for itself."""
    return tensor.op.type == "VariableV2"


def describe(op: Operation) -> str:
    """An op as error messages name it, with the line of the user's code that made it."""
    file, line = op._origin
    return f'op {op.name!r} ({op.type}), made at File "{file}", line {line}'
