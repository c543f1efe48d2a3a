"""Loading ONNX files: what is accepted, what is refused and with which message, and the opsets' differences."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.helper import make_node

from onnxbuild import agree, graph, model, one_node
from weftlib import DTYPES, WeftError, array_from, w

X = np.random.default_rng(0).standard_normal((2, 3, 4)).astype(np.float32)
WEIGHTS = np.arange(4, dtype=np.float32)


def decode(data):
    return array_from(w.onnx_tensor_decode, data, len(data))


def scaling():
    return model([make_node("Mul", ["x", "w"], ["y"])], {"x": X}, ["y"], {"w": WEIGHTS})


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("shape", [(), (2, 3), (0, 2)])
def test_tensors_decode_from_raw_and_listed_values(dtype, shape):
    values = (np.arange(np.prod(shape, dtype=int)) - 2).reshape(shape).astype(DTYPES[dtype])
    listed = helper.make_tensor("t", helper.np_dtype_to_tensor_dtype(values.dtype), shape, values.flatten())
    for proto in [numpy_helper.from_array(values), listed]:
        np.testing.assert_array_equal(decode(proto.SerializeToString()), values, strict=True)


@pytest.mark.parametrize(
    "fields, message",
    [
        ({"data_type": 1, "dims": [3], "raw_data": bytes(8)}, "needs 12 bytes of values, but holds 8"),
        ({"data_type": 1, "dims": [2**40]}, "but holds 0"),
        ({"data_type": 1, "dims": [2**40, 2**40]}, "more than 2\\^56"),
        ({"data_type": 1, "dims": [-1]}, "negative dimension"),
        ({"data_type": 1, "dims": [1] * 13}, "rank 13"),
        ({"data_type": 8}, "STRING"),
        ({"data_type": 99}, "unknown element type 99"),
        ({"name": "t"}, "not an ONNX tensor"),
    ],
)
def test_a_bad_tensor_is_refused(fields, message):
    with pytest.raises(WeftError, match=message):
        decode(onnx.TensorProto(**fields).SerializeToString())


@pytest.mark.parametrize(
    "content, message",
    [
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 1\n", "Git LFS pointer"),
        (b"PK\x03\x04" + bytes(40), "ZIP"),
        (b"\x1c\0\0\0TFL3" + bytes(40), "TensorFlow Lite"),
        (b"", "empty"),
        (scaling().SerializeToString()[:40], "cut short"),
    ],
)
def test_another_format_is_named(cpu, tmp_path, content, message):
    (tmp_path / "model.onnx").write_bytes(content)
    with pytest.raises(WeftError, match=f"model.onnx: not an ONNX model.*{message}"):
        cpu.onnx(tmp_path / "model.onnx")


def test_every_missing_op_is_named_once(cpu):
    branch = graph([make_node("Inner", ["x"], ["b"])], {}, ["b"])
    nodes = [
        make_node("Strange", ["x"], ["a"]),
        make_node("Strange", ["a"], ["c"]),
        make_node("Relu", ["c"], ["d"], domain="org.example"),
        make_node("If", ["d"], ["y"], then_branch=branch, else_branch=branch),
    ]
    with pytest.raises(WeftError, match="lacks: Strange, org.example.Relu, Inner$") as refusal:
        cpu.onnx(model(nodes, {"x": X}, ["y"]))
    assert refusal.value.status == "unsupported"


@pytest.mark.parametrize(
    "nodes, message",
    [
        ([("Neg", "a", "y"), ("Abs", "x", "a")], r"node 0 \(Neg\) reads 'a' before node 1 \(Abs\).*topological"),
        ([("Neg", "q", "y")], "reads 'q', which is no input"),
        ([("Neg", "x", "y"), ("Abs", "x", "y")], "defines 'y' a second time"),
        ([("Neg", "x", "a")], "nothing makes the output 'y'"),
    ],
)
def test_a_broken_graph_is_refused(cpu, nodes, message):
    with pytest.raises(WeftError, match=message):
        cpu.onnx(model([make_node(op, [source], [result]) for op, source, result in nodes], {"x": X}, ["y"]))


def field(number, payload):
    length, size = bytearray(), len(payload)
    while size > 127:
        length.append(size & 127 | 128)
        size >>= 7
    return bytes([number << 3 | 2, *length, size]) + payload


def test_deep_nesting_is_refused(cpu):
    nested = b""
    for _ in range(3000):
        nested = field(1, field(5, field(6, nested)))
    with pytest.raises(WeftError, match="nest more than 100 deep"):
        cpu.onnx(field(7, nested))


def test_a_damaged_file_runs_or_is_refused(cpu):
    x = X[None]
    intact = one_node("Conv", x, np.ones((2, 2, 1, 2), np.float32), pads=[0, 1, 0, 1], strides=[1, 2])
    data, outcomes = intact.SerializeToString(), set()
    for position in range(len(data)):
        for byte in [0, 0x7F, 0xFF, data[position] ^ 1]:
            try:
                cpu.onnx(data[:position] + bytes([byte]) + data[position + 1 :])(x)
                outcomes.add("ran")
            except WeftError as error:
                outcomes.add(error.status)
    assert outcomes == {"ran", "invalid", "unsupported"}


@pytest.mark.parametrize(
    "proto, message",
    [
        (one_node("MatMul", X, X, name="head"), r"node 0 'head' \(MatMul\): matmul: f32\[2,3,4\] and f32\[2,3,4\]"),
        (one_node("Add", X), r"\(Add\): input 1 is missing"),
        (one_node("Softmax", X, axis=2**32), "has no axis 4294967296"),
        (one_node("Softmax", X, axis=1.0), "'axis' holds floats, not integers"),
        (one_node("Pad", X, np.zeros(6, np.int64), mode="spiral"), "unknown value 'spiral'"),
        (one_node("MaxPool", X, kernel_shape=[2], strides=[0]), "'strides' holds 0"),
        (one_node("Gather", X, np.int64(2)), "index 2 is outside axis 0"),
        (one_node("GatherND", X, np.int64([[0, 3]])), "index"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_failing_node_is_reported(cpu, proto, message):
    with pytest.raises(WeftError, match=message):
        cpu.onnx(proto)(X)


def test_an_initializer_that_is_an_input_is_optional(cpu):
    proto = scaling()
    proto.graph.input.append(helper.make_tensor_value_info("w", onnx.TensorProto.FLOAT, ["n"]))
    program = cpu.onnx(proto)
    assert [(port.name, port.shape, port.optional) for port in program.inputs] == [
        ("x", X.shape, False),
        ("w", (-1,), True),
    ]
    for given, expected in [(None, WEIGHTS), (-WEIGHTS, -WEIGHTS), (None, WEIGHTS)]:
        np.testing.assert_array_equal(program(X, given)[0], X * expected)


@pytest.mark.parametrize("indices", [[1, 6], [[0, 1], [1, 2]]])
def test_sparse_initializers(cpu, indices):
    proto = model([make_node("Identity", ["s"], ["y"])], {}, ["y"])
    values, indices = numpy_helper.from_array(np.float32([5, 7]), "s"), numpy_helper.from_array(np.int64(indices))
    proto.graph.sparse_initializer.append(helper.make_sparse_tensor(values, indices, [2, 4]))
    np.testing.assert_array_equal(cpu.onnx(proto)()[0], [[0, 5, 0, 0], [0, 0, 7, 0]])


def test_branches_and_shapes_follow_the_inputs(ctx):
    branches = {
        "then_branch": graph([make_node("Neg", ["flat"], ["r"])], {}, ["r"]),
        "else_branch": graph([make_node("Add", ["flat", "one"], ["r"])], {}, ["r"], {"one": np.float32(1)}),
    }
    nodes = [make_node("Reshape", ["x", "shape"], ["flat"]), make_node("If", ["c"], ["y"], **branches)]
    program = ctx.onnx(model(nodes, {"x": X, "shape": np.int64([0, 0]), "c": np.bool_(True)}, ["y"]))
    for shape, condition in [((6, 4), True), ((6, 4), False), ((3, 8), False), ((6, 4), True)]:
        (y,) = program(X, np.int64(shape), np.bool_(condition))
        np.testing.assert_array_equal(y, (-X if condition else X + 1).reshape(shape), strict=True)


def test_a_long_chain_loads_and_runs(cpu):
    nodes = [make_node("Identity", [f"v{i}"], [f"v{i + 1}"]) for i in range(100_000)]
    np.testing.assert_array_equal(cpu.onnx(model(nodes, {"v0": X}, ["v100000"]))(X)[0], X)


def save_external(folder, location, **entries):
    proto = scaling()
    weights = proto.graph.initializer[0]
    weights.ClearField("raw_data")
    weights.data_location = onnx.TensorProto.EXTERNAL
    for key, value in {"location": location, **entries}.items():
        weights.external_data.add(key=key, value=str(value))
    folder.mkdir(exist_ok=True)
    (folder / "model.onnx").write_bytes(proto.SerializeToString())
    return folder / "model.onnx"


def test_external_weights(cpu, tmp_path, monkeypatch):
    path = save_external(tmp_path, "data/w.bin", offset=3, length=16)
    (tmp_path / "data").mkdir()
    (tmp_path / "data/w.bin").write_bytes(b"pad" + WEIGHTS.tobytes())
    monkeypatch.chdir(tmp_path)
    for name in [path, "model.onnx"]:
        np.testing.assert_array_equal(cpu.onnx(name)(X)[0], X * WEIGHTS)
    with pytest.raises(WeftError, match="external file 'data/w.bin'"):
        cpu.onnx(path.read_bytes())


def test_external_weights_in_a_cache_of_links(cpu, tmp_path):
    blob = save_external(tmp_path / "blobs", "model.data")
    (tmp_path / "blobs/7f3a").write_bytes(WEIGHTS.tobytes())
    (tmp_path / "snapshot").mkdir()
    (tmp_path / "snapshot/model.onnx").symlink_to(blob)
    (tmp_path / "snapshot/model.data").symlink_to("../blobs/7f3a")
    np.testing.assert_array_equal(cpu.onnx(tmp_path / "snapshot/model.onnx")(X)[0], X * WEIGHTS)


@pytest.mark.parametrize(
    "location, entries, message",
    [
        ("../model.bin", {}, "outside the folder"),
        ("{outside}", {}, "outside the folder"),
        ("link.bin", {}, "outside the folder"),
        ("absent.bin", {}, "cannot read absent.bin"),
        ("folder", {}, "not a regular file"),
        ("w.bin", {"offset": 1}, "too few for 16 at offset 1"),
        ("w.bin", {"offset": -1}, "offset or length '-1'"),
        ("w.bin", {"length": 8}, "needs 16 bytes"),
    ],
)
def test_external_weights_are_confined_and_checked(cpu, tmp_path, location, entries, message):
    outside = tmp_path / "model.bin"
    path = save_external(tmp_path / "model", location.format(outside=outside), **entries)
    for file in [outside, path.with_name("w.bin")]:
        file.write_bytes(WEIGHTS.tobytes())
    path.with_name("link.bin").symlink_to(outside)
    path.with_name("folder").mkdir()
    with pytest.raises(WeftError, match=message):
        cpu.onnx(path)


def test_older_opsets_and_corners_match_onnxruntime(ctx):
    lowest, highest = np.iinfo(np.int64).min, np.iinfo(np.int64).max
    for op in ["Softmax", "LogSoftmax", "Hardmax"]:
        agree(ctx, op, X, opset=11)
    agree(ctx, "Clip", X, min=-0.5, opset=10)
    agree(ctx, "Pad", X, pads=[0, 1, -1, 1, 0, 2], value=3.0, opset=10)
    agree(ctx, "Pad", np.int64(X), np.int64([0, 1, -1, 1, 0, 2]), np.int64(7))
    agree(ctx, "Slice", X, starts=[1, -3], ends=[9, -1], opset=9)
    agree(ctx, "Split", X, split=[1, 3], axis=-1, outputs=2, opset=11)
    agree(ctx, "ReduceL2", np.int32(10 * X), axes=[1], opset=11)
    agree(ctx, "Unsqueeze", X, axes=[4, 0], opset=11)
    agree(ctx, "GlobalLpPool", X, p=3)
    agree(ctx, "GatherElements", X, np.int64([[[2, -1], [0, 1]]]), axis=1)
    agree(ctx, "GatherND", X, np.int64([[[-1, 2]], [[0, -4]]]), batch_dims=1)
    agree(ctx, "BatchNormalization", X, *abs(np.stack([X[0], X[1], X[1], X[0]])), spatial=0, opset=7)
    for start, end in [(-1, lowest), (-1, highest), (-9, lowest), (9, 0)]:
        agree(ctx, "Slice", X, *np.int64([[start], [end], [2], [-2]]))
    for index in [-1, [-1], [[1]], -3]:
        agree(ctx, "Gather", X, np.int64(index), axis=1)
    for exponent in [np.float32(2), np.float32(-1.5), np.int64(3), np.full((1, 1, 1, 1), 2, np.float32)]:
        agree(ctx, "Pow", abs(X), exponent)
