"""Convolution, pooling and resizing with seeded random geometry, against ONNX Runtime and their definitions."""

import numpy as np
import pytest

from onnxbuild import agree
from weftlib import w

SEEDS = range(40)


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def geometry(rng):
    """The spatial extents, and attributes whose window fits them."""
    rank = rng.integers(1, 4)
    window, strides, dilations = rng.integers(1, 5, rank), rng.integers(1, 4, rank), rng.integers(1, 3, rank)
    extents = (window - 1) * dilations + rng.integers(1, 8, rank)
    pads = rng.integers(0, np.tile(window, 2))
    attributes = {"kernel_shape": window, "strides": strides, "dilations": dilations, "pads": pads}
    return extents.tolist(), {name: values.tolist() for name, values in attributes.items()}


def with_auto_pad(rng, attributes):
    return {"kernel_shape": attributes["kernel_shape"], "strides": attributes["strides"]} | {
        "auto_pad": str(rng.choice(["SAME_UPPER", "SAME_LOWER", "VALID"]))
    }


@pytest.mark.parametrize("seed", SEEDS)
def test_conv(ctx, seed):
    rng = np.random.default_rng(seed)
    extents, attributes = geometry(rng)
    attributes = with_auto_pad(rng, attributes) if seed % 4 == 0 else attributes
    groups, inputs, outputs = (int(each) for each in rng.choice([1, 1, 2, 5], 3))
    x = normal(rng, 2, groups * inputs, *extents)
    weights = normal(rng, groups * outputs, inputs, *attributes["kernel_shape"])
    agree(ctx, "Conv", x, weights, normal(rng, groups * outputs), group=groups, tolerance=1e-4, **attributes)


def scattered(x, weights, groups, stride, dilation):
    """The uncropped transposed convolution, by its definition."""
    extents, window = np.array(x.shape[2:]), np.array(weights.shape[2:])
    reach = (extents - 1) * stride + 1
    y = np.zeros((len(x), groups * weights.shape[1], *(reach + (window - 1) * dilation)))
    grouped = x.reshape(len(x), groups, -1, *extents)
    for place in np.ndindex(*window):
        taps = weights[(..., *place)].reshape(groups, -1, weights.shape[1])
        where = [slice(k * d, k * d + r, s) for k, d, r, s in zip(place, dilation, reach, stride)]
        y[(..., *where)] += np.einsum("ngc...,gco->ngo...", grouped, taps).reshape(len(x), -1, *extents)
    return y


@pytest.mark.parametrize("seed", SEEDS)
def test_conv_transpose(ctx, seed):
    rng = np.random.default_rng(seed)
    extents, attributes = geometry(rng)
    rank, stride, dilation = len(extents), attributes["strides"], attributes["dilations"]
    before, after, extra = attributes["pads"][:rank], attributes["pads"][rank:], rng.integers(0, stride).tolist()
    groups, inputs, outputs = (int(each) for each in rng.choice([1, 1, 2, 3], 3))
    x, bias = normal(rng, 2, groups * inputs, *extents), normal(rng, groups * outputs)
    weights = normal(rng, groups * inputs, outputs, *attributes["kernel_shape"])

    whole = np.pad(scattered(x, weights, groups, stride, dilation), [(0, 0), (0, 0), *((0, each) for each in extra)])
    expected = whole[(..., *(slice(b, n - a) for b, a, n in zip(before, after, whole.shape[2:])))]
    sliding = {"stride": stride, "dilation": dilation, "before": before, "after": after}
    options = {"sliding": sliding, "groups": groups, "output_padding": extra, "bias": ctx.tensor(bias)}
    y = w.conv_transpose(ctx.tensor(x), ctx.tensor(weights), options).numpy()
    np.testing.assert_allclose(np.float64(y), expected + bias.reshape(-1, *[1] * rank), 1e-5, 1e-4, strict=True)


@pytest.mark.parametrize("size, stride, dilation", [(1, 3, 1), (3, 2, 1), (7, 3, 1), (3, 2, 2), (3, 3, 2)])
def test_conv_transpose_spreads_nan_only_over_its_window(ctx, size, stride, dilation):
    x, weights = np.float32([[[1, 2, np.nan, 3, 4]]]), np.ones((1, 1, size), np.float32)
    y = w.conv_transpose(ctx.tensor(x), ctx.constant(weights), sliding={"stride": [stride], "dilation": [dilation]})
    assert np.flatnonzero(np.isnan(y.numpy())).tolist() == [2 * stride + tap * dilation for tap in range(size)]


@pytest.mark.parametrize(
    "attributes",
    [{"auto_pad": "SAME_UPPER"}, {"auto_pad": "SAME_LOWER"}, {"output_shape": [8, 12]}, {"output_shape": [9, 14]}],
    ids=str,
)
def test_conv_transpose_derives_its_padding(ctx, attributes):
    rng = np.random.default_rng(0)
    agree(ctx, "ConvTranspose", normal(rng, 1, 2, 4, 5), normal(rng, 2, 3, 3, 4), strides=[2, 3], **attributes)


@pytest.mark.parametrize("seed", SEEDS)
def test_pooling(ctx, seed):
    rng = np.random.default_rng(seed)
    extents, attributes = geometry(rng)
    attributes["ceil_mode"] = seed % 2
    x = np.round(2 * normal(rng, 2, 3, *extents))
    agree(ctx, "MaxPool", x, outputs=2, storage_order=seed // 2 % 2, opset=22, **attributes)
    agree(ctx, "AveragePool", x, count_include_pad=seed // 2 % 2, opset=22, **attributes)
    agree(ctx, "LpPool", x, p=seed % 3 + 1, opset=22, **attributes)


@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize(
    "coordinates", ["half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners", "asymmetric"]
)
def test_resize(ctx, mode, coordinates):
    x = normal(np.random.default_rng(0), 1, 2, 7, 10)
    options = {"mode": mode, "coordinate_transformation_mode": coordinates, "tolerance": 2e-5}
    for scales in [(2, 3), (0.6, 0.7), (1.3, 0.5)]:
        agree(ctx, "Resize", x, None, np.float32([1, 1, *scales]), **options)
    for sizes, rounding in [((14, 5), "floor"), ((3, 23), "ceil"), ((9, 16), "round_prefer_ceil")]:
        agree(ctx, "Resize", x, None, None, np.int64([1, 2, *sizes]), nearest_mode=rounding, **options)


@pytest.mark.parametrize("mode", ["linear", "cubic"])
def test_antialiased_resize(ctx, mode):
    x = normal(np.random.default_rng(0), 1, 2, 31, 40)
    for exclude in [0, 1]:
        agree(ctx, "Resize", x, None, None, np.int64([1, 2, 7, 17]), mode=mode, antialias=1, exclude_outside=exclude)


@pytest.mark.parametrize("mode", ["nearest", "linear"])
def test_resize_before_opset_11(ctx, mode):
    x = normal(np.random.default_rng(0), 1, 2, 7, 10)
    agree(ctx, "Resize", x, np.float32([1, 1, 0.6, 1.5]), mode=mode, opset=10)
    agree(ctx, "Upsample", x, np.float32([1, 1, 2, 2.5]), mode=mode, opset=9)
    agree(ctx, "Upsample", x, scales=[1.0, 1.0, 3.0, 2.0], mode=mode, opset=7)


def test_resized_integers_round_and_saturate(ctx):
    step = np.repeat(np.uint8([0, 255]), 4)
    real = w.resize(ctx.tensor(step, "f32"), [21], interpolation="cubic").numpy()
    assert real.min() < -1 and real.max() > 256
    result = w.resize(ctx.tensor(step), [21], interpolation="cubic").numpy()
    np.testing.assert_array_equal(result, np.uint8(np.clip(np.round(real), 0, 255)), strict=True)
