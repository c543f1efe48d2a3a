"""Neighbouring kernels that the simd schedule runs band by band, with what passes between them kept in the cache."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from conftest import new_context
from networks import Layers, check
from weftlib import CONFIGURATIONS, WeftError, ffi, w

long = pytest.mark.long


def is_banded(plan):
    return re.search(r"in \d+ bands", plan) is not None


def check_banded(ctx, network, *shapes):
    (plan,) = check(ctx, network, shapes)
    devices = ffi.new("weft_device_info[8]")
    cores = max(devices[i].compute_units for i in range(min(w.devices(devices, 8), 8)))
    # These sizes are too small to repay bands on more cores.
    assert is_banded(plan) or cores > 2, plan


def separable(n, x):
    """The first convolution puts the channels last, and the bands need that layout."""
    return n.relu(n.pointwise(n.relu(n.depthwise(n.pointwise(x, x.shape[1]))), 40))


def attention(n, query, key, value):
    return n.softmax(query @ n.move("permute", key, [0, 1, 3, 2]) * 0.125, 3) @ value


def feed_forward(n, x):
    return x + n.dense(n.tanh(n.dense(x, 384)), x.shape[-1])


@pytest.mark.parametrize(
    "shape",
    [
        (1, 48, 67, 59),
        *(pytest.param(shape, marks=long) for shape in [(1, 64, 64, 64), (3, 33, 53, 47), (13, 32, 23, 19)]),
    ],
)
def test_depthwise_into_pointwise(simd, shape):
    check_banded(simd, separable, shape)


@pytest.mark.parametrize(
    "batch, heads, queries, keys, size",
    [
        (1, 11, 131, 127, 24),
        pytest.param(2, 6, 128, 128, 32, marks=long),
        pytest.param(1, 1, 613, 301, 40, marks=long),
        pytest.param(7, 13, 50, 45, 17, marks=long),
    ],
)
def test_attention(simd, batch, heads, queries, keys, size):
    check_banded(simd, attention, (batch, heads, queries, size), *[(batch, heads, keys, size)] * 2)


def test_a_last_band_that_overlaps(simd):
    check_banded(simd, feed_forward, (1009, 40))


def with_side_output(n, x):
    hidden = n.tanh(n.dense(x, 200))
    return [n.dense(n.relu(n.dense(hidden, 300)), 24), hidden]


def with_later_reader(n, x):
    hidden = n.tanh(n.dense(x, 200))
    return n.dense(n.relu(n.dense(hidden, 300)), 200) + n.reduce(hidden, "max", [0])


def through_a_concat(n, x):
    return n.dense(n.concat([n.relu(n.dense(x, 150)), n.tanh(n.dense(x, 90))], 1), 33)


def normalized(n, x):
    y = n.dense(x, 300)
    return n.dense(y / n.reduce(y * y + 1, "sum", [1]), 20)


@long
@pytest.mark.parametrize("network", [with_side_output, with_later_reader, through_a_concat, normalized])
def test_what_passes_between_the_kernels(simd, network):
    check_banded(simd, network, (1009, 40))


@long
def test_an_inverted_residual_block(simd):
    check_banded(simd, lambda n, x: x + n.pointwise(n.relu(n.depthwise(n.pointwise(x, 96))), 24), (1, 24, 57, 55))


@long
@pytest.mark.parametrize("shape", [(1, 32, 90, 75), (5, 32, 30, 33)])
def test_winograd(simd, shape):
    check_banded(simd, lambda n, x: n.relu(n.conv(n.relu(n.conv(x, 32)), 32) + x), shape)


ACROSS_ROWS = {
    "flip": lambda n, y: n.move("slice", y, 0, y.shape[0] - 1, -9999, -1),
    "shift": lambda n, y: n.move("pad", y, 0, 1, -1, 0),
    "neighbours": lambda n, y: y + n.move("pad", y, 0, -1, 1, 0),
    "softmax": lambda n, y: n.softmax(y, 0),
    "transpose": lambda n, y: n.move("reshape", n.move("permute", y, [1, 0]), y.shape),
}


@pytest.mark.parametrize("name", [name if name == "shift" else pytest.param(name, marks=long) for name in ACROSS_ROWS])
def test_a_kernel_that_reads_other_bands(simd, name):
    check(simd, lambda n, x: n.dense(ACROSS_ROWS[name](n, n.tanh(n.dense(x, 256))), 24), [(1024, 40)])


@long
def test_several_shapes_through_one_program(simd):
    check(simd, separable, [(1, 48, 67, 59)], [(1, 48, 80, 61)], [(2, 48, 5, 3)], [(1, 48, 67, 59)])


@long
def test_several_shapes_without_a_program(simd):
    rng = np.random.default_rng(0)
    for rows in [1009, 1200, 777, 1009]:
        x = rng.standard_normal((rows, 40)).astype(np.float32)
        result = feed_forward(Layers(simd), simd.tensor(x)).numpy()
        np.testing.assert_allclose(result, feed_forward(Layers(), x.astype(np.float64)), atol=2e-5)


@long
def test_an_index_out_of_range_is_an_error(simd):
    def embed(indices):
        n = Layers(simd)
        return n.dense(w.take(n.weights(50, 256), indices, 0), 24)

    indices = np.arange(1009) % 50
    program, n = simd.program(embed, [indices]), Layers()
    np.testing.assert_allclose(program(indices)[0], n.dense(n.weights(50, 256)[indices], 24), atol=2e-5)
    indices[-1] = 50
    with pytest.raises(WeftError, match="out of range"):
        program(indices)


def test_threads_share_a_program(simd):
    inputs = np.random.default_rng(0).standard_normal((4, 1009, 40)).astype(np.float32)
    program = simd.program(lambda x: feed_forward(Layers(simd), x), [inputs[0]])
    alone = [program(x)[0] for x in inputs]
    with ThreadPoolExecutor(4) as pool:
        for turn, (result,) in enumerate(pool.map(program, [*inputs] * 10)):
            np.testing.assert_array_equal(result, alone[turn % 4])


@long
@pytest.mark.parametrize("vector_bytes", [16, 32])
def test_narrower_vectors(monkeypatch, vector_bytes):
    monkeypatch.setenv("WEFT_VECTOR_BYTES", str(vector_bytes))
    check_banded(new_context(**CONFIGURATIONS["simd"]), separable, (1, 48, 67, 59))


@long
@pytest.mark.parametrize("cores", ["1", "7"])
def test_other_numbers_of_cores(simd, cores):
    environment = os.environ | {"POCL_MAX_PTHREAD_COUNT": cores, "POCL_CPU_MAX_CU_COUNT": cores}
    command = [sys.executable, "-m", "pytest", "-m", "not long", __file__]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout
