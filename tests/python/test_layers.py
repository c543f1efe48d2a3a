"""Indexing, einsum, attention, losses, audio constants and quantization, against NumPy and ONNX Runtime."""

import numpy as np
import pytest
from scipy import signal, special

from onnxbuild import agree
from weftlib import WeftError, w


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape).astype(np.float32)


def integers(dtype, *shape):
    return np.random.default_rng(shape).integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def close(tensor, expected, tolerance=1e-5):
    np.testing.assert_allclose(np.float64(tensor.numpy()), np.float64(expected), tolerance, tolerance, strict=True)


def same(tensor, expected):
    np.testing.assert_array_equal(tensor.numpy(), expected, strict=True)


def test_indexing(ctx):
    x, tuples = normal(2, 4, 5), np.int32([[1, -1], [0, 2], [-2, 0]])
    same(w.take_nd(ctx.tensor(x), ctx.tensor(tuples), 0), x[tuples[:, 0], tuples[:, 1]])
    same(w.one_hot(ctx.tensor(tuples), 3, 1), tuples[:, None] == np.arange(3)[:, None])
    for diagonal in [-(2**62), -1, 0, 2, 2**62]:
        near = int(np.clip(diagonal, -9, 9))
        same(w.triu(ctx.tensor(x), diagonal), np.triu(x, near))
        same(w.tril(ctx.tensor(x), diagonal), np.tril(x, near))
        same(w.eye(ctx, "i16", 3, 4, diagonal), np.eye(3, 4, near, np.int16))


def test_a_crop_moves_without_a_new_plan(ctx):
    x = normal(3, 9, 20)
    program = ctx.program(
        lambda t, top, left: w.crop(w.crop(t, 1, top, 4), -1, left, 16), [x, np.int32(0), np.int32(0)]
    )
    program(x, np.int32(0), np.int32(0))
    before = ctx.stats()
    for top, left in [(5, 0), (2, 4)]:
        np.testing.assert_array_equal(
            program(x, np.int32(top), np.int32(left))[0], x[:, top : top + 4, left : left + 16]
        )
    assert (ctx.stats() - before).plans == 0
    for top in (6, -1):
        with pytest.raises(WeftError, match="index"):
            program(x, np.int32(top), np.int32(0))


EINSUMS = {
    "bhqd,bhkd->bhqk": [(2, 3, 4, 7), (2, 3, 5, 7)],
    "ij,jk": [(4, 6), (6, 5)],
    "bA": [(2, 3)],
    "ii": [(5, 5)],
    "iji->ij": [(3, 2, 3)],
    "iii->i": [(3, 3, 3)],
    "i,j->ji": [(3,), (4,)],
    ",i->": [(), (6,)],
    "...ij, ...jk -> ...ik": [(2, 1, 3, 6), (5, 6, 2)],
    "i...,i...": [(6, 2, 3), (6, 3)],
    "ab,bc,cd,da->": [(2, 6), (6, 3), (3, 5), (5, 2)],
    "abx,bc,ac->ca": [(2, 6, 3), (6, 5), (2, 5)],
    "ij,ij->i": [(4, 1), (4, 6)],
    "ij,jk->ik": [(3, 0), (0, 2)],
}


@pytest.mark.parametrize("equation", EINSUMS)
def test_einsum(ctx, equation):
    operands = [normal(*shape) for shape in EINSUMS[equation]]
    close(w.einsum(equation, [*map(ctx.tensor, operands)]), np.einsum(equation, *map(np.float64, operands)))


@pytest.mark.parametrize(
    "equation", ["ij", "i,jk", "ij,jk,kl", "ij,jk->ii", "ij,jk->z", "i1,jk", "ij,jk->i,k", "ii,jk", "ij,jk"]
)
def test_a_wrong_equation_is_refused(cpu, equation):
    with pytest.raises(WeftError, match="^einsum: "):
        w.einsum(equation, [cpu.tensor(normal(2, 3))] * 2).numpy()


def test_grouped_causal_attention(ctx):
    query, key, value, bias = normal(2, 6, 5, 8), normal(2, 2, 7, 8), normal(2, 2, 7, 3), normal(6, 1, 7)
    scores = np.float64(query) @ np.repeat(key, 3, 1).swapaxes(2, 3) / np.sqrt(8) + bias
    weights = special.softmax(np.where(np.tri(5, 7, 2, bool), 4 * np.tanh(scores / 4), -np.inf), -1)
    y = w.attention(*map(ctx.tensor, [query, key, value]), mask=ctx.tensor(bias), causal=True, past=2, softcap=4)
    close(y, weights @ np.repeat(value, 3, 1))


@pytest.mark.parametrize("hidden", [False, -np.inf, np.finfo(np.float32).min])
def test_a_hidden_key_has_no_weight_even_under_a_cap(ctx, hidden):
    visible = np.array([[True, False, True], [False, True, False]])
    mask = visible if hidden is False else np.where(visible, np.float32(0), np.float32(hidden))
    weights = w.attention_weights(ctx.tensor(normal(2, 4)), ctx.tensor(normal(3, 4)), mask=ctx.tensor(mask), softcap=2)
    np.testing.assert_array_equal(weights.numpy() > 0, visible)


def test_a_query_that_sees_nothing_gives_zeros(ctx):
    x = ctx.tensor(normal(2, 4))
    same(w.attention(x, x, x, mask=ctx.tensor([[False, False], [False, True]])), normal(2, 4) * np.float32([[0], [1]]))


@pytest.mark.parametrize("interleaved", [False, True])
def test_rotary_embedding(ctx, interleaved):
    x, angles = normal(2, 5, 8), normal(5, 3)
    first, second = (slice(0, 6, 2), slice(1, 6, 2)) if interleaved else (slice(0, 3), slice(3, 6))
    rotated, expected = (x[..., first] + 1j * x[..., second]) * np.exp(1j * angles), x.copy()
    expected[..., first], expected[..., second] = rotated.real, rotated.imag
    close(
        w.rotary_embedding(ctx.tensor(x), ctx.tensor(np.cos(angles)), ctx.tensor(np.sin(angles)), interleaved), expected
    )


def test_cross_entropy(ctx):
    scores, targets, weights = 1e3 + normal(4, 3), np.int32([2, -100, 0, 2]), np.float32([1, 2, 5])
    each = -special.log_softmax(np.float64(scores), 1)[range(4), [2, 0, 0, 2]] * [5, 0, 1, 5]
    options = {"weights": ctx.tensor(weights), "ignores": True, "ignored": -100}
    for reduction, expected in [("each", each), ("loss_sum", each.sum()), ("mean", each.sum() / 11)]:
        close(w.cross_entropy(ctx.tensor(scores), ctx.tensor(targets), reduction=reduction, **options), expected)
    for wrong in (3, -1):
        with pytest.raises(WeftError, match="index"):
            w.nll_loss(ctx.tensor(scores), ctx.tensor([0, 1, wrong, 0])).numpy()


@pytest.mark.parametrize(
    "taper, name", [("hann", "hann"), ("blackman", "blackman"), ("hamming", ("general_hamming", 25 / 46))]
)
def test_window_functions(cpu, taper, name):
    for size, periodic in [(1, False), (9, False), (16, True)]:
        close(w.window_function(cpu, "f64", taper, size, periodic), signal.get_window(name, size, periodic), 1e-14)


def test_mel_matrix(cpu):
    for bands, points, rate, low, high in [(80, 400, 16000, 0, 8000), (40, 2048, 44100, 55, 14000)]:
        agree(
            cpu, "MelWeightMatrix", np.int64(bands), np.int64(points), np.int64(rate), np.float32(low), np.float32(high)
        )


def test_quantizing_rounds_to_even_and_saturates(ctx):
    x, half = ctx.tensor([0.25, 0.75, -0.25, 1e30, -np.inf], "f32"), ctx.tensor(np.float32(0.5))
    same(w.quantize(x, half, ctx.tensor(np.int8(3)), "i8"), np.int8([3, 5, 3, 127, -128]))
    same(w.dequantize(ctx.tensor([0, 255], "u8"), half, ctx.tensor(np.uint8(200))), np.float32([-100, 27.5]))


def test_integer_sums_are_exact(ctx):
    """The sums pass 2^24, beyond which f32 drops their last bits."""
    a, b, zero_points = (
        integers(np.uint8, 5, 3001) | 192,
        integers(np.int8, 3001, 19) & 63 | 64,
        -abs(integers(np.int8, 19) // 2),
    )
    expected = (np.int32(a) - 3) @ (np.int32(b) - zero_points)
    assert expected.min() > 2**24
    same(w.matmul_integer(ctx.tensor(a), ctx.tensor(np.uint8(3)), ctx.constant(b), ctx.constant(zero_points)), expected)


def test_quantized_ops_match_onnxruntime(ctx):
    x, weights, scales = integers(np.uint8, 2, 4, 7, 9), integers(np.uint8, 6, 2, 3, 3), np.float32(abs(normal(6)) / 64)
    conv = {"group": 2, "pads": [1, 2, 0, 1], "strides": [1, 2], "tolerance": 0}
    source, result = (np.float32(0.5), np.uint8(120)), (np.float32(1.7), np.uint8(101))
    agree(ctx, "ConvInteger", x, weights, np.uint8(9), np.uint8(130), **conv)
    agree(
        ctx,
        "QLinearConv",
        x,
        *source,
        weights,
        scales,
        np.full(6, 128, np.uint8),
        *result,
        np.int32(999 * normal(6)),
        **conv,
    )
    agree(
        ctx, "QLinearMatMul", x, *source, integers(np.uint8, 9, 6), scales, integers(np.uint8, 6), *result, tolerance=0
    )
    for values in [normal(50, 7), abs(normal(9)), np.zeros(3, np.float32)]:
        agree(ctx, "DynamicQuantizeLinear", values, outputs=3, tolerance=1e-7)
    blocks = {"axis": 1, "block_size": 3, "tolerance": 0}
    agree(ctx, "QuantizeLinear", normal(2, 7), abs(normal(2, 3)) / 50, integers(np.int8, 2, 3), **blocks)
    agree(ctx, "DequantizeLinear", integers(np.int16, 2, 7), normal(2, 3), integers(np.int16, 2, 3), **blocks)


@pytest.mark.parametrize("mode", ["TF", "IDF", "TFIDF"])
def test_ngram_counts(ctx, mode):
    pool = {"pool_int64s": [2, 0, 1, 2, 0, 0, 2, 1, 0], "ngram_counts": [0, 2, 6], "ngram_indexes": [4, 1, 0, 2, 3]}
    options = {"min_gram_length": 1, "max_gram_length": 3, "max_skip_count": 2, "weights": [0.5, 1.5, 2.0, 3.0, 7.0]}
    agree(ctx, "TfIdfVectorizer", np.int32(integers(np.uint8, 3, 20) % 3), mode=mode, **pool, **options)


@pytest.mark.parametrize("columns", [9, 70])
def test_integer_products_are_exact_at_the_extremes(every_ctx, columns):
    rng = np.random.default_rng(columns)
    a, b = rng.choice(np.uint8([0, 255, 3]), (13, 600)), rng.choice(np.int8([-128, 127, -1]), (600, columns))
    a_zero, b_zero = np.uint8(255), np.int8(-128)
    operands = [every_ctx.tensor(a), every_ctx.tensor(a_zero), every_ctx.constant(b), every_ctx.constant(b_zero)]
    expected = (np.int32(a) - a_zero) @ (np.int32(b) - b_zero)
    np.testing.assert_array_equal(w.matmul_integer(*operands).numpy(), expected)
