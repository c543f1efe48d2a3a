"""Model-local functions."""

import numpy as np
import pytest
from onnx import parser

from onnxbuild import reference
from weftlib import WeftError

X = np.random.default_rng(0).standard_normal((2, 3, 4)).astype(np.float32)
HEADER = '<domain: "f", opset_import: ["": 21, "f": 1]>'


def model(body, *functions, header=HEADER, imports='"": 21, "f": 1'):
    main = f"<ir_version: 10, opset_import: [{imports}]> main (float[2,3,4] x) => (float[2,3,4] y) {{ {body} }}"
    return parser.parse_model("\n".join([main, *(f"{header}\n{each}" for each in functions)]))


def test_calls_bind_attributes_and_keep_their_names_apart(ctx):
    proto = model(
        "t = f.Twice <slope = 0.5> (x)  u = f.Leak (t)  top = Constant <value_float = 0.3> ()"
        "v = f.Limit (u)  w = f.Limit (v, top)  y = Add (w, t)",
        "Leak <alpha: float = 0.25> (x) => (y) { t = Neg (x)  y = LeakyRelu <alpha: float = @alpha> (t) }",
        "Twice <slope> (t) => (x) { y = f.Leak <alpha: float = @slope> (t)  x = f.Leak <alpha: float = @slope> (y) }",
        'Limit (x, high) => (y) { y = Clip (x, "", high) }',
    )
    np.testing.assert_allclose(ctx.onnx(proto)(X), reference(proto, {"x": X}), 1e-6)


def test_an_attribute_that_the_call_omits_takes_the_default_of_its_op(cpu):
    proto = model("y = f.Leak (x)", "Leak <alpha> (x) => (y) { y = LeakyRelu <alpha: float = @alpha> (x) }")
    np.testing.assert_allclose(cpu.onnx(proto)(X)[0], np.where(X < 0, 0.01 * X, X), 1e-6)


def test_subgraphs_and_calls_nest_both_ways(cpu):
    proto = model(
        "c = Constant <value = bool {0}> ()  t = f.Pick (c, x)  y = f.Pick (c, t)",
        "Pick (c, v) => (r) { r = If (c) <then_branch = a () => (float[] x) { x = Abs (v) },"
        "else_branch = b () => (float[] x) <float k = {3}> { t = f.Same (v)  x = Mul (t, k) }> }",
        "Same (v) => (v) { }",
    )
    np.testing.assert_allclose(cpu.onnx(proto)(X)[0], 9 * X, 1e-6)


def test_a_function_has_its_own_opset_and_overloads(cpu):
    older = '<domain: "f", overload: "old", opset_import: ["": 11]>'
    proto = model("y = f.Soft:old (x)", "Soft (x) => (y) { y = Softmax (x) }", header=older, imports='"f": 1')
    proto.functions.append(parser.parse_function(HEADER + "Soft (x) => (y) { y = Neg (x) }"))
    np.testing.assert_allclose(cpu.onnx(proto)(X)[0], np.exp(X) / np.exp(X).sum((1, 2), keepdims=True), 1e-5)


DOUBLING = [f"F{i} (x) => (y) {{ t = f.F{i + 1} (x)  y = f.F{i + 1} (t) }}" for i in range(60)]


@pytest.mark.parametrize(
    "functions, message",
    [
        (["F0 (x) => (y) { y = f.F0 (x) }"], "calls itself"),
        (DOUBLING, "functions expanded"),
        (["F0 (x) => (y) { y = Strange (x) }", "Unused (x) => (y) { y = Stranger (x) }"], "lacks: Strange$"),
        (["F0 () => (y) { y = Constant <value_float = 1.0> () }"], "more inputs or outputs than the function 'F0'"),
        (["F0 (v) => (y) { y = Neg (x) }"], r"reads 'x \(in call 1\)', which is no input"),
        (["F0 (x) => (y) { [head] y = MatMul (x, x) }"], r"'F0/head' \(MatMul\): matmul"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_wrong_function_is_refused(cpu, functions, message):
    with pytest.raises(WeftError, match=message):
        cpu.onnx(model("y = f.F0 (x)", *functions))(X)
