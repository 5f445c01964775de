"""The passes, in their order."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from rayflow.compiler.emit import emit
from rayflow.compiler.fuse import fuse
from rayflow.compiler.ir import Block
from rayflow.compiler.memories import assign_memories
from rayflow.compiler.partition import partition
from rayflow.compiler.place import place
from rayflow.compiler.program import Program
from rayflow.compiler.reads import order_reads
from rayflow.compiler.schedule import schedule
from rayflow.compiler.simplify import simplify
from rayflow.compiler.splits import split_early
from rayflow.kernels.device_types import CPU
from rayflow.placement.placer import Placer

# Placement comes before these, so that an op which is folded away still has its request checked and logged.
PASSES: Sequence[Callable[[Block], None]] = (order_reads, simplify, schedule)


def compile_step(
    step: Block,
    placer: Placer,
    on_placed: Callable[[Block], None] | None = None,
    on_share: Callable[[int, Block], None] | None = None,
) -> dict[int, Program]:
    """A program for each device that takes part in a lowered step. `on_share` sees what each is emitted from."""
    placer.catch_up()
    place(step, placer)
    if on_placed:
        on_placed(step)
    for run_pass in PASSES:
        run_pass(step)
    shares = partition(step)
    programs = {}
    for device, share in shares.items():
        given = set(share.results)
        split_early(share)
        if (device_type := placer.types[device]) is CPU:
            fuse(share)
        else:
            assign_memories(share, device_type)
        if on_share:
            on_share(device, share)
        program = programs[device] = emit(share, alone=len(shares) == 1)
        program.fetches = [at for at, value in enumerate(step.results) if value in given]
    return programs
