"""ONNX's own backend cases, as the onnx 1.21 wheel ships them: those in the default domain and Weft's dtypes.

A case in onnx_known_failures.txt must fail as that file says, and every other one must pass. Inputs are given at run
time. To print the failures in that file's format, run this one with a configuration: `test_onnx_backend.py cpu`.
"""

import re
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from weftlib import CONFIGURATIONS, DTYPES, Context, WeftError

DATA = Path(onnx.__file__).parent / "backend/test/data"
SUITES = ["node", "simple", "pytorch-converted", "pytorch-operator"]
ELEMENT_TYPES = {helper.np_dtype_to_tensor_dtype(dtype) for dtype in DTYPES.values()}
RTOL, ATOL = 1e-3, 1e-7  # the suite's own


def is_in_scope(folder):
    graph = onnx.load(folder / "model.onnx").graph
    return all(node.domain in ("", "ai.onnx") for node in graph.node) and all(
        port.type.tensor_type.elem_type in ELEMENT_TYPES for port in [*graph.input, *graph.output]
    )


CASES = {
    f"{suite}/{folder.name.removeprefix('test_')}": folder
    for suite in SUITES
    for folder in sorted((DATA / suite).glob("test_*"))
    if is_in_scope(folder)
}


def known_failures():
    """The ops that Weft lacks, and the cases that fail for another reason, with it."""
    lines = Path(__file__).with_name("onnx_known_failures.txt").read_text().splitlines()
    entries = dict(line.split(": ", 1) for line in lines if line and not line.startswith("#"))
    return {name: reason for name, reason in entries.items() if "/" in name}, {n for n in entries if "/" not in n}


FAILING_CASES, MISSING_OPS = known_failures()


def ops_in(graph):
    nested = [ops_in(each.g) for node in graph.node for each in node.attribute if each.HasField("g")]
    return {node.op_type for node in graph.node}.union(*nested)


def tensors(folder, kind):
    paths = sorted(folder.glob(f"{kind}_*.pb"), key=lambda path: int(re.findall(r"\d+", path.stem)[0]))
    return [numpy_helper.to_array(onnx.load_tensor(path)) for path in paths]


def check(ctx, folder):
    program = ctx.onnx(folder / "model.onnx")
    names = [port.name for port in program.inputs if not port.optional]
    for data in sorted(folder.glob("test_data_set_*")):
        results = program.run(dict(zip(names, tensors(data, "input"), strict=True)))
        for result, expected in zip(results, tensors(data, "output"), strict=True):
            assert (result.dtype, result.shape) == (expected.dtype, expected.shape)
            if expected.dtype.kind in "iub":
                np.testing.assert_array_equal(result, expected)
            else:
                rtol = 2**-6 if expected.dtype == DTYPES["bf16"] else RTOL
                np.testing.assert_allclose(np.float64(result), np.float64(expected), rtol, ATOL)


def test_the_suite_is_whole():
    assert len(CASES) == 1580, f"onnx {onnx.__version__} is installed, and the cases come from 1.21"
    assert set(FAILING_CASES) <= set(CASES)


@pytest.mark.parametrize("name", CASES)
def test_case(ctx, name):
    missing = ops_in(onnx.load(CASES[name] / "model.onnx").graph) & MISSING_OPS
    if not missing and name not in FAILING_CASES:
        before = ctx.stats()
        check(ctx, CASES[name])
        assert ctx.options["device"] == "cpu" or (ctx.stats() - before).cpu_groups == 0
        return
    with pytest.raises((WeftError, AssertionError)) as failure:
        check(ctx, CASES[name])
    if missing:
        assert set(str(failure.value).rpartition("lacks: ")[2].split(", ")) == missing
    pytest.xfail(FAILING_CASES.get(name) or f"needs {', '.join(sorted(missing))}")


def main(configuration):
    ctx, lines, passed = Context(**CONFIGURATIONS[configuration]), set(), 0
    for name, folder in CASES.items():
        try:
            check(ctx, folder)
            passed += 1
        except (WeftError, AssertionError) as error:
            _, found, ops = str(error).partition("ops that Weft lacks: ")
            reason = " ".join(str(error).replace(str(folder), "").split())[:200]
            lines |= {f"{op}: not implemented" for op in ops.split(", ")} if found else {f"{name}: {reason}"}
    print(*sorted(lines), f"# {passed} of {len(CASES)} pass", sep="\n")


if __name__ == "__main__":
    main(sys.argv[1])
