"""`tf.test.TestCase`, for unit tests of graphs."""

# ruff: noqa: N802

from __future__ import annotations

import random
import re
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import Any
from unittest import mock

import numpy as np
from absl.testing import absltest

import rayflow as tf
from rayflow.compat.testing.fixtures import get_temp_dir
from rayflow.graph import nest

__all__ = ["TestCase", "main", "mock"]

_SEED = 87654321  # The one that TF1's tests get.


def main(argv: list[str] | None = None) -> None:
    """Run the program's tests, and exit."""
    absltest.main(argv=argv)


class _CheckedThread(threading.Thread):
    """A thread whose failure fails the test that joins it."""

    _failure: BaseException | None = None

    def run(self) -> None:
        try:
            super().run()
        except BaseException as failure:
            self._failure = failure

    def join(self, timeout: float | None = None) -> None:
        super().join(timeout)
        if self._failure is not None:
            raise AssertionError(f"A checked thread failed: {self._failure!r}") from self._failure


class TestCase(absltest.TestCase):
    """A test with a new, seeded default graph, and with assertions on arrays, which also take tensors."""

    _cached_session: tf.Session | None = None
    _temp_dir: str | None = None

    def setUp(self) -> None:
        super().setUp()
        random.seed(_SEED)
        np.random.seed(_SEED)
        tf.reset_default_graph()
        tf.set_random_seed(_SEED)

    def get_temp_dir(self) -> str:
        """This test's own folder."""
        self._temp_dir = self._temp_dir or tempfile.mkdtemp(dir=get_temp_dir())
        return self._temp_dir

    def _new_session(self, graph: Any, config: Any, force_gpu: bool) -> tf.Session:
        return tf.Session(graph=graph, config=config or tf.ConfigProto(allow_soft_placement=not force_gpu))

    @contextmanager
    def _entered(self, session: tf.Session, use_gpu: bool, force_gpu: bool) -> Iterator[tf.Session]:
        with ExitStack() as stack:
            stack.enter_context(session.graph.as_default())
            stack.enter_context(session.as_default())
            if force_gpu or not use_gpu:
                stack.enter_context(session.graph.device("/device:GPU:0" if force_gpu else "/device:CPU:0"))
            yield session

    @contextmanager
    def session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Iterator[tf.Session]:
        """A new default session, for a `with` block."""
        with self._new_session(graph, config, force_gpu) as session, self._entered(session, use_gpu, force_gpu):
            yield session

    def cached_session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> AbstractContextManager[tf.Session]:
        """Like `session`, but the test has the same one each time."""
        if self._cached_session is None:
            self._cached_session = self._new_session(graph, config, force_gpu)
            self.addCleanup(self._cached_session.close)
        elif graph not in (None, self._cached_session.graph):
            raise ValueError("The cached session has another graph. Use self.session(graph).")
        return self._entered(self._cached_session, use_gpu, force_gpu)

    def test_session(
        self, graph: Any = None, config: Any = None, use_gpu: bool = False, force_gpu: bool = False
    ) -> Any:
        """`cached_session`, or given a graph, `session`."""
        if self._testMethodName == "test_session":
            self.skipTest("Not a test, whatever its name says.")
        return (self.cached_session if graph is None else self.session)(graph, config, use_gpu, force_gpu)

    def evaluate(self, tensors: Any) -> Any:
        """Their values, from the default session or else the cached one."""
        if (session := tf.get_default_session()) is not None:
            return session.run(tensors)
        with self.cached_session() as session:
            return session.run(tensors)

    def checkedThread(self, target: Callable[..., Any], args: Any = None, kwargs: Any = None) -> threading.Thread:
        """A thread whose failure fails the test when it is joined."""
        return _CheckedThread(target=target, args=args or (), kwargs=kwargs)

    def _array(self, value: Any) -> np.ndarray:
        if any(map(tf.is_tensor, value if isinstance(value, (list, tuple)) else [value])):
            value = self.evaluate(tf.convert_to_tensor(value))
        return np.asarray(value.as_list() if isinstance(value, tf.TensorShape) else value)

    def _alike(self, a: Any, b: Any, msg: str | None) -> tuple[np.ndarray, np.ndarray]:
        a, b = self._array(a), self._array(b)
        self.assertEqual(a.shape, b.shape, f"The shapes differ. {msg or ''}")
        return a, b

    def assertAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        """The two have one shape and equal elements. NaN equals NaN."""
        a, b = map(_encoded, self._alike(a, b, msg))
        np.testing.assert_array_equal(a, b, err_msg=msg or "")

    def assertNotAllEqual(self, a: Any, b: Any, msg: str | None = None) -> None:
        """`assertAllEqual` fails."""
        with self.assertRaises(AssertionError, msg=msg):
            self.assertAllEqual(a, b)

    def assertAllClose(self, a: Any, b: Any, rtol: float = 1e-6, atol: float = 1e-6, msg: str | None = None) -> None:
        """Two arrays, or nests of them, are within `atol + rtol * abs(b)`."""
        a, b = (value._asdict() if hasattr(value, "_asdict") and _has_keys(a, b) else value for value in (a, b))
        if _has_keys(a, b):
            self.assertTrue(isinstance(a, Mapping) and isinstance(b, Mapping), f"Only one is a dict. {msg or ''}")
            self.assertCountEqual(a, b, msg)
            pairs = [(a[key], b[key]) for key in a]
        elif nest.is_nested(a) and nest.is_nested(b) and not all(map(np.isscalar, a)):
            self.assertEqual(len(a), len(b), msg)
            pairs = list(zip(a, b, strict=True))
        else:
            return np.testing.assert_allclose(*self._alike(a, b, msg), rtol=rtol, atol=atol, err_msg=msg or "")
        for first, second in pairs:
            self.assertAllClose(first, second, rtol, atol, msg)

    def assertNotAllClose(self, a: Any, b: Any, **kwargs: Any) -> None:
        """`assertAllClose` fails."""
        with self.assertRaises(AssertionError):
            self.assertAllClose(a, b, **kwargs)

    def assertAllCloseAccordingToType(
        self,
        a: Any,
        b: Any,
        rtol: float = 1e-6,
        atol: float = 1e-6,
        float_rtol: float = 1e-6,
        float_atol: float = 1e-6,
        half_rtol: float = 1e-3,
        half_atol: float = 1e-3,
        bfloat16_rtol: float = 1e-2,
        bfloat16_atol: float = 1e-2,
        msg: str | None = None,
    ) -> None:
        """`assertAllClose`, as loosely as the narrower of the two dtypes asks."""
        a, b = self._array(a), self._array(b)
        single = float_rtol, float_atol
        by_type = {"float32": single, "complex64": single, "float16": (half_rtol, half_atol)}
        by_type["bfloat16"] = bfloat16_rtol, bfloat16_atol
        rtol, atol = np.max([(rtol, atol), *(by_type.get(x.dtype.name, (0, 0)) for x in (a, b))], axis=0)
        self.assertAllClose(a, b, rtol, atol, msg)

    def assertNear(self, f1: float, f2: float, err: float, msg: str | None = None) -> None:
        """Two numbers are within `err`."""
        self.assertTrue(f1 == f2 or abs(f1 - f2) <= err, f"{f1} is not within {err} of {f2}. {msg or ''}")

    def assertArrayNear(self, farray1: Any, farray2: Any, err: float, msg: str | None = None) -> None:
        """Two lists of numbers are within `err`, pair by pair."""
        self.assertAllClose(farray1, farray2, 0, err, msg)

    def assertNDArrayNear(self, ndarray1: Any, ndarray2: Any, err: float, msg: str | None = None) -> None:
        """The norm of their difference is under `err`."""
        self.assertLess(float(np.linalg.norm(ndarray1 - ndarray2)), err, msg)

    def assertAllGreater(self, a: Any, comparison_target: Any) -> None:
        """Each element is over the target."""
        self.assertGreater(self._array(a).min(), comparison_target)

    def assertAllGreaterEqual(self, a: Any, comparison_target: Any) -> None:
        """No element is under the target."""
        self.assertGreaterEqual(self._array(a).min(), comparison_target)

    def assertAllLess(self, a: Any, comparison_target: Any) -> None:
        """Each element is under the target."""
        self.assertLess(self._array(a).max(), comparison_target)

    def assertAllLessEqual(self, a: Any, comparison_target: Any) -> None:
        """No element is over the target."""
        self.assertLessEqual(self._array(a).max(), comparison_target)

    def assertAllInRange(
        self,
        target: Any,
        lower_bound: Any,
        upper_bound: Any,
        open_lower_bound: bool = False,
        open_upper_bound: bool = False,
    ) -> None:
        """Each element lies between the bounds."""
        values = self._array(target)
        (self.assertAllGreater if open_lower_bound else self.assertAllGreaterEqual)(values, lower_bound)
        (self.assertAllLess if open_upper_bound else self.assertAllLessEqual)(values, upper_bound)

    def assertAllInSet(self, target: Any, expected_set: Any) -> None:
        """Each element is one of these."""
        self.assertContainsSubset(self._array(target).ravel().tolist(), expected_set)

    def assertDTypeEqual(self, target: Any, expected_dtype: Any) -> None:
        """Its value has this NumPy type."""
        self.assertEqual(self._array(target).dtype, expected_dtype)

    def assertShapeEqual(self, np_array: Any, tf_tensor: Any, msg: str | None = None) -> None:
        """The tensor's static shape is the array's."""
        self.assertEqual(list(np_array.shape), tf_tensor.get_shape().as_list(), msg)

    def assertDeviceEqual(self, device1: Any, device2: Any, msg: str | None = None) -> None:
        """Two spellings name one device."""
        first, second = (tf.DeviceSpec.from_string(name or "").to_string() for name in (device1, device2))
        self.assertEqual(first, second, msg)

    @contextmanager
    def assertRaisesWithPredicateMatch(  # type: ignore[override]
        self, exception_type: Any, expected_err_re_or_predicate: Any
    ) -> Iterator[None]:
        """The block raises such an error, which the function accepts or in whose text the pattern is found."""
        expected = expected_err_re_or_predicate
        with self.assertRaises(exception_type) as caught:
            yield
        error = caught.exception
        self.assertTrue(expected(error) if callable(expected) else re.search(expected, str(error)), repr(error))

    def assertRaisesOpError(self, expected_err_re_or_predicate: Any) -> AbstractContextManager[None]:
        """`assertRaisesWithPredicateMatch` for any OpError."""
        return self.assertRaisesWithPredicateMatch(tf.OpError, expected_err_re_or_predicate)

    # Python 3.12 dropped these spellings.
    assertEquals = absltest.TestCase.assertEqual  # noqa: N815
    assertItemsEqual = absltest.TestCase.assertCountEqual  # noqa: N815
    assertRaisesRegexp = absltest.TestCase.assertRaisesRegex  # noqa: N815
    assertRegexpMatches = absltest.TestCase.assertRegex  # noqa: N815


def _has_keys(*values: Any) -> bool:
    return any(isinstance(value, Mapping) for value in values)


def _encoded(array: np.ndarray) -> np.ndarray:
    """Text as the bytes that a string tensor gives."""
    return np.char.encode(array, "utf-8").astype(object) if array.dtype.kind == "U" else array
