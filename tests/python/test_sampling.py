"""Sampling, filtering, box pooling and columns, against ONNX Runtime and SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from onnxbuild import agree
from weftlib import WeftError, w

SCIPY_BORDERS = {
    "zero": "grid-constant",
    "edge": "nearest",
    "reflect": "mirror",
    "mirror": "reflect",
    "wrap": "grid-wrap",
}


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def close(tensor, expected, tolerance=1e-5):
    np.testing.assert_allclose(np.float64(tensor.numpy()), np.float64(expected), tolerance, tolerance, strict=True)


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["nearest", "linear", "cubic"])
@pytest.mark.parametrize("align_corners", [0, 1])
def test_grid_sample(ctx, mode, padding, align_corners):
    options = {"mode": mode, "padding_mode": padding, "align_corners": align_corners, "opset": 20}
    agree(ctx, "GridSample", normal(2, 3, 5, 7), 1.5 * normal(2, 4, 9, 2), tolerance=2e-5, **options)
    if mode != "cubic":
        agree(ctx, "GridSample", normal(1, 2, 3, 4, 5), normal(1, 2, 3, 6, 3), **options)


@pytest.mark.parametrize("align_corners", [0, 1])
def test_affine_grid(ctx, align_corners):
    agree(ctx, "AffineGrid", normal(2, 2, 3), np.int64([2, 1, 4, 7]), align_corners=align_corners)
    agree(ctx, "AffineGrid", normal(1, 3, 4), np.int64([1, 5, 2, 3, 4]), align_corners=align_corners)


@pytest.mark.parametrize("border", SCIPY_BORDERS)
def test_warp_affine(ctx, border):
    x, matrix = normal(2, 3, 9, 11), np.float32([[0.8, -0.5, 2.25], [0.4, 1.7, -6.5]])
    by_rows = np.float64(matrix[::-1][:, [1, 0, 2]])
    planes = [
        ndimage.affine_transform(plane, by_rows, output_shape=(14, 17), order=1, mode=SCIPY_BORDERS[border])
        for plane in np.float64(x).reshape(6, 9, 11)
    ]
    close(w.warp_affine(ctx.tensor(x), ctx.tensor(matrix), [14, 17], border=border), np.reshape(planes, (2, 3, 14, 17)))


def test_wild_positions_stay_inside_and_zeros_do_not_touch_the_edge(ctx):
    x = ctx.tensor([[[np.inf, 1, 2, 4]]], "f32")
    positions = ctx.tensor([[[-np.inf], [-1e30], [-3], [2.5], [3.5], [1e30], [np.nan]]], "f32")
    np.testing.assert_array_equal(w.sample(x, positions).numpy(), [[[0, 0, 0, 3, 2, 0, np.nan]]])


def test_sampled_integers_are_rounded(ctx):
    y = w.sample(ctx.tensor([[[0, 255]]], "u8"), ctx.tensor([[[0.25], [0.999]]], "f32")).numpy()
    np.testing.assert_array_equal(y, np.uint8([[[64, 255]]]), strict=True)


def test_lookup(ctx):
    x, tables = 2 * normal(2, 3, 50), normal(3, 9)
    knots = np.linspace(-1, 3, 9)
    close(w.lookup(ctx.tensor(x), ctx.tensor(tables[0]), -1, 3), np.interp(x, knots, tables[0]))
    per_channel = np.stack([np.interp(x[:, c], knots, tables[c]) for c in range(3)], 1)
    close(w.lookup(ctx.tensor(x), ctx.tensor(tables), -1, 3), per_channel)
    close(w.lookup(ctx.tensor(np.uint8(51)), ctx.tensor([0, 10], "f32"), 0, 255), 2)


@pytest.mark.parametrize("border", SCIPY_BORDERS)
@pytest.mark.parametrize("lengths", [(3, 4), (7, 1), (21, 40)])
def test_separable_filter(ctx, border, lengths):
    x, vertical, horizontal = normal(2, 9, 37), normal(lengths[0]), normal(lengths[1])
    expected = ndimage.correlate1d(np.float64(x), vertical, 1, mode=SCIPY_BORDERS[border])
    close(w.filter(ctx.tensor(x), 1, ctx.tensor(vertical), border), expected)
    expected = ndimage.correlate1d(expected, horizontal, 2, mode=SCIPY_BORDERS[border])
    close(w.separable_filter(ctx.tensor(x), ctx.constant(vertical), ctx.constant(horizontal), border), expected, 1e-4)


BOXES = np.float32([[0, 0, 25, 19], [3.3, 4.7, 9.1, 17.2], [-8, -5, 6, 4], [20, 11, 40, 33], [5, 5, 5, 5.2]])


@pytest.mark.parametrize("mode", ["avg", "max"])
@pytest.mark.parametrize("samples", [0, 2])
def test_roi_align(ctx, mode, samples):
    options = {"mode": mode, "sampling_ratio": samples, "output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    for opset in (10, 16):
        for count in (5, 0):
            images = np.int64([0, 1, 1, 0, 1])[:count]
            agree(ctx, "RoiAlign", normal(2, 3, 10, 13), BOXES[:count], images, opset=opset, **options)


def test_max_roi_pool(ctx):
    rows = np.column_stack([np.float32([0, 1, 1, 0, 1]), BOXES])
    agree(ctx, "MaxRoiPool", normal(2, 3, 10, 13), rows, pooled_shape=[2, 3], spatial_scale=0.5)


@pytest.mark.parametrize("groups, offset_groups", [(1, 1), (2, 1), (2, 4)])
def test_deform_conv(ctx, groups, offset_groups):
    operands = normal(6, 4 // groups, 2, 3), 2 * normal(2, offset_groups * 12, 4, 6), normal(6)
    options = {"strides": [2, 1], "dilations": [1, 2], "pads": [1, 0, 0, 2], "group": groups, "opset": 22}
    mask = normal(2, offset_groups * 6, 4, 6)
    agree(ctx, "DeformConv", normal(2, 4, 7, 8), *operands, mask, offset_group=offset_groups, **options)


@pytest.mark.parametrize("seed", range(12))
def test_col2im(ctx, seed):
    rng = np.random.default_rng(seed)
    rank = seed % 3 + 1
    window, strides, dilations = rng.integers(1, 4, (3, rank))
    pads, spans = rng.integers(0, 3, 2 * rank), (window - 1) * dilations + 1
    extents = spans + rng.integers(0, 5, rank)
    positions = (extents + pads[:rank] + pads[rank:] - spans) // strides + 1
    columns = normal(2, 3, *window, *positions)
    padded = np.zeros((2, 3, *(extents + pads[:rank] + pads[rank:])))
    for place in np.ndindex(*window):
        where = [slice(k * d, k * d + n * s, s) for k, d, n, s in zip(place, dilations, positions, strides)]
        padded[(..., *where)] += columns[(slice(None), slice(None), *place)]
    sliding = {"stride": strides, "dilation": dilations, "before": pads[:rank], "after": pads[rank:]}
    y = w.col2im(ctx.tensor(columns.reshape(2, -1, positions.prod())), extents, window, sliding)
    close(y, padded[(..., *(slice(start, start + extent) for start, extent in zip(pads, extents)))])


def test_a_warp_and_a_lookup_are_one_kernel_each(every_ctx):
    x = every_ctx.tensor(normal(1, 3, 20, 32))
    for y in [w.lookup(x, every_ctx.tensor(normal(17)), -2, 2), w.sample(x, every_ctx.tensor(normal(1, 8, 16, 2)))]:
        before = every_ctx.stats()
        y.numpy()
        groups = (every_ctx.stats() - before).groups
        assert groups > 1 if every_ctx.options.get("unfused") else groups == 1


REFUSALS = {
    r"sample: f32\[1,2,4,4\] and f32\[1,3,3\] are not": lambda x, t: w.sample(x, t(normal(1, 3, 3))),
    r"grid_sample: f32\[4\] is not \[N,C": lambda x, t: w.grid_sample(t(normal(4)), x, False),
    r"warp_affine: f32\[1,3,3\] is not \[N,D,D\+1\]": lambda x, t: w.warp_affine(x, t(normal(3, 3)), [4, 4]),
    r"lookup: the table's range": lambda x, t: w.lookup(x, t(normal(4)), 1, 1),
    r"filter: the taps f32\[0\]": lambda x, t: w.filter(x, 2, t(normal(0)), "edge"),
    r"roi_align: a bin spans 1e\+09": lambda x, t: w.roi_align(x, t([[0, 0, 1e9, 1]], "f32"), t([0]), [1, 1]),
    r".*index": lambda x, t: w.roi_align(x, t([[0, 0, 2, 2]], "f32"), t([-1]), [1, 1]),
    r"deform_conv: .* an offset for each": lambda x, t: w.deform_conv(x, t(normal(1, 2, 3, 3)), x, None),
    r"col2im: f32\[1,4,8\] .* positions \[3,3\]": lambda x, t: w.col2im(t(normal(1, 4, 8)), [4, 4], [2, 2]),
}


@pytest.mark.parametrize("message", REFUSALS)
def test_an_error_names_the_op_and_the_shapes(cpu, message):
    with pytest.raises(WeftError, match="^" + message):
        REFUSALS[message](cpu.tensor(normal(1, 2, 4, 4)), cpu.tensor).numpy()
