"""Convolutions by Winograd's method, which the simd schedule uses for constant 3 x 3 and 5 x 5 weights."""

import numpy as np
import pytest

from conftest import new_context
from networks import Layers, check
from weftlib import CONFIGURATIONS

long = pytest.mark.long


def transforms(plan):
    """A convolution has two: one of its input and one of its products."""
    return plan.count("winograd")


def check_transformed(ctx, network, *runs, convolutions=1):
    for plan in check(ctx, network, *runs):
        assert transforms(plan) == 2 * convolutions, plan


@pytest.mark.parametrize(
    "shape, outputs, window",
    [
        ((2, 33, 14, 19), 40, (3, 3)),
        ((1, 24, 17, 22), 24, (5, 5)),
        pytest.param((1, 32, 16, 16), 32, (3, 3), marks=long),
        pytest.param((1, 64, 21, 18), 17, (3, 3), marks=long),
        pytest.param((1, 32, 19, 21), 48, (3, 5), marks=long),
        pytest.param((3, 32, 13, 10), 35, (5, 3), marks=long),
        pytest.param((1, 512, 14, 14), 64, (3, 3), marks=long),
        pytest.param((9, 64, 3, 7), 64, (5, 5), marks=long),
        pytest.param((1, 32, 97, 131), 32, (3, 3), marks=long),
    ],
)
def test_sizes(simd, shape, outputs, window):
    check_transformed(simd, lambda n, x: n.conv(x, outputs, window), [shape])


@long
@pytest.mark.parametrize("before, after", [([0, 0], [0, 0]), ([2, 0], [0, 1]), ([5, 6], [7, 4])])
def test_padding(simd, before, after):
    check_transformed(simd, lambda n, x: n.conv(x, 48, before=before, after=after), [(1, 48, 21, 23)])


def residual(n, x):
    return n.relu(x + n.conv(n.relu(n.conv(x, 48)), 48))


def test_a_residual_block(simd):
    check_transformed(simd, residual, [(1, 48, 18, 21)], convolutions=2)


# What the tiles compute past the image's edge must reach none of these.
AFTERWARDS = {
    "sum": lambda n, x, y: n.reduce(y * y + 1, "sum", [2, 3]),
    "max": lambda n, x, y: n.reduce(-(y * y) - 1, "max", [3]),
    "softmax of channels": lambda n, x, y: n.softmax(y, 1),
    "softmax of rows": lambda n, x, y: n.softmax(y, 3),
    "concat of channels": lambda n, x, y: n.concat([x, n.relu(y), y], 1),
    "concat of rows": lambda n, x, y: n.concat([y, x], 2),
    "pad": lambda n, x, y: n.move("pad", y + 1, 3, 1, 3, 0.5),
    "flip": lambda n, x, y: y + n.move("slice", y, 3, y.shape[3] - 1, -99, -1),
    "flatten": lambda n, x, y: n.tanh(n.move("reshape", y, [2, 48, -1])),
    "split of channels": lambda n, x, y: n.tanh(n.move("reshape", y, [2, 4, 12, *y.shape[2:]])),
    "channels last": lambda n, x, y: n.relu(n.move("permute", y, [0, 2, 3, 1])),
    "weights per column": lambda n, x, y: y * n.weights(y.shape[3]) + n.weights(y.shape[2], 1),
    "division by the input": lambda n, x, y: y / (x * x + 1),
    "strided convolution": lambda n, x, y: n.conv(y + 1, 16, stride=[2, 2]),
    "depthwise convolution": lambda n, x, y: n.depthwise(y + 1),
    "several outputs": lambda n, x, y: [y, n.relu(y), n.reduce(y, "max", [1])],
}


@pytest.mark.parametrize("name", [name if name == "sum" else pytest.param(name, marks=long) for name in AFTERWARDS])
def test_after_the_crop(simd, name):
    check_transformed(simd, lambda n, x: AFTERWARDS[name](n, x, n.conv(x, 48)), [(2, 48, 13, 18)])


@long
def test_two_crops_meet(simd):
    check_transformed(simd, lambda n, x: n.conv(x, 48) * n.conv(x, 48, (5, 5)), [(1, 48, 22, 17)], convolutions=2)


def test_several_shapes_through_one_program(simd):
    shapes = [(1, 48, 20, 20), (1, 48, 17, 30), (2, 48, 9, 6), (1, 48, 2, 3), (1, 48, 20, 20)]
    check_transformed(simd, lambda n, x: n.relu(n.conv(x, 48) + x), *([shape] for shape in shapes))


@long
def test_new_shapes_stop_compiling(simd):
    def network(n, x):
        return n.pointwise(residual(n, n.conv(x, 48)), 8)

    program = simd.program(lambda x: network(Layers(simd), x), [("f32", (1, 3, -1, -1))])
    rng, before = np.random.default_rng(0), simd.stats()
    for extents in rng.integers(20, 100, (60, 2)):
        x = rng.standard_normal((1, 3, *extents)).astype(np.float32)
        np.testing.assert_allclose(program(x)[0], network(Layers(), x.astype(np.float64)), atol=1e-4)
    # After the first shape, each axis has three forms: its last tile is whole, lacks one output, or lacks more.
    assert (simd.stats() - before).compiles <= 1 + 3 * 3


@long
@pytest.mark.parametrize("settings", [{"stride": [2, 1]}, {"dilation": [1, 2]}, {"groups": 2}, {"window": (3, 4)}])
def test_other_convolutions_stay_direct(simd, settings):
    (plan,) = check(simd, lambda n, x: n.conv(x, 64, **settings), [(1, 64, 20, 20)])
    assert not transforms(plan)


def spread_of_a_nan(ctx):
    """The rows and the columns of the output that a NaN at (9, 10) reaches."""
    x = np.ones((1, 48, 20, 20), np.float32)
    x[0, 5, 9, 10] = np.nan
    (y,) = ctx.program(lambda x: Layers(ctx).conv(x, 48), [x])(x)
    return [set(places.tolist()) for places in np.nonzero(np.isnan(y))[2:]]


def test_a_nan_spreads_at_most_three_outputs_further(simd):
    rows, columns = spread_of_a_nan(simd)
    assert {8, 9, 10} <= rows <= set(range(5, 14)) and {9, 10, 11} <= columns <= set(range(6, 15))


def test_the_option_keeps_convolutions_direct():
    direct = new_context(**CONFIGURATIONS["simd"], direct_convolutions=True)
    (plan,) = check(direct, lambda n, x: n.conv(x, 48), [(1, 48, 20, 20)], tolerance=2e-6)
    assert not transforms(plan)
    assert spread_of_a_nan(direct) == [{8, 9, 10}, {9, 10, 11}]


@long
def test_transforms_too_large_for_the_device_take_the_fallback(monkeypatch):
    monkeypatch.setenv("WEFT_MAX_BUFFER_BYTES", str(400_000))
    (plan,) = check(new_context(**CONFIGURATIONS["simd"]), residual, [(1, 48, 37, 41)])
    assert transforms(plan) and "larger than the device allows" in plan


@long
@pytest.mark.parametrize("vector_bytes", [16, 32])
def test_narrower_vectors(monkeypatch, vector_bytes):
    monkeypatch.setenv("WEFT_VECTOR_BYTES", str(vector_bytes))
    check_transformed(new_context(**CONFIGURATIONS["simd"]), residual, [(1, 48, 18, 21)], convolutions=2)


@pytest.mark.parametrize("window", [(3, 3), (1, 3)])
def test_a_stride_that_leaves_one_row_and_skips_the_rest(simd, window):
    check(simd, lambda n, x: n.conv(x, 128, window, stride=[2, 1]), [(1, 128, 2, 150)])


@pytest.mark.parametrize(
    "shape, window",
    [((2, 128, 101), (5,)), *(pytest.param((1, 128, 19, 22), window, marks=long) for window in [(5, 1), (1, 5)])],
)
def test_one_axis(simd, shape, window):
    check_transformed(simd, lambda n, x: n.relu(n.conv(x, 128, window) + x), [shape])


@long
def test_a_larger_shape_transforms_more_layers(simd):
    """Kernels are matched across shapes by their order, so here the channels seem to vary too."""

    def network(n, x):
        return n.pointwise(n.conv(n.conv(n.pointwise(x, 24), 24), 40, (5, 5)), 8)

    plans = check(simd, network, [(1, 8, 13, 9)], [(1, 8, 30, 33)], [(1, 8, 21, 18)])
    assert [transforms(plan) for plan in plans] == [2, 4, 4]
