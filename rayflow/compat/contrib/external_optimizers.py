"""`tf.contrib.opt`'s interface to optimizers outside the graph, which see all the Variables as one vector."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import scipy.optimize

import rayflow as tf


class ExternalOptimizerInterface:
    """The base of such optimizers. A subclass defines `_minimize`.

    Args:
        loss: A scalar.
        var_list: By default, the trainable Variables.
        equalities: Scalars that must be zero.
        inequalities: Scalars that must not be negative.
        var_to_bounds: For some Variables, (low, high), each of which broadcasts to the Variable's shape.
        optimizer_kwargs: For the optimizer itself.
    """

    def __init__(
        self,
        loss: Any,
        var_list: Sequence[Any] | None = None,
        equalities: Sequence[Any] | None = None,
        inequalities: Sequence[Any] | None = None,
        var_to_bounds: Mapping[Any, tuple[Any, Any]] | None = None,
        **optimizer_kwargs: Any,
    ) -> None:
        self._loss, self.optimizer_kwargs = loss, optimizer_kwargs
        self._vars = list(tf.trainable_variables() if var_list is None else var_list)
        if not self._vars:
            raise ValueError("No variables to optimize. Make a trainable Variable, or pass var_list.")
        self._equalities, self._inequalities = list(equalities or ()), list(inequalities or ())
        self._packed_bounds = None if var_to_bounds is None else self._bounds(var_to_bounds)
        self._gradients = {y: self._packed_gradient(y) for y in (loss, *self._equalities, *self._inequalities)}
        self._final_values = [tf.placeholder(var.dtype) for var in self._vars]
        self._store = tf.group(*map(tf.assign, self._vars, self._final_values))

    def _bounds(self, by_variable: Mapping[Any, tuple[Any, Any]]) -> list[tuple[float, float]]:
        pairs: list[tuple[float, float]] = []
        for var in self._vars:
            low, high = (np.broadcast_to(x, var.shape.as_list()) for x in by_variable.get(var, (-np.inf, np.inf)))
            pairs += zip(low.flat, high.flat, strict=True)
        return pairs

    def _packed_gradient(self, y: Any) -> tf.Tensor:
        gradients = tf.gradients(y, self._vars, unconnected_gradients="zero")
        return tf.concat([tf.cast(tf.reshape(gradient, [-1]), tf.float64) for gradient in gradients], 0)

    def _unpacked(self, vector: np.ndarray) -> list[np.ndarray]:
        parts = np.split(vector, np.cumsum([var.shape.num_elements() for var in self._vars])[:-1])
        return [part.reshape(var.shape.as_list()) for part, var in zip(parts, self._vars, strict=True)]

    def minimize(
        self,
        session: Any = None,
        feed_dict: Mapping[Any, Any] | None = None,
        fetches: Sequence[Any] | None = None,
        step_callback: Callable[[np.ndarray], Any] | None = None,
        loss_callback: Callable[..., Any] | None = None,
        **run_kwargs: Any,
    ) -> None:
        """Search from the Variables' present values, and leave the best in them.

        Args:
            session: By default, the default session.
            feed_dict: For every run.
            fetches: Their values go to `loss_callback`, each time that the loss is computed.
            step_callback: Gets the vector after each step.
            loss_callback: See `fetches`.
            run_kwargs: For the run that stores the result.
        """
        session = session or tf.get_default_session()
        if session is None:
            raise ValueError("minimize needs a session. Pass one, or call it inside `with tf.Session():`.")

        def run(wanted: Any, vector: np.ndarray) -> Any:
            return session.run(
                wanted, {**dict(zip(self._vars, self._unpacked(vector), strict=True)), **(feed_dict or {})}
            )

        def loss_and_gradient(vector: np.ndarray) -> tuple[Any, Any]:
            loss, gradient, *fetched = run([self._loss, self._gradients[self._loss], *(fetches or ())], vector)
            if loss_callback is not None:
                loss_callback(*fetched)
            return loss, gradient

        def functions(tensors: Any) -> list[Callable[[np.ndarray], Any]]:
            return [lambda vector, tensor=tensor: run(tensor, vector) for tensor in tensors]  # type: ignore[misc]

        best = self._minimize(
            initial_val=np.concatenate([value.ravel() for value in session.run(self._vars)]).astype(np.float64),
            loss_grad_func=loss_and_gradient,
            equality_funcs=functions(self._equalities),
            equality_grad_funcs=functions(map(self._gradients.get, self._equalities)),
            inequality_funcs=functions(self._inequalities),
            inequality_grad_funcs=functions(map(self._gradients.get, self._inequalities)),
            packed_bounds=self._packed_bounds,
            step_callback=step_callback or (lambda vector: None),
            optimizer_kwargs=self.optimizer_kwargs,
        )
        session.run(self._store, dict(zip(self._final_values, self._unpacked(best), strict=True)), **run_kwargs)

    def _minimize(self, **problem: Any) -> np.ndarray:
        """The best vector. `minimize` shows the arguments."""
        raise NotImplementedError(f"{type(self).__name__} must define _minimize.")


class ScipyOptimizerInterface(ExternalOptimizerInterface):
    """`scipy.optimize.minimize`, which gets the other keywords. Its `method` is by default L-BFGS-B."""

    def _minimize(self, **problem: Any) -> np.ndarray:
        options = {"method": "L-BFGS-B", **problem["optimizer_kwargs"]}
        if ours := options.keys() & {"bounds", "callback", "constraints", "jac"}:
            raise ValueError(
                f"SciPy's {min(ours)!r} is set for you. Use var_to_bounds, equalities, inequalities or step_callback."
            )
        constraints = [
            {"type": kind, "fun": function, "jac": gradient}
            for kind, prefix in (("eq", "equality"), ("ineq", "inequality"))
            for function, gradient in zip(problem[f"{prefix}_funcs"], problem[f"{prefix}_grad_funcs"], strict=True)
        ]
        result = scipy.optimize.minimize(
            problem["loss_grad_func"],
            problem["initial_val"],
            jac=True,
            bounds=problem["packed_bounds"],
            constraints=constraints,
            callback=problem["step_callback"],
            **options,
        )
        tf.logging.info(
            "SciPy stopped at a loss of %g after %d evaluations: %s", result.fun, result.nfev, result.message
        )
        return result.x
