"""The models of modelzoo.py against ONNX Runtime."""

import functools

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

import modelsuite
import modelzoo
from conftest import context

pytestmark = [pytest.mark.long, pytest.mark.filterwarnings("ignore")]
BOUND = 1e-4
QUANTIZED_FROM = {"minilm_int8": "minilm", "mobilenet_v2_qdq": "mobilenet_v2", "mobilenet_v2_qlinear": "mobilenet_v2"}
WITH_HOST_OPS = ["mask_rcnn_script"]  # for its NonMaxSuppression


class GlobalMaxPool(OpRun):
    """The evaluator's own takes only two spatial axes."""

    def _run(self, x):
        return (x.max(tuple(range(2, x.ndim)), keepdims=True),)


def in_f64(path):
    proto = onnx.load(path)
    for tensor in proto.graph.initializer:
        if tensor.data_type == tensor.FLOAT:
            tensor.CopyFrom(numpy_helper.from_array(np.float64(numpy_helper.to_array(tensor)), tensor.name))
    for cast in (each for node in proto.graph.node for each in node.attribute if each.name == "to"):
        cast.i = onnx.TensorProto.DOUBLE if cast.i == onnx.TensorProto.FLOAT else cast.i
    return ReferenceEvaluator(proto, new_ops=[GlobalMaxPool])


@functools.lru_cache(1)
def case(name):
    """The model's path, and pairs of inputs and what they should give."""
    try:
        path, input_sets = modelzoo.model_path(name), modelzoo.input_sets(name)
    except (modelsuite.Unavailable, ImportError) as error:
        pytest.skip(str(error))
    session = onnxruntime.InferenceSession(path)
    named = [dict(zip([port.name for port in session.get_inputs()], each, strict=True)) for each in input_sets]
    # Magika takes a variance in one pass, which leaves ONNX Runtime itself over the bound from the exact result.
    reference = in_f64(path) if name == "magika" else session
    return path, [(inputs, reference.run(None, inputs)) for inputs in named]


def bound_for(name, inputs, expected):
    """Where one value rounds to the other integer, a quantized model's later layers magnify that. It must then be
    closer to the reference than the reference is to the model before it was quantized."""
    if name not in QUANTIZED_FROM:
        return BOUND
    return modelsuite.relative_error(expected, modelsuite.onnxruntime_session(QUANTIZED_FROM[name]).run(None, inputs))


@pytest.mark.parametrize("configuration", ["cpu", "simd", "gpu"])
@pytest.mark.parametrize("name", modelzoo.ZOO)
def test_a_model_matches_onnxruntime(name, configuration):
    path, pairs = case(name)
    ctx = context(configuration)
    program = ctx.onnx(path)
    for inputs, expected in pairs:
        assert modelsuite.relative_error(program.run(inputs), expected) <= bound_for(name, inputs, expected)
        before = ctx.stats()
        program.run(inputs)
        warm = ctx.stats() - before
        assert warm.plans == 0
        assert configuration == "cpu" or name in WITH_HOST_OPS or warm.cpu_groups == 0
