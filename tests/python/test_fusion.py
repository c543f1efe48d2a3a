"""How many kernels a graph takes, and that the fused result is right."""

import itertools
import types

import numpy as np
import pytest

from conftest import context
from weftlib import evaluate, explain, w


def _reduction(function):
    return lambda x, axis, keepdims: function(x, [axis], keepdims)


# Enough of NumPy's names that a formula is written once.
WEFT = types.SimpleNamespace(
    tanh=w.tanh,
    exp=w.exp,
    sqrt=w.sqrt,
    max=_reduction(w.max),
    sum=_reduction(w.sum),
    mean=_reduction(w.mean),
    transpose=lambda x: w.transpose(x, 0, 1),
    reshape=w.reshape,
    flip=w.flip,
)


def chain(xp, a, b):
    x = a * 0.5 + b
    return [(xp.tanh((x * x * x * 0.044715 + x) * 0.7978845608) + 1.0) * x * 0.5 - b]


def shared_value(xp, a, b):
    x = xp.exp(a) + b
    return [x * x, x - a, xp.tanh(x)]


def softmax(xp, x):
    powers = xp.exp(x - xp.max(x, -1, keepdims=True))
    return [powers / xp.sum(powers, -1, keepdims=True)]


def layer_norm(xp, x, residual, scale):
    centred = x + residual - xp.mean(x + residual, -1, keepdims=True)
    return [centred / xp.sqrt(xp.mean(centred * centred, -1, keepdims=True) + 1e-5) * scale]


M = (70, 300)
ONE_KERNEL = {
    "a chain": (chain, [M, M]),
    "broadcasts": (lambda xp, a, row, column: [xp.exp(a * row + column)], [M, (300,), (70, 1)]),
    "views": (lambda xp, a, b: [xp.flip(xp.transpose(a), 0) + xp.reshape(xp.exp(b), [300, 70])], [M, M]),
    "a shared value and three outputs": (shared_value, [M, M]),
    "around a row sum": (lambda xp, a, b: [xp.sqrt(xp.sum((a - b) * (a - b), 1, keepdims=False) + 1.0)], [M, M]),
    "around a column maximum": (lambda xp, a: [xp.max(xp.tanh(a), 0, keepdims=False) * 2.0], [M]),
    "softmax": (softmax, [M]),
    "layer norm": (layer_norm, [M, M, (300,)]),
}


def sample(shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)


def kernels_of(ctx, tensors, expected):
    before = ctx.stats()
    for result, exact in zip(evaluate(*tensors), expected, strict=True):
        np.testing.assert_allclose(result, exact, rtol=1e-4, atol=1e-4)
    counts = ctx.stats() - before
    assert (counts.kernels if ctx.device == "cpu" else counts.cpu_groups) == 0
    return counts.groups


@pytest.fixture(params=["cpu", "simd", "gpu"])
def fusing(request):
    return context(request.param)


@pytest.mark.parametrize("name", ONE_KERNEL)
def test_one_kernel(fusing, name):
    formula, shapes = ONE_KERNEL[name]
    arrays = [sample(shape, seed) for seed, shape in enumerate(shapes)]
    assert kernels_of(fusing, formula(WEFT, *map(fusing.tensor, arrays)), formula(np, *map(np.float64, arrays))) == 1


@pytest.mark.parametrize("weights", ["constant", "tensor"])
def test_bias_and_activation_add_no_kernel_to_a_product(fusing, weights):
    a, b, bias = sample((64, 96)), sample((96, 80), 1), sample(80, 2)

    def product():
        return fusing.tensor(a) @ getattr(fusing, weights)(b)

    bare = kernels_of(fusing, [product()], [a @ b])
    assert kernels_of(fusing, [w.tanh(product() + fusing.tensor(bias))], [np.tanh(a @ b + bias)]) == bare
    assert bare == 1 or (weights, bare) == ("tensor", 2)  # Weights that may change are packed at each run.


def test_batch_norm_and_relu_add_no_kernel_to_a_convolution(fusing):
    x, weights, statistics = sample((1, 16, 9, 9)), sample((32, 16, 1, 1), 1), np.abs(sample((4, 32), 2)) + 1

    def convolved():
        return w.conv(fusing.tensor(x), fusing.constant(weights))

    exact = np.einsum("nchw,oc->nohw", x, weights[..., 0, 0])
    mean, variance, scale, bias = statistics[..., None, None]
    normalized = np.maximum((exact - mean) / np.sqrt(variance + 1e-5) * scale + bias, 0)
    block = w.relu(w.batch_norm(convolved(), *map(fusing.constant, statistics), 1e-5))
    assert kernels_of(fusing, [block], [normalized]) == kernels_of(fusing, [convolved()], [exact])


def test_work_on_constants_is_no_kernel(fusing):
    table, x = sample(500), sample(500, 1)
    total = w.sum(w.exp(fusing.constant(table)), None, False)
    assert kernels_of(fusing, [fusing.tensor(x) / total], [x / np.exp(table).sum()]) == 1


def test_without_fusion_each_op_is_a_kernel(unfused):
    a, b = sample(M), sample(M, 1)
    assert kernels_of(unfused, chain(WEFT, unfused.tensor(a), unfused.tensor(b)), chain(np, a, b)) == 12


def test_explaining_counts_the_kernels_and_computes_nothing(fusing):
    (result,) = softmax(WEFT, fusing.tensor(sample(M)))
    before = fusing.stats()
    text = explain(result)
    assert f"device: {fusing.device}" in text and "ops in, 1 kernel out" in text and "exp" in text
    counts = fusing.stats() - before
    assert (counts.groups, counts.compiles) == (0, 0)


@pytest.mark.parametrize("order", list(itertools.permutations(range(3))), ids=str)
def test_work_on_fixed_values_waits_for_what_it_reads(every_ctx, order):
    fixed, changing = np.random.default_rng(order).standard_normal((2, 8, 9)).astype(np.float32)

    def outputs(x):
        shared = w.tanh(every_ctx.tensor(fixed))
        return [[shared, x + shared, w.reduce(shared, "sum", [1])][i] for i in order]

    expected = [np.tanh(fixed), changing + np.tanh(fixed), np.tanh(fixed).sum(1, keepdims=True)]
    for results in evaluate(*outputs(every_ctx.wrap(changing))), every_ctx.program(outputs, [changing], 3)(changing):
        for i, result in zip(order, results):
            np.testing.assert_allclose(result, expected[i], atol=1e-5)
