"""Loops in the C API, and ONNX's loops and sequences against ONNX Runtime."""

import numpy as np
import pytest
from onnx import TensorProto, helper
from onnx.helper import make_node

from conftest import new_context
from onnxbuild import graph, model, reference
from weftlib import Tensor, WeftError, check, ffi, lib, w

X = np.random.default_rng(0).standard_normal((3, 4)).astype(np.float32)


def loop(iterations, body, *state):
    """`body` maps the iteration and the state to the condition, or None, and the next state."""
    ctx = state[0].context

    def lend(tensor):
        return lib.weft_cast(tensor.handle, lib.weft_tensor_dtype(tensor.handle))

    @ffi.callback("weft_loop_body")
    def step(_user, iteration, tensors):
        condition, *following = body(iteration, *(Tensor(ctx, tensors[i]) for i in range(len(state))))
        tensors[0 : len(state)] = [lend(each) for each in following]
        return lend(condition) if condition else ffi.NULL

    handles, scope = ffi.new("weft_tensor *[]", [each.handle for each in state]), lib.weft_scope_begin(ctx.handle)
    try:
        check(lib.weft_loop(iterations, step, ffi.NULL, len(state), handles))
        return [Tensor(ctx, each) for each in handles]
    finally:
        lib.weft_scope_end(scope)


def halve_until_small(x):
    return loop(10**9, lambda _, x, n: (w.greater(x, w.scalar_like(x, 2)), x / 2, n + 1), x, x * 0)


def test_a_lazy_loop_has_one_plan_and_flat_memory(ctx):
    readings = []

    def body(_, a, b):
        readings.append(ctx.stats())
        return None, b, a + b

    a, _ = loop(80, body, ctx.tensor(np.zeros(1000, np.int64)), ctx.tensor(np.ones(1000, np.int64)))
    np.testing.assert_array_equal(a.numpy(), 23416728348467685)
    later = readings[-1] - readings[4]
    assert (later.plans, later.live_bytes, later.groups) == (0, 0, 75)


def test_a_condition_ends_a_loop_lazily_and_in_a_program(ctx):
    program = ctx.program(halve_until_small, [np.float32(0)], 2)
    for start, expected in [(40, [0.625, 6]), (1, [0.5, 1]), (48, [0.75, 6])]:
        assert [each.numpy() for each in halve_until_small(ctx.tensor(start, "f32"))] == expected
        before = ctx.stats()
        assert program(np.float32(start)) == expected
    assert (ctx.stats() - before).plans == 0


def test_a_failing_body_is_reported(cpu):
    x = cpu.tensor(X)
    with pytest.raises(WeftError, match="matmul"):
        loop(5, lambda iteration, x: (None, x @ x if iteration == 3 else x + 1), x)
    with pytest.raises(WeftError, match=r"the condition is f32\[3,4\]"):
        loop(5, lambda _, x: (x, x), x)


def body_of(nodes, inputs, outputs, constants=None):
    return graph(nodes, {"i": np.int64(0), "go": np.bool_(True), **inputs}, outputs, constants)


def agree(program, proto, **inputs):
    for result, expected in zip(program.run(inputs), reference(proto, inputs), strict=True):
        np.testing.assert_allclose(result, expected, 1e-5, 1e-6, strict=True)


def counting_model():
    """Adds 1 while the value is under a limit of the outer graph, and collects each value."""
    nodes = [
        make_node("Add", ["value", "one"], ["next"]),
        make_node("Less", ["next", "limit"], ["again"]),
        make_node("Identity", ["next"], ["seen"]),
    ]
    body = body_of(nodes, {"value": np.float32(0)}, ["again", "next", "seen"], {"one": np.float32(1)})
    body.output[2].CopyFrom(helper.make_tensor_value_info("seen", TensorProto.FLOAT, []))
    inputs = {"trips": np.int64(0), "start": np.bool_(True), "x": np.float32(0), "limit": np.float32(0)}
    return model([make_node("Loop", ["trips", "start", "x"], ["y", "all"], body=body)], inputs, ["y", "all"])


def test_the_count_or_the_condition_ends_a_loop(ctx):
    proto = counting_model()
    program = ctx.onnx(proto)
    for trips, start, limit in [(9, True, 4), (2, True, 4), (9, True, 6), (0, True, 4), (9, False, 4), (9, True, 4)]:
        agree(program, proto, trips=np.int64(trips), start=np.bool_(start), x=np.float32(0.5), limit=np.float32(limit))


def test_a_long_loop_computes_each_condition_from_the_last_state(ctx):
    proto = counting_model()
    inputs = {"trips": np.int64(2**62), "start": np.True_, "x": np.float32(0), "limit": np.float32(2000)}
    agree(ctx.onnx(proto), proto, **inputs)


def test_an_endless_loop_is_refused(cpu):
    nodes = [make_node("Neg", ["value"], ["next"]), make_node("Identity", ["go"], ["again"])]
    node = make_node("Loop", ["", "", "x"], ["y"], body=body_of(nodes, {"value": X}, ["again", "next"]))
    with pytest.raises(WeftError, match="more than 65536 iterations"):
        cpu.onnx(model([node], {"x": X}, ["y"]))(X)


def test_a_loop_builds_a_sequence_and_grows_its_state(ctx):
    nodes = [
        make_node("Gather", ["x", "i"], ["row"]),
        make_node("SequenceInsert", ["rows", "row"], ["more_rows"]),
        make_node("Concat", ["joined", "row"], ["longer"], axis=0),
        make_node("Identity", ["go"], ["again"]),
    ]
    body = body_of(nodes, {"rows": None, "joined": None}, ["again", "more_rows", "longer"])
    nodes = [
        make_node("SequenceEmpty", [], ["none"]),
        make_node("Loop", ["three", "", "none", "seed"], ["all_rows", "y"], body=body),
        make_node("ConcatFromSequence", ["all_rows"], ["z"], axis=-1, new_axis=1),
    ]
    proto = model(nodes, {"x": X}, ["y", "z"], {"three": np.int64(3), "seed": np.float32([7])})
    agree(ctx.onnx(proto), proto, x=X)


def test_sequences_that_share_a_start_stay_apart(ctx):
    nodes = [
        make_node("SplitToSequence", ["x", "two"], ["parts"]),
        make_node("Neg", ["x"], ["negated"]),
        make_node("SequenceInsert", ["parts", "x"], ["a"]),
        make_node("SequenceInsert", ["parts", "negated"], ["b"]),
        make_node("SequenceErase", ["b", "first"], ["c"]),
        make_node("SequenceMap", ["c", "scale"], ["d"], body=scaling_body()),
        *(make_node("ConcatFromSequence", [name], [f"y{name}"], axis=0) for name in ["parts", *"abd"]),
    ]
    constants = {"two": np.int64(2), "first": np.int64(0), "scale": np.float32(3)}
    proto = model(nodes, {"x": X}, ["yparts", "ya", "yb", "yd"], constants)
    expected = [X, np.r_[X, X], np.r_[X, -X], 3 * np.r_[X[2:], -X]]
    for result, values in zip(ctx.onnx(proto)(X), expected, strict=True):
        np.testing.assert_array_equal(result, values)


def scaling_body():
    return graph([make_node("Mul", ["item", "factor"], ["scaled"])], {"item": None, "factor": None}, ["scaled"])


def test_a_position_outside_a_sequence_is_an_error(cpu):
    nodes = [make_node("SequenceConstruct", ["x"], ["one"]), make_node("SequenceAt", ["one", "position"], ["y"])]
    with pytest.raises(WeftError, match="position -2 is outside a sequence of 1"):
        cpu.onnx(model(nodes, {"x": X}, ["y"], {"position": np.int64(-2)}))(X)


def running_total(row):
    nodes = [make_node("Add", ["total", "row"], ["next"]), make_node("Neg", ["next"], ["seen"])]
    return graph(nodes, {"total": row, "row": row}, ["next", "seen"])


def test_scan_honours_axes_and_directions(ctx):
    ways = {"scan_input_axes": [-1], "scan_input_directions": [1], "scan_output_axes": [1]}
    for backwards in (0, 1):
        ways["scan_output_directions"] = [backwards]
        node = make_node("Scan", ["start", "x"], ["y", "all"], body=running_total(X[:, 0]), num_scan_inputs=1, **ways)
        proto = model([node], {"x": X}, ["y", "all"], {"start": np.float32([1, 2, 3])})
        agree(ctx.onnx(proto), proto, x=X)


def test_the_first_scan_has_a_batch_with_lengths(ctx):
    body = running_total(np.float32(0))
    node = make_node("Scan", ["lengths", "start", "x"], ["y", "all"], body=body, num_scan_inputs=1, directions=[1])
    constants = {"lengths": np.int64([4, 1, 2]), "start": np.float32([1, 2, 3])}
    proto = model([node], {"x": X}, ["y", "all"], constants, opset=8)
    agree(ctx.onnx(proto), proto, x=X)


@pytest.mark.long
def test_a_long_scan_builds_few_kernels(tmp_path):
    def built_bytes(steps):
        x, folder = np.ones((steps, 4), np.float32), tmp_path / str(steps)
        node = make_node("Scan", ["start", "x"], ["y", "all"], body=running_total(x[0]), num_scan_inputs=1)
        proto = model([node], {"x": x}, ["y", "all"], {"start": x[0]})
        agree(new_context(device="opencl", cache_dir=folder).onnx(proto), proto, x=x)
        return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())

    assert built_bytes(1500) < 2 * built_bytes(300)
