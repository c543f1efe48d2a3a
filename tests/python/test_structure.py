"""Movement, reductions and products against NumPy, at sizes on both sides of vector, tile and work-group edges.

The values are small whole numbers, so that every sum is exact in any order.
"""

import itertools

import numpy as np
import pytest

import reference
from weftlib import DTYPES, evaluate, w


def whole(*shape, dtype="f32"):
    return np.random.default_rng(shape).integers(-3, 4, shape).astype(DTYPES[dtype])


def check(cases):
    """Evaluates the (tensor, expected) pairs of a dict together."""
    for result, (name, (_, expected)) in zip(evaluate(*(case[0] for case in cases.values())), cases.items()):
        assert result.dtype == expected.dtype, name
        np.testing.assert_array_equal(reference.widened(result), reference.widened(expected), str(name), strict=True)


MOVES = [
    ("reshape", [35, -1]),
    ("permute", [2, 0, 1]),
    ("expand", [2, 5, 7, 37]),
    ("slice", 2, 3, -2, 1),
    ("slice", 2, 1, 100, 3),
    ("slice", -1, -2, -(2**63), -1),
    ("slice", 1, 4, 2, 1),
    ("pad", 2, 19, 2, 1),
    ("pad", 0, -1, 2, 0),
    ("window", 2, 4, 2, 3),
]


@pytest.mark.parametrize("dtype", ["f32", "u8", "f16", "i64"])
def test_movement(ctx, dtype):
    x = whole(5, 7, 37, dtype=dtype)
    tensor = ctx.tensor(x)
    check({str(m): (getattr(w, m[0])(tensor, *m[1:]), reference.MOVEMENT[m[0]](x, *m[1:])) for m in MOVES})


def test_concat_and_take(every_ctx):
    a, b, places = whole(6, 21), whole(6, 40), np.int32([[0, -1, 5], [20, 3, -21]] * 3)
    x, y = every_ctx.tensor(a), every_ctx.tensor(b)
    check(
        {
            "columns": (w.concat([x, -y, x], 1), np.concatenate([a, -b, a], 1)),
            "rows": (w.concat([x, x * 2], 0) + 1, np.concatenate([a, a * 2]) + 1),
            "take_along": (w.take_along(x, every_ctx.tensor(places), 1), np.take_along_axis(a, places, 1)),
        }
    )


@pytest.mark.parametrize("shape", [(3, 5, 7), (2, 130, 33), (1, 3, 70_001), (4099, 2, 3)])
@pytest.mark.parametrize("dtype", ["f32", "i32"])
def test_reductions_over_each_set_of_axes(ctx, shape, dtype):
    x = whole(*shape, dtype=dtype)
    x.flat[-1] = 9
    subsets = [axes for count in (1, 2, 3) for axes in itertools.combinations(range(3), count)]
    for kind in ("sum", "max"):
        check({axes: (w.reduce(ctx.tensor(x), kind, axes), reference.reduce(x, kind, axes)) for axes in subsets})


PRODUCTS = [
    ((1, 1), (1, 1)),
    ((1, 300), (300, 1000)),
    ((300, 70), (70, 1)),
    ((17, 17), (17, 17)),
    ((131, 259), (259, 133)),
    ((3, 20, 33), (3, 33, 65)),
    ((2, 1, 9, 8), (5, 8, 16)),
    ((4, 5000), (5000, 3)),
]


def check_product(context, left, right, dtype="f32"):
    a, b = whole(*left, dtype=dtype), whole(*right, dtype=dtype)
    expected = (np.float64(a) @ np.float64(b)).astype(np.int64).astype(a.dtype)

    def transposed(x):
        return w.transpose(context.tensor(np.swapaxes(x, -1, -2)), -1, -2)

    check(
        {
            "data": (context.tensor(a) @ context.tensor(b), expected),
            "constant weights": (context.tensor(a) @ context.constant(b), expected),
            "transposed": (transposed(a) @ transposed(b), expected),
        }
    )


def test_a_product(every_ctx):
    check_product(every_ctx, (67, 45), (45, 83))


@pytest.mark.parametrize("left, right", PRODUCTS)
def test_products_of_many_shapes(ctx, left, right):
    check_product(ctx, left, right)


@pytest.mark.parametrize("dtype", ["f64", "f16", "bf16", "i8", "i32", "i64"])
def test_products_of_other_dtypes(ctx, dtype):
    check_product(ctx, (19, 23), (23, 37), dtype)


def test_scalars_and_empty_tensors(every_ctx):
    scalar, empty, matrix = np.float32(3), whole(0, 4), whole(2, 4)
    s, e, m = map(every_ctx.tensor, (scalar, empty, matrix))
    check(
        {
            "add_n of scalars": (w.add_n([s, s, s]), 3 * scalar),
            "add_n of empties": (w.add_n([e, e, s]), empty),
            "concat": (w.concat([e, m, e], 0), matrix),
            "sum of a scalar": (w.sum(s, None, False), scalar),
            "sum of nothing": (w.sum(e, [0], False), empty.sum(0)),
            "product of nothing": (w.prod(e, None, False), empty.prod()),
            "no rows": (e @ w.transpose(m, 0, 1), empty @ matrix.T),
            "no depth": (w.transpose(e, 0, 1) @ e, empty.T @ empty),
        }
    )
