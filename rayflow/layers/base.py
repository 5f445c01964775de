"""`tf.layers.Layer`: an object that makes its Variables on its first call, and uses them in each."""

from __future__ import annotations

import copy
import inspect
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Self

import numpy as np

from rayflow.graph import dtypes, nest, stacks
from rayflow.graph.defaults import GraphKeys, colocate_with, get_default_graph, graph_of, init_scope, name_scope
from rayflow.graph.graph import Graph
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Operand, Tensor
from rayflow.layers import by_name
from rayflow.ops import array, basic, math
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.callables import documented
from rayflow.ops.variables import (
    PartitionedVariable,
    VariableAggregation,
    VariableScope,
    VariableSynchronization,
    get_variable,
    variable_scope,
)
from rayflow.ops.variables.graph_state import state_of

__all__ = ["InputSpec", "Layer"]

_WORD_START = re.compile(r"(?<=[a-z])(?=[A-Z])|(?<=.)(?=[A-Z][a-z0-9])")


class InputSpec:
    """What a layer demands of an input. `axes` gives the sizes of some axes, and None demands nothing."""

    def __init__(
        self,
        dtype: Any = None,
        shape: Any = None,
        ndim: int | None = None,
        max_ndim: int | None = None,
        min_ndim: int | None = None,
        axes: Mapping[int, Any] | None = None,
    ) -> None:
        self.dtype = None if dtype is None else dtypes.as_dtype(dtype).name
        self.shape = shape
        self.ndim = ndim if shape is None else len(shape)
        self.max_ndim = max_ndim
        self.min_ndim = min_ndim
        self.axes = dict(axes or {})

    def _unmet_by(self, x: Tensor) -> str | None:
        rank = x.shape.ndims
        if rank is None:
            if (self.ndim, self.min_ndim, self.max_ndim) != (None, None, None):
                return "a known rank. Give its placeholder a shape, or call set_shape"
        elif self.ndim not in (None, rank):
            return f"{self.ndim} axes"
        elif self.min_ndim is not None and rank < self.min_ndim:
            return f"{self.min_ndim} axes or more"
        elif self.max_ndim is not None and rank > self.max_ndim:
            return f"{self.max_ndim} axes or fewer"
        if self.dtype not in (None, x.dtype.name):
            return f"dtype {self.dtype}"
        for axis, size in [*self.axes.items(), *enumerate(self.shape or ())]:
            if not x.shape[axis].is_compatible_with(size):
                return f"size {size} along axis {axis}. Inputs of another size need a layer of their own"
        return None


class _NameCounts(Counter[str]):
    """How many layers of each kind a graph has."""


class _Made:
    """What a layer has added to its graph."""

    def __init__(self) -> None:
        self.weights: dict[Any, bool] = {}  # Whether each is to be trained.
        self.losses: list[Tensor] = []
        self.updates: list[Any] = []


class Layer:
    """The base of the layers and cells. A subclass defines `call`, and `build` if it has Variables.

    Its variable scope is fixed by the first call: `name` or the class's name, made unique within the scope then open.
    """

    # Subclasses in TF1 programs often skip __init__, above all those of RNNCell.
    built = False
    trainable = True
    input_spec: Any = None
    activity_regularizer: Any = None
    _dtype: str | None = None
    _name = _base_name = ""
    _reuse: Any = None
    _scope: VariableScope | None = None

    def __init__(self, trainable: bool = True, name: Any = None, dtype: Any = None, **kwargs: Any) -> None:
        scope, self._reuse = kwargs.pop("_scope", None), kwargs.pop("_reuse", None)
        self.activity_regularizer = by_name.regularizer(kwargs.pop("activity_regularizer", None))
        for hint in ("input_shape", "batch_input_shape", "batch_size", "input_dim", "input_size"):
            kwargs.pop(hint, None)  # The first call's inputs say the same.
        if kwargs:
            raise TypeError(f"{type(self).__name__} does not take the arguments {sorted(kwargs)}.")
        self.trainable = trainable
        self._dtype = None if dtype is None else dtypes.as_dtype(dtype).name
        self._name = self._base_name = name.name if isinstance(name, VariableScope) else name
        if not name:
            self._base_name = re.sub("^_", "private_", _WORD_START.sub("_", type(self).__name__).lower())
            counts = state_of(get_default_graph(), _NameCounts)
            counts[self._base_name] += 1
            self._name = f"{self._base_name}_{counts[self._base_name]}"
        if scope:
            self._set_scope(scope)

    def build(self, input_shape: Any) -> None:
        """Make the Variables for inputs of this shape."""
        self.built = True

    def call(self, inputs: Any, /, *args: Any, **kwargs: Any) -> Any:
        """Compute the outputs."""
        return inputs

    def __call__(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """`call`, in the layer's scopes, after `build` if this is the first time."""
        leaves = nest.flatten(inputs)
        with graph_of(leaves).as_default():
            if any(isinstance(leaf, (np.ndarray, float, int)) for leaf in leaves):
                inputs = nest.map_structure(_tensor_if_numeric, inputs)
            self._set_scope(kwargs.pop("scope", None))
            with self._own_scope() as scope:
                if "scope" in inspect.signature(self.call).parameters:
                    kwargs["scope"] = scope
                self._check(inputs)
                if not self.built:
                    self._build_for(inputs)
                outputs = self.call(inputs, *args, **kwargs)
                if outputs is None:
                    raise ValueError(f"The `call` of {type(self).__name__} must return its outputs, not None.")
                if self.activity_regularizer:
                    self._regularize_activity(outputs)
        return outputs

    def apply(self, inputs: Any, *args: Any, **kwargs: Any) -> Any:
        """The same as calling the layer."""
        return self(inputs, *args, **kwargs)

    def _set_scope(self, scope: Any = None) -> None:
        if self._scope is None:
            if scope is None and self._reuse:
                scope = self._base_name  # A unique name would find nothing to reuse.
            with variable_scope(scope, self._base_name) as self._scope:
                pass

    @contextmanager
    def _own_scope(self) -> Iterator[VariableScope]:
        reuse = self.built or self._reuse
        with variable_scope(self._scope, reuse=reuse, auxiliary_name_scope=False) as scope:  # noqa: SIM117
            with name_scope(scope.original_name_scope):
                yield scope

    def _check(self, inputs: Any) -> None:
        if not self.input_spec:
            return
        given, specs = nest.flatten(inputs), nest.flatten(self.input_spec)
        if len(given) != len(specs):
            raise ValueError(f"Layer {self.name} takes {len(specs)} input tensors, but was given {inputs!r}.")
        for x, spec in zip(given, specs, strict=True):
            if spec is not None and (demand := spec._unmet_by(x)):
                raise ValueError(f"Layer {self.name} cannot take {x}. It needs {demand}.")

    def _build_for(self, inputs: Any) -> None:
        leaves = nest.flatten(inputs)
        if self._dtype is None and leaves and isinstance(leaves[0], Operand):
            self._dtype = leaves[0]._as_tensor().dtype.name
        have_shapes = all(hasattr(leaf, "shape") for leaf in leaves)
        self.build(nest.map_structure(lambda x: x.shape, inputs) if have_shapes else None)
        self.built = True

    def _regularize_activity(self, outputs: Any) -> None:
        with name_scope("ActivityRegularizer"):
            for output in nest.flatten(outputs):
                if (loss := self.activity_regularizer(output)) is not None:
                    self.add_loss(loss / math.cast(array.shape(output)[0], loss.dtype))

    @property
    def _made(self) -> _Made:
        return vars(self).setdefault("_made_so_far", _Made())

    def add_weight(
        self,
        name: str,
        shape: Any = (),
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        trainable: bool | None = None,
        constraint: Any = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization = VariableSynchronization.AUTO,
        aggregation: VariableAggregation = VariableAggregation.NONE,
        partitioner: Any = None,
        experimental_autocast: bool = True,
    ) -> Any:
        """`get_variable` in the layer's scope. The Variable joins `weights`, and a new one's penalty `losses`."""
        if trainable is None:
            trainable = synchronization is not VariableSynchronization.ON_READ
        self._set_scope()
        with self._own_scope():
            known = get_default_graph().get_collection_ref(GraphKeys.GLOBAL_VARIABLES)
            count = len(known)
            variable = get_variable(
                name, () if shape is None else shape, dtype or self.dtype or dtypes.float32,
                by_name.initializer(initializer), trainable=bool(trainable and self.trainable),
                partitioner=partitioner, use_resource=use_resource, constraint=constraint,
                synchronization=synchronization, aggregation=aggregation,
            )  # fmt: skip
            if regularizer and len(known) > count:
                for part in variable if isinstance(variable, PartitionedVariable) else [variable]:
                    with init_scope(), colocate_with(part), name_scope(f"{name}/Regularizer"):
                        self.add_loss(by_name.regularizer(regularizer)(part))
        self._made.weights[variable] = bool(trainable)
        return variable

    def add_variable(self, *args: Any, **kwargs: Any) -> Any:
        """The same as `add_weight`."""
        return self.add_weight(*args, **kwargs)

    def add_loss(self, losses: Any, inputs: Any = None) -> None:
        """Add tensors, or what functions return, to `losses` and to `GraphKeys.REGULARIZATION_LOSSES`."""
        for loss in _results(losses):
            self._made.losses.append(tensor := convert_to_tensor(loss))
            tensor.graph.add_to_collection(GraphKeys.REGULARIZATION_LOSSES, tensor)

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        """Add ops, or what functions return, to `updates` and `GraphKeys.UPDATE_OPS`, unless the layer is frozen."""
        if self.trainable:
            for update in _results(updates):
                self._made.updates.append(update)
                update.graph.add_to_collection(GraphKeys.UPDATE_OPS, update)

    def _weights_that_train(self, wanted: bool) -> list[Any]:
        return [variable for variable, trains in self._made.weights.items() if (trains and self.trainable) == wanted]

    @property
    def trainable_weights(self) -> list[Any]:
        """Its Variables that are to be trained. As in TF1, those of the layers that it holds are not among them."""
        return self._weights_that_train(True)

    @property
    def non_trainable_weights(self) -> list[Any]:
        """Its other Variables."""
        return self._weights_that_train(False)

    @property
    def weights(self) -> list[Any]:
        """All its Variables, the trainable ones first."""
        return self.trainable_weights + self.non_trainable_weights

    variables, trainable_variables, non_trainable_variables = weights, trainable_weights, non_trainable_weights

    @property
    def losses(self) -> list[Tensor]:
        """Its penalties."""
        return list(self._made.losses)

    @property
    def updates(self) -> list[Any]:
        """The ops that should run with each training step."""
        return list(self._made.updates) if self.trainable else []

    @property
    def name(self) -> str:
        """The name that it was given, or its class's, numbered."""
        return self._name

    @property
    def dtype(self) -> str | None:
        """The name of its Variables' dtype: by default, that of its first input."""
        return self._dtype

    @property
    def scope_name(self) -> str:
        """The prefix of its Variables' names."""
        if self._scope is None:
            raise ValueError(f"Layer {self.name} has no scope until its first call.")
        return self._scope.name

    def count_params(self) -> int:
        """How many numbers its Variables hold."""
        if not self.built:
            raise ValueError(f"Layer {self.name} has no Variables to count until its first call.")
        return sum(variable.shape.num_elements() for variable in self.weights)

    def get_weights(self) -> list[np.ndarray]:
        """The values of `weights` in the default session."""
        weights = self.weights
        return stacks.session_for(None, graph_of(weights)).run(weights) if weights else []

    def set_weights(self, weights: list[Any]) -> None:
        """Load values into `weights` in the default session."""
        variables = self.weights
        wanted, given = [tuple(v.shape.as_list()) for v in variables], list(map(np.shape, weights))
        if wanted != given:
            raise ValueError(f"The weights of layer {self.name} have the shapes {wanted}, not {given}.")
        for variable, value in zip(variables, weights, strict=True):
            variable.load(value)

    def compute_output_shape(self, input_shape: Any) -> Any:
        """The shape of the outputs, found by calling a copy of the layer in a graph of its own."""
        several = isinstance(input_shape, (list, tuple)) and any(
            isinstance(item, (list, tuple, TensorShape)) for item in input_shape
        )
        with Graph().as_default():
            given = input_shape if several else [input_shape]
            inputs = [basic.placeholder(self.dtype or dtypes.float32, shape) for shape in given]
            return nest.map_structure(lambda y: y.shape, copy.deepcopy(self)(inputs if several else inputs[0]))

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        """A layer with the same settings that has not been called, and so has no scope and no Variables yet."""
        twin = memo[id(self)] = copy.copy(self)
        for key, value in vars(self).items():
            if any(isinstance(leaf, Layer) for leaf in nest.flatten(value)):
                vars(twin)[key] = nest.map_structure(
                    lambda leaf: copy.deepcopy(leaf, memo) if isinstance(leaf, Layer) else leaf, value
                )
        if self.built:
            vars(twin).update(built=False, _scope=None, _made_so_far=_Made())
        return twin


def _tensor_if_numeric(leaf: Any) -> Any:
    return convert_to_tensor(leaf) if isinstance(leaf, (np.ndarray, float, int)) else leaf


def _results(items: Any) -> list[Any]:
    results = [item() if callable(item) else item for item in nest.flatten(items)]
    return [result for result in results if result is not None]


def as_function(kind: type[Layer], name: str, has_variables: bool = True) -> Callable[..., Tensor]:
    """The function that makes a layer and applies it. It takes `inputs`, then the class's arguments, then `reuse`."""
    positional = inspect.Parameter.POSITIONAL_OR_KEYWORD
    parameters = [inspect.Parameter("inputs", positional)]
    parameters += [p for p in inspect.signature(kind).parameters.values() if p.kind is positional]
    parameters += [inspect.Parameter("reuse", positional, default=None)] * has_variables
    signature = inspect.Signature(parameters)

    def function(*args: Any, **kwargs: Any) -> Tensor:
        given = signature.bind(*args, **kwargs).arguments
        inputs = given.pop("inputs")
        if has_variables:
            given.update(_scope=given.get("name"), _reuse=given.pop("reuse", None))
        with graph_of([inputs]).as_default():
            return kind(**given)(convert_to_tensor(inputs))

    function.__module__ = kind.__module__
    function.__signature__ = signature  # type: ignore[attr-defined]
    return documented(function, name, f"Make a `{kind.__name__}` layer and apply it to `inputs`.")
