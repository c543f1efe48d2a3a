"""Interleaved channels, tables and borders: the accesses that kernels on pictures have ways of their own for."""

import numpy as np
import pytest

from conftest import context
from weftlib import explain, w

same = np.testing.assert_array_equal


def pixels(*shape, dtype=np.uint8):
    return np.random.default_rng(0).integers(0, 256, shape).astype(dtype)


@pytest.mark.parametrize("channels, dtype", [(2, np.float64), (3, np.uint8), (3, np.int16), (4, np.uint8)])
def test_channels_are_mixed_in_place(every_ctx, channels, dtype):
    x = pixels(5, 37, channels, dtype=dtype)
    matrix = np.float32(np.eye(channels)[::-1] + np.eye(channels)) / 2
    mixed = w.round(w.cast(every_ctx.tensor(x), "f32") @ every_ctx.constant(matrix))
    same(w.cast(mixed, dtype).numpy(), np.rint(x @ matrix).astype(dtype))


def test_a_picture_at_an_odd_address(every_ctx):
    x = pixels(1 + 3 * 50 * 4)[1:].reshape(3, 50, 4)
    same(w.sum(w.cast(every_ctx.wrap(x), "i32"), [2], False).numpy(), x.sum(2))


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_columns_are_taken_from_near_and_far(every_ctx, dtype):
    x = pixels(3, 100, 4, dtype=dtype) if dtype == np.uint8 else pixels(3, 100, dtype=dtype)
    spans = [np.linspace(0, 31, 16), np.linspace(0, 32, 16), np.linspace(99, 90, 16), np.linspace(80, 99, 21)]
    columns = np.concatenate(spans).astype(np.int32)
    same(w.take(every_ctx.tensor(x), every_ctx.tensor(columns), 1).numpy(), x[:, columns])


@pytest.mark.parametrize("entries", [256, 257])
def test_a_table_for_every_level(every_ctx, entries):
    table, x = pixels(entries), np.concatenate([np.arange(256, dtype=np.uint8), pixels(45)])
    same(w.take(every_ctx.tensor(table), every_ctx.tensor(x), 0).numpy(), table[x])


def test_a_table_that_lacks_a_level_is_checked(every_ctx):
    with pytest.raises(Exception, match="index"):
        w.take(every_ctx.tensor(pixels(255)), every_ctx.tensor(np.arange(256), "u8"), 0).numpy()


def blurred(ctx, x, table):
    y = w.take(ctx.tensor(table), ctx.tensor(x), 0)
    y = w.cast(w.pad_border(w.pad_border(y, 0, 2, 2, "edge"), 1, 2, 2, "reflect"), "f32")
    for axis in (0, 1):
        y = w.sum(w.window(y, axis, 5, 1, 1), [-1], False)
    return y


def test_a_blur_between_borders(every_ctx):
    x, table = pixels(150, 170, 3), pixels(256)
    padded = np.pad(np.pad(table[x], [(2, 2), (0, 0), (0, 0)], "edge"), [(0, 0), (2, 2), (0, 0)], "reflect")
    expected = np.lib.stride_tricks.sliding_window_view(padded, (5, 5), (0, 1)).sum((-1, -2))
    same(blurred(every_ctx, x, table).numpy(), expected)


def test_borders_are_added_around_pixels_that_are_stored_once():
    plan = explain(blurred(context("simd"), pixels(150, 170, 3), pixels(256)))
    assert plan.count("u8[150,170,3]") == 1 and "u8[154,170,3]" not in plan and "f32[154,174,3]" not in plan


@pytest.mark.parametrize("dtype, count", [("u8", 5_000_003), ("i8", 1000), ("i16", 70_001), ("f16", 70_001)])
def test_narrow_values_are_counted_before_they_are_binned(every_ctx, dtype, count):
    x = every_ctx.tensor(pixels(count) // 2 - np.int16(0 if dtype == "u8" else 30), dtype)
    same(w.histogram(x, 16, -20, 76).numpy(), np.histogram(np.float64(x.numpy()), 16, (-20, 76))[0])


@pytest.mark.parametrize("gamma", [1 / 2.2, 2.4])
def test_a_gamma_is_as_close_as_any_power(every_ctx, gamma):
    x = np.float32([*np.geomspace(1e-15, 1e15, 200), 0, -0.0, -1, np.inf, -np.inf, np.nan])
    with np.errstate(invalid="ignore"):
        expected = np.float64(x) ** np.float64(np.float32(gamma))
    np.testing.assert_allclose(w.pow_scalar(every_ctx.tensor(x), gamma).numpy(), expected, rtol=4 * 2.0**-23)


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16])
def test_rounding_into_pixels_saturates_and_sends_ties_to_even(every_ctx, dtype):
    ends = np.iinfo(dtype).min, np.iinfo(dtype).max
    x = np.float32([*np.add.outer([0, *ends], np.arange(-3, 3, 0.25)).ravel(), 0.49999997, 1e30, -np.inf, np.nan])
    same(w.cast(w.round(every_ctx.tensor(x)), dtype).numpy(), np.nan_to_num(np.clip(np.rint(x), *ends)).astype(dtype))
