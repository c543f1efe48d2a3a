"""Networks large enough for Winograd's method and for bands, written once and run both by Weft and in f64 NumPy.

A network is a function of a `Layers` and of its inputs, which are Tensors in one run and arrays in the other.
"""

import numpy as np

import reference
from weftlib import Tensor, w


class Layers:
    """Weights are drawn as they are asked for, so each run of a network needs its own."""

    def __init__(self, ctx=None):
        self.ctx, self.rng = ctx, np.random.default_rng(0)

    def weights(self, *shape, terms=1):
        values = (self.rng.standard_normal(shape) / np.sqrt(terms)).astype(np.float32)
        return self.ctx.constant(values) if self.ctx else values.astype(np.float64)

    def conv(self, x, outputs, window=(3, 3), groups=1, **sliding):
        """With a bias, and by default the padding that keeps the extents."""
        inputs, ones, half = x.shape[1] // groups, [1] * len(window), [size // 2 for size in window]
        weights = self.weights(outputs, inputs, *window, terms=inputs * np.prod(window))
        sliding = {"stride": ones, "dilation": ones, "before": half, "after": half} | sliding
        y = (w.conv if self.ctx else reference.conv)(x, weights, {"sliding": sliding, "groups": groups})
        return y + self.weights(1, outputs, *ones)

    def depthwise(self, x, window=(3, 3), **sliding):
        return self.conv(x, x.shape[1], window, x.shape[1], **sliding)

    def pointwise(self, x, outputs):
        return self.conv(x, outputs, (1, 1))

    def dense(self, x, outputs):
        return x @ self.weights(x.shape[-1], outputs, terms=x.shape[-1]) + self.weights(outputs)

    def relu(self, x):
        return w.relu(x) if self.ctx else np.maximum(x, 0)

    def tanh(self, x):
        return (w.tanh if self.ctx else np.tanh)(x)

    def softmax(self, x, axis):
        if self.ctx:
            return w.softmax(x, axis)
        powers = np.exp(x - x.max(axis, keepdims=True))
        return powers / powers.sum(axis, keepdims=True)

    def reduce(self, x, reduction, axes):
        return (w.reduce if self.ctx else reference.reduce)(x, reduction, axes)

    def concat(self, parts, axis):
        return (w.concat if self.ctx else np.concatenate)(parts, axis)

    def move(self, name, x, *settings):
        return (getattr(w, name) if self.ctx else reference.MOVEMENT[name])(x, *settings)


def _listed(results):
    return [results] if isinstance(results, (Tensor, np.ndarray)) else results


def check(ctx, network, *runs, tolerance=2e-5):
    """Runs one program on random inputs of each list of shapes in turn, and returns what `explain` says of each."""
    rng, program, plans = np.random.default_rng(1), None, []
    for shapes in runs:
        inputs = [rng.standard_normal(shape).astype(np.float32) for shape in shapes]
        expected = _listed(network(Layers(), *(x.astype(np.float64) for x in inputs)))
        ports = [("f32", [-1] * len(shape)) for shape in shapes]
        program = program or ctx.program(lambda *x: network(Layers(ctx), *x), ports, len(expected))
        for result, wanted in zip(program.run(inputs), expected):
            assert result.shape == wanted.shape
            error = np.abs(result - wanted).max() / np.abs(wanted).max()
            assert error <= tolerance, f"{error:.2g} for {shapes}\n{program.explain(inputs)}"
        plans.append(program.explain(inputs))
    return plans
