"""The queue's kernels, resumed and cancelled by hand at the moments that threads would seldom hit."""

import random
from types import SimpleNamespace

import numpy as np
import pytest

from rayflow.errors import OutOfRangeError
from rayflow.kernels.queues import queue_ops as ops
from rayflow.kernels.queues import readers

INTEGERS = {"name": "q", "component_types": [np.int64], "shapes": [()]}


def fifo(capacity):
    return ops.fifo_queue(**INTEGERS, capacity=capacity)


def shuffling(capacity):
    device = SimpleNamespace(seed=0)
    return ops.shuffle_queue(**INTEGERS, capacity=capacity, min_after_dequeue=2, seed=1, seed2=2, device=device)


def done(kernel):
    """The result of a kernel that has nothing more to wait for."""
    with pytest.raises(StopIteration) as end:
        next(kernel)
    return end.value.value


def blocked(kernel):
    wait = next(kernel)
    assert not wait.done()
    return kernel, wait


def put(queue, *values):
    return ops.enqueue_many(queue, np.array(values, np.int64))


def get(queue, count):
    return ops.dequeue_many(queue, np.int32(count))


def drained(queue):
    ops.close(queue, cancel_pending_enqueues=False)
    return done(ops.dequeue_up_to(queue, np.int32(1000)))[0].tolist()


def test_a_dequeue_cancelled_after_it_was_served_gives_its_elements_back():
    queue = fifo(5)
    kernel, wait = blocked(get(queue, 2))
    done(put(queue, 1, 2, 3))
    assert wait.done()
    kernel.close()
    assert drained(queue) == [1, 2, 3]


def test_an_enqueue_cancelled_after_it_was_woken_adds_nothing():
    queue = fifo(1)
    done(put(queue, 1))
    kernel, wait = blocked(put(queue, 2))
    done(get(queue, 1))
    assert wait.done()
    assert queue.size() == 1
    kernel.close()
    assert queue.size() == 0


def test_cancelling_a_part_filled_dequeue_serves_the_next():
    queue = fifo(2)
    (first, _), (second, wait) = blocked(get(queue, 9)), blocked(get(queue, 2))
    done(put(queue, 1, 2, 3, 4, 5))
    assert queue.size() == 0
    first.close()
    assert wait.done()
    assert done(second)[0].tolist() == [1, 2]
    assert drained(queue) == [3, 4, 5]


def test_a_snapshot_holds_a_blocked_enqueue_and_ignores_a_part_filled_dequeue():
    full, short, copy = fifo(2), fifo(2), fifo(2)
    waiting = [blocked(put(full, 1, 2, 3)), blocked(put(full, 4)), blocked(get(short, 5))]
    done(put(short, 7, 8, 9))
    for queue, expected in (full, [1, 2, 3, 4]), (short, [7, 8, 9]):
        copy.restore(queue.snapshot())
        assert drained(copy) == expected
    assert not any(wait.done() for _, wait in waiting)


@pytest.mark.parametrize("new_queue", [fifo, shuffling])
@pytest.mark.parametrize("seed", range(20))
def test_no_schedule_loses_or_repeats_an_element(new_queue, seed):
    chance, queue = random.Random(seed), new_queue(4)
    waiting, sent, received, withdrawn = [], [], [], []

    def resume(kernel, value):
        try:
            waiting.append((kernel, value, next(kernel)))
        except StopIteration as end:
            received.extend(end.value[0].tolist()) if value is None else sent.append(value)
        except OutOfRangeError:
            assert queue.closed

    for number in range(300):
        action = chance.choice(["put", "put", "get", "resume", "resume", "cancel"])
        if action == "put":
            resume(put(queue, number), number)
        elif action == "get":
            resume(get(queue, chance.choice([1, 1, 2, 7])), None)
        elif waiting:
            kernel, value, wait = entry = chance.choice(waiting)
            if action == "cancel":
                waiting.remove(entry)
                kernel.close()
                # Once woken, its element may have been taken already.
                withdrawn += [value] * wait.done()
            elif wait.done():
                waiting.remove(entry)
                resume(kernel, value)
    ops.close(queue, cancel_pending_enqueues=False)
    resume(ops.dequeue_up_to(queue, np.int32(1000)), None)
    while waiting:
        kernel, value, wait = waiting.pop()
        assert wait.done()
        resume(kernel, value)
    assert len(set(received)) == len(received)
    assert set(sent) <= set(received) <= {*sent, *withdrawn}


def test_reads_that_share_a_reader_wait_for_one_file_name(tmp_path):
    (tmp_path / "file").write_bytes(b"a\nb\n")
    names = ops.fifo_queue(name="q", component_types=[object], shapes=[()], capacity=1)
    reader = readers.TextLineReader(skip_header_lines=0)
    (cancelled, _), (second, _), (third, _) = (blocked(readers.read(reader, names, local_only=False)) for _ in range(3))
    cancelled.close()
    blocked(second), blocked(third)
    done(ops.enqueue(names, np.array(bytes(tmp_path / "file"), object)))
    ops.close(names, cancel_pending_enqueues=False)
    assert [done(kernel)[1] for kernel in (second, third)] == [b"a", b"b"]
