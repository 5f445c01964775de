"""The passes, in their order."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from rayflow.compiler import traffic
from rayflow.compiler.emit import emit
from rayflow.compiler.fuse import FUSIBLE, fuse
from rayflow.compiler.hurry import hurry_sends
from rayflow.compiler.ir import Block
from rayflow.compiler.memories import assign_memories
from rayflow.compiler.mirror import mirror
from rayflow.compiler.partition import partition
from rayflow.compiler.place import place
from rayflow.compiler.program import Cut, Program
from rayflow.compiler.reads import order_reads
from rayflow.compiler.record import record
from rayflow.compiler.schedule import schedule
from rayflow.compiler.simplify import simplify
from rayflow.compiler.simulate import spread
from rayflow.compiler.swaps import swap
from rayflow.compiler.tables import cut_tables
from rayflow.graph.dtypes import DType
from rayflow.kernels.device_types import CPU, DeviceType
from rayflow.kernels.registry import KERNELS
from rayflow.placement.costs import Costs
from rayflow.placement.placer import Placer

# Placement comes before these, so that an op which is folded away still has its request checked and logged.
PASSES: Sequence[Callable[[Block], None]] = (order_reads, simplify, schedule)


@dataclass(frozen=True)
class Options:
    """How to compile a step that has several devices."""

    costs: Costs = field(default_factory=Costs)
    # Whether ops that ask for no device may leave the first.
    spreads: bool = False
    transfer_dtype: DType | None = None


def arrange(step: Block, placer: Placer, options: Options) -> dict[int, Cut]:
    """Give a lowered step its devices and its order. Returns the feeds that the driver is to cut out of others."""
    placer.catch_up()
    place(step, placer)
    for run_pass in PASSES:
        run_pass(step)
    if len(placer.devices) == 1:
        return {}
    cuts = traffic.cut_feeds(step)
    if placer.lays_out:
        cut_tables(step, placer)
        mirror(step, placer)
    elif options.spreads:
        spread(step, options.costs, placer)
    hurry_sends(step)
    if options.transfer_dtype:
        traffic.compress(step, options.transfer_dtype, options.costs)
    traffic.hold_back(step, options.costs)
    return cuts


def compile_step(
    step: Block, placer: Placer, options: Options, on_share: Callable[[int, Block], None] | None = None
) -> dict[int, Program]:
    """A program for each device that takes part in a lowered step. `on_share` sees what each is emitted from."""
    cuts = arrange(step, placer, options)
    shares = partition(step)
    programs = {}
    for device, share in shares.items():
        given = set(share.results)
        swap(share)
        _specialize(share, placer.types[device])
        if on_share:
            on_share(device, share)
        program = programs[device] = emit(share, alone=len(shares) == 1)
        given.update(share.results)
        program.fetches = [at for at, value in enumerate(step.results) if value in given]
        program.cuts = {at: cuts[at] for at in program.feeds if at in cuts}
    return programs


def _specialize(share: Block, device_type: DeviceType) -> None:
    """The passes that depend on the type of device."""
    if device_type is CPU:
        return fuse(share)
    name = device_type.name
    replaced = {op_type for (op_type, where), kernel in KERNELS.items() if where == name and kernel.from_user}
    # Fusing would bypass a kernel that the user has replaced.
    if ("_Fused", name) in KERNELS and not FUSIBLE & replaced:
        fuse(share)
    assign_memories(share, device_type)
    if ("_Recorded", name) in KERNELS:
        record(share, name)
