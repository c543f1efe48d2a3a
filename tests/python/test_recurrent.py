"""Recurrent layers and a streamed model, against ONNX Runtime."""

import numpy as np
import pytest
from onnx.helper import make_node

import modelsuite
from onnxbuild import model, reference
from weftlib import WeftError, w

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}


def layer(op, steps=5, batch=3, units=7, lengths=None, dtype=np.float32, **attributes):
    """A model with every optional input, and values for its ports."""
    random, directions = np.random.default_rng(0), 1 + (attributes.get("direction") == "bidirectional")

    def sample(*shape, scale=1):
        return (scale * random.standard_normal(shape)).astype(np.float32).astype(dtype)

    rows, states = GATES[op] * units, ["h", "c"] if op == "LSTM" else ["h"]
    inputs = {"x": sample(steps, batch, 6), **{name: sample(directions, batch, units) for name in states}}
    if lengths:
        inputs["lengths"] = np.int32(lengths)
    constants = {
        "w": sample(directions, rows, 6, scale=0.4),
        "r": sample(directions, rows, units, scale=0.7 / units**0.5),
        "b": sample(directions, 2 * rows, scale=0.3),
        "p": sample(directions, 3 * units, scale=0.3),
    }
    names = ["x", "w", "r", "b", "lengths" if lengths else "", *states, *["p"] * (op == "LSTM")]
    outputs = ["y", *(f"last_{name}" for name in states)]
    node = make_node(op, names, outputs, hidden_size=units, **attributes)
    return model([node], inputs, outputs, constants), inputs


def agree(ctx, op, **options):
    proto, inputs = layer(op, **options)
    before = ctx.stats()
    for result, expected in zip(ctx.onnx(proto).run(inputs), reference(proto, inputs), strict=True):
        np.testing.assert_allclose(result, expected, 2e-5, 2e-5, strict=True)
    assert ctx.options["device"] == "cpu" or (ctx.stats() - before).cpu_groups == 0


CELLS = [("RNN", {}), ("GRU", {}), ("GRU", {"linear_before_reset": 1}), ("LSTM", {}), ("LSTM", {"input_forget": 1})]


def test_a_layer_runs_on_the_device(every_ctx):
    agree(every_ctx, "LSTM", batch=5, direction="bidirectional", lengths=[5, 1, 3, 5, 2])


@pytest.mark.parametrize("op, attributes", CELLS)
@pytest.mark.parametrize(
    "options",
    [
        {"steps": 1, "batch": 1, "units": 1},
        {"direction": "reverse", "lengths": [2, 5, 1], "clip": 0.6},
        {"direction": "bidirectional", "batch": 6, "units": 40, "lengths": [5, 1, 4, 5, 2, 3]},
        {"steps": 3, "batch": 1, "units": 730},
    ],
)
def test_cells(ctx, op, attributes, options):
    agree(ctx, op, **attributes, **options)


@pytest.mark.parametrize(
    "name",
    "Relu Tanh Sigmoid Affine LeakyRelu ThresholdedRelu ScaledTanh HardSigmoid Elu Softsign Softplus".split(),
)
def test_gate_functions(ctx, name):
    functions = {"activations": [name, "Tanh"], "activation_alpha": [0.3], "activation_beta": [0.6]}
    agree(ctx, "RNN", direction="bidirectional", **functions)


def test_each_function_takes_its_own_parameters(ctx):
    parameters = {"activation_alpha": [0.3, 0.1], "activation_beta": [0.4]}
    agree(ctx, "LSTM", activations=["HardSigmoid", "Softsign", "LeakyRelu"], **parameters)


@pytest.mark.parametrize("dtype, bound", [(np.float64, 1e-5), (np.float16, 5e-3)])
def test_other_float_types(ctx, dtype, bound):
    proto, inputs = layer("LSTM", dtype=dtype)
    for result, expected in zip(ctx.onnx(proto).run(inputs), reference(*layer("LSTM")), strict=True):
        np.testing.assert_allclose(result, expected.astype(dtype), bound, bound, strict=True)


def test_a_long_sequence_takes_no_more_kernels_than_a_short_one(ctx):
    groups = []
    for steps in (10, 3000):
        before = ctx.stats()
        agree(ctx, "GRU", steps=steps, units=32)
        groups.append((ctx.stats() - before).groups)
    assert groups[0] == groups[1]


def test_a_sequence_without_steps_keeps_its_state(ctx):
    for options in ({"steps": 0}, {"lengths": [0, 0, 0]}):
        proto, inputs = layer("LSTM", **options)
        y, hidden, cell = ctx.onnx(proto).run(inputs)
        np.testing.assert_array_equal(y, np.zeros((len(inputs["x"]), 1, 3, 7)))
        np.testing.assert_array_equal([hidden, cell], [inputs["h"], inputs["c"]])


@pytest.mark.parametrize("length", [6, -1])
def test_a_length_outside_the_input_is_an_error(ctx, length):
    proto, inputs = layer("GRU", lengths=[1, length, 2])
    with pytest.raises(WeftError, match="index out of range"):
        ctx.onnx(proto).run(inputs)


def test_a_wrong_shape_is_named(cpu):
    x, matrix = w.full(cpu, "f32", [5, 2, 3], 1), w.full(cpu, "f32", [1, 3, 3], 1)
    np.testing.assert_allclose(w.recurrent(x, matrix, matrix).numpy()[0], np.tanh(np.full((1, 2, 3), 3)), 1e-6)
    with pytest.raises(WeftError, match=r"the weight matrix is f32\[1,3,3\], but must be f32\[1,12,3\]"):
        w.recurrent(x, matrix, matrix, cell="lstm").numpy()


def test_silero_vad_streams_with_its_state_and_a_change_of_rate(ctx):
    try:
        session = modelsuite.onnxruntime_session("silero_vad")
    except modelsuite.Unavailable as error:
        pytest.skip(str(error))
    program = ctx.onnx(modelsuite.model_path("silero_vad"))
    wave = modelsuite.voice(1001 * 512)
    wave *= np.sin(np.arange(wave.size) / 2500) > 0
    state = expected_state = np.zeros((2, 1, 128), np.float32)
    probabilities, plans = [], []
    for chunk in range(1000):
        skip = 1 if chunk < 500 else 2
        inputs = {"input": wave[:, 512 * chunk :][:, :576:skip].copy(), "sr": np.array(16000 // skip)}
        probability, state = program.run({**inputs, "state": state})
        expected, expected_state = session.run(None, {**inputs, "state": expected_state})
        np.testing.assert_allclose(probability, expected, 0, 1e-4, err_msg=f"chunk {chunk}")
        np.testing.assert_allclose(state, expected_state, 1e-3, 1e-3, err_msg=f"chunk {chunk}")
        probabilities.append(probability.item())
        plans.append(ctx.stats().plans)
    assert len(set(plans)) == 2
    assert min(probabilities) < 0.1 and max(probabilities) > 0.5
