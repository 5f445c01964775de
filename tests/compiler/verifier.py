"""What must hold of a step between the compiler's passes."""

from collections import Counter

from rayflow.compiler.ir import CONTROL_FLOW, blocks_within, predecessors


def verify(step, scheduled=False):
    """Check a placed step."""
    _verify_block(step, set())
    if scheduled:
        for block in blocks_within(step):
            _verify_strands(block)


def verify_shares(shares):
    """Check that each device has all that it uses, and that each edge has its two ends."""
    ends = {"_Send": Counter(), "_Recv": Counter()}
    for device, share in shares.items():
        _verify_share(share, set())
        for node in (node for block in blocks_within(share) for node in block.nodes):
            assert node.device == device, f"{node.op.name} is in another device's share"
            if node.type in ends:
                assert node.attrs["source"] != node.attrs["target"]
                assert device == node.attrs["source" if node.type == "_Send" else "target"]
                ends[node.type][node.attrs["edge"], node.strand] += 1
    assert ends["_Send"] == ends["_Recv"]
    assert set(ends["_Send"].values()) <= {1}


def _check_defined(values, visible, user):
    for value in values:
        assert value in visible or value.constant is not None or value.resource is not None, f"{user} uses no value"


def _verify_block(block, around):
    """Returns what is visible at its end."""
    visible = around | set(block.parameters)
    for node in block.nodes:
        name = node.op.name
        assert node not in visible, f"{name} runs twice"
        _check_defined(node.inputs, visible, name)
        assert visible.issuperset(node.control), f"{name} waits for a node that does not come before it"
        assert all(value.node is node and value.device is not None for value in node.outputs)
        if node.type == "While":
            _verify_loop(node, visible)
        else:
            for inner in node.blocks:
                _verify_block(inner, visible)
                if node.type in CONTROL_FLOW:
                    assert _dtypes(inner.results) == _dtypes(node.outputs), f"a branch of {name} does not fit it"
        if node.type not in CONTROL_FLOW:
            here = node.outputs + [value for value in node.inputs if value.resource is not None]
            assert all(value.device == node.device for value in here), f"{name} is apart from its state or outputs"
        visible.update([node, *node.outputs])
    _check_defined(block.results, visible, "a result")
    return visible


def _verify_loop(loop, visible):
    head, body = loop.blocks
    _verify_block(body, _verify_block(head, visible))
    carried = len(head.parameters)
    assert len(loop.inputs) == carried + len(body.parameters)
    assert len(loop.outputs) == len(body.results)
    for values in (loop.inputs, body.results, loop.outputs):
        assert _dtypes(values[:carried]) == _dtypes(head.parameters), f"a variable of {loop.op.name} changes dtype"


def _dtypes(values):
    return [value.dtype for value in values]


def _verify_strands(block):
    nodes = set(block.nodes)
    for node in block.nodes:
        inherited = 0
        for earlier in nodes.intersection(predecessors(node)):
            inherited |= earlier.strand
        assert node.strand & inherited == inherited, f"{node.op.name} may start before what it depends on"
        assert (node.strand != inherited) == node.blocking, f"{node.op.name} waits for more or less than it must"


def _verify_share(block, around):
    visible = around | set(block.parameters)
    for node in block.nodes:
        _check_defined(node.inputs, visible, node.op.name)
        seen = visible
        for inner in node.blocks:
            at_end = _verify_share(inner, seen)
            seen = at_end if node.type == "While" else seen
        visible.update(node.outputs)
    _check_defined(block.results, visible, "a result")
    return visible
