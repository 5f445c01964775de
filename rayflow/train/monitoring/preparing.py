"""Making a session whose Variables are initialized or restored."""

from __future__ import annotations

import abc
import contextlib
import logging
import math
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from rayflow import errors
from rayflow.ckpt import Saver, listing
from rayflow.graph.defaults import GraphKeys, add_to_collection, get_collection, get_default_graph
from rayflow.graph.graph import Graph
from rayflow.ops import variables
from rayflow.ops.basic import group
from rayflow.session import ConfigProto, RunOptions, Session
from rayflow.summary.ops import merge_all
from rayflow.train.monitoring import jobs

__all__ = ["ChiefSessionCreator", "Scaffold", "SessionCreator", "SessionManager", "WorkerSessionCreator"]

_log = logging.getLogger("rayflow")


class Scaffold:
    """The ops and the Saver that a monitored session needs. `finalize` makes those that were not given.

    Args:
        init_op, init_feed_dict: Run when there is no checkpoint to restore.
        init_fn: Called after that, as `init_fn(scaffold, session)`.
        local_init_op, local_init_feed_dict: Run in every new session.
        ready_op, ready_for_local_init_op: Tensors that name the Variables which still lack a value.
        summary_op: The summaries to write. By default, all.
        saver: Saves and restores.
        copy_from_scaffold: Another Scaffold, which gives whatever is left out here.
    """

    def __init__(
        self,
        init_op: Any = None,
        init_feed_dict: Mapping[Any, Any] | None = None,
        init_fn: Callable[[Scaffold, Session], None] | None = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        local_init_op: Any = None,
        summary_op: Any = None,
        saver: Saver | None = None,
        copy_from_scaffold: Scaffold | None = None,
        local_init_feed_dict: Mapping[Any, Any] | None = None,
    ) -> None:
        if not isinstance(copy_from_scaffold, Scaffold | None):
            raise TypeError(f"copy_from_scaffold must be a tf.train.Scaffold, not {copy_from_scaffold!r}.")

        def chosen(name: str, given: Any) -> Any:
            return getattr(copy_from_scaffold, name, None) if given is None else given

        self.init_op = chosen("init_op", init_op)
        self.init_feed_dict = chosen("init_feed_dict", init_feed_dict)
        self.ready_op = chosen("ready_op", ready_op)
        self.ready_for_local_init_op = chosen("ready_for_local_init_op", ready_for_local_init_op)
        self.local_init_op = chosen("local_init_op", local_init_op)
        self.local_init_feed_dict = chosen("local_init_feed_dict", local_init_feed_dict)
        self.summary_op = chosen("summary_op", summary_op)
        self.saver = chosen("saver", saver)
        self._user_init_fn = chosen("_user_init_fn", init_fn)
        self.init_fn = (lambda session: self._user_init_fn(self, session)) if self._user_init_fn else None

    def finalize(self) -> Scaffold:
        """Make what is missing, and finalize the default graph."""
        defaults: list[tuple[str, str, Callable[[], Any]]] = [
            ("init_op", GraphKeys.INIT_OP, variables.global_variables_initializer),
            ("ready_op", GraphKeys.READY_OP, variables.report_uninitialized_variables),
            ("ready_for_local_init_op", GraphKeys.READY_FOR_LOCAL_INIT_OP, _report_uninitialized_globals),
            ("local_init_op", GraphKeys.LOCAL_INIT_OP, Scaffold.default_local_init_op),
            ("summary_op", GraphKeys.SUMMARY_OP, merge_all),
            ("saver", GraphKeys.SAVERS, lambda: Saver(sharded=True, allow_empty=True)),
        ]
        for name, key, make in defaults:
            if getattr(self, name) is None:
                setattr(self, name, Scaffold.get_or_default(name, key, make))
        self.saver.build()
        get_default_graph().finalize()
        return self

    @staticmethod
    def get_or_default(arg_name: str, collection_key: str, default_constructor: Callable[[], Any]) -> Any:
        """The one item of a collection. If that is empty, the item is made and added."""
        found = get_collection(collection_key)
        if len(found) > 1:
            raise RuntimeError(
                f"More than one item in the collection {collection_key!r}. "
                f"Say which to use, with tf.train.Scaffold({arg_name}=...)."
            )
        if found:
            return found[0]
        made = default_constructor()
        if made is not None:
            add_to_collection(collection_key, made)
        return made

    @staticmethod
    def default_local_init_op() -> Any:
        """An op that initializes the local Variables and the tables."""
        return group(variables.local_variables_initializer(), variables.tables_initializer())


def _report_uninitialized_globals() -> Any:
    return variables.report_uninitialized_variables(variables.global_variables())


class SessionManager:
    """Makes sessions that recover from lost devices, and restores, initializes or waits for their Variables."""

    def __init__(
        self,
        local_init_op: Any = None,
        ready_op: Any = None,
        ready_for_local_init_op: Any = None,
        graph: Graph | None = None,
        recovery_wait_secs: float = 30,
        local_init_run_options: RunOptions | None = None,
        local_init_feed_dict: Mapping[Any, Any] | None = None,
    ) -> None:
        if ready_for_local_init_op is not None and local_init_op is None:
            raise ValueError("If you pass a ready_for_local_init_op you must also pass a local_init_op.")
        self._graph = graph or get_default_graph()
        self._local_init_op = local_init_op
        self._ready_op = ready_op
        self._ready_for_local_init_op = ready_for_local_init_op
        self._recovery_wait_secs = recovery_wait_secs
        self._local_init_run_options = local_init_run_options
        self._local_init_feed_dict = local_init_feed_dict

    def prepare_session(
        self,
        master: str,
        init_op: Any = None,
        saver: Saver | None = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: ConfigProto | None = None,
        init_feed_dict: Mapping[Any, Any] | None = None,
        init_fn: Callable[[Session], None] | None = None,
    ) -> Session:
        """A session that is restored from a checkpoint, or else initialized by `init_op` and `init_fn`."""
        wait = max_wait_secs if wait_for_checkpoint else 0
        with self._opening(master, config) as sess:
            if not self._restore(sess, saver, checkpoint_dir, checkpoint_filename_with_path, wait):
                if init_op is None and not init_fn and self._local_init_op is None:
                    raise RuntimeError("Model is not initialized and no init_op or init_fn or local_init_op was given.")
                if init_op is not None:
                    sess.run(init_op, init_feed_dict)
                if init_fn:
                    init_fn(sess)
            if problem := self._finish(sess):
                raise RuntimeError(
                    f"Init operations did not make model ready. {problem.rstrip('.')}. "
                    "Cover every Variable with the init_op and the Saver, or with the local_init_op."
                )
            return sess

    def recover_session(
        self,
        master: str,
        saver: Saver | None = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        config: ConfigProto | None = None,
    ) -> tuple[Session, bool]:
        """A session, and whether a checkpoint has made it ready."""
        wait = max_wait_secs if wait_for_checkpoint else 0
        with self._opening(master, config) as sess:
            restored = self._restore(sess, saver, checkpoint_dir, checkpoint_filename_with_path, wait)
            return sess, not self._finish(sess) and restored

    def wait_for_session(
        self, master: str, config: ConfigProto | None = None, max_wait_secs: float | None = math.inf
    ) -> Session:
        """A session, once the chief has initialized the Variables that it shares."""
        deadline = time.monotonic() + (math.inf if max_wait_secs is None else max_wait_secs)
        while True:
            with self._opening(master, config) as sess:
                problem = self._finish(sess)
            if not problem:
                return sess
            sess.close()
            if not master:
                why = "A session without a master shares them with no chief. Pass is_chief=True, or the chief's master."
            elif time.monotonic() + self._recovery_wait_secs > deadline:
                why = f"The chief did not initialize them within {max_wait_secs:g} s. Check that it is running."
            else:
                _log.warning("Waiting for the chief to make the model ready. %s", problem)
                time.sleep(self._recovery_wait_secs)
                continue
            raise errors.DeadlineExceededError(None, None, f"Session was not ready. {problem.rstrip('.')}. {why}")

    @contextlib.contextmanager
    def _opening(self, master: str, config: ConfigProto | None) -> Iterator[Session]:
        """A new session, which is closed if the block fails."""
        sess = Session(master, self._graph, config, recover=True)
        try:
            yield sess
        except BaseException:
            sess.close()
            raise

    def _restore(self, sess: Session, saver: Saver | None, folder: Any, path: Any, wait_secs: float) -> bool:
        if folder and path:
            raise ValueError("Can not provide both checkpoint_dir and checkpoint_filename_with_path.")
        if not saver or not (folder or path):
            return False
        if path:
            saver.restore(sess, path)
            return True
        deadline = time.monotonic() + wait_secs
        while not jobs.restore_newest(sess, saver, folder):
            if time.monotonic() >= deadline:
                return False
            _log.warning("Waiting for a checkpoint in %s.", folder)
            time.sleep(self._recovery_wait_secs)
        with contextlib.suppress(errors.DataLossError):  # Restoring has warned of a damaged list.
            state = listing.get_checkpoint_state(folder)
            saver.recover_last_checkpoints(state.all_model_checkpoint_paths if state else ())
        return True

    def _finish(self, sess: Session) -> str | None:
        """Run the local init op if it can be run. Returns why the model is not ready, if it is not."""
        if self._local_init_op is not None:
            if problem := _unready(sess, self._ready_for_local_init_op):
                return problem
            sess.run(self._local_init_op, self._local_init_feed_dict, self._local_init_run_options)
            jobs.start_of(sess).local_feeds = self._local_init_feed_dict or {}
        return _unready(sess, self._ready_op)


def _unready(sess: Session, ready_op: Any) -> str | None:
    if ready_op is None:
        return None
    try:
        names = sess.run(ready_op)
    except errors.FailedPreconditionError as error:
        if "uninitialized" not in str(error):
            raise
        return str(error)
    # An op, or the integers of `assert_variables_initialized`, would have raised.
    if names is None or np.asarray(names).dtype.kind == "i" or not np.size(names):
        return None
    return f"Variables not initialized: {', '.join(name.decode() for name in np.ravel(names))}"


class SessionCreator(abc.ABC):
    """Where a monitored session gets its plain sessions."""

    @abc.abstractmethod
    def create_session(self) -> Session:
        """A session that is ready to run."""


class _ScaffoldCreator(SessionCreator):
    def __init__(self, scaffold: Scaffold | None, master: str, config: ConfigProto | None) -> None:
        self._scaffold, self._master, self._config = scaffold or Scaffold(), master, config

    def _manager(self) -> SessionManager:
        scaffold = self._scaffold
        scaffold.finalize()
        return SessionManager(
            scaffold.local_init_op,
            scaffold.ready_op,
            scaffold.ready_for_local_init_op,
            local_init_feed_dict=scaffold.local_init_feed_dict,
        )


class ChiefSessionCreator(_ScaffoldCreator):
    """Makes sessions that are restored from a folder's newest checkpoint, or from a given one, or else initialized."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: ConfigProto | None = None,
        checkpoint_dir: Any = None,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        super().__init__(scaffold, master, config)
        self._checkpoint_dir, self._checkpoint_path = checkpoint_dir, checkpoint_filename_with_path

    def create_session(self) -> Session:
        manager, scaffold = self._manager(), self._scaffold
        return manager.prepare_session(
            self._master,
            scaffold.init_op,
            scaffold.saver,
            self._checkpoint_dir,
            self._checkpoint_path,
            config=self._config,
            init_feed_dict=scaffold.init_feed_dict,
            init_fn=scaffold.init_fn,
        )


class WorkerSessionCreator(_ScaffoldCreator):
    """Makes sessions that wait for a chief to initialize the Variables."""

    def __init__(
        self,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: ConfigProto | None = None,
        max_wait_secs: float = 30 * 60,
    ) -> None:
        super().__init__(scaffold, master, config)
        self._max_wait_secs = max_wait_secs

    def create_session(self) -> Session:
        return self._manager().wait_for_session(self._master, self._config, self._max_wait_secs)
