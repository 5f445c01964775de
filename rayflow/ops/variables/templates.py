"""Functions that make their Variables on the first call, and share them on later ones."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from rayflow.graph.defaults import GraphKeys
from rayflow.ops.variables.listings import trainable_variables
from rayflow.ops.variables.scopes import VariableScope, variable_scope
from rayflow.ops.variables.variable import Variable

__all__ = ["make_template"]


class Template:
    """What `make_template` returns."""

    def __init__(
        self, name: str, func: Callable[..., Any], create_scope_now: bool, unique_name: str | None, custom_getter: Any
    ) -> None:
        if name is None:
            raise ValueError("A template needs a name.")
        self.name = name
        self.func = func
        self.variable_scope: VariableScope | None = None
        self._new_scope = functools.partial(variable_scope, unique_name, name, custom_getter=custom_getter)
        self._called = False
        if create_scope_now:
            with self._new_scope(auxiliary_name_scope=False) as self.variable_scope:
                pass

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if self.variable_scope is None:
            with self._new_scope() as self.variable_scope:
                return self._call(args, kwargs)
        with variable_scope(self.variable_scope, reuse=self._called):
            return self._call(args, kwargs)

    def _call(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        known = len(trainable_variables())
        result = self.func(*args, **kwargs)
        if self._called and (made := trainable_variables()[known:]):
            raise ValueError(
                f"Template {self.name!r} made the trainable Variables {[variable.name for variable in made]} after "
                "its first call. Use tf.get_variable in place of tf.Variable, so that the calls share them."
            )
        self._called = True
        return result

    @property
    def variable_scope_name(self) -> str | None:
        """The prefix of its Variables' names, with the final slash."""
        return None if self.variable_scope is None else self.variable_scope._full_name("")

    def _collection(self, key: str) -> list[Variable]:
        return self.variable_scope.get_collection(key) if self.variable_scope and self._called else []

    @property
    def global_variables(self) -> list[Variable]:
        """Its global Variables."""
        return self._collection(GraphKeys.GLOBAL_VARIABLES)

    @property
    def local_variables(self) -> list[Variable]:
        """Its local Variables."""
        return self._collection(GraphKeys.LOCAL_VARIABLES)

    @property
    def variables(self) -> list[Variable]:
        """Its global and local Variables."""
        return self.global_variables + self.local_variables

    @property
    def trainable_variables(self) -> list[Variable]:
        """Its trainable Variables."""
        return self._collection(GraphKeys.TRAINABLE_VARIABLES)

    @property
    def non_trainable_variables(self) -> list[Variable]:
        """Its global Variables that are not trainable."""
        return [variable for variable in self.global_variables if not variable.trainable]

    weights, trainable_weights, non_trainable_weights = variables, trainable_variables, non_trainable_variables


def make_template(
    name_: str,
    func_: Callable[..., Any],
    create_scope_now_: bool = False,
    unique_name_: str | None = None,
    custom_getter_: Any = None,
    **kwargs: Any,
) -> Template:
    """`func_`, with `kwargs` bound, whose calls share the Variables that it gets from `get_variable`.

    They lie in a scope `name_`, within the scope of the first call, or of this one with `create_scope_now_`.
    """
    func = functools.partial(func_, **kwargs) if kwargs else func_
    return Template(name_, func, create_scope_now_, unique_name_, custom_getter_)
