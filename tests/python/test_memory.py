"""What stays in memory: weights beside their packed copies, and scratch."""

import concurrent.futures

import numpy as np
import onnx
import pytest

import onnxbuild
from conftest import new_context
from weftlib import CONFIGURATIONS, w

PLACES = ["cpu", "simd", "gpu"]


def sample(*shape, dtype=np.float32):
    return np.random.default_rng(shape).integers(-4, 5, shape).astype(dtype)


# The columns fill whole panels, whole vectors, and neither.
@pytest.mark.parametrize("columns", [128, 112, 101])
@pytest.mark.parametrize("place", PLACES)
def test_packed_weights_are_held_once_and_come_back(place, columns):
    context = new_context(**CONFIGURATIONS[place])
    x, values = sample(9, 200), sample(columns, 200)
    weights = context.constant(values)
    program = context.program(lambda x: x @ w.transpose(weights, 0, 1), [x])
    np.testing.assert_array_equal(program(x)[0], x @ values.T)
    assert values.nbytes <= context.stats().stored_bytes < 1.5 * values.nbytes
    np.testing.assert_array_equal(weights.numpy(), values)
    np.testing.assert_array_equal(program(x)[0], x @ values.T)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32])
@pytest.mark.parametrize("use", [lambda a: a + a, lambda a: a @ a], ids=["read in place", "packed in another way"])
def test_weights_outlive_the_program_that_packed_them(dtype, use):
    context = new_context(device="cpu")
    x, values = sample(9, 70, dtype=dtype), sample(70, 70, dtype=dtype)
    weights = context.constant(values)
    context.program(lambda x: x @ w.transpose(weights, 0, 1), [x]).run([x])
    np.testing.assert_array_equal(use(weights).numpy(), use(values))


@pytest.mark.parametrize("place", PLACES)
def test_a_model_runs_at_other_shapes_after_its_file_is_gone(place, tmp_path):
    """Each size packs the filters in its own way: for a direct convolution, for Winograd's, for a single position."""
    filters, path = sample(24, 16, 3, 3), tmp_path / "model.onnx"
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> g (float[1,16,H,W] x) => (float[1,24,P,Q] y) { y = Conv(x, f) }'
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(filters, "f"))
    onnx.save(model, path)
    program = new_context(**CONFIGURATIONS[place]).onnx(path)
    path.write_bytes(bytes(path.stat().st_size))
    path.unlink()
    for size in (6, 40, 3):
        x = sample(1, 16, size, size)
        windows = np.lib.stride_tricks.sliding_window_view(x, (3, 3), (2, 3))
        np.testing.assert_allclose(program(x)[0], np.einsum("ncyxij,ocij->noyx", windows, filters), atol=1e-2)


@pytest.mark.parametrize("window", [3, 5])
def test_filters_that_serve_many_tiles_are_transformed_in_each_run(window):
    context, x, filters = new_context(**CONFIGURATIONS["simd"]), sample(1, 64, 170, 170), sample(64, 64, window, window)
    model = onnxbuild.one_node("Conv", x, filters)
    program, (expected,) = context.onnx(model), onnxbuild.reference(model, {"x": x})
    np.testing.assert_allclose(program(x)[0], expected, atol=1e-4 * np.abs(expected).max())
    assert "winograd" in program.explain([x])
    assert context.stats().stored_bytes < 1.5 * filters.nbytes


def test_threads_read_weights_while_others_pack_them():
    context, x, values = new_context(device="cpu"), sample(9, 70), sample(70, 70)
    uses = [
        (lambda a: context.program(lambda x: x @ a, [x])(x)[0], x @ values),
        (lambda a: a.numpy(), values),
        (lambda a: context.program(lambda x: x @ w.transpose(a, 0, 1), [x])(x)[0], x @ values.T),
    ]
    with concurrent.futures.ThreadPoolExecutor(len(uses)) as pool:
        for weights in (context.constant(values) for _ in range(100)):
            for result, expected in [(pool.submit(use, weights), expected) for use, expected in uses]:
                np.testing.assert_array_equal(result.result(), expected)


@pytest.mark.parametrize("length", [1, 15, 16, 17, 127, 128, 20000])
def test_raw_values_of_any_length_are_found_in_the_file(cpu, length):
    """From 16 bytes on they are left out of what protobuf unpacks, which shortens the messages around them."""
    values = np.arange(length).astype(np.uint8)
    model = onnxbuild.one_node("Concat", values[:1], values, values[::-1], axis=0)
    np.testing.assert_array_equal(cpu.onnx(model)(values[:1])[0], np.concatenate([values[:1], values, values[::-1]]))


def test_packing_never_holds_all_the_weights_twice():
    context, x = new_context(device="cpu"), sample(8, 512)
    layers = [context.constant(np.eye(512, dtype=np.float32)) for _ in range(8)]

    def network(x):
        for weights in layers:
            x = x @ weights
        return x

    np.testing.assert_array_equal(context.program(network, [x])(x)[0], x)
    assert context.stats().peak_bytes < 1.3 * 8 * 512 * 512 * 4


def test_a_small_value_that_lives_long_takes_no_large_slot():
    context, x = new_context(device="cpu"), sample(4096, 8)

    def widened(x):
        return x @ context.constant(np.ones((8, 512), np.float32))

    def narrowed(x):
        return x @ context.constant(np.eye(512, 8, dtype=np.float32))

    def network(x):
        kept = narrowed(widened(x)) @ context.constant(np.eye(8, dtype=np.float32))
        return narrowed(widened(kept)) + kept

    program, sums = context.program(network, [x]), x.sum(1, keepdims=True)
    np.testing.assert_array_equal(program(x)[0], np.broadcast_to(9 * sums, x.shape))
    assert context.stats().live_bytes < 1.3 * 4096 * 512 * 4
