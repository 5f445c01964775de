"""`tf.contrib.opt`'s variants of Adam and Momentum."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import rayflow as tf


class _AdamVariant(tf.train.AdamOptimizer):
    def _settings(self, var: Any) -> tuple[Any, ...]:
        """The rate with both means' bias divided out, the betas and epsilon."""
        power1, power2, rate, *others = (tf.cast(scalar, var.dtype) for scalar in self._rule_scalars(var))
        return rate * tf.sqrt(1 - power2) / (1 - power1), *others


class LazyAdamOptimizer(_AdamVariant):
    """Adam in which a sparse gradient changes only its own rows, of the Variable and of the means."""

    def _apply_sparse(self, grad: tf.IndexedSlices, var: Any) -> tf.Operation:
        rate, beta1, beta2, epsilon = self._settings(var)
        (m, v), rows = self._rule_slots(var), grad.indices
        mean = beta1 * tf.gather(m, rows) + (1 - beta1) * grad.values
        square = beta2 * tf.gather(v, rows) + (1 - beta2) * tf.square(grad.values)
        step = rate * mean / (tf.sqrt(square) + epsilon)
        return tf.group(
            tf.scatter_update(m, rows, mean), tf.scatter_update(v, rows, square), tf.scatter_sub(var, rows, step)
        )


class NadamOptimizer(_AdamVariant):
    """Adam with Nesterov's momentum."""

    def _step(self, grad: tf.Tensor, var: Any) -> tf.Tensor:
        rate, beta1, beta2, epsilon = self._settings(var)
        m, v = self._rule_slots(var)
        mean = tf.assign(m, beta1 * m + (1 - beta1) * grad)
        square = tf.assign(v, beta2 * v + (1 - beta2) * tf.square(grad))
        return rate * (beta1 * mean + (1 - beta1) * grad) / (tf.sqrt(square) + epsilon)

    def _apply_dense(self, grad: tf.Tensor, var: Any) -> tf.Operation:
        return tf.assign_sub(var, self._step(grad, var)).op

    def _apply_sparse(self, grad: tf.IndexedSlices, var: Any) -> tf.Operation:
        # All the means decay, but only the gradient's rows move.
        step = self._step(tf.unsorted_segment_sum(grad.values, grad.indices, tf.shape(var)[0]), var)
        return tf.scatter_sub(var, grad.indices, tf.gather(step, grad.indices)).op


class DecoupledWeightDecayExtension(tf.train.Optimizer):
    """A base to put before an optimizer's class. Each step first shrinks the Variables by the share `weight_decay`."""

    def __init__(self, weight_decay: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._weight_decay = weight_decay
        self._decayed: set[Any] = set()

    def minimize(self, loss: Any, *args: Any, decay_var_list: Any = None, **kwargs: Any) -> tf.Operation:
        """As the optimizer's. If there is a `decay_var_list`, only its Variables shrink."""
        with self._decaying(decay_var_list):
            return super().minimize(loss, *args, **kwargs)

    def apply_gradients(
        self, grads_and_vars: Any, global_step: Any = None, name: str | None = None, decay_var_list: Any = None
    ) -> tf.Operation:
        """As the optimizer's. If there is a `decay_var_list`, only its Variables shrink."""
        with self._decaying(decay_var_list):
            return super().apply_gradients(grads_and_vars, global_step, name)

    @contextmanager
    def _decaying(self, variables: Any) -> Iterator[None]:
        earlier = self._decayed
        self._decayed = set(variables or earlier)
        try:
            yield
        finally:
            self._decayed = earlier

    def _update(self, grad: Any, variable: Any) -> Any:
        if self._decayed and variable not in self._decayed:
            return super()._update(grad, variable)
        share = tf.cast(self._call_if_callable(self._weight_decay), variable.dtype)
        # No gradient may see the shrunken value.
        with tf.control_dependencies([grad.values if isinstance(grad, tf.IndexedSlices) else grad]):
            if isinstance(grad, tf.IndexedSlices):
                rows = tf.unique(grad.indices).y
                shrunk = tf.scatter_sub(variable, rows, share * tf.gather(variable, rows))
            else:
                shrunk = tf.assign_sub(variable, share * variable)
        with tf.control_dependencies([shrunk]):
            return super()._update(grad, variable)


def extend_with_decoupled_weight_decay(base_optimizer: type) -> type:
    """A subclass of an optimizer, whose first argument is `weight_decay`."""
    return type("OptimizerWithDecoupledWeightDecay", (DecoupledWeightDecayExtension, base_optimizer), {})


class AdamWOptimizer(DecoupledWeightDecayExtension, tf.train.AdamOptimizer):
    """Adam, with a weight decay that does not pass through its means."""

    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any = 0.001,
        beta1: Any = 0.9,
        beta2: Any = 0.999,
        epsilon: Any = 1e-8,
        use_locking: bool = False,
        name: str = "AdamW",
    ) -> None:
        super().__init__(weight_decay, learning_rate, beta1, beta2, epsilon, use_locking, name)


class MomentumWOptimizer(DecoupledWeightDecayExtension, tf.train.MomentumOptimizer):
    """Momentum, with a weight decay that does not pass through its sum."""

    def __init__(
        self,
        weight_decay: Any,
        learning_rate: Any,
        momentum: Any,
        use_locking: bool = False,
        name: str = "MomentumW",
        use_nesterov: bool = False,
    ) -> None:
        super().__init__(weight_decay, learning_rate, momentum, use_locking, name, use_nesterov)
