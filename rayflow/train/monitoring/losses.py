"""Finding out, from the graph alone, which runs train and what they minimize."""

from __future__ import annotations

from collections.abc import Collection, Hashable, Iterable
from typing import Any, NamedTuple

from rayflow.compiler.prune import prune
from rayflow.graph import nest
from rayflow.graph.defaults import GraphKeys
from rayflow.graph.graph import Graph
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, Tensor
from rayflow.ops.gradients.derivatives import SEEDS
from rayflow.ops.static import constant_value
from rayflow.session.feeds import Feeds
from rayflow.session.fetches import Fetches
from rayflow.train.monitoring.hooks import SessionRunArgs
from rayflow.train.optimization.steps import updates_of


class TrainingRun(NamedTuple):
    """A run that trains."""

    # By tag, the losses that it can fetch too without any other effect.
    losses: dict[str, Tensor]
    # The names of the placeholders that the summaries need and it does not.
    lacking: list[str]


class TrainingRuns:
    """Tells the runs of a finished graph apart. `loss` is the one to log, where that is known."""

    def __init__(self, graph: Graph, global_step: Any, summaries: list[Any], loss: Tensor | None = None) -> None:
        self._graph, self._summaries = graph, [graph.as_graph_element(summary) for summary in summaries]
        self._placeholders = {op.outputs[0] for op in graph.get_operations() if op.type == "Placeholder"}
        self._train_ops = {
            *updates_of(global_step),
            *map(graph._as_operation, graph.get_collection(GraphKeys.TRAIN_OP)),
        }
        losses = self._minimized() if loss is None else [loss]
        tagged = {"loss" if len(losses) == 1 else f"loss/{each.op.name}": each for each in losses}
        own = self._scalar_tags()
        self._losses = {tag: each for tag, each in tagged.items() if own.isdisjoint(["loss", tag])}
        self._runs: dict[Hashable, TrainingRun | None] = {}

    def _needed(self, wanted: Iterable[Any], fed: Collection[Tensor] = ()) -> set[Any]:
        return prune(wanted, self._placeholders.union(fed))

    def _scalar_tags(self) -> set[str]:
        """The curves that the program writes itself."""
        ops = [op for op in self._needed(self._summaries) if isinstance(op, Operation) and op.type == "ScalarSummary"]
        known = [tags for op in ops if (tags := constant_value(op.inputs[0])) is not None]
        return {tag.decode(errors="replace") for tags in known for tag in tags.flat}

    def _minimized(self) -> list[Tensor]:
        """What was differentiated for the training ops, but not as a part of another loss, as for a penalty."""
        needed = self._needed(self._train_ops)
        used = [(y, seed) for y, seed in self._graph.get_collection(SEEDS) if seed in needed]
        losses = [(y, seed) for y, seed in used if y.dtype.is_floating and self._graph.is_fetchable(y)]
        inner = self._needed(y for y, _ in losses)
        return list(dict.fromkeys(y for y, seed in losses if seed not in inner))

    def describe(self, args: SessionRunArgs) -> TrainingRun | None:
        """What there is to know about the run with these arguments. None if it does not train."""
        leaves, keys = tuple(nest.flatten(args.fetches)), tuple(args.feed_dict or ())
        try:
            return self._runs[leaves, keys]
        except (KeyError, TypeError):  # Why a fetch cannot be hashed is for `Fetches` to say.
            fetches, fed = Fetches(self._graph, leaves), set(Feeds(self._graph, keys).tensors)
        needed = self._needed([*fetches.tensors, *fetches.targets], fed)

        def extra(wanted: list[Any]) -> set[Operation]:
            return {getattr(item, "op", item) for item in self._needed(wanted, fed) - needed - fed}

        run = None
        if not needed.isdisjoint(self._train_ops):
            losses = {tag: loss for tag, loss in self._losses.items() if all(map(_is_harmless, extra([loss]) - needed))}
            run = TrainingRun(losses, sorted(op.name for op in extra(self._summaries) if op.type == "Placeholder"))
        self._runs[leaves, keys] = run
        return run


def _is_harmless(op: Operation) -> bool:
    return op.type != "Placeholder" and op._def.effect in (Effect.PURE, Effect.READS, Effect.RESOURCE)
