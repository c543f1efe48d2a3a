"""Seeded networks against ONNX Runtime, at sizes that the random graphs do not reach and that only large kernels'
optimisations see: Winograd's tiles, bands that stay in the cache, and launches that several kernels share."""

import random

import numpy as np
import pytest
from onnx import helper

import onnxbuild
from conftest import context
from modelsuite import relative_error


class Network:
    """Each block maps a value's name and channels to those of its result."""

    def __init__(self, seed):
        self.random, self.values, self.nodes, self.constants = random.Random(seed), np.random.default_rng(seed), [], {}
        self.pick = self.random.choice

    def op(self, kind, *inputs, **attributes):
        names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
        self.nodes.append(helper.make_node(kind, names, [f"v{len(self.nodes)}"], **attributes))
        return self.nodes[-1].output[0]

    def constant(self, values):
        name = f"c{len(self.constants)}"
        self.constants[name] = values
        return name

    def weights(self, *shape, terms=1):
        return np.float32(self.values.standard_normal(shape) / terms**0.5)

    def width(self):
        return self.pick([3, 8, 16, 20, 32, 48, 64, 72, 96])

    def conv(self, x, channels, outputs=None, size=None, stride=1, groups=1):
        outputs, size = outputs or self.width(), size or self.pick([[1, 1], [3, 3], [3, 3], [5, 5], [3, 5], [1, 3]])
        weights = self.weights(outputs, channels // groups, *size, terms=channels // groups * size[0] * size[1])
        geometry = {"pads": [each // 2 for each in size] * 2, "strides": [stride] * 2, "group": groups}
        y = self.op("Conv", x, weights, self.weights(outputs), **geometry)
        return self.op(self.pick(["Relu", "Identity", "HardSwish", "Tanh"]), y), outputs

    def strided(self, x, channels):
        return self.conv(x, channels, stride=2)

    def residual(self, x, channels):
        return self.op("Add", x, self.conv(*self.conv(x, channels), channels)[0]), channels

    def separable(self, x, channels):
        y, wide = self.conv(x, channels, size=[1, 1])
        return self.conv(*self.conv(y, wide, wide, self.pick([[3, 3], [5, 5]]), self.pick([1, 2]), wide), size=[1, 1])

    def dense(self, x, channels):
        y, added = self.conv(x, channels)
        return self.op("Concat", x, y, axis=1), channels + added

    def pool(self, x, channels):
        return self.op(self.pick(["MaxPool", "AveragePool"]), x, kernel_shape=[3, 3], pads=[1] * 4), channels

    def excite(self, x, channels):
        gate, _ = self.conv(self.op("GlobalAveragePool", x), channels, channels, [1, 1])
        return self.op("Mul", x, gate), channels

    def per_pixel(self, x, channels):
        """A transformer's feed-forward block."""
        hidden, y = 4 * self.width(), self.op("Transpose", x, perm=[0, 2, 3, 1])
        y = self.op("MatMul", y, self.weights(channels, hidden, terms=channels))
        y = self.op(*self.pick([("Gelu", y), ("LayerNormalization", y, self.weights(hidden))]))
        y = self.op("MatMul", y, self.weights(hidden, channels, terms=hidden))
        return self.op("Add", x, self.op("Transpose", y, perm=[0, 3, 1, 2])), channels

    def grow(self):
        """The model, and inputs of two sizes."""
        blocks = [self.conv, self.strided, self.residual, self.separable, self.dense, self.pool, self.excite]
        first, batch, outputs = self.width(), self.pick([1, 1, 2]), []
        x, channels = "x", first
        for _ in range(self.random.randint(2, 4)):
            outputs += [x] * (x != "x" and self.random.random() < 0.15)
            x, channels = self.pick([*blocks, self.per_pixel])(x, channels)
        examples = [self.weights(batch, first, *(self.random.randint(17, 100) for _ in "hw")) for _ in range(2)]
        model = onnxbuild.model(self.nodes, {"x": examples[0]}, [*outputs, x], self.constants)
        for axis in (2, 3):
            model.graph.input[0].type.tensor_type.shape.dim[axis].dim_param = f"extent{axis}"
        return model, examples


def cases():
    for name, quick in [("cpu", 30), ("simd", 4), ("gpu", 1)]:
        for seed in range(60):
            yield pytest.param(name, seed, marks=[] if seed < quick else pytest.mark.long)


@pytest.mark.parametrize("configuration, seed", list(cases()))
def test_a_network_matches_onnxruntime(configuration, seed):
    model, examples = Network(seed).grow()
    program = context(configuration).onnx(model)
    for x in examples:
        assert relative_error(program(x), onnxbuild.reference(model, {"x": x})) <= 1e-4, program.explain([x])
