"""The training workloads again, for PyTorch and JAX, with the same weights and data. compare.py times them.

A model is written once, over the few operations that `Torch` and `Jax` each do in their usual way. It is a function
of a peer, its data, and `variable`, which gives a weight, and is told how to make its initial value.
"""

import functools
import itertools

import numpy as np
from workloads import initial_weights, labels, normal


class Torch:
    """Eager PyTorch, with its fused LSTM, attention and optimizers, and sparse gradients for a table."""

    def __init__(self, device="cpu"):
        import torch

        self.torch, self.nn, self.device = torch, torch.nn.functional, device
        self.relu, self.softplus, self.cross_entropy = self.nn.relu, self.nn.softplus, self.nn.cross_entropy

    def layer_norm(self, x, scale, offset):
        return self.nn.layer_norm(x, scale.shape, scale, offset)

    def convolve(self, x, filters, stride=1):
        x, filters, size = x.permute(0, 3, 1, 2), filters.permute(3, 2, 0, 1), len(filters)
        if stride > 1 and size > 1:
            x = self.nn.pad(x, [0, size - stride] * 2)
        return self.nn.conv2d(x, filters, None, stride, size // 2 if stride == 1 else 0).permute(0, 2, 3, 1)

    def pool(self, x):
        return self.nn.max_pool2d(x.permute(0, 3, 1, 2), 2).permute(0, 2, 3, 1)

    def batch_norm(self, x, scale, offset):
        return self.nn.batch_norm(x.permute(0, 3, 1, 2), None, None, scale, offset, True, eps=1e-3).permute(0, 2, 3, 1)

    def attend(self, *parts):
        return self.nn.scaled_dot_product_attention(*[x.swapaxes(1, 2) for x in parts], is_causal=True).swapaxes(1, 2)

    def lstm(self, x, kernel, bias):
        (i, j, f, o), (bi, bj, bf, bo) = kernel.T.chunk(4), bias.chunk(4)
        kernel, bias = self.torch.cat([i, f, j, o]), self.torch.cat([bi, bf + 1, bj, bo])
        weights = [kernel[:, : x.shape[2]].contiguous(), kernel[:, x.shape[2] :].contiguous(), bias, bias * 0]
        zeros = x.new_zeros(1, x.shape[1], len(bi))
        return self.torch.lstm(x, (zeros, zeros), weights, True, 1, 0.0, True, False, False)[0][-1]

    def look_up(self, table, ids):
        return self.nn.embedding(ids, table, sparse=True)

    def trainer(self, model, data, optimizer, rate):
        torch, weights = self.torch, []
        data = [torch.from_numpy(array) for array in data]

        def fed():
            return [tensor.to(self.device) for tensor in data]

        def variable(value):
            weights.append(torch.from_numpy(value()).to(self.device).requires_grad_())
            return weights[-1]

        model(self, *fed(), variable)
        update = {
            "adam": lambda: torch.optim.Adam(weights, rate, fused=True),
            "momentum": lambda: torch.optim.SGD(weights, rate, 0.9, fused=True),
            "adagrad": lambda: torch.optim.Adagrad(weights, rate, initial_accumulator_value=0.1),
        }[optimizer]()

        def step():
            update.zero_grad()
            loss = model(self, *fed(), in_turn(weights))
            loss.backward()
            update.step()
            return loss.item()

        return step


class Jax:
    """The whole step under `jax.jit`, which may reuse the weights' buffers. Its gradient for a table is dense."""

    def __init__(self):
        import jax

        self.jax, self.np = jax, jax.numpy
        self.relu, self.softplus = jax.nn.relu, jax.nn.softplus
        self.attend = functools.partial(jax.nn.dot_product_attention, is_causal=True)

    def cross_entropy(self, logits, y):
        return -self.np.take_along_axis(self.jax.nn.log_softmax(logits), y[:, None], 1).mean()

    def layer_norm(self, x, scale, offset):
        return self.jax.nn.standardize(x, epsilon=1e-5) * scale + offset

    def batch_norm(self, x, scale, offset):
        return self.jax.nn.standardize(x, (0, 1, 2), epsilon=1e-3) * scale + offset

    def convolve(self, x, filters, stride=1):
        layouts = "NHWC", "HWIO", "NHWC"
        return self.jax.lax.conv_general_dilated(x, filters, (stride, stride), "SAME", dimension_numbers=layouts)

    def pool(self, x):
        return self.jax.lax.reduce_window(x, -np.inf, self.jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "SAME")

    def lstm(self, x, kernel, bias):
        sigmoid, tanh = self.jax.nn.sigmoid, self.np.tanh

        def cell(state, row):
            i, j, f, o = self.np.split(self.np.concatenate([row, state[1]], 1) @ kernel + bias, 4, 1)
            c = state[0] * sigmoid(f + 1) + sigmoid(i) * tanh(j)
            return (c, tanh(c) * sigmoid(o)), None

        return self.jax.lax.scan(cell, (self.np.zeros((x.shape[1], len(bias) // 4)),) * 2, x)[0][1]

    def look_up(self, table, ids):
        return self.np.asarray(table)[ids]

    def _updated(self, optimizer, rate, count, gradient, weight, *slots):
        if optimizer == "momentum":
            velocity = slots[0] * 0.9 + gradient
            return weight - rate * velocity, velocity
        if optimizer == "adagrad":
            squares = slots[0] + gradient**2
            return weight - rate * gradient / self.np.sqrt(squares + 0.1), squares
        m, v = slots[0] * 0.9 + gradient * 0.1, slots[1] * 0.999 + gradient**2 * 0.001
        return weight - rate * self.np.sqrt(1 - 0.999**count) / (1 - 0.9**count) * m / (self.np.sqrt(v) + 1e-8), m, v

    def trainer(self, model, data, optimizer, rate):
        jax, values, counts = self.jax, [], itertools.count(1.0)
        jax.eval_shape(lambda *data: model(self, *data, lambda value: values.append(value()) or values[-1]), *data)
        slots = 2 if optimizer == "adam" else 1
        state = [(self.np.array(x), *[self.np.zeros_like(x) for _ in range(slots)]) for x in values]

        @functools.partial(jax.jit, donate_argnums=0)
        def advance(state, count, data):
            weights = [weight for weight, *_ in state]
            loss, gradients = jax.value_and_grad(lambda weights: model(self, *data, in_turn(weights)))(weights)
            return loss, [self._updated(optimizer, rate, count, g, *x) for g, x in zip(gradients, state, strict=True)]

        def step():
            loss, state[:] = jax.block_until_ready(advance(state, next(counts), data))
            return float(loss)

        return step


def in_turn(weights):
    remaining = iter(weights)
    return lambda value: next(remaining)


def weights(variable, *shape):
    return variable(lambda: initial_weights(*shape))


def filled(variable, size, value=0):
    return variable(lambda: np.full(size, value, np.float32))


def dense(variable, x, outputs):
    return x @ weights(variable, x.shape[1], outputs) + filled(variable, outputs)


def mlp(peer, x, y, variable, width=256):
    for _ in range(2):
        x = peer.relu(dense(variable, x, width))
    return peer.cross_entropy(dense(variable, x, 10), y)


def cnn(peer, x, y, variable):
    for outputs in (32, 64):
        x = peer.convolve(x, weights(variable, 5, 5, x.shape[3], outputs))
        x = peer.pool(peer.relu(x + filled(variable, outputs)))
    return peer.cross_entropy(dense(variable, peer.relu(dense(variable, x.reshape(len(x), -1), 512)), 10), y)


def lstm(peer, x, y, variable):
    return peer.cross_entropy(dense(variable, peer.lstm(x, weights(variable, 192, 512), filled(variable, 512)), 10), y)


def embedding(peer, ids, variable):
    left, right = peer.look_up(variable(lambda: normal(250_000, 128, scale=0.1)), ids)
    return peer.softplus(-(left * right).sum(1)).mean()


def transformer(peer, x, y, variable):
    def normalized(rows):
        return peer.layer_norm(rows, filled(variable, 256, 1), filled(variable, 256))

    rows = x.reshape(-1, 256)
    parts = dense(variable, normalized(rows), 768).reshape(*x.shape[:2], 3, 4, 64)
    rows = rows + dense(variable, peer.attend(*[parts[:, :, at] for at in range(3)]).reshape(-1, 256), 256)
    rows = rows + dense(variable, peer.relu(dense(variable, normalized(rows), 1024)), 256)
    return peer.cross_entropy(dense(variable, rows, 100), y)


def resnet(peer, x, y, variable):
    def convolved(x, size, outputs, stride=1):
        x = peer.convolve(x, weights(variable, size, size, x.shape[3], outputs), stride)
        return peer.batch_norm(x, filled(variable, outputs, 1), filled(variable, outputs))

    x = peer.relu(convolved(x, 3, 16))
    for outputs, stride in ((16, 1), (32, 2), (64, 2)):
        shortcut = x if stride == 1 else convolved(x, 1, outputs, stride)
        x = peer.relu(convolved(peer.relu(convolved(x, 3, outputs, stride)), 3, outputs) + shortcut)
    return peer.cross_entropy(dense(variable, x.mean((1, 2)), 10), y)


PEERS = {"torch": Torch, "jax": Jax}
# For each workload: its model, what makes its data, its optimizer and its learning rate.
MODELS = {
    "mlp": (mlp, lambda: [normal(128, 784), labels(128, 10)], "adam", 1e-4),
    "wide_mlp": (functools.partial(mlp, width=2048), lambda: [normal(512, 784), labels(512, 10)], "adam", 1e-4),
    "cnn": (cnn, lambda: [normal(64, 28, 28, 1), labels(64, 10)], "adam", 1e-5),
    "lstm": (lstm, lambda: [normal(50, 32, 64), labels(32, 10)], "adam", 1e-4),
    "embedding": (embedding, lambda: [np.stack([labels(512, 250_000, seed) for seed in (0, 1)])], "adagrad", 0.5),
    "transformer": (transformer, lambda: [normal(16, 64, 256), labels(1024, 100)], "adam", 1e-5),
    "resnet": (resnet, lambda: [normal(32, 32, 32, 3), labels(32, 10)], "momentum", 1e-3),
}


def step_of(peer, name, **options):
    """A function that takes one training step, and gives the loss before it."""
    model, make_data, optimizer, rate = MODELS[name]
    return PEERS[peer](**options).trainer(model, make_data(), optimizer, rate)
