"""Small ONNX models for tests, and ONNX Runtime as their reference."""

import numpy as np
import onnxruntime
from onnx import helper, numpy_helper

onnxruntime.set_default_logger_severity(3)


def port(name, example=None):
    if example is None:
        return helper.make_empty_tensor_value_info(name)
    return helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(example.dtype), example.shape)


def graph(nodes, inputs, outputs, constants=None):
    """`inputs` and `constants` map names to arrays; `outputs` are names."""
    return helper.make_graph(
        nodes,
        "test",
        [port(name, example) for name, example in inputs.items()],
        [port(name) for name in outputs],
        [numpy_helper.from_array(np.asarray(values), name) for name, values in (constants or {}).items()],
    )


def model(nodes, inputs, outputs, constants=None, opset=21):
    opsets = [helper.make_opsetid("", opset)]
    return helper.make_model(graph(nodes, inputs, outputs, constants), opset_imports=opsets, ir_version=10)


def one_node(op, x, *constants, opset=21, outputs=1, **attributes):
    """A model of the input "x". The other inputs are initializers, or None to leave one out."""
    names = ["" if values is None else f"c{index}" for index, values in enumerate(constants)]
    results = [f"y{index}" for index in range(outputs)]
    node = helper.make_node(op, ["x", *names], results, **attributes)
    return model([node], {"x": x}, results, {name: each for name, each in zip(names, constants) if name}, opset)


def reference(proto, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(proto.SerializeToString(), options).run(
        None, {name: np.asarray(values) for name, values in inputs.items()}
    )


def agree(ctx, op, x, *constants, tolerance=1e-5, **attributes):
    """Asserts that Weft and ONNX Runtime give one node the same results."""
    proto = one_node(op, x, *constants, **attributes)
    for result, expected in zip(ctx.onnx(proto)(x), reference(proto, {"x": x}), strict=True):
        message = f"{op} of {x.shape} with {attributes}"
        np.testing.assert_allclose(result, expected, tolerance, tolerance, err_msg=message, strict=True)
